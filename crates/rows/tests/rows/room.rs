//! Memory that is refused, limited or given back, and owners on several streams.

use lanework_core::raw::Meter;
use lanework_rows::{Buffer, Device, Error, Result, RowTable};
use lanework_testing::drops::{holding, in_every_order};
use lanework_testing::refusals::{HELD, Trials, contents_of};
use lanework_testing::{counting, on_both_back_ends};

use crate::{contents, rows_for};

on_both_back_ends!(
    refused_memory_changes_nothing,
    refused_memory_evicts_nothing,
    a_limit_keeps_every_row,
    compact_gives_memory_back,
    owners_go_in_any_order,
    threads_lose_no_add
);

type Table = RowTable<u32, u32>;

fn refused_memory_changes_nothing(device: &Device) -> Result<()> {
    let (old, more) = (counting(0..HELD), counting(HELD / 2..4 * HELD));
    let make = |device: &Device| {
        let table = Table::new(device, 3)?;
        table.insert(&old, &rows_for(&old, 3))?;
        table.erase(&old[..100]).map(|()| table)
    };
    let trials = Trials { device, make: &make, contents: &|table| contents(table).map(contents_of) };
    trials.of_making()?;
    trials.of(|table| table.insert(&more, &[1, 2, 3]).map(drop))?;
    trials.of(|table| table.add(&old, &[1, 2, 3]).map(drop))?;
    trials.of(|table| table.get_or_insert(&more, &[1, 2, 3]).map(drop))?;
    trials.of(|table| table.erase(&more))?;
    trials.of(|table| table.reserve(10_000))?;
    trials.of(|table| table.compact())
}

fn refused_memory_evicts_nothing(device: &Device) -> Result<()> {
    // All the old keys must go, so there is no choice of which.
    let (old, new) = (counting(0..HELD), counting(HELD..2 * HELD));
    let make = |device: &Device| {
        let table = Table::builder(3).evicting(HELD as u64).build(device)?;
        table.insert(&old, &rows_for(&old, 3)).map(|_| table)
    };
    let trials = Trials { device, make: &make, contents: &|table| contents(table).map(contents_of) };
    trials.of_making()?;
    trials.of(|table| table.insert(&new, &[1, 2, 3])?.len())?;
    trials.of(|table| table.get_or_insert(&new, &[1, 2, 3])?.1.len())?;
    trials.of(|table| table.get(&old)?.to_vec())?;
    trials.of(|table| {
        let keys = Buffer::from_slice(table.device(), &new)?;
        let ones = Buffer::from_slice(table.device(), &[1; 3])?;
        let (graph, evicted) = table.device().capture(|| table.add(&keys, &ones))?;
        graph.replay().and_then(|()| evicted.len())
    })
}

fn a_limit_keeps_every_row(device: &Device) -> Result<()> {
    let bytes = 1_000_000;
    let table = Table::builder(16).memory_limit(bytes).build(device)?;
    let error =
        counting(0..20_000).chunks(100).find_map(|keys| table.insert(keys, &rows_for(keys, 16)).err());
    let stats = table.stats()?;
    assert!(
        error == Some(Error::MemoryLimit { bytes }) && stats.len > 10_000 && stats.device_bytes <= bytes,
        "{stats:?}"
    );
    assert!(contents(&table)?.into_iter().eq((0..stats.len as u32).map(|key| (key, vec![key; 16]))));
    table.insert(&counting(0..5000), &[0; 16])?;
    table.erase(&counting(0..100)).and(table.insert(&counting(30_000..30_100), &[0; 16]))?;
    for bytes in [0, 1000] {
        assert_eq!(
            Table::builder(16).memory_limit(bytes).evicting(100).build(device).err(),
            Some(Error::MemoryLimit { bytes })
        );
    }
    table.check()
}

fn compact_gives_memory_back(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (table, keys) = (Table::new(&device, 16)?, counting(0..20_000));
    assert!(meter.bytes() < 8192);
    table.insert(&keys, &rows_for(&keys, 16))?;
    table.erase(&Vec::from_iter(keys.iter().copied().filter(|key| key % 100 != 0))).and(table.compact())?;
    assert!(meter.bytes() < 32_768);
    assert!(contents(&table)?.into_iter().eq((0..200).map(|i| (100 * i, vec![100 * i; 16]))));
    Ok(())
}

fn owners_go_in_any_order(device: &Device) -> Result<()> {
    in_every_order(device, |first, second, keys| {
        let (table, input) = (Table::new(first, 1)?, Buffer::from_slice(first, keys)?);
        let (elsewhere, [asked, expected]) = (table.on(second)?, [keys, keys].map(<[u32]>::to_vec));
        elsewhere.insert(&input, &input)?;
        let found = elsewhere.get(&input)?;
        Ok(vec![
            Box::new(move || Ok(table.get(&asked)?.rows().to_vec()? == asked)),
            Box::new(move || Ok(found.rows().to_vec()? == expected)),
            holding(keys, input),
        ])
    })
}

fn threads_lose_no_add(device: &Device) -> Result<()> {
    let table = Table::builder(2).evicting(300).build(device)?;
    let work = |thread: usize| {
        let (own, mut evicted) = (table.on(&device.new_stream()?)?, 0);
        for first in (0..50).map(|turn| (37 * turn + 11 * thread) % 500) {
            evicted += own
                .add(&counting(first..first + 100), &[1, 1])?
                .to_vec()?
                .iter()
                .map(|(_, row)| row[1])
                .sum::<u32>();
            own.get(&counting(0..50))?;
        }
        Ok(evicted)
    };
    let evicted: Result<u32> = std::thread::scope(|scope| {
        [0, 1, 2]
            .map(|thread| scope.spawn(move || work(thread)))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });
    assert_eq!(evicted? + contents(&table)?.values().map(|row| row[0]).sum::<u32>(), 3 * 50 * 100);
    Ok(())
}
