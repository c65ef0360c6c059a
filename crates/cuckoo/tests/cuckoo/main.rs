//! The cuckoo map, set and index.

mod calls;
mod drops;
mod edges;
mod graphs;
mod index;
mod kernels;
mod limits;
mod model;
mod nulls;
mod refusals;
mod regrouped;
mod spills;

use lanework_core::Device;

/// Enough keys that a batch of them is partitioned.
fn many(device: &Device) -> usize {
    if device.is_gpu() { lanework_testing::sized(device, 600_000, 1_000_000) } else { 50_000 }
}
