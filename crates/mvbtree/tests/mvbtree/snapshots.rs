//! What a snapshot must survive. Other GPU trees fail the first three.

use lanework_core::{Device, Error, Result};
use lanework_mvbtree::{Answer, MixedBatch, Op, Operations, Snapshot, VersionedBTree};
use lanework_testing::{counting, on_both_back_ends, scattered, sized};

on_both_back_ends!(
    erased_keys_stay_in_the_snapshot,
    later_keys_stay_out_of_the_snapshot,
    reclamation_spares_a_held_snapshot,
    a_batch_can_take_snapshots,
    writes_find_room_after_a_batch_took_a_snapshot,
    a_snapshot_never_sees_half_a_batch,
    a_snapshot_outlives_its_tree,
    snapshots_of_other_trees_are_refused,
);

fn filled(device: &Device) -> Result<(VersionedBTree<u32, u32>, Vec<u32>)> {
    let (tree, keys) = (VersionedBTree::new(device)?, scattered(0..sized(device, 1 << 14, 1 << 20)));
    tree.insert(&keys, &keys)?;
    Ok((tree, keys))
}

fn assert_holds_only(snapshot: &Snapshot<u32, u32>, keys: &[u32]) -> Result<()> {
    assert!(snapshot.get(keys)?.to_vec()?.into_iter().eq(keys.iter().copied().map(Some)));
    assert_eq!(snapshot.len()?, keys.len() as u64);
    Ok(())
}

fn erased_keys_stay_in_the_snapshot(device: &Device) -> Result<()> {
    for in_kernel in [false, true] {
        let (tree, keys) = filled(device)?;
        let before = tree.snapshot()?;
        if in_kernel {
            tree.apply(Operations::new(&vec![Op::ERASE; keys.len()], &keys))?;
        } else {
            tree.erase(&keys)?;
        }
        assert!(tree.is_empty()?);
        assert_holds_only(&before, &keys)?;
        tree.validate()?;
    }
    Ok(())
}

fn later_keys_stay_out_of_the_snapshot(device: &Device) -> Result<()> {
    for in_kernel in [false, true] {
        let (tree, keys) = filled(device)?;
        let (before, later) = (tree.snapshot()?, scattered(keys.len()..2 * keys.len()));
        if in_kernel {
            tree.apply(Operations::new(&vec![Op::INSERT; later.len()], &later).values(&later))?;
        } else {
            tree.insert(&later, &later)?;
        }
        assert!(before.get(&later)?.to_vec()?.iter().all(Option::is_none));
        assert_holds_only(&before, &keys)?;
        assert_eq!(tree.len()?, 2 * keys.len() as u64);
        tree.validate()?;
    }
    Ok(())
}

fn reclamation_spares_a_held_snapshot(device: &Device) -> Result<()> {
    let (tree, keys) = filled(device)?;
    let held = tree.snapshot()?;
    // Long counts take snapshots in the kernel, so writes retire versions as they go.
    let ops: Vec<_> = (0..keys.len()).map(|i| if i % 64 == 0 { Op::COUNT } else { Op::INSERT }).collect();
    let ends: Vec<_> =
        keys.iter().map(|key| key.saturating_add(u32::MAX / keys.len() as u32 * 250)).collect();
    for round in 0..6 {
        let passing = tree.snapshot()?;
        tree.apply(Operations::new(&ops, &keys).values(&vec![round; keys.len()]).ends(&ends))?;
        drop(passing);
        let stats = tree.stats()?;
        assert!(stats.old_versions <= stats.leaves, "{stats:?}");
        assert_holds_only(&held, &keys)?;
    }
    tree.validate()?;
    drop(held);
    assert_eq!(tree.stats()?.old_versions, 0);
    Ok(())
}

