//! A structure of your own, from only tiles, the slab and the epoch reclaimer: lock-free stacks. Each thread pushes an item on
//! one and pops from another, and every item must come off exactly once.

use anyhow::{Result, ensure};
use lanework_epoch::kernel::{Output, import_functions};
use lanework_epoch::{Allocator, Buffer, Epoch, EpochRef, Reclaimer, Slab, SlabRef};
use lanework_examples::{device, report, timed, timed_once};

const STACKS: usize = 1 << 16;
const NODE_BYTES: usize = 16;

import_functions! {
    fn push_and_pop(slab: SlabRef, epoch: EpochRef, tops: Output<u32>, times_popped: Output<u32>);
}

fn simple_push_and_pop(items: usize) -> Vec<u32> {
    let (mut stacks, mut times_popped) = (vec![Vec::new(); STACKS], vec![0; items]);
    for item in 0..items {
        stacks[item % STACKS].push(item);
        stacks[item * 7 % STACKS].pop().into_iter().for_each(|item| times_popped[item] += 1);
    }
    stacks.into_iter().flatten().for_each(|item| times_popped[item] += 1);
    times_popped
}

fn main() -> Result<()> {
    let device = device()?;
    let items = if device.is_gpu() { 1 << 24 } else { 1 << 18 };
    let slab = Slab::new(&device, NODE_BYTES)?;
    let epoch = Epoch::new(&slab)?;
    // A kernel can't grow the pool.
    slab.reserve(items as u64)?;

    let (times_popped, ours) = timed(&device, || {
        let mut tops = Buffer::from_slice(&device, &vec![u32::MAX; STACKS])?;
        let mut times_popped = Buffer::zeroed(&device, items)?;
        // SAFETY: the declaration matches the C++ function, the blocks hold its nodes, and the stacks are empty.
        unsafe {
            push_and_pop(
                &device,
                slab.device_ref(),
                epoch.device_ref(),
                (&mut tops).into(),
                (&mut times_popped).into(),
            )
        }?;
        epoch.collect(&slab)?;
        Ok(times_popped)
    })?;

    let (expected, simple) = timed_once(|| simple_push_and_pop(items));
    ensure!(times_popped.to_vec()? == expected, "an item was lost, or popped twice");
    ensure!(slab.stats()?.in_use == 0, "a node leaked");
    report(&format!("{items} pushes and pops on {STACKS} stacks"), ours, simple);
    Ok(())
}
