use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;
use lanework_skiplist::{Device, Error, Lookup, MemTable, Result, Versions};
use lanework_testing::{on_both_back_ends, racecheck_divisor};

use super::{awkward_key, first, strings};

on_both_back_ends!(reads_at_every_age_match_a_btree_map, an_exhausted_arena_loses_nothing);

/// A tombstone has no value.
type Model = BTreeMap<(Vec<u8>, Reverse<u64>), Option<Vec<u8>>>;

fn check_at(table: &MemTable, model: &Model, sequence: u64, rng: &mut Rng) -> Result<()> {
    let mut newest = BTreeMap::new();
    for ((key, _), value) in model.iter().filter(|((_, Reverse(written)), _)| *written <= sequence) {
        newest.entry(key.clone()).or_insert(value.clone());
    }
    let values_where = |holds: &dyn Fn(&Vec<u8>) -> bool| {
        Vec::from_iter(
            newest
                .iter()
                .filter(|entry| holds(entry.0))
                .filter_map(|(key, value)| Some((key.clone(), value.clone()?))),
        )
    };
    let [from, to] = [(); 2].map(|()| Vec::from_iter((0..25).map(|_| awkward_key(rng))));
    let [starts, ends] = [&from, &to].map(|keys| strings(table.device(), keys));
    let (found, ranges) = (
        table.get(&starts.view(), sequence)?.to_vec()?,
        table.range(&starts.view(), &ends.view(), sequence)?.to_vec()?,
    );
    let counts = table.count(&starts.view(), &ends.view(), sequence)?.to_vec()?;
    assert!(ranges.iter().map(|range| range.len() as u64).eq(counts));
    let limit = [0, 1, 20, 1 << 20][rng.usize(..4)];
    let pages = table.range_limited(&starts.view(), &ends.view(), limit, sequence)?;
    assert_eq!(pages.len(), from.len());
    assert!(
        pages.to_vec()?.iter().eq(ranges.iter().map(|range| first(range, limit))),
        "{limit} at {sequence}"
    );
    for (i, prefixed) in table.scan_prefix(&starts.view(), sequence)?.to_vec()?.into_iter().enumerate() {
        assert_eq!(
            found[i],
            newest
                .get(&from[i])
                .map_or(Lookup::Absent, |value| value.clone().map_or(Lookup::Deleted, Lookup::Value))
        );
        assert!(
            ranges[i] == values_where(&|key| (&from[i]..=&to[i]).contains(&key)),
            "{:?} to {:?} at {sequence}",
            from[i],
            to[i]
        );
        assert!(prefixed == values_where(&|key| key.starts_with(&from[i])), "{:?} at {sequence}", from[i]);
    }
    Ok(())
}

fn reads_at_every_age_match_a_btree_map(device: &Device) -> Result<()> {
    let (table, mut model, mut rng) = (MemTable::new(device)?, Model::new(), Rng::with_seed(3));
    let counts = [0, 1, 2, 3000, 500, 1, 40, 2000];
    for (round, count) in counts.into_iter().enumerate().take(counts.len() / racecheck_divisor(2)) {
        let keys: Vec<_> = (0..count).map(|_| awkward_key(&mut rng)).collect();
        let values: Vec<Vec<u8>> =
            (0..count).map(|_| (0..rng.usize(..90)).map(|_| rng.u8(..)).collect()).collect();
        let deletes: Vec<u8> = (0..count).map(|_| [rng.u8(..4) / 3, 1, 0][round % 3]).collect();
        let (key_column, value_column, first) =
            (strings(device, &keys), strings(device, &values), table.last_sequence() + 1);
        let sequences = match round % 3 {
            0 => table.write(&key_column.view(), &value_column.view(), &deletes)?,
            1 => table.delete(&key_column.view())?,
            _ => table.put(&key_column.view(), &value_column.view())?,
        };
        assert_eq!(sequences, first..first + count as u64);
        model.extend(sequences.enumerate().map(|(i, sequence)| {
            ((keys[i].clone(), Reverse(sequence)), (deletes[i] == 0).then(|| values[i].clone()))
        }));

        table.validate()?;
        for sequence in [0, first, rng.u64(..=first + count as u64), u64::MAX] {
            check_at(&table, &model, sequence, &mut rng)?;
        }
        let mut run: Vec<_> = model
            .iter()
            .map(|((key, Reverse(sequence)), value)| (key.clone(), *sequence, value.clone()))
            .collect();
        assert!(table.flush(Versions::All)?.to_vec()? == run && table.len()? == run.len() as u64);
        run.dedup_by(|older, newer| older.0 == newer.0);
        assert!(table.flush(Versions::Newest)?.to_vec()? == run);
    }
    Ok(())
}

fn an_exhausted_arena_loses_nothing(device: &Device) -> Result<()> {
    let table = MemTable::builder().arena_limit(1000).build(device)?;
    let (key, value) = (strings(device, &[b"key".into()]), strings(device, &[vec![7; 400]]));
    table.skip_to(40)?;
    assert_eq!(
        [table.put(&key.view(), &value.view())?, table.put(&key.view(), &value.view())?],
        [41..42, 42..43]
    );
    assert_eq!(table.put(&key.view(), &value.view()), Err(Error::MemoryLimit { bytes: 1000 }));
    assert_eq!((table.stats()?.arena_bytes, table.delete(&key.view())?), (2 * (16 + 8 + 400), 43..44));
    assert_eq!(table.get(&key.view(), 42)?.to_vec()?, [Lookup::Value(vec![7; 400])]);
    table.validate()
}
