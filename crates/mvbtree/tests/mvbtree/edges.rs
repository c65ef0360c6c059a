//! Empty trees, empty batches and drawings.

use lanework_btree::MixedBatch;
use lanework_core::{Device, Error, Result};
use lanework_mvbtree::VersionedBTree;
use lanework_testing::{counting, on_both_back_ends};

on_both_back_ends!(an_empty_tree_holds_no_key, empty_batches_work, the_drawing_shows_side_links_and_versions);

fn an_empty_tree_holds_no_key(device: &Device) -> Result<()> {
    let (tree, keys) = (VersionedBTree::<u32, u32>::new(device)?, [0, 1, u32::MAX]);
    assert_eq!(tree.get(&keys)?.to_vec()?, [None; 3]);
    assert_eq!(tree.ceil(&keys)?.to_vec()?, [None; 3]);
    assert_eq!(tree.floor(&keys)?.to_vec()?, [None; 3]);
    assert_eq!(tree.snapshot()?.get(&keys)?.to_vec()?, [None; 3]);
    assert!(tree.export()?.is_empty());
    tree.erase(&keys)?;
    tree.clear()?;
    tree.compact()?;
    tree.validate()
}

fn empty_batches_work(device: &Device) -> Result<()> {
    let (tree, none) = (VersionedBTree::<u64, u64>::new(device)?, &[0u64; 0]);
    tree.insert(none, none)?;
    tree.erase(none)?;
    assert_eq!(tree.get(none)?.to_vec()?, []);
    assert_eq!(tree.ceil(none)?.to_vec()?, []);
    assert_eq!(tree.count(none, none)?.to_vec()?, [0u64; 0]);
    assert_eq!(tree.range(none, none)?.offsets().to_vec()?, [0]);
    assert_eq!(tree.apply(&MixedBatch::new())?.to_vec()?, []);
    tree.validate()
}

fn the_drawing_shows_side_links_and_versions(device: &Device) -> Result<()> {
    let tree = VersionedBTree::<u32, u32>::new(device)?;
    tree.insert(&counting(0..12), &counting(100..112))?;
    let _before = tree.snapshot()?;
    tree.insert(&[50], &[7])?;
    let drawing = tree.to_graphviz()?;
    // The leaf has split, and both halves link to the one old version.
    assert_eq!(drawing.matches("[style=dotted]").count(), 2, "{drawing}");
    assert_eq!(drawing.matches("lightgrey").count(), 1);
    assert!(drawing.lines().any(|line| line.contains(" -> leaf") && line.contains("[style=dashed]")));
    assert!(drawing.contains("<td>50: 7</td>"));

    tree.insert(&counting(0..200_000), &counting(0..200_000))?;
    assert!(matches!(tree.to_graphviz(), Err(Error::InvalidInput(_))));
    Ok(())
}
