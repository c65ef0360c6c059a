//! The plain tree, on both back ends.

mod both_trees;
mod contention;
mod drops;
mod edges;
mod kernels;
mod limits;
mod memory;
mod model;
mod refusals;
mod regrouped;
mod sorting;
mod streams;

use lanework_btree::BTree as Subject;
