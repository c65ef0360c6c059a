//! The tree in a user's own kernels.

use lanework_btree::{Allocator, Bump, NeverFree, Op, Operations, Reclaimer};
use lanework_core::{Device, Error, Result};
use lanework_mvbtree::VersionedBTree;
use lanework_mvbtree_test_kernels::*;
use lanework_testing::{judged, on_both_back_ends, scattered, sized};

on_both_back_ends!(
    snapshots_and_ranges_see_writes_in_order,
    kernels_read_a_snapshot_that_the_host_holds,
    kernels_claim_tuples_and_stop_their_ranges,
    the_host_adopts_kept_snapshots,
    a_scope_has_room_after_a_kept_snapshot_was_dropped,
    a_call_that_would_wait_for_its_own_scope_is_an_error,
    a_tree_can_have_other_parts
);

fn snapshots_and_ranges_see_writes_in_order(device: &Device) -> Result<()> {
    for raise_pairs in [raise_pairs_by_tiles, raise_pairs_by_threads] {
        let (tree, tiles) = (VersionedBTree::<i32, i64>::new(device)?, sized(device, 2048, 8192));
        // SAFETY: the ref is the one that the kernel asks for, in its scope.
        let rounds = tree.write_scope(1 << 14, |scope| unsafe {
            judged!(raise_pairs(device, scope.device_ref(), tiles))
        })?;
        assert_eq!(rounds, 256 * 32);
        assert_eq!(tree.export()?.values().to_vec()?, [32; 512]);
        assert_eq!(tree.stats()?.old_versions, 0);
        tree.validate()?;
    }
    Ok(())
}

fn kernels_read_a_snapshot_that_the_host_holds(device: &Device) -> Result<()> {
    for (erase_what_was, read_what_was) in [erase_what_was_by_tiles, erase_what_was_by_threads]
        .into_iter()
        .zip([read_what_was_by_threads, read_what_was_by_tiles])
    {
        let (tree, tiles) = (VersionedBTree::<i32, i64>::new(device)?, sized(device, 5000, 200_000));
        tree.insert(
            &(0..tiles as i32).map(|i| -i).collect::<Vec<_>>(),
            &(0..tiles as i64).collect::<Vec<_>>(),
        )?;
        let held = tree.snapshot()?;
        // After a merge, the snapshot finds its leaves by key.
        tree.compact()?;
        // SAFETY: the refs are those that the kernels ask for, in their scopes.
        let done = unsafe {
            let erased = tree.write_scope(tiles as u64, |scope| {
                judged!(erase_what_was(device, scope.device_ref(), held.device_ref(scope)?, tiles))
            })?;
            let read = tree.read_scope(|scope| {
                judged!(read_what_was(device, scope.device_ref(), held.device_ref(scope)?, tiles))
            })?;
            [erased, read]
        };
        assert_eq!(done, [tiles as u64; 2]);
        tree.validate()?;
    }
    Ok(())
}

fn kernels_claim_tuples_and_stop_their_ranges(device: &Device) -> Result<()> {
    for add_sales in [add_sales_by_tiles, add_sales_by_threads] {
        let (tree, customers) = (VersionedBTree::new(device)?, sized(device, 500, 20_000));
        let sales = (0..customers as u32).flat_map(|customer| (0..20).map(move |time| (customer, time)));
        tree.insert(&Vec::from_iter(sales), &vec![0; 20 * customers])?;
        let held = tree.snapshot()?;
        // SAFETY: the refs are those that the kernel asks for, in their scope.
        let added = tree.write_scope(4 * customers as u64, |scope| unsafe {
            judged!(add_sales(device, scope.device_ref(), held.device_ref(scope)?, 4 * customers))
        })?;
        assert_eq!(added, customers as u64);
        let added = tree.diff(&held, &tree.snapshot()?)?.added().to_vec()?;
        assert!(added.into_iter().eq((0..customers as u32).map(|customer| ((customer, -1), customer))));
        tree.validate()?;
    }
    Ok(())
}

fn the_host_adopts_kept_snapshots(device: &Device) -> Result<()> {
    for insert_and_keep in [insert_and_keep_by_tiles, insert_and_keep_by_threads] {
        let tree = VersionedBTree::<i32, i64>::new(device)?;
        let keeping = |room| {
            // SAFETY: the ref is the one that the kernel asks for, in its scope.
            tree.write_scope_keeping(4096, room, |scope| unsafe {
                judged!(insert_and_keep(device, scope.device_ref(), 4096))
            })
        };
        let (inserted, kept) = keeping(64)?;
        assert_eq!((inserted, kept.len()), (4096, 64));
        tree.clear()?;
        let sizes = kept.iter().map(|snapshot| snapshot.len()).collect::<Result<Vec<_>>>()?;
        assert!(sizes[0] > 0 && sizes.is_sorted());
        assert_eq!(keeping(60).unwrap_err(), Error::Full { calls: 4 });
        assert_eq!(tree.stats()?.snapshots, 64);
        tree.validate()?;
    }
    Ok(())
}

fn a_scope_has_room_after_a_kept_snapshot_was_dropped(device: &Device) -> Result<()> {
    let tree = VersionedBTree::<i32, i64>::new(device)?;
    tree.apply(Operations::new(&[Op::INSERT], &[0]).values(&[0]))?;
    tree.apply(Operations::new(&[Op::SNAPSHOT], &[0]))?;
    // SAFETY: the ref is the one that the kernel asks for, in its scope.
    tree.write_scope(64, |scope| unsafe { judged!(raise_pairs_by_tiles(device, scope.device_ref(), 2)) })?;
    assert_eq!(tree.get(&[-1, 0])?.to_vec()?, [Some(32); 2]);
    assert!(matches!(tree.write_scope_keeping(1, u64::MAX, |_| Ok(())), Err(Error::InvalidInput(_))));
    tree.validate()
}

fn a_call_that_would_wait_for_its_own_scope_is_an_error(device: &Device) -> Result<()> {
    let tree = VersionedBTree::<u32, u32>::new(device)?;
    assert_eq!(tree.read_scope(|_| tree.insert(&[1], &[1])), Err(Error::WouldDeadlock));
    assert_eq!(tree.write_scope(1, |_| tree.len()), Err(Error::WouldDeadlock));
    assert_eq!(tree.read_scope(|_| tree.len()), Ok(0));
    tree.insert(&[1], &[1])
}

fn a_tree_can_have_other_parts(device: &Device) -> Result<()> {
    let (bump, keys) = (Bump::new(device, 128)?, scattered(0..6000));
    let tree = VersionedBTree::builder().build_with_kernels(
        bump_tree_kernels(),
        bump.clone(),
        NeverFree::new(&bump)?,
    )?;
    tree.insert(&keys[..3000], &keys[..3000])?;
    let before = tree.snapshot()?;
    tree.apply(Operations::new(&[Op::INSERT; 3000], &keys[3000..]).values(&keys[3000..]))?;
    tree.erase(&keys[..5000])?;
    assert_eq!((before.len()?, tree.len()?), (3000, 1000));
    assert!(bump.stats()?.in_use > tree.stats()?.leaves);
    tree.validate()
}
