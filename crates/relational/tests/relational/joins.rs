//! Joins, and taking their rows.

use std::collections::HashMap;

use lanework_relational::{
    ByteStringBuffer, Column, Device, Error, Join, MultiMap, Result, isin, join, take,
};
use lanework_testing::{on_both_back_ends, sized};

use crate::data::{Ids, KINDS, Spelled, batches};

on_both_back_ends!(
    joins_match_a_nested_loop,
    a_huge_result_is_counted_and_taken_in_pieces,
    tables_beyond_the_cache_give_the_same_answers,
    taking_a_left_joins_rows_gives_nulls,
);

fn pairs_of(left: &Ids, right: &Ids, how: Join) -> Vec<(i64, i64)> {
    let (mut rows, mut pairs) = (HashMap::<_, Vec<i64>>::new(), Vec::new());
    right
        .iter()
        .zip(0..)
        .filter(|(id, _)| id.is_some())
        .for_each(|(id, row)| rows.entry(id).or_default().push(row));
    for (id, row) in left.iter().zip(0..) {
        let unmatched = if how == Join::Left { &[-1][..] } else { &[] };
        pairs.extend(rows.get(id).map_or(unmatched, Vec::as_slice).iter().map(|&other| (row, other)));
    }
    pairs
}

fn joins_match_a_nested_loop(device: &Device) -> Result<()> {
    let batches = batches(device);
    let probes: [Ids; 3] = [
        vec![],
        vec![Some(5), None, Some(0), Some(5), Some(1 << 56)],
        (3..2000).map(|i| (i % 9 != 0).then_some(i)).collect(),
    ];
    for (right, kind) in batches.iter().flat_map(|right| KINDS.map(|kind| (right, kind))) {
        let spelled = Spelled::new(kind, right);
        let map = MultiMap::new(device, spelled.keys(device)?)?.on(&device.new_stream()?)?;
        for (left, how) in probes.iter().zip([Join::Left, Join::Left, Join::Inner]) {
            let (keys, expected) = (Spelled::new(kind, left), pairs_of(left, right, how));
            let matches = map.probe(keys.keys(device)?, how)?;
            assert!(matches.pairs()?.to_vec()? == expected, "{kind:?}, {}", right.len());
            let pieces = matches
                .pieces(expected.len() / 7 + 1)
                .map(|piece| piece?.to_vec())
                .collect::<Result<Vec<_>>>()?;
            assert!(pieces.concat() == expected);
            if how == Join::Inner {
                let mut at_once = join(device, keys.keys(device)?, spelled.keys(device)?, how)?.to_vec()?;
                at_once.sort_unstable();
                assert!(at_once == expected);
            }
        }
    }
    Ok(())
}

fn a_huge_result_is_counted_and_taken_in_pieces(device: &Device) -> Result<()> {
    let hot = sized(device, 1_000_000, 10_000_000);
    let keys = [vec![4u16], vec![9; hot]].concat();
    let (matches, rows) = (MultiMap::new(device, &keys)?.probe(&keys, Join::Inner)?, 1 + (hot * hot) as u64);
    assert_eq!(matches.len(), rows);
    assert_eq!(join(device, &keys, &keys, Join::Inner).err(), Some(Error::TooLarge { rows }));
    let (last, turn) = (hot as i64, 1 + 5000 * hot as u64);
    assert_eq!(matches.piece(turn - 1..turn + 1)?.to_vec()?, [(5000, last), (5001, 1)]);
    assert_eq!(matches.piece(rows - 1..rows)?.to_vec()?, [(last, last)]);
    assert!(
        matches.piece(rows..rows)?.is_empty()
            && matches!(matches.piece(0..rows + 1), Err(Error::InvalidInput(_)))
    );
    Ok(())
}

/// A GPU puts a filter in front of these.
fn tables_beyond_the_cache_give_the_same_answers(device: &Device) -> Result<()> {
    let len = sized(device, 1000, 5_000_000) as u32;
    let (thirds, all) = (Vec::from_iter((0..len).map(|i| 3 * i)), Vec::from_iter(0..3 * len));
    assert!(isin(device, &all, &thirds)?.to_vec()?.into_iter().eq(all.iter().map(|key| key % 3 == 0)));
    let evens = Vec::from_iter(all.iter().map(|key| 2 * key));
    assert!(
        isin(device, (&thirds, &thirds), (&evens, &evens))?
            .to_vec()?
            .into_iter()
            .eq(thirds.iter().map(|key| key % 2 == 0))
    );
    assert!(
        join(device, &all, &thirds, Join::Inner)?
            .to_vec()?
            .into_iter()
            .eq((0..len as i64).map(|row| (3 * row, row)))
    );
    Ok(())
}

fn taking_a_left_joins_rows_gives_nulls(device: &Device) -> Result<()> {
    let pairs = join(device, &[2u8, 7, 1], &[1u8, 2], Join::Left)?;
    let (zones, names) =
        (take(device, &[0i32, 30], pairs.right())?, ByteStringBuffer::from_strings(device, ["one", "two"])?);
    assert_eq!((zones.to_vec::<i32>()?, zones.validity().unwrap().to_vec()?), (vec![30, 0, 0], vec![0b101]));
    assert_eq!(join(device, &zones, &[0i32], Join::Inner)?.to_vec()?, [(2, 0)]);
    assert_eq!(take(device, &names, pairs.right())?.to_strings()?, [&b"two"[..], b"", b"one"]);
    assert_eq!(take(device, &zones, &[1, 0])?.validity().unwrap().to_vec()?, [0b10]);
    let rows = take(device, Column::matrix(&[1i16, 2, 3, 4], 2)?, &[1, 1, 0])?;
    assert!(rows.to_vec::<i16>()? == [3, 4, 3, 4, 1, 2] && rows.validity().is_none());
    Ok(())
}
