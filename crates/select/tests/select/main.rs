//! Top-k, on both back ends.

mod drops;
mod graphs;
mod outputs;
mod refusals;
mod shapes;
mod top_k;

use lanework_select::{Device, Result};
use lanework_select_test_kernels::sampled_positions;
use lanework_testing::scattered;

/// Keys whose sample sees only their least, so that its bound keeps too few, and keys for which it keeps too many.
fn misleading(device: &Device, len: usize, k: usize) -> Result<[Vec<u32>; 2]> {
    let mut keys: Vec<u32> = scattered(0..len).iter().map(|key| key | 1 << 31).collect();
    let sampled = sampled_positions(device, len, k)?;
    assert!(!sampled.is_empty());
    sampled.iter().for_each(|&position| keys[position] >>= 1);
    let reversed = keys.iter().map(|key| !key).collect();
    Ok([keys, reversed])
}

fn smallest_of_rows(keys: &[u32], len: usize, k: usize) -> Vec<(u32, u64)> {
    let smallest = |row: &[u32]| {
        let mut row: Vec<_> = row.iter().copied().zip(0..).collect();
        row.select_nth_unstable(k - 1);
        row.truncate(k);
        row.sort_unstable();
        row
    };
    keys.chunks(len).flat_map(smallest).collect()
}
