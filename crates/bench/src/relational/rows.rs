//! A row table that evicts, with rows of 64 `f32`. Each run has keys of its own.

use anyhow::{Result, ensure};
use lanework_core::Buffer;
use lanework_rows::RowTable;

use crate::everyday::{Batch, Draw, Keys};
use crate::measure::{Figure, Timer};

const WIDTH: usize = 64;

/// Pairs are added in the order of their numbers, a batch at a time. Pair `i` has row `i % batch` of `rows`.
struct Filled {
    table: RowTable<u64, f32>,
    rows: Buffer<f32>,
    batch: usize,
    added: usize,
}

impl Filled {
    fn new(timer: &Timer, capacity: usize, len: usize, batch: usize) -> Result<Self> {
        let rows = Vec::from_iter((0..batch * WIDTH).map(|at| (at / WIDTH + at % WIDTH) as f32));
        let table = RowTable::builder(WIDTH).evicting(capacity as u64).build(timer.device)?;
        let mut filled = Self { table, rows: Buffer::from_slice(timer.device, &rows)?, batch, added: 0 };
        while filled.added < len {
            let pairs = filled.next_batch()?;
            filled.table.insert(&pairs.keys, &filled.rows)?;
        }
        Ok(filled)
    }

    fn next_batch(&mut self) -> Result<Batch> {
        self.added += self.batch;
        Batch::new(self.table.device(), Draw::in_order(Keys::Random, self.added - self.batch), self.batch)
    }

    fn check_rows(&self, pairs: &[u64], rows: &[f32]) -> Result<()> {
        let expected =
            pairs.iter().flat_map(|&pair| (0..WIDTH).map(move |at| (pair as usize % self.batch + at) as f32));
        ensure!(expected.eq(rows.iter().copied()), "the rows are wrong");
        Ok(())
    }

    fn check_held(&self, pairs: &Batch) -> Result<()> {
        self.check_rows(&pairs.values.to_vec()?, &self.table.get(&pairs.keys)?.rows().to_vec()?)
    }
}

pub fn get(timer: &Timer, capacity: usize, batch: usize) -> Result<Figure> {
    let (filled, mut drawn) = (Filled::new(timer, capacity, capacity / 2, batch)?, 0);
    let draw = || {
        drawn += batch;
        Batch::new(timer.device, Draw::among(Keys::Random, 0..capacity / 2, drawn), batch)
    };
    let (seconds, pairs, got) = timer.time(draw, |pairs| Ok(filled.table.get(&pairs.keys)?))?;
    filled.check_rows(&pairs.values.to_vec()?, &got.rows().to_vec()?)?;
    Ok(Figure::rate(batch, seconds))
}

/// Each run's keys are erased before the next, so that the table stays half full.
pub fn insert(timer: &Timer, capacity: usize, batch: usize) -> Result<Figure> {
    let (mut filled, mut last) = (Filled::new(timer, capacity, capacity / 2, batch)?, None::<Batch>);
    let seconds = timer.median(|| {
        last.iter().try_for_each(|pairs| filled.table.erase(&pairs.keys))?;
        let pairs = last.insert(filled.next_batch()?);
        Ok(timer.once(|| Ok(filled.table.insert(&pairs.keys, &filled.rows)?))?.0)
    })?;
    last.iter().try_for_each(|pairs| filled.check_held(pairs))?;
    Ok(Figure::rate(batch, seconds))
}

/// The table's keys have all been replaced once before the runs, so its rows are in no order.
pub fn evict(timer: &Timer, capacity: usize, batch: usize) -> Result<Figure> {
    let (mut filled, mut last) = (Filled::new(timer, capacity, 2 * capacity, batch)?, None);
    let seconds = timer.median(|| {
        let pairs = filled.next_batch()?;
        let (seconds, evicted) = timer.once(|| Ok(filled.table.insert(&pairs.keys, &filled.rows)?))?;
        last = Some((pairs, evicted));
        Ok(seconds)
    })?;
    let (pairs, evicted) = last.expect("there was a run");
    filled.check_held(&pairs)?;
    let (keys, rows) = evicted.views()?;
    let gone = Vec::from_iter(keys.to_vec(timer.device)?.into_iter().map(pair_of));
    ensure!(
        gone.len() == batch && !filled.table.contains(keys)?.to_vec()?.contains(&true),
        "the wrong keys were evicted"
    );
    filled.check_rows(&gone, &rows.to_vec(timer.device)?)?;
    Ok(Figure::rate(batch, seconds))
}

/// Undoes `fmix64(pair + 1)`.
fn pair_of(key: u64) -> u64 {
    let bits = [0x9cb4_b2f8_1293_37db, 0x4f74_430c_22a5_4005]
        .iter()
        .fold(key, |bits, &inverse| (bits ^ bits >> 33).wrapping_mul(inverse));
    (bits ^ bits >> 33) - 1
}
