//! Each allocation of each operation fails in turn. That gives an error or the right answer, and never harms the structure.

use lanework_core::{Device, Result};
use lanework_epoch::{Epoch, Reclaimer};
use lanework_slab::{Allocator, Slab};
use lanework_testing::on_both_back_ends;
use lanework_testing::refusals::{Contents, Trials};

on_both_back_ends!(pool_and_reclaimer);

fn pool_and_reclaimer(device: &Device) -> Result<()> {
    let trials = Trials {
        device,
        make: &|device| Slab::new(device, 128).and_then(|slab| Ok((Epoch::new(&slab)?, slab))),
        contents: &|(epoch, slab): &(Epoch, Slab)| {
            epoch.collect(slab)?;
            Ok(Contents::from([(0, slab.stats()?.in_use)]))
        },
    };
    trials.of_making()?;
    trials.of(|(_, slab)| Ok(slab.allocate(50_000)?.handles().len()))?;
    trials.of(|(epoch, slab)| epoch.retire(slab.allocate(5000)?))
}
