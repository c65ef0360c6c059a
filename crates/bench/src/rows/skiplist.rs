//! The skip list and the memtable, with half as many entries as the trees. The baseline is crossbeam's, on all cores.

use anyhow::{Result, ensure};
use crossbeam_skiplist::SkipMap;
use lanework_skiplist::{Buffer, ByteStrings, Lookup, MemTable, SkipList, Versions};
use rayon::prelude::*;

use crate::measure::Figure;
use crate::workload::{Unsigned, Workload, column, key};

const BASELINE: &str = "crossbeam-skiplist on all cores";
/// The baseline is slow, and only gains from having fewer keys.
const MOST_FOR_BASELINE: usize = 1 << 22;
const VALUE_BYTES: usize = 100;

/// An order of the positions below a power of two.
fn shuffled(i: usize, len: usize) -> usize {
    i.wrapping_mul(0x9e37_79b1) % len
}

fn baseline(len: usize) -> SkipMap<u64, u64> {
    let map = SkipMap::new();
    (0..len).into_par_iter().for_each(|i| drop(map.insert(key(i), i as u64)));
    map
}

fn build<W: Unsigned>(workload: &Workload<'_, W>, batches: usize) -> Result<(f64, SkipList<u64, u64>)> {
    let (device, len) = (workload.device(), workload.len / 2);
    let (keys, values) = (column(device, 0..len, key::<u64>)?, column(device, 0..len, |i| i as u64)?);
    let pieces = || (0..batches).map(|batch| batch * len / batches..(batch + 1) * len / batches);
    let (seconds, list, ()) =
        workload.timer.time(
            || {
                let list = SkipList::<u64, u64>::new(device)?;
                list.reserve(len as u64)?;
                Ok(list)
            },
            |list| {
                Ok(pieces()
                    .try_for_each(|piece| list.insert(keys.slice(piece.clone()), values.slice(piece)))?)
            },
        )?;
    ensure!(
        list.export()?.to_vec()? == crate::workload::sorted::<u64>(0..len),
        "the list holds the wrong pairs"
    );
    Ok((seconds, list))
}

pub fn insert<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    let (ours, len) =
        (Figure::rate(workload.len / 2, build(workload, 1)?.0), MOST_FOR_BASELINE.min(workload.len / 2));
    let (seconds, ..) = workload.timer.time(|| Ok(None), |kept| Ok(kept.replace(baseline(len))))?;
    Ok(ours.beside(BASELINE, Figure::rate(len, seconds)))
}

pub fn insert_batches<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    Ok(Figure::rate(workload.len / 2, build(workload, 16)?.0))
}

pub fn find<W: Unsigned>(workload: &Workload<'_, W>, batches: usize) -> Result<Figure> {
    let (list, len) = (build(workload, batches)?.1, workload.len / 2);
    let queries = column(workload.device(), 0..len, |i| key::<u64>(shuffled(i, len)))?;
    let (seconds, found) = workload.timer.time_read(|| Ok(list.get(&queries)?))?;
    ensure!(
        found.to_vec()?.into_iter().eq((0..len).map(|i| Some(shuffled(i, len) as u64))),
        "a lookup gave a wrong answer"
    );
    let (ours, len) = (Figure::rate(len, seconds), len.min(MOST_FOR_BASELINE));
    let map = baseline(len);
    let is_right =
        |i| map.get(&key(shuffled(i, len))).is_some_and(|entry| *entry.value() == shuffled(i, len) as u64);
    let (seconds, are_right) = workload.timer.time_read(|| Ok((0..len).into_par_iter().all(is_right)))?;
    ensure!(are_right, "the baseline gave a wrong answer");
    Ok(ours.beside(BASELINE, Figure::rate(len, seconds)))
}

/// Keys of 16 random bytes, and values of 100, in 16 batches.
fn fill_memtable<W: Unsigned>(workload: &Workload<'_, W>) -> Result<(f64, MemTable)> {
    let (device, len, step) = (workload.device(), workload.len / 2, workload.len / 32);
    let words = |count: usize| Vec::from_par_iter((0..count).into_par_iter().map(key::<u64>));
    let all = words(len * VALUE_BYTES / 8);
    let bytes: &[u8] = bytemuck::cast_slice(&all);
    let (keys, values) =
        (Buffer::from_slice(device, &bytes[..16 * len])?, Buffer::from_slice(device, bytes)?);
    let piece = |column, width: usize, first: usize| {
        ByteStrings::fixed(width, Buffer::slice(column, width * first..width * (first + step)))
    };
    let (seconds, table, ()) = workload.timer.time(
        || {
            let table = MemTable::new(device)?;
            table.reserve(len as u64, (len * (16 + VALUE_BYTES)) as u64)?;
            Ok(table)
        },
        |table| {
            (0..len).step_by(step).try_for_each(|first| {
                Ok(table.put(&piece(&keys, 16, first)?, &piece(&values, VALUE_BYTES, first)?).map(drop)?)
            })
        },
    )?;
    table.validate()?;
    let (first, found) = (5 * step, table.get(&piece(&keys, 16, 5 * step)?, u64::MAX)?.to_vec()?);
    let expected =
        bytes[VALUE_BYTES * first..].chunks(VALUE_BYTES).take(step).map(|value| Lookup::Value(value.into()));
    ensure!(
        table.stats()?.len == len as u64 && found.into_iter().eq(expected),
        "the memtable holds the wrong entries"
    );
    Ok((seconds, table))
}

pub fn memtable_put<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    Ok(Figure::rate(workload.len / 2, fill_memtable(workload)?.0))
}

pub fn memtable_flush<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    let (table, len) = (fill_memtable(workload)?.1, workload.len / 2);
    let (seconds, run) = workload.timer.time_read(|| Ok(table.flush(Versions::Newest)?))?;
    let keys = run.keys().bytes().to_vec()?;
    ensure!(
        keys.len() == 16 * len
            && keys.chunks(16).is_sorted()
            && run.values().bytes().len() == VALUE_BYTES * len,
        "the run is wrong"
    );
    Ok(Figure::rate(len, seconds))
}
