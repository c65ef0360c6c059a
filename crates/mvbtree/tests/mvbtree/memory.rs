//! Memory follows the data, without being asked.

use lanework_btree::{Allocator, Epoch, Op, Operations, Reclaimer, Slab};
use lanework_core::{Device, Result};
use lanework_mvbtree::VersionedBTree;
use lanework_testing::{counting, is_under_sanitizer, on_both_back_ends, scattered, sized};

on_both_back_ends!(
    a_sliding_window_stays_small,
    versions_between_snapshots_are_freed,
    no_snapshot_means_no_history,
    leaves_merge_while_a_snapshot_is_held,
    trees_that_share_a_pool_give_their_blocks_back
);

fn fresh_bytes(device: &Device, keys: &[u32]) -> Result<u64> {
    let tree = VersionedBTree::new(device)?;
    tree.insert(keys, keys)?;
    Ok(tree.stats()?.bytes_in_use)
}

/// A tree whose memory can be watched through its pool, which unlike `stats` prompts no upkeep.
fn watched(device: &Device) -> Result<(VersionedBTree<u32, u32>, impl Fn() -> Result<u64>)> {
    let slab = Slab::new(device, 128)?;
    let tree = VersionedBTree::builder().build_with(slab.clone(), Epoch::new(&slab)?)?;
    Ok((tree, move || Ok(slab.stats()?.in_use * 128)))
}

fn a_sliding_window_stays_small(device: &Device) -> Result<()> {
    let window = sized(device, 4000, 40_000);
    let most = 3 * fresh_bytes(device, &counting(0..window))?;
    for (step, in_kernel) in [(window, false), (window / 5, false), (window / 2, true)] {
        let (tree, bytes) = watched(device)?;
        tree.insert(&counting(0..window), &counting(0..window))?;
        let turns = if device.is_gpu() { sized(device, 3, 100) } else { 100 };
        for start in (0..turns * window).step_by(step) {
            let (old, new) = (counting(start..start + step), counting(start + window..start + window + step));
            if in_kernel {
                let ops = [vec![Op::INSERT; step], vec![Op::ERASE; step]].concat();
                let keys = [new, old].concat();
                tree.apply(Operations::new(&ops, &keys).values(&keys))?;
            } else {
                tree.insert(&new, &new)?;
                tree.erase(&old)?;
            }
            assert!(bytes()? <= most, "{} bytes at {start}, in steps of {step}", bytes()?);
        }
        assert_eq!(tree.export()?.keys().to_vec()?, counting(turns * window..(turns + 1) * window));
        tree.validate()?;
    }
    Ok(())
}

fn versions_between_snapshots_are_freed(device: &Device) -> Result<()> {
    let ((tree, bytes), keys) = (watched(device)?, scattered(0..20_000));
    tree.insert(&keys, &keys)?;
    let (oldest, most) = (tree.snapshot()?, 3 * fresh_bytes(device, &keys)?);
    for round in 0..if device.is_gpu() { sized(device, 20, 1000) } else { 1000 } {
        let passing = tree.snapshot()?;
        let some = &keys[round * 17 % 18_000..][..[10, 300, 1500][round % 3]];
        tree.insert(some, &vec![round as u32; some.len()])?;
        drop(passing);
        assert!(bytes()? <= most, "{} bytes in round {round}", bytes()?);
    }
    assert!(oldest.get(&keys)?.to_vec()?.into_iter().eq(keys.iter().copied().map(Some)));
    tree.validate()
}

fn no_snapshot_means_no_history(device: &Device) -> Result<()> {
    let ((tree, bytes), keys) = (watched(device)?, scattered(0..20_000));
    tree.insert(&keys, &keys)?;
    let before = bytes()?;
    drop(tree.snapshot()?);
    tree.insert(&keys, &counting(0..20_000))?;
    drop(tree.snapshot()?);
    tree.apply(Operations::new(&[Op::INSERT; 20_000], &keys).values(&keys))?;
    assert_eq!(bytes()?, before);
    Ok(())
}

fn leaves_merge_while_a_snapshot_is_held(device: &Device) -> Result<()> {
    let (tree, keys) = (VersionedBTree::new(device)?, scattered(0..50_000));
    tree.insert(&keys, &keys)?;
    let held = tree.snapshot()?;
    keys[1000..].chunks(700).try_for_each(|some| tree.erase(some))?;
    assert!(tree.stats()?.leaves <= 3 * 100, "{:?}", tree.stats()?);
    assert!(held.get(&keys)?.to_vec()?.into_iter().eq(keys.iter().copied().map(Some)));
    tree.validate()
}

fn trees_that_share_a_pool_give_their_blocks_back(device: &Device) -> Result<()> {
    let (slab, keys) = (Slab::new(device, 128)?, scattered(0..20_000));
    let epoch = Epoch::new(&slab)?;
    if is_under_sanitizer() {
        slab.reserve(1 << 19)?;
    }
    std::thread::scope(|threads| {
        let workers = [1, 2].map(|value| {
            let (slab, epoch, keys) = (&slab, &epoch, &keys);
            threads.spawn(move || {
                let tree =
                    VersionedBTree::builder().build_with(slab.on(&device.new_stream()?)?, epoch.clone())?;
                tree.insert(keys, &[0; 20_000])?;
                let before = tree.snapshot()?;
                let ops = [[Op::INSERT; 99].as_slice(), &[Op::COUNT]].concat().repeat(200);
                tree.apply(Operations::new(&ops, keys).values(&[value; 20_000]).ends(&[u32::MAX; 20_000]))?;
                assert_eq!(before.get(keys)?.to_vec()?, [Some(0); 20_000]);
                assert_eq!(tree.get(&keys[..99])?.to_vec()?, [Some(value); 99]);
                tree.validate()
            })
        });
        workers.into_iter().try_for_each(|worker| worker.join().unwrap())
    })?;
    epoch.collect(&slab)?;
    assert_eq!(slab.stats()?.in_use, 0);
    Ok(())
}
