//! Structures, results and devices are dropped in every order while their work is still queued.

use lanework_btree::{Allocator, Epoch, Reclaimer, Slab};
use lanework_core::{Device, Result};
use lanework_mvbtree::VersionedBTree;
use lanework_testing::drops::{finding, in_every_order};
use lanework_testing::on_both_back_ends;

on_both_back_ends!(snapshots, shared_pool);

fn snapshots(device: &Device) -> Result<()> {
    in_every_order(device, |first, second, keys| {
        let (tree, half) = (VersionedBTree::new(first)?, keys.len() / 2);
        tree.insert(keys, keys)?;
        let older = tree.snapshot()?.on(second)?;
        tree.erase(&keys[half..])?;
        let (newer, found) = (tree.snapshot()?, older.get(keys)?);
        tree.insert(&keys[half..], &keys[half..])?;
        Ok(vec![
            finding(keys, move |keys| tree.validate().and(tree.get(keys))),
            finding(keys, move |keys| older.get(keys)),
            finding(&keys[..half], move |keys| newer.get(keys)),
            finding(keys, |_| Ok(found)),
        ])
    })
}

fn shared_pool(device: &Device) -> Result<()> {
    in_every_order(device, |first, second, keys| {
        let slab = Slab::new(first, 128)?;
        let epoch = Epoch::new(&slab)?;
        let (blocks, tree) = (
            slab.on(second)?.allocate(1000)?,
            VersionedBTree::builder().build_with(slab.clone(), epoch.clone())?,
        );
        tree.insert(keys, keys)?;
        epoch.retire(slab.allocate(1000)?)?;
        Ok(vec![
            Box::new(move || epoch.collect(&slab).and(slab.stats()).map(|stats| stats.in_use == 0)),
            Box::new(move || Ok(blocks.allocator().stats()?.in_use >= 1000)),
            finding(keys, move |keys| tree.validate().and(tree.get(keys))),
        ])
    })
}
