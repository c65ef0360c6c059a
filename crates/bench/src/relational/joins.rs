//! Membership and joins. Key `i` is `fmix64(i + 1)`.

use anyhow::{Result, ensure};
use lanework_core::{Buffer, Mask};
use lanework_cuckoo::CuckooSet;
use lanework_relational::Join;
use rayon::prelude::*;

use crate::measure::{Figure, Timer};
use crate::workload::{column, key};

/// A permutation of the numbers below `len`, a power of two.
fn shuffled(i: usize, len: usize) -> usize {
    [0x9e37_79b1, 0x85eb_ca6b].iter().fold(i, |i, &odd| {
        let i = i.wrapping_mul(odd) % len;
        i ^ i >> (len.ilog2() / 2)
    })
}

/// Half of `len` distinct keys are among eight times as many.
fn time_members<T>(
    timer: &Timer,
    len: usize,
    find: impl Fn(&Buffer<u64>, &Buffer<u64>) -> Result<(Mask, T)>,
) -> Result<Figure> {
    let asked = |row| shuffled(row, 16 * len);
    let (keys, among) =
        (column(timer.device, 0..len, |row| key(asked(row)))?, column(timer.device, 0..8 * len, key)?);
    let (seconds, (found, _)) = timer.time_read(|| find(&keys, &among))?;
    ensure!(
        found.to_vec()?.into_iter().eq((0..len).map(|row| asked(row) < 8 * len)),
        "the members are wrong"
    );
    Ok(Figure::milliseconds(seconds))
}

pub fn isin(timer: &Timer, len: usize) -> Result<Figure> {
    time_members(timer, len, |keys, among| Ok((lanework_relational::isin(timer.device, keys, among)?, ())))
}

pub fn isin_by_set(timer: &Timer, len: usize) -> Result<Figure> {
    time_members(timer, len, |keys, among| {
        let set = CuckooSet::<u64>::new(timer.device)?;
        set.insert(among)?;
        Ok((set.contains(keys)?, set))
    })
}

/// The right has each of `len / 4` keys four times, in no order. The left has those and three times as many others.
pub fn join(timer: &Timer, len: usize) -> Result<Figure> {
    let (left_key, right_key) = (|row| shuffled(shuffled(row, len), len), |row| shuffled(row, len) / 4);
    let (left, right) = (
        column::<u64>(timer.device, 0..len, |row| key(left_key(row)))?,
        column::<u64>(timer.device, 0..len, |row| key(right_key(row)))?,
    );
    let (seconds, pairs) =
        timer.time_read(|| Ok(lanework_relational::join(timer.device, &left, &right, Join::Inner)?))?;
    let pairs = pairs.to_vec()?;
    let are_equal =
        pairs.par_iter().all(|&(left, right)| left_key(left as usize) == right_key(right as usize));
    ensure!(pairs.len() == len && are_equal && pairs.is_sorted_by(|a, b| a < b), "the pairs are wrong");
    Ok(Figure::milliseconds(seconds))
}