fn a_batch_can_take_snapshots(device: &Device) -> Result<()> {
    let (tree, mut batch) = (VersionedBTree::<u32, u32>::new(device)?, MixedBatch::new());
    let keys = scattered(0..sized(device, 1 << 13, 1 << 17));
    for chunk in keys.chunks(keys.len() / 8) {
        chunk.iter().fold(&mut batch, |batch, &key| batch.insert(key, !key)).snapshot();
    }
    let (answers, snapshots) = tree.apply_keeping(&batch)?;
    let versions = answers
        .to_vec()?
        .into_iter()
        .filter_map(|answer| if let Answer::Version(version) = answer { Some(version) } else { None });
    let mut versions: Vec<_> = versions.collect();
    versions.sort_unstable();
    assert_eq!(snapshots.iter().map(Snapshot::version).collect::<Vec<_>>(), versions);
    assert_eq!(versions.len(), 8);

    let contents = |snapshot: &Snapshot<u32, u32>| snapshot.export()?.to_vec();
    let seen = snapshots.iter().map(contents).collect::<Result<Vec<_>>>()?;
    assert!(tree.snapshot()?.version() > versions[7]);
    tree.clear()?;
    assert!(snapshots.iter().map(contents).collect::<Result<Vec<_>>>()? == seen);
    for pair in snapshots.windows(2) {
        let difference = tree.diff(&pair[0], &pair[1])?;
        assert!(difference.removed().is_empty() && difference.changed().is_empty());
        assert_eq!(pair[0].len()? + difference.added().len() as u64, pair[1].len()?);
    }
    tree.validate()
}

/// Kernels go on logging old versions for such a snapshot after the host has dropped it.
fn writes_find_room_after_a_batch_took_a_snapshot(device: &Device) -> Result<()> {
    for count in [1000, 2000] {
        let (tree, keys) = (VersionedBTree::new(device)?, scattered(0..500_000));
        tree.insert(&keys, &keys)?;
        tree.apply(MixedBatch::new().snapshot().insert(keys[0], keys[0]) as &_)?;
        tree.apply(Operations::new(&[Op::INSERT; 4000], &keys[..4000]).values(&keys[..4000]))?;
        let before = tree.snapshot()?;
        tree.insert(&keys[4000..][..count], &vec![7; count])?;
        assert_eq!(tree.get(&keys[4000..][..count])?.to_vec()?, vec![Some(7); count]);
        assert_holds_only(&before, &keys)?;
        tree.validate()?;
    }
    Ok(())
}

fn a_snapshot_never_sees_half_a_batch(device: &Device) -> Result<()> {
    // One size for the path that takes locks, and one for the bulk path.
    for keys in [counting(0..500), counting(0..5000)] {
        let tree = VersionedBTree::<u32, u32>::new(device)?;
        tree.insert(&keys, &vec![0; keys.len()])?;
        let (writer, reader) = (tree.on(&device.new_stream()?)?, tree.on(&device.new_stream()?)?);
        std::thread::scope(|threads| {
            let writing = threads
                .spawn(|| (1..40).try_for_each(|round| writer.insert(&keys, &vec![round; keys.len()])));
            for _ in 0..40 {
                let seen = reader.snapshot()?.get(&keys)?.to_vec()?;
                assert!(seen[0].is_some() && seen.iter().all(|&value| value == seen[0]));
            }
            writing.join().unwrap()
        })?;
        tree.validate()?;
    }
    Ok(())
}

fn a_snapshot_outlives_its_tree(device: &Device) -> Result<()> {
    let (tree, keys) = filled(device)?;
    let snapshot = tree.snapshot()?;
    tree.clear()?;
    drop(tree);
    let queued = snapshot.on(&device.new_stream()?)?.get(&keys)?;
    drop(snapshot);
    assert!(queued.to_vec()?.into_iter().eq(keys.into_iter().map(Some)));
    Ok(())
}

fn snapshots_of_other_trees_are_refused(device: &Device) -> Result<()> {
    let (tree, other) = (VersionedBTree::<u32, u32>::new(device)?, VersionedBTree::new(device)?);
    let (older, newer, foreign) = (tree.snapshot()?, tree.snapshot()?, other.snapshot()?);
    assert!(matches!(tree.diff(&older, &foreign), Err(Error::InvalidInput(_))));
    assert!(matches!(tree.diff(&newer, &older), Err(Error::InvalidInput(_))));
    assert!(matches!(tree.read_scope(|scope| foreign.device_ref(scope)), Err(Error::InvalidInput(_))));
    Ok(())
}
