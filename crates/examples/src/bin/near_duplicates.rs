//! Finds the original of each slightly changed embedding. A first pass reads only the sign bits, which are a 32nd of the data,
//! and the floats then rescore its candidates.

use anyhow::{Result, ensure};
use lanework_examples::{device, report, timed, timed_once};
use lanework_vector::{Metric, Schema, Search, VectorIndex, Vectors};

const DIMENSIONS: usize = 128;
const QUERIES: usize = 32;
const CANDIDATES: usize = 20;

fn sign_bits(floats: &[f32]) -> Vec<u8> {
    floats
        .chunks(8)
        .map(|eight| eight.iter().fold(0, |byte, &float| byte << 1 | u8::from(float > 0.0)))
        .collect()
}

fn simple_nearest(rows: &[f32], query: &[f32]) -> (u64, f32) {
    let distance = |row: &[f32]| row.iter().zip(query).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
    (0..)
        .zip(rows.chunks(DIMENSIONS).map(distance))
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .expect("there are rows")
}

fn main() -> Result<()> {
    let (device, mut random) = (device()?, fastrand::Rng::with_seed(1));
    let len = if device.is_gpu() { 1 << 20 } else { 1 << 14 };
    let rows: Vec<f32> = (0..len * DIMENSIONS).map(|_| random.f32() - 0.5).collect();
    let originals = rows.chunks(DIMENSIONS).step_by(len / QUERIES).flatten();
    let queries: Vec<f32> = originals.map(|float| float + 0.3 * (random.f32() - 0.5)).collect();

    // Both indexes number their rows from 0, so they agree on ids.
    let codes = VectorIndex::new(&device, Schema::bits(DIMENSIONS, Metric::Hamming)?)?;
    let floats = VectorIndex::new(&device, Schema::f32(DIMENSIONS, Metric::L2)?)?;
    codes.add(Vectors::bits(DIMENSIONS, &sign_bits(&rows)))?;
    floats.add(Vectors::floats(DIMENSIONS, &rows))?;

    let (found, ours) = timed(&device, || {
        let first =
            codes.search(Vectors::bits(DIMENSIONS, &sign_bits(&queries)), &Search::nearest(CANDIDATES))?;
        let candidates = first.to_vec()?.into_iter().flatten().map(|found| found.id);
        Ok(floats
            .search(Vectors::floats(DIMENSIONS, &queries), &Search::nearest(1).among_ids(candidates))?
            .to_vec()?)
    })?;

    let (expected, simple) =
        timed_once(|| Vec::from_iter(queries.chunks(DIMENSIONS).map(|query| simple_nearest(&rows, query))));
    for (found, (row, distance)) in found.iter().zip(expected) {
        let is_right = found[0].id == row.into() && (found[0].distance - f64::from(distance)).abs() < 1e-4;
        ensure!(is_right, "the original is row {row}, and not {found:?}");
    }
    report(&format!("The originals of {QUERIES} copies, among {len} embeddings"), ours, simple);
    Ok(())
}
