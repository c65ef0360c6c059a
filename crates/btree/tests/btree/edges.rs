//! Extreme keys and bad input.

use lanework_btree::{BTree, Op, Operations};
use lanework_core::{Device, Error, Result};
use lanework_testing::on_both_back_ends;

on_both_back_ends!(
    the_greatest_key_is_like_any_other,
    floats_and_signed_keys_keep_their_order,
    bad_batches_are_named_and_change_nothing
);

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
