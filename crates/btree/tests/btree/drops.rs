//! Structures, results and devices are dropped in every order while their work is still queued.

use lanework_btree::BTree;
use lanework_core::{Device, Result};
use lanework_testing::on_both_back_ends;

on_both_back_ends!(plain_tree);

lanework_testing::map_in_every_order!(plain_tree, BTree<u32, u32>);
