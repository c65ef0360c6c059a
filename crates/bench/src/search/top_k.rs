//! The largest of each row of normal floats.

use anyhow::{Result, ensure};
use lanework_select::{Buffer, Score, TopK};
use rayon::prelude::*;

use super::data::{normals, seeded};
use super::scaled;
use crate::everyday::Scale;
use crate::measure::Figure;

pub fn largest<K: Score + Into<f32>>(
    at: &Scale<'_>,
    k: usize,
    [rows, len]: [usize; 2],
    convert: fn(f32) -> K,
) -> Result<Figure> {
    let row = |number| normals(&mut seeded(0, number), len).into_iter().map(convert);
    let keys: Vec<K> = (0..scaled(at, rows)).into_par_iter().flat_map_iter(row).collect();
    let (resident, top) = (Buffer::from_slice(at.timer.device, &keys)?, TopK::largest(k).in_rows_of(len));
    let (seconds, chosen) = at.timer.time_read(|| Ok(top.with_indices(at.timer.device, &resident)?))?;

    let is_right = |(chosen, row): (&[(K, u64)], &[K])| {
        let mut expected: Vec<(f32, u64)> = row.iter().map(|&key| key.into()).zip(0..).collect();
        expected.sort_by(|a, b| b.0.total_cmp(&a.0));
        chosen.iter().map(|&(key, index)| (key.into(), index)).eq(expected.into_iter().take(k))
    };
    let chosen = chosen.to_vec()?;
    ensure!(
        chosen.len() * len == keys.len() * k && chosen.par_chunks(k).zip(keys.par_chunks(len)).all(is_right),
        "the wrong keys were chosen"
    );
    Ok(Figure::microseconds(seconds))
}
