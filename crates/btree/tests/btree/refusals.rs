//! Each allocation of each operation fails in turn. That gives an error or the right answer, and never harms the structure.

use lanework_btree::BTree;
use lanework_core::{Device, Result};
use lanework_testing::refusals::{HELD, Trials, contents_of};
use lanework_testing::{on_both_back_ends, scattered};

use crate::both_trees::refusals::tree_trials;

on_both_back_ends!(plain_tree);

fn plain_tree(device: &Device) -> Result<()> {
    let keys = scattered(0..6000);
    let trials = Trials {
        device,
        make: &|device| {
            BTree::new(device).and_then(|tree| tree.insert(&keys[..HELD], &keys[..HELD]).map(|()| tree))
        },
        contents: &|tree: &BTree<u32, u32>| tree.validate().and(Ok(contents_of(tree.export()?.to_vec()?))),
    };
    tree_trials!(trials, keys, tree => tree);
    Ok(())
}
