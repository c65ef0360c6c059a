//! The reclaimer, alone.

use lanework_core::{Device, Error, Result};
use lanework_epoch::{Epoch, Reclaimer};
use lanework_epoch_test_kernels::replace_shared;
use lanework_slab::{Allocator, Slab};
use lanework_testing::{judged, on_both_back_ends, sized};

on_both_back_ends!(retired_blocks_are_reused_but_never_under_a_pin, retired_blocks_outlive_their_kernel);

fn retired_blocks_are_reused_but_never_under_a_pin(device: &Device) -> Result<()> {
    let (blocks, tiles) = (sized(device, 1000, 1 << 16) as u64, sized(device, 1 << 16, 1 << 22));
    let slab = Slab::with_limit(device, 64, blocks)?;
    let epoch = Epoch::new(&slab)?;
    slab.reserve(blocks)?;
    // SAFETY: the refs are those that the kernel asks for.
    let replaced = unsafe { judged!(replace_shared(device, slab.device_ref(), epoch.device_ref(), tiles)) }?;
    assert!(replaced > blocks, "only {replaced} blocks were replaced, so none need have been reused");
    epoch.collect(&slab)?;
    let stats = epoch.stats(device)?;
    assert_eq!((stats.retired, stats.freed, slab.stats()?.in_use), (replaced, replaced, 0));
    Ok(())
}

fn retired_blocks_outlive_their_kernel(device: &Device) -> Result<()> {
    let (slab, other) = (Slab::new(device, 16)?, Slab::new(device, 16)?);
    let epoch = Epoch::new(&slab)?;
    epoch.retire(slab.allocate(5000)?)?;
    assert_eq!(slab.stats()?.in_use, 5000);
    epoch.collect(&slab)?;
    assert_eq!(slab.stats()?.in_use, 0);
    assert!(matches!(epoch.retire(other.allocate(1)?), Err(Error::InvalidInput(_))));
    assert_eq!(other.stats()?.in_use, 0);
    Ok(())
}
