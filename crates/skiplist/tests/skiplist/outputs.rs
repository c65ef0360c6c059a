//! Results in the caller's arrays.

use std::collections::BTreeMap;

use fastrand::Rng;
use lanework_skiplist::{Buffer, Device, Error, Lookup, MemTable, Result, SkipList, Versions};
use lanework_testing::{on_both_back_ends, sized};

use super::strings;

on_both_back_ends!(
    lookups_write_only_the_start_of_an_output,
    a_short_output_is_refused,
    ranges_count_every_row_and_write_those_that_fit,
    versions_are_chosen_across_spans,
);

fn lookups_write_only_the_start_of_an_output(device: &Device) -> Result<()> {
    let list = SkipList::<i64, f32>::new(device)?;
    list.insert(&[-3, 0, 5], &[0.5, 1.5, 2.5])?;
    let asked = Vec::from_iter(-3..7);
    let (mut values, mut found) = (Buffer::from_slice(device, &[9.0; 11])?, [0x55; 3]);
    list.get_into(&asked, &mut values, &mut found)?;
    assert_eq!(values.to_vec()?, [0.5, 0.0, 0.0, 1.5, 0.0, 0.0, 0.0, 0.0, 2.5, 0.0, 9.0]);
    assert_eq!(found, [0b1001, 1, 0x55]);

    let mut on_device = Buffer::from_slice(device, &[0x55; 3])?;
    list.contains_into(&asked[1..], &mut on_device)?;
    list.contains_into(&asked[..0], &mut on_device)?;
    assert_eq!(on_device.to_vec()?, [0b1000_0100, 0, 0x55]);

    let (mut keys, mut values, mut found, mut counts) = ([9; 3], [9.0; 3], [0x55; 2], [9; 3]);
    list.ceil_into(&[1, 6], &mut keys, &mut values, &mut found)?;
    assert_eq!((keys, values, found), ([5, 0, 9], [2.5, 0.0, 9.0], [0b01, 0x55]));
    list.floor_into(&[-4, 4], &mut keys, &mut values, &mut found)?;
    assert_eq!((keys, values, found), ([0, 0, 9], [0.0, 1.5, 9.0], [0b10, 0x55]));
    list.count_into(&[-3, 1], &[4, 4], &mut counts)?;
    list.count_into(&asked[..0], &asked[..0], &mut counts)?;
    assert_eq!(counts, [2, 0, 9]);
    assert_eq!(list.range_limited(&asked[..0], &asked[..0], 1)?.offsets().to_vec()?, [0]);
    Ok(())
}

fn a_short_output_is_refused(device: &Device) -> Result<()> {
    let (list, keys) = (SkipList::<u32, u32>::new(device)?, [1; 9]);
    let faults = [
        (list.get_into(&keys, &mut [0; 8], &mut [0; 2]), "values"),
        (list.get_into(&keys, &mut [0; 9], &mut [0; 1]), "found"),
        (list.contains_into(&keys, &mut [0; 1]), "found"),
        (list.count_into(&keys, &keys, &mut [0; 8]), "counts"),
        (list.range_into(&keys, &keys, &mut [0; 9], &mut [0; 9], &mut [0; 9]), "offsets"),
        (list.range_into(&keys, &keys[1..], &mut [0; 10], &mut [0; 9], &mut [0; 9]), "ends"),
    ];
    for (outcome, cause) in faults {
        assert!(
            matches!(&outcome, Err(Error::InvalidInput(message)) if message.contains(cause)),
            "{outcome:?}"
        );
    }
    Ok(())
}

/// The long ranges have more nodes than there is scratch memory for spans.
fn ranges_count_every_row_and_write_those_that_fit(device: &Device) -> Result<()> {
    let (count, mut rng) = (sized(device, 30_000, 2_000_000), Rng::with_seed(5));
    let (list, mut model, end) = (SkipList::<u32, u64>::new(device)?, BTreeMap::new(), 4 * count as u32);
    for _ in 0..5 {
        let (keys, values): (Vec<u32>, Vec<u64>) =
            (0..count / 5).map(|_| (rng.u32(..end), rng.u64(..))).unzip();
        list.insert(&keys, &values)?;
        model.extend(keys.into_iter().zip(values));
    }
    let starts = Vec::from_iter((0..3000).map(|_| rng.u32(9..end)));
    let short = Vec::from_iter(starts.into_iter().map(|key| (key, key + rng.u32(..60) - 9)));
    let long = [(0, u32::MAX), (end, 0), (end / 3, end / 2), (end, u32::MAX), (5, end - 5)];
    for ranges in [&[][..], &short, &long, &[&short[..1000], &long, &short[1000..]].concat()] {
        let (from, to): (Vec<u32>, Vec<u32>) = ranges.iter().copied().unzip();
        let (mut rows, mut starts) = (Vec::new(), vec![0]);
        for &(from, to) in ranges {
            rows.extend(
                model.range(from..).take_while(|pair| *pair.0 <= to).map(|(&key, &value)| (key, value)),
            );
            starts.push(rows.len() as u64);
        }
        for room in [0, 1, rows.len() / 3, rows.len(), rows.len() + 2] {
            let mut offsets = Buffer::zeroed(device, starts.len())?;
            let (mut keys, mut values) = (Buffer::zeroed(device, room + 1)?, Buffer::zeroed(device, room)?);
            list.range_into(&from, &to, &mut offsets, &mut keys, &mut values)?;
            let (keys, expected) = (keys.to_vec()?, rows.iter().copied().chain([(0, 0); 2]).take(room));
            assert!(offsets.to_vec()? == starts && keys[room] == 0);
            assert!(keys.into_iter().zip(values.to_vec()?).eq(expected), "{} ranges in {room}", ranges.len());
        }
    }
    Ok(())
}

/// One key's versions are cut among many threads, of which only one may give a row.
fn versions_are_chosen_across_spans(device: &Device) -> Result<()> {
    let (table, count) = (MemTable::new(device)?, sized(device, 30_000, 1_500_000));
    let keys = strings(device, &Vec::from_iter((0..count).map(|i| vec![(i % 3) as u8])));
    let value = |i: usize| i.to_le_bytes().to_vec();
    table.put(&keys.view(), &strings(device, &Vec::from_iter((0..count).map(value))).view())?;
    assert_eq!(table.flush(Versions::Newest)?.keys().to_vec()?, [[0], [1], [2]]);
    for seen in [3, count / 2, count] {
        let expected = Vec::from_iter((0..3).map(|key| (vec![key as u8], value(seen - 3 + key))));
        assert_eq!(table.scan_prefix(&strings(device, &[vec![]]).view(), seen as u64)?.to_vec()?, [expected]);
        assert_eq!(
            table.get(&strings(device, &[vec![2]]).view(), seen as u64)?.to_vec()?,
            [Lookup::Value(value(seen - 1))]
        );
    }
    table.validate()
}
