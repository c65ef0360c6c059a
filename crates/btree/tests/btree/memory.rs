//! Memory follows the data, without being asked.

use lanework_btree::{BTree, Op, Operations};
use lanework_core::{Device, Result};
use lanework_testing::{on_both_back_ends, scattered};

on_both_back_ends!(compacting_fills_the_leaves);

fn compacting_fills_the_leaves(device: &Device) -> Result<()> {
    let (tree, keys) = (BTree::new(device)?, scattered(0..14_000));
    tree.apply(Operations::new(&[Op::INSERT; 14_000], &keys).values(&keys))?;
    let before = tree.export()?.to_vec()?;
    tree.compact()?;
    assert_eq!(tree.stats()?.leaves, 1000);
    assert_eq!(tree.export()?.to_vec()?, before);
    tree.clear()?;
    assert_eq!(tree.stats()?.leaves, 1);
    tree.validate()
}
