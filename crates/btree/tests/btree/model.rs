//! Seeded random operations of every kind on one tree, compared with `BTreeMap` after each.

use lanework_btree::{Answer, BTree, MixedBatch};
use lanework_core::Key;
use lanework_core::{Device, Result};
use lanework_testing::on_both_back_ends;

use crate::both_trees::model::run;
use crate::both_trees::oracle::*;

on_both_back_ends!(plain_tree_matches_the_model);

fn plain_tree_matches_the_model(device: &Device) -> Result<()> {
    run::<BTree<u32, u32>>(device, 100)?;
    run::<BTree<i32, f64>>(device, 200)?;
    run::<BTree<f64, i32>>(device, 300)?;
    run::<BTree<u64, u64>>(device, 400)
}

readable!(BTree);

impl<K: Key, V: Key> Tree for BTree<K, V> {
    type Snapshot = Self;

    writes!();
}
