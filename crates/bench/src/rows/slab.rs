use std::cell::RefCell;

use anyhow::{Result, ensure};
use lanework_core::Buffer;
use lanework_slab::{Allocator, Slab};

use crate::kernels;
use crate::measure::Figure;
use crate::workload::{Unsigned, Workload};

/// A pool of 128-byte blocks that has been filled and freed, and how many it holds.
fn used_pool<W: Unsigned>(workload: &Workload<W>) -> Result<(Slab, usize)> {
    let (slab, count) = (Slab::new(workload.device(), 128)?, workload.len / 2);
    drop(slab.allocate(count)?);
    Ok((slab, count))
}

fn check_allocated(slab: &Slab, handles: &Buffer<u32>) -> Result<()> {
    let stats = slab.stats()?;
    let mut seen = vec![false; stats.capacity as usize];
    let is_new =
        |&handle: &u32| seen.get_mut(handle as usize).is_some_and(|seen| !std::mem::replace(seen, true));
    ensure!(handles.to_vec()?.iter().all(is_new), "a block was missing, or handed out twice");
    ensure!(stats.in_use == handles.len() as u64, "the pool miscounts its blocks");
    Ok(())
}

pub fn alloc_tile<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (slab, count) = used_pool(workload)?;
    let held = RefCell::new(Buffer::zeroed(slab.device(), 0)?);
    // SAFETY: these are the blocks of the run before, which nothing uses, and the next run replaces them.
    let free_held = || Ok(unsafe { slab.free_handles(held.borrow().view()) }?);
    let (seconds, ..) =
        workload.timer.time(free_held, |()| Ok(held.replace(kernels::allocate_by_tile(&slab, count)?)))?;
    check_allocated(&slab, &held.borrow())?;
    Ok(Figure::rate(count, seconds))
}

pub fn alloc_thread<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (slab, count) = used_pool(workload)?;
    let (seconds, blocks) = workload.timer.time_read(|| Ok(slab.allocate(count)?))?;
    check_allocated(&slab, blocks.handles())?;
    Ok(Figure::rate(count, seconds))
}

pub fn free<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (slab, count) = used_pool(workload)?;
    let (seconds, ..) = workload.timer.time(
        || Ok(Some(slab.allocate(count)?)),
        |blocks| {
            *blocks = None;
            Ok(())
        },
    )?;
    ensure!(slab.stats()?.in_use == 0, "some blocks were not freed");
    Ok(Figure::rate(count, seconds))
}
