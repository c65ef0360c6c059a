//! Running out of memory is an error that loses nothing.

use lanework_btree::{Op, Operations};
use lanework_core::{Device, Error, Result};
use lanework_mvbtree::VersionedBTree;
use lanework_testing::{on_both_back_ends, scattered};

on_both_back_ends!(dropping_a_snapshot_makes_room);

fn dropping_a_snapshot_makes_room(device: &Device) -> Result<()> {
    let (tree, keys) = (VersionedBTree::builder().memory_limit(200_000).build(device)?, scattered(0..8000));
    tree.insert(&keys, &keys)?;
    let snapshot = tree.snapshot()?;
    assert!(matches!(tree.erase(&keys), Err(Error::MemoryLimit { .. })));
    let outcome = tree.apply(Operations::new(&[Op::INSERT; 8000], &keys).values(&[0; 8000]));
    assert!(matches!(outcome, Err(Error::PartlyApplied { .. })), "{outcome:?}");
    assert!(snapshot.get(&keys)?.to_vec()?.into_iter().eq(keys.iter().copied().map(Some)));
    tree.validate()?;
    drop(snapshot);
    tree.insert(&keys, &[1; 8000])?;
    assert_eq!(tree.get(&keys)?.to_vec()?, [Some(1); 8000]);
    tree.validate()
}
