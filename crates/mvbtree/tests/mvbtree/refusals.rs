//! Each allocation of each operation fails in turn. That gives an error or the right answer, and never harms the structure.

use lanework_btree::{Allocator, Epoch, MixedBatch, Reclaimer, Slab};
use lanework_core::raw::Meter;
use lanework_core::{Buffer, Device, Result};
use lanework_mvbtree::{Snapshot, VersionedBTree};
use lanework_testing::refusals::{HELD, Trials, contents_of, digest};
use lanework_testing::{counting, on_both_back_ends, scattered, sized};

use crate::both_trees::refusals::tree_trials;

on_both_back_ends!(versioned_tree, dropping_needs_no_memory);

fn versioned_tree(device: &Device) -> Result<()> {
    let keys = scattered(0..6000);
    let trials = Trials {
        device,
        make: &|device| {
            let tree = VersionedBTree::new(device)?;
            tree.insert(&keys[..HELD], &keys[..HELD])?;
            let (held, _dropped) =
                (tree.snapshot()?, tree.insert(&keys[..30], &[7; 30]).and(tree.snapshot())?);
            tree.insert(&keys[..60], &[8; 60])?;
            Ok((tree, held))
        },
        contents: &|(tree, held): &(VersionedBTree<u32, u32>, Snapshot<u32, u32>)| {
            tree.validate()?;
            let mut contents = contents_of(tree.export()?.to_vec()?);
            contents.insert(0, digest(held.export()?.to_vec()?));
            Ok(contents)
        },
    };
    tree_trials!(trials, keys, (tree, _) => tree);
    trials.of(|(tree, _)| {
        let written = Buffer::from_slice(tree.device(), &keys[1000..3000])?;
        tree.reserve(2000)?;
        let (graph, found) =
            tree.device().capture(|| tree.insert(&written, &written).and_then(|()| tree.get(&written)))?;
        graph.replay().and_then(|()| found.to_vec())
    })?;
    trials.of(|(tree, _)| tree.snapshot()?.len())?;
    trials.of(|(_, held)| held.get(&keys)?.to_vec())?;
    trials.of(|(_, held)| held.range(&[0], &[1 << 30])?.to_vec())?;
    trials.of(|(tree, held)| tree.diff(held, &tree.snapshot()?)?.changed().to_vec())?;
    trials.of(|(tree, _)| tree.apply_keeping(&*MixedBatch::new().snapshot())?.1[0].export()?.to_vec())
}

fn dropping_needs_no_memory(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    for count in [0, 20, 3000, sized(&device, 600_000, 1 << 24)] {
        let (keys, slab) = (scattered(0..count), Slab::new(&device, 128)?);
        let tree = VersionedBTree::builder().build_with(slab.clone(), Epoch::new(&slab)?)?;
        tree.insert(&keys, &keys)?;
        let (snapshot, more) = (tree.snapshot()?, &counting(0..count / 100));
        tree.insert(more, more)?;
        meter.refuse(0..u64::MAX);
        drop((tree, snapshot));
        meter.refuse(0..0);
        assert_eq!(slab.stats()?.in_use, 0);
    }
    Ok(())
}
