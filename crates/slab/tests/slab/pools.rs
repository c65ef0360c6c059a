//! The allocators, alone.

use std::collections::HashSet;

use lanework_core::{Device, Error, Result};
use lanework_slab::{Allocator, Bump, Slab};
use lanework_slab_test_kernels::churn;
use lanework_testing::{is_under_sanitizer, judged, on_both_back_ends, sized};

on_both_back_ends!(
    a_pool_grows_to_its_limit_and_no_further,
    a_fragmented_slab_gives_up_every_free_block,
    a_block_has_one_owner_while_the_pool_grows
);

fn a_pool_grows_to_its_limit_and_no_further(device: &Device) -> Result<()> {
    fn fill<A: Allocator>(device: &Device) -> Result<u64> {
        assert!(matches!(A::new(device, 24), Err(Error::InvalidInput(_))));
        let pool = A::with_limit(device, 48, 100_001)?;
        let held = [0, 1, 63, 936, 99_000].map(|count| pool.allocate(count).unwrap());
        assert_eq!(pool.allocate(2).err(), Some(Error::MemoryLimit { bytes: 100_001 * 48 }));
        let last = pool.allocate(1)?;
        let handles: HashSet<_> =
            held.iter().chain([&last]).flat_map(|blocks| blocks.handles().to_vec().unwrap()).collect();
        assert!(handles == (0..100_001).collect());
        drop(held);
        Ok(pool.stats()?.in_use)
    }
    assert_eq!((fill::<Slab>(device)?, fill::<Bump>(device)?), (1, 100_001));
    Ok(())
}

fn a_fragmented_slab_gives_up_every_free_block(device: &Device) -> Result<()> {
    let count = sized(device, 50_000, 1 << 20);
    let slab = Slab::with_limit(device, 16, count as u64)?;
    let mut handles = slab.allocate_handles(count)?.to_vec()?;
    fastrand::Rng::with_seed(1).shuffle(&mut handles);
    for freed in [1, 100, count / 10, count] {
        // SAFETY: the test owns all the blocks, and nothing uses them.
        unsafe { slab.free_handles(handles[..freed].into()) }?;
        let again: HashSet<_> = slab.allocate_handles(freed)?.to_vec()?.into_iter().collect();
        assert!(again == handles[..freed].iter().copied().collect());
    }
    Ok(())
}

fn a_block_has_one_owner_while_the_pool_grows(device: &Device) -> Result<()> {
    let (slab, tiles) = (Slab::new(device, 64)?, sized(device, 1 << 14, 1 << 20));
    let grower = slab.on(&device.new_stream()?)?;
    slab.reserve(100)?;
    let allocations = std::thread::scope(|threads| {
        threads.spawn(|| {
            (8..if is_under_sanitizer() { 14 } else { 18 })
                .for_each(|bits| grower.reserve(1 << bits).unwrap())
        });
        // SAFETY: the ref is the one that the kernel asks for.
        unsafe { judged!(churn(device, slab.device_ref(), tiles)) }
    })?;
    assert!(allocations > 256);
    assert_eq!(slab.stats()?.in_use, 0);
    Ok(())
}
