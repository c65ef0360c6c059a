//! Top-k. Key `i` comes from `fmix32(i + 1)`.

use anyhow::{Result, ensure};

use lanework_core::Word;
use lanework_select::{Buffer, Key, TopK};
use rayon::prelude::*;

use crate::measure::Figure;
use crate::workload::{Unsigned, Workload, key};

fn uniform(i: usize) -> f32 {
    (key::<u32>(i) >> 8) as f32 / (1 << 24) as f32
}

pub fn large<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    smallest(workload, 1000, [1, 8 * workload.len], uniform)
}

pub fn ties<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    smallest(workload, 1000, [1, 8 * workload.len], |i| key::<u32>(i) >> 28)
}

pub fn descending<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    smallest(workload, 1000, [1, 8 * workload.len], |i| !(i as u32))
}

pub fn many<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    smallest(workload, workload.len / 32, [1, 8 * workload.len], uniform)
}

pub fn small<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    smallest(workload, 1000, [1, workload.len / 32], uniform)
}

pub fn batched<W: Unsigned>(workload: &Workload<'_, W>) -> Result<Figure> {
    smallest(workload, 100, [1024, workload.len / 512], uniform)
}

fn smallest<W: Unsigned, K: Key>(
    workload: &Workload<'_, W>,
    k: usize,
    [rows, row_len]: [usize; 2],
    element: fn(usize) -> K,
) -> Result<Figure> {
    let (device, top) = (workload.device(), TopK::smallest(k).in_rows_of(row_len));
    let keys: Vec<K> = (0..rows * row_len).into_par_iter().map(element).collect();
    let resident = Buffer::from_slice(device, &keys)?;
    let (seconds, chosen) = workload.timer.time_read(|| Ok(top.with_indices(device, &resident)?))?;

    let (chosen, k) = (chosen.to_vec()?, k.min(row_len));
    ensure!(chosen.len() == rows * k, "the wrong number of keys were chosen");
    let rank = |key: K, index: u64| (key.to_stored().widen(), index);
    for (chosen, row) in chosen.chunks(k).zip(keys.chunks(row_len)) {
        let chosen: Vec<_> = chosen.iter().map(|&(key, index)| rank(key, index)).collect();
        let ranks = row.par_iter().enumerate().map(|(index, &key)| rank(key, index as u64));
        let mut expected: Vec<_> = ranks.filter(|&rank| rank <= chosen[k - 1]).collect();
        expected.par_sort_unstable();
        ensure!(chosen == expected, "the wrong keys were chosen");
    }
    Ok(Figure::milliseconds(seconds))
}
