//! Null keys, and strings with 32-bit offsets.

use lanework_core::{ByteStrings, Device, Result, View};
use lanework_mvbtree::VersionedBTree;
use lanework_testing::nulls::assert_refused;
use lanework_testing::on_both_back_ends;

on_both_back_ends!(a_tree_never_finds_a_null, nor_does_it_with_tuples_or_strings);

lanework_testing::map_with_nulls!(a_tree_never_finds_a_null, VersionedBTree<u32, u32>);

fn nor_does_it_with_tuples_or_strings(device: &Device) -> Result<()> {
    let pairs = VersionedBTree::<(i64, u32), u32>::new(device)?;
    pairs.insert(&[(5, 5)], &[1])?;
    let keys =
        (View::from(&[5i64; 3]).with_validity(&[0b110])?, View::from(&[5u32; 3]).with_validity(&[0b101])?);
    assert_eq!(pairs.snapshot()?.get(keys)?.to_vec()?, [None, None, Some(1)]);
    let near = pairs.ceil(keys)?;
    assert_eq!(
        (near.to_vec()?, near.keys().0.to_vec()?),
        (vec![None, None, Some(((5, 5), 1))], vec![0, 0, 5])
    );
    assert_refused(pairs.erase(keys), 0);
    assert_refused(pairs.range(keys, keys), 0);

    let (words, text) = (VersionedBTree::<Vec<u8>, u32>::new(device)?, b"-a string of more than 8 bytes");
    let strings = ByteStrings::with_i32_offsets(device, &[1, 1, 2, 30], text)?;
    words.insert(strings, &[1, 2, 3])?;
    let strings = strings.with_validity(&[0b010])?;
    assert_eq!(words.get(strings)?.to_vec()?, [None, Some(2), None]);
    assert_eq!(words.floor(strings)?.keys().to_vec()?, [&b""[..], b"a", b""]);
    assert_refused(words.insert(strings, &[0; 3]), 0);
    assert_eq!((pairs.len()?, words.get(&[""])?.to_vec()?), (1, vec![Some(1)]));
    Ok(())
}
