//! The table whose keys live outside it.

use std::collections::HashMap;

use lanework_core::{ByteStringBuffer, Device, Error, Result};
use lanework_cuckoo::{Builder, CuckooIndex};
use lanework_cuckoo_test_kernels::{Uuids, uuid_kernels};
use lanework_testing::{on_both_back_ends, sized};

on_both_back_ends!(
    strings_map_to_their_latest_rows,
    equal_fingerprints_are_told_apart,
    rows_outside_the_column_are_harmless
);

fn strings_map_to_their_latest_rows(device: &Device) -> Result<()> {
    let (mut random, count) = (fastrand::Rng::with_seed(3), sized(device, 20_000, 200_000));
    let name = |number: usize| {
        if number == 0 { String::new() } else { format!("{}{number}", "id\0".repeat(number % 7)) }
    };
    let names: Vec<String> = (0..count).map(|_| name(random.usize(..count / 2))).chain([name(0)]).collect();
    let asked: Vec<String> = (0..count / 2).map(name).collect();
    let (index, queries) =
        (CuckooIndex::builder().seed(9).build(device)?, ByteStringBuffer::from_strings(device, &asked)?);
    let mut model = HashMap::new();
    for rows in [0..1, 1..1000, 1000..count / 2, count / 2..count + 1] {
        // The column moves as it grows.
        let stored = ByteStringBuffer::from_strings(device, &names[..rows.end])?;
        index.insert(&stored.view(), rows.clone())?;
        model.extend(rows.clone().map(|row| (&names[row], row as u32)));
        let gone = &names[rows.start..rows.start + rows.len() / 2];
        index.erase(&stored.view(), &ByteStringBuffer::from_strings(device, gone)?.view())?;
        gone.iter().for_each(|name| _ = model.remove(name));
        let expected: Vec<_> = asked.iter().map(|name| model.get(name).copied()).collect();
        assert!(index.get(&stored.view(), &queries.view())?.to_vec()? == expected);
        index.compact()?;
        assert!(
            index
                .contains(&stored.view(), &queries.view())?
                .to_vec()?
                .into_iter()
                .eq(expected.iter().map(Option::is_some))
        );
        assert_eq!(index.len()?, model.len() as u64);
        index.validate()?;
    }
    Ok(())
}

fn equal_fingerprints_are_told_apart(device: &Device) -> Result<()> {
    let index = Builder::default().seed(0).build_with_kernels(uuid_kernels(), device)?;
    let distinct: Vec<[u64; 2]> = (0..9000).map(|i| [i / 3, i]).collect();
    let twice = distinct.repeat(2);
    let (stored, asked) = (Uuids((&twice).into()), Uuids((&distinct).into()));
    let answers = index.insert_if_absent(&stored, 0..twice.len())?.to_vec()?;
    for (i, row) in index.get(&stored, &asked)?.to_vec()?.into_iter().enumerate() {
        let (row, twin) = (row.unwrap(), (row.unwrap() as usize + 9000) % 18_000);
        assert_eq!(
            (row as usize % 9000, answers[row as usize], answers[twin]),
            (i, (true, row), (false, row))
        );
    }
    index.erase(&stored, &Uuids((&[[0, 1], [0, 5]]).into()))?;
    assert_eq!(index.contains(&stored, &Uuids((&distinct[..3]).into()))?.to_vec()?, [true, false, true]);
    index.validate()
}

fn rows_outside_the_column_are_harmless(device: &Device) -> Result<()> {
    let (index, names) = (CuckooIndex::new(device)?, ByteStringBuffer::from_strings(device, ["a", "b"])?);
    assert!(matches!(index.insert(&names.view(), 1..3), Err(Error::InvalidInput(_))));
    index.insert(&names.view(), 0..2)?;
    let shorter = ByteStringBuffer::from_strings(device, ["a"])?;
    assert_eq!(index.get(&shorter.view(), &names.view())?.to_vec()?, [Some(0), None]);
    Ok(())
}
