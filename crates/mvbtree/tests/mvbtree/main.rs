//! The versioned tree, on both back ends.

#[path = "../../../btree/tests/btree/both_trees/mod.rs"]
mod both_trees;
mod contention;
mod drops;
mod edges;
mod files;
mod graphs;
mod history;
mod kernels;
mod limits;
mod memory;
mod model;
mod nulls;
mod oracle;
mod readers;
mod refusals;
mod regrouped;
mod snapshots;
mod store;

use lanework_mvbtree::VersionedBTree as Subject;
