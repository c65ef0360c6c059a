//! Random calls against a map on the host. What a table evicts is taken out of that, so any loss shows.

use std::collections::{BTreeMap, BTreeSet};

use lanework_rows::{Buffer, Device, Error, Key, Result, RowTable, Value, View};
use lanework_testing::{on_both_back_ends, sized};

use crate::contents;

on_both_back_ends!(
    growing_tables_match_the_model,
    evicting_tables_lose_nothing,
    views_may_be_misaligned_or_null,
    bad_input_is_named
);

fn run<K: Key + Ord + From<u32>, V: Value + PartialEq + From<u8> + std::ops::AddAssign>(
    table: &RowTable<K, V>,
    span: u32,
    capacity: Option<usize>,
) -> Result<()> {
    let (width, mut random, mut model) =
        (table.width(), fastrand::Rng::with_seed(span.into()), BTreeMap::<K, Vec<V>>::new());
    for turn in 0..60 {
        let len = [0, 1, 33, span as usize / 8, span as usize][random.usize(..5)];
        let keys = Vec::from_iter((0..len).map(|_| K::from(random.u32(..span) >> (random.u32(..3) * 4))));
        let rows = Vec::from_iter((0..len * width).map(|_| V::from(random.u8(..4))));
        let pairs = keys.iter().copied().zip(rows.chunks(width));
        let evicted = match random.u8(..8) {
            0 | 1 => {
                model.extend(pairs.map(|(key, row)| (key, row.to_vec())));
                table.insert(&keys, &rows)?
            }
            2 | 3 => {
                for (key, row) in pairs {
                    model
                        .entry(key)
                        .or_insert(vec![V::from(0); width])
                        .iter_mut()
                        .zip(row)
                        .for_each(|(sum, &value)| *sum += value);
                }
                table.add(&keys, &rows)?
            }
            4 => {
                let were_there = Vec::from_iter(keys.iter().map(|key| model.contains_key(key)));
                let held = Vec::from_iter(
                    pairs.flat_map(|(key, row)| model.entry(key).or_insert(row.to_vec()).clone()),
                );
                let (got, evicted) = table.get_or_insert(&keys, &rows)?;
                assert!(got.rows().to_vec()? == held && got.found().to_vec()? == were_there);
                evicted
            }
            5 => {
                keys.iter().for_each(|key| _ = model.remove(key));
                table.erase(&keys).and(table.compact())?;
                continue;
            }
            6 if turn % 5 == 0 => {
                model.clear();
                table.clear()?;
                continue;
            }
            _ => {
                assert!(
                    table
                        .get(&keys)?
                        .to_vec()?
                        .into_iter()
                        .eq(keys.iter().map(|key| model.get(key).cloned()))
                );
                assert!(
                    table
                        .contains(&keys)?
                        .to_vec()?
                        .into_iter()
                        .eq(keys.iter().map(|key| model.contains_key(key)))
                );
                continue;
            }
        };
        let (evicted, own, room) =
            (evicted.to_vec()?, BTreeSet::from_iter(&keys), capacity.unwrap_or(usize::MAX));
        assert_eq!(evicted.len(), model.len().saturating_sub(room));
        assert_eq!(
            evicted.iter().filter(|(key, _)| own.contains(key)).count(),
            own.len().saturating_sub(room)
        );
        assert!(evicted.into_iter().all(|(key, row)| model.remove(&key) == Some(row)));
        assert!(contents(table)? == model && table.len()? == model.len() as u64);
    }
    table.check()
}

fn growing_tables_match_the_model(device: &Device) -> Result<()> {
    run(&RowTable::<u32, f32>::new(device, 1)?, 40, None)?;
    run(&RowTable::<u64, f64>::new(device, 3)?, 3000, None)?;
    run(&RowTable::<i64, i32>::new(device, 300)?, 200, None)?;
    run(&RowTable::<u64, f32>::new(device, 4)?, sized(device, 20_000, 200_000) as u32, None)
}

fn evicting_tables_lose_nothing(device: &Device) -> Result<()> {
    let large = sized(device, 5000, 50_000);
    for (capacity, span, width) in
        [(1, 8, 4), (7, 100, 3), (300, 400, 8), (300, 5000, 1), (large, 4 * large, 4)]
    {
        let table = RowTable::<u32, f32>::builder(width).evicting(capacity as u64).build(device)?;
        run(&table, span as u32, Some(capacity))?;
    }
    run(&RowTable::<u64, u64>::builder(2).evicting(64).build(device)?, 500, Some(64))
}

fn views_may_be_misaligned_or_null(device: &Device) -> Result<()> {
    let (table, rows) =
        (RowTable::<i32, u32>::new(device, 4)?, Buffer::from_slice(device, &[9, 1, 2, 3, 4])?);
    table.insert(&[0, -1], rows.slice(1..))?;
    let keys = View::from(&[0, -1, 0]).with_validity(&[0b110])?;
    let row = Some(vec![1, 2, 3, 4]);
    assert_eq!(table.get(keys)?.to_vec()?, [None, row.clone(), row]);
    assert_eq!(table.get(keys)?.rows().to_vec()?[..4], [0; 4]);
    assert_eq!(table.contains(keys)?.to_vec()?, [false, true, true]);
    for outcome in [table.add(keys, &[1; 4]).map(drop), table.erase(keys)] {
        assert!(matches!(outcome, Err(Error::InvalidInput(cause)) if cause.contains("row 0 is null")));
    }
    assert_eq!(contents(&table)?, BTreeMap::from([(-1, vec![1, 2, 3, 4]), (0, vec![1, 2, 3, 4])]));
    Ok(())
}

fn bad_input_is_named(device: &Device) -> Result<()> {
    let build = |width, rows| RowTable::<u32, u32>::builder(width).evicting(rows).build(device);
    let table = build(2, 5)?;
    for (outcome, expected) in [
        (build(0, 5).map(drop), "width"),
        (build(1, 0).map(drop), "capacity of at least 1"),
        (build(1, 1 << 40).map(drop), "at most 2147483648 keys"),
        (table.insert(&[1, 2], &[1, 2, 3]).map(drop), "there are 3 values"),
        (table.get_into(&[1], &mut [0], &mut [0]), "the output for the rows"),
        (table.get_or_insert_into(&[1], &[1, 2], &mut [0; 2], &mut [0], None), "needs an output"),
    ] {
        assert!(
            matches!(&outcome, Err(Error::InvalidInput(cause)) if cause.contains(expected)),
            "{outcome:?}"
        );
    }
    assert!(table.is_empty()?);
    Ok(())
}
