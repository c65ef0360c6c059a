//! Empty trees, empty batches, extreme keys and bad input.

use lanework_btree::{BTree, MixedBatch, Op, Operations};
use lanework_core::{Device, Error, Result};
use lanework_mvbtree::VersionedBTree;
use lanework_testing::on_both_back_ends;

use crate::counting;

on_both_back_ends!(
    an_empty_tree_holds_no_key,
    empty_batches_work,
    the_greatest_key_is_like_any_other,
    floats_and_signed_keys_keep_their_order,
    bad_batches_are_named_and_change_nothing,
    the_drawing_shows_side_links_and_versions,
);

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

fn the_greatest_key_is_like_any_other(device: &Device) -> Result<()> {
    for count in 1..40 {
        let (tree, keys) =
            (BTree::<u32, u32>::new(device)?, (u32::MAX - count + 1..=u32::MAX).collect::<Vec<_>>());
        tree.insert(&keys, &keys)?;
        assert_eq!(tree.get(&[u32::MAX])?.to_vec()?, [Some(u32::MAX)]);
        assert_eq!(tree.range(&[u32::MAX], &[u32::MAX])?.to_vec()?, [[(u32::MAX, u32::MAX)]]);
        tree.erase(&vec![u32::MAX; 2000])?;
        assert_eq!(tree.ceil(&[u32::MAX])?.to_vec()?, [None]);
        tree.validate()?;
    }
    Ok(())
}

fn floats_and_signed_keys_keep_their_order(device: &Device) -> Result<()> {
    let floats = BTree::<f32, i32>::new(device)?;
    floats.insert(&[f32::NAN, 0.0, f32::NEG_INFINITY, 1.5, -0.0, -2.0], &[5, 3, 0, 4, 2, 1])?;
    assert_eq!(floats.export()?.values().to_vec()?, [0, 1, 2, 3, 4, 5]);
    assert_eq!(floats.floor(&[-1.0])?.to_vec()?, [Some((-2.0, 1))]);
    let signed = BTree::<i64, f64>::new(device)?;
    signed.insert(&[i64::MAX, -1, i64::MIN, 0], &[3.0, 1.0, 0.0, 2.0])?;
    assert_eq!(signed.range(&[-5], &[i64::MAX])?.to_vec()?, [[(-1, 1.0), (0, 2.0), (i64::MAX, 3.0)]]);
    Ok(())
}

fn bad_batches_are_named_and_change_nothing(device: &Device) -> Result<()> {
    let tree = BTree::<u32, u32>::new(device)?;
    let mixed = |ops: &[Op]| tree.apply(Operations::new(ops, &[1, 2]).values(&[1, 2])).map(drop);
    let faults = [
        (tree.insert(&[1, 2], &[1]), "2 keys but 1 values"),
        (tree.range(&[1], &[1, 2]).map(drop), "1 keys but 2 range ends"),
        (mixed(&[Op::INSERT]), "2 keys but 1 operations"),
        (mixed(&[Op::INSERT, bytemuck::cast(200u8)]), "code"),
        (mixed(&[Op::INSERT, Op::RANGE]), "no column of ends"),
        (mixed(&[Op::INSERT, Op::SNAPSHOT]), "only a versioned tree"),
        (tree.apply(Operations::new(&[Op::INSERT], &[1])).map(drop), "no column of values"),
    ];
    for (outcome, cause) in faults {
        assert!(
            matches!(&outcome, Err(Error::InvalidInput(message)) if message.contains(cause)),
            "{outcome:?}"
        );
    }
    assert!(tree.is_empty()?);
    Ok(())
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
