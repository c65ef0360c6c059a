//! Seeded random operations of every kind on one tree, compared with `BTreeMap` after each.

use lanework_btree::{Answer, MixedBatch};
use lanework_core::Key;
use lanework_core::{Device, Result};
use lanework_mvbtree::{Snapshot, VersionedBTree};
use lanework_testing::on_both_back_ends;

use crate::both_trees::model::run;
use crate::both_trees::oracle::*;

on_both_back_ends!(versioned_tree_matches_the_model);

fn versioned_tree_matches_the_model(device: &Device) -> Result<()> {
    run::<VersionedBTree<u32, u32>>(device, 500)?;
    run::<VersionedBTree<f32, u64>>(device, 600)?;
    run::<VersionedBTree<i64, f32>>(device, 700)?;
    run::<VersionedBTree<u64, i64>>(device, 800)
}

readable!(VersionedBTree, Snapshot);

impl<K: Key, V: Key> Tree for VersionedBTree<K, V> {
    type Snapshot = Snapshot<K, V>;

    writes!();

    fn snapshot(&self) -> Result<Option<Snapshot<K, V>>> {
        self.snapshot().map(Some)
    }

    fn check_diff(
        &self,
        (older, was): &(Snapshot<K, V>, Model),
        (newer, is): &(Snapshot<K, V>, Model),
    ) -> Result<()> {
        let only_in = |a: &Model, b: &Model| {
            rows(a, 0, u64::MAX).filter(|(key, _)| !b.contains_key(key)).collect::<Vec<_>>()
        };
        let changed: Vec<_> = rows(is, 0, u64::MAX)
            .filter(|(key, value)| was.get(key).is_some_and(|old| old != value))
            .collect();
        let difference = self.diff(older, newer)?;
        assert!(encode_pairs(difference.added().to_vec()?) == only_in(is, was), "added");
        assert!(encode_pairs(difference.removed().to_vec()?) == only_in(was, is), "removed");
        assert!(encode_pairs(difference.changed().to_vec()?) == changed, "changed");
        let previous = difference.previous_values().to_vec()?.into_iter().map(encode);
        assert!(previous.eq(changed.iter().map(|(key, _)| was[key])), "previous values");
        Ok(())
    }
}
