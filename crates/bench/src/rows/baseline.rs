//! What runs beside the trees: a sorted array on a GPU, and the standard library's tree on the CPU.
//! Beside the cuckoo map, on the CPU, it is hashbrown.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use hashbrown::HashMap;
use rayon::prelude::*;

use super::cuckoo::Pairs;
use crate::kernels::SortedArray;
use crate::measure::{Figure, Timer};
use crate::workload::{Unsigned, Workload, key, value};

pub fn beside_find<W: Unsigned>(workload: &Workload<W>, ours: Figure) -> Result<Figure> {
    let data = workload.data()?;
    let (name, (seconds, found)) = if workload.device().is_gpu() {
        let array = SortedArray::new(&data.keys, &data.values)?;
        let (seconds, found) = workload.timer.time_read(|| array.get(&data.queries))?;
        ("binary search of a sorted array", (seconds, found.to_vec()?))
    } else {
        let (map, queries): (BTreeMap<_, _>, _) =
            (data.sorted.iter().copied().collect(), data.queries.to_vec()?);
        (
            "BTreeMap on all cores",
            workload.timer.time_read(|| Ok(queries.par_iter().map(|key| map[key]).collect()))?,
        )
    };
    ensure!(
        found.into_iter().eq(data.shuffled.iter().map(|&i| value(i))),
        "the baseline gave a wrong answer"
    );
    Ok(ours.beside(name, Figure::rate(workload.len, seconds)))
}

pub fn beside_build<W: Unsigned>(workload: &Workload<W>, ours: Figure) -> Result<Figure> {
    let (data, len) = (workload.data()?, workload.len);
    let (name, seconds) = if workload.device().is_gpu() {
        (
            "CUB's sort into an array",
            workload.timer.time_read(|| SortedArray::sort_only(&data.keys, &data.values))?.0,
        )
    } else {
        let collect = || Ok((0..len).map(|i| (key(i), value(i))).collect::<BTreeMap<W, W>>());
        ("collecting a BTreeMap", workload.timer.time_read(collect)?.0)
    };
    Ok(ours.beside(name, Figure::rate(len, seconds)))
}

/// The same keys, in runs of `batches` batches of `size`, into a map that holds the same pairs.
pub fn beside_small_inserts<W: Unsigned>(
    workload: &Workload<W>,
    batches: usize,
    size: usize,
    ours: Figure,
) -> Result<Figure> {
    if workload.device().is_gpu() {
        return Ok(ours);
    }
    let (timer, len) = (&workload.timer, workload.len);
    let mut map: BTreeMap<W, W> = workload.data()?.sorted.iter().copied().collect();
    let added: Vec<(W, W)> =
        (len..len + timer.calls() * batches * size).map(|i| (key(i), value(i))).collect();
    let mut pairs = added.iter().copied();
    let (seconds, ()) = timer.time_read(|| {
        map.extend(pairs.by_ref().take(batches * size));
        Ok(())
    })?;
    ensure!(map.len() == len + added.len(), "the baseline lost keys");
    Ok(ours.beside("BTreeMap on one core", Figure::microseconds(seconds / batches as f64)))
}

pub fn beside_hash_insert<W: Unsigned>(timer: &Timer, pairs: &Pairs<W>, ours: Figure) -> Result<Figure> {
    if timer.device.is_gpu() {
        return Ok(ours);
    }
    let (keys, mut map) = (pairs.keys.to_vec()?, HashMap::<W, W>::with_capacity(pairs.len));
    let (seconds, ()) = timer.time_read(|| {
        map.clear();
        map.extend(keys.iter().enumerate().map(|(i, &key)| (key, value::<W>(i))));
        Ok(())
    })?;
    ensure!(map.len() == pairs.len, "the baseline lost keys");
    Ok(ours.beside("hashbrown on one core", Figure::rate(pairs.len, seconds)))
}

pub fn beside_hash_get<W: Unsigned>(
    timer: &Timer,
    pairs: &Pairs<W>,
    hits: bool,
    ours: Figure,
) -> Result<Figure> {
    if timer.device.is_gpu() {
        return Ok(ours);
    }
    let map: HashMap<W, W> = (0..pairs.len).map(|i| (key(i), value(i))).collect();
    let queries = if hits { &pairs.hits } else { &pairs.misses }.to_vec()?;
    let (seconds, found) =
        timer.time_read(|| Ok(queries.par_iter().map(|key| map.get(key).copied()).collect::<Vec<_>>()))?;
    ensure!(found.iter().all(|value| value.is_some() == hits), "the baseline gave a wrong answer");
    Ok(ours.beside("hashbrown on all cores", Figure::rate(pairs.len, seconds)))
}
