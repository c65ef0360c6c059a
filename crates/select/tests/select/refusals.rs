//! Each allocation of each operation fails in turn. That gives an error or the right answer, and never harms the structure.

use lanework_core::{Device, Result};
use lanework_select::TopK;
use lanework_testing::refusals::{Contents, Trials};
use lanework_testing::{on_both_back_ends, scattered, sized};

on_both_back_ends!(top_k);

fn top_k(device: &Device) -> Result<()> {
    let keys = scattered(0..sized(device, 1 << 15, 1 << 21));
    let trials = Trials { device, make: &|device| Ok(device.clone()), contents: &|_| Ok(Contents::new()) };
    for top in [TopK::smallest(100), TopK::largest(9000), TopK::smallest(5).in_rows_of(1024)] {
        trials.of(|device| top.with_indices(device, &keys)?.to_vec())?;
        trials.of(|device| top.with_payload(device, &keys, &keys)?.to_vec())?;
        trials.of(|device| top.kth(device, &keys)?.to_vec())?;
    }
    Ok(())
}
