//! Searches and writes of vectors. A check is a pass over all the data on the host, so a search has only a few.

use anyhow::{Context, Result, ensure};
use lanework_vector::{Buffer, Metric, Number, Schema, Search, Vector, VectorIndex, Vectors, knn};
use rayon::prelude::*;

use super::data::{FINGERPRINT_BITS, Set, fingerprints};
use super::scaled;
use crate::everyday::Scale;
use crate::measure::{Figure, Timer};

const K: usize = 10;
const CHECKED: usize = 8;

fn distance<T: Number>(metric: Metric, query: &[T], row: &[T]) -> f64 {
    let [mut products, mut query_squares, mut row_squares, mut differences] = [0.0; 4];
    for (&ours, &theirs) in query.iter().zip(row) {
        let (a, b) = (f64::from(ours.into()), f64::from(theirs.into()));
        (products, differences) = (products + a * b, differences + (a - b) * (a - b));
        (query_squares, row_squares) = (query_squares + a * a, row_squares + b * b);
    }
    if metric == Metric::L2 { differences } else { 1.0 - products / f64::sqrt(query_squares * row_squares) }
}

/// The queries are further rows of the same set.
pub fn nearest<T: Number + Send + Sync>(
    at: &Scale<'_>,
    set: Set,
    queries: usize,
    metric: Metric,
    convert: fn(f32) -> T,
) -> Result<Figure> {
    let (device, width, count) = (at.timer.device, set.width(), scaled(at, 1_000_000));
    let all = set.rows(count + queries.min(count), convert);
    let (rows, queries) = all.split_at(count * width);
    let (resident_rows, resident_queries) =
        (Buffer::from_slice(device, rows)?, Buffer::from_slice(device, queries)?);
    let (seconds, found) = at.timer.time_read(|| {
        Ok(knn(
            device,
            Vectors::numbers(width, &resident_queries),
            Vectors::numbers(width, &resident_rows),
            K,
            metric,
        )?)
    })?;

    let found = found.to_vec()?;
    ensure!(found.len() * width == queries.len() * K, "the wrong number of rows were found");
    for (found, query) in
        found.chunks(K).zip(queries.chunks(width)).rev().step_by((found.len() / K).div_ceil(CHECKED))
    {
        let all = rows
            .par_chunks(width)
            .enumerate()
            .map(|(number, row)| (distance(metric, query, row), number as u64));
        let mut near: Vec<_> = all.filter(|near| near.0 <= found[K - 1].0 + 1e-9).collect();
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        let is_right =
            |(found, near): (&(f64, u64), &(f64, u64))| found.1 == near.1 && (found.0 - near.0).abs() < 1e-9;
        ensure!(near.len() >= K && found.iter().zip(&near).all(is_right), "the wrong rows were found");
    }
    Ok(Figure::milliseconds(seconds))
}

/// These take long enough for the fewest runs.
fn briefly<'a>(at: &Scale<'a>) -> Timer<'a> {
    Timer { device: at.timer.device, runs: 5 }
}

pub fn pairs(at: &Scale<'_>) -> Result<Figure> {
    let codes = fingerprints(scaled(at, 2_000_000));
    let index = VectorIndex::new(at.timer.device, Schema::bits(FINGERPRINT_BITS, Metric::Tanimoto)?)?;
    index.add(Vectors::bits(FINGERPRINT_BITS, bytemuck::cast_slice(&codes)))?;
    let (seconds, pieces) = briefly(at)
        .time_read(|| Ok(index.pairs(&Search::min_similarity(0.7))?.collect::<Result<Vec<_>, _>>()?))?;

    let mut found = Vec::new();
    for piece in pieces {
        let (first, second) = piece.numbers()?.context("the ids are not numbers")?;
        found.extend(
            first
                .to_vec()?
                .into_iter()
                .zip(second.to_vec()?)
                .map(|(first, second)| (first as usize, second as usize)),
        );
    }
    let are_near = |&(first, second): &(usize, usize)| {
        let count = |join: fn(u64, u64) -> u64| {
            codes[first].iter().zip(&codes[second]).map(|(&a, &b)| join(a, b).count_ones()).sum::<u32>()
        };
        first < second && 10 * count(|a, b| a & b) >= 7 * count(|a, b| a | b)
    };
    found.par_sort_unstable();
    ensure!(found.is_sorted_by(|a, b| a < b) && found.par_iter().all(are_near), "a wrong pair was found");
    for first in (0..codes.len()).step_by(codes.len().div_ceil(8 * CHECKED)) {
        let near = (first..codes.len()).into_par_iter().map(|second| (first, second)).filter(are_near);
        ensure!(near.all(|pair| found.binary_search(&pair).is_ok()), "a pair was missed");
    }
    Ok(Figure { unit: "Gpairs/s", ..Figure::rate(codes.len() * (codes.len() - 1) / 2, seconds) })
}

/// From pageable memory, into an empty index with no file.
pub fn add(at: &Scale<'_>) -> Result<Figure> {
    let (width, count) = (Set::EMBED.width(), scaled(at, 1_000_000));
    let (rows, schema) = (Set::EMBED.rows(count, f32::from), Schema::f32(width, Metric::Cosine)?);
    let (seconds, index, _) = briefly(at).time(
        || Ok(VectorIndex::new(at.timer.device, schema)?),
        |index| Ok(index.add(Vectors::floats(width, &rows))?),
    )?;
    let checked = || (0..count).rev().step_by(count.div_ceil(1000));
    let expected = checked().map(|row| Some(Vector::Floats(rows[row * width..][..width].to_vec())));
    ensure!(
        index.get(checked().map(|row| row as u64))?.into_iter().eq(expected),
        "the wrong rows were stored"
    );
    Ok(Figure { unit: "GB/s", ..Figure::rate(size_of_val(&rows[..]), seconds) })
}
