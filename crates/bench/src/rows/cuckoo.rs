//! The cuckoo map. A row's number is its load, in percent.

use std::rc::Rc;

use anyhow::{Result, ensure};
use lanework_core::{Buffer, Device, Values};
use lanework_cuckoo::{CuckooMap, Reduction};
use rayon::prelude::*;

use super::baseline;
use crate::kernels::{self, Caller};
use crate::measure::{Figure, Timer};
use crate::workload::{Unsigned, Workload, column, key, value};

/// Four times as many pairs as a tree has.
pub struct Pairs<W> {
    pub len: usize,
    pub keys: Buffer<W>,
    values: Buffer<W>,
    /// The keys, in the order of `shuffled`.
    pub hits: Buffer<W>,
    pub misses: Buffer<W>,
}

/// A permutation of the numbers below a power of two.
fn shuffled(i: usize, len: usize) -> usize {
    let stir = |i: usize, odd: usize| {
        let product = i.wrapping_mul(odd) % len;
        product ^ product >> (len.ilog2() / 2)
    };
    stir(stir(i, 0x9e37_79b1), 0x85eb_ca6b)
}

fn check<W: Unsigned>(found: &Values<W>, expected: impl Fn(usize) -> Option<W> + Sync) -> Result<()> {
    let (values, validity) = (found.values().to_vec()?, found.validity().to_vec()?);
    let is_right =
        |(i, &value): (usize, &W)| (validity[i / 8] >> (i % 8) & 1 == 1).then_some(value) == expected(i);
    ensure!(values.par_iter().enumerate().all(is_right), "a lookup gave a wrong answer");
    Ok(())
}

/// An empty map with room for the pairs at one load.
pub struct Bench<'a, W: Unsigned> {
    timer: &'a Timer<'a>,
    pairs: Rc<Pairs<W>>,
    map: CuckooMap<W, W>,
}

impl<'a, W: Unsigned> Bench<'a, W> {
    pub fn at<U: Unsigned>(workload: &'a Workload<'a, U>, percent: u8) -> Result<Self> {
        let (device, len) = (workload.device(), 4 * workload.len);
        let pairs = workload.kept(|| {
            Ok(Pairs {
                len,
                keys: column(device, 0..len, key)?,
                values: column(device, 0..len, value)?,
                hits: column(device, 0..len, |i| key(shuffled(i, len)))?,
                misses: column(device, len..2 * len, key)?,
            })
        })?;
        let map = CuckooMap::builder()
            .seed(0)
            .max_load(f64::from(percent) / 100.0)
            .capacity(len as u64)
            .build(device)?;
        Ok(Self { timer: &workload.timer, pairs, map })
    }

    fn device(&self) -> &'a Device {
        self.timer.device
    }

    fn fill(&self) -> Result<()> {
        Ok(self.map.insert(&self.pairs.keys, &self.pairs.values)?)
    }

    fn check_hits(&self, found: &Values<W>) -> Result<()> {
        let len = self.pairs.len;
        check(found, |i| Some(value(shuffled(i, len))))
    }

    /// A table that grew would flatter the row.
    fn check_size(&self) -> Result<()> {
        let stats = self.map.stats()?;
        ensure!(stats.len == self.pairs.len as u64, "the map holds {} pairs", stats.len);
        ensure!(stats.rehashes == stats.reseeds, "the map grew");
        Ok(())
    }

    fn time_fill(&self, fill: impl Fn() -> Result<()>) -> Result<Figure> {
        let (seconds, (), ()) = self.timer.time(|| Ok(self.map.clear()?), |()| fill())?;
        self.check_size()?;
        self.check_hits(&self.map.get(&self.pairs.hits)?)?;
        Ok(Figure::rate(self.pairs.len, seconds))
    }

    pub fn insert(self) -> Result<Figure> {
        baseline::beside_hash_insert(self.timer, &self.pairs, self.time_fill(|| self.fill())?)
    }

    pub fn insert_in_kernel(self, caller: Caller) -> Result<Figure> {
        self.time_fill(|| kernels::insert_each(&self.map, &self.pairs.keys, &self.pairs.values, caller))
    }

    /// In 32 batches, which are too small to be partitioned.
    pub fn insert_batches(self) -> Result<Figure> {
        let (Pairs { keys, values, .. }, size) = (&*self.pairs, self.pairs.len / 32);
        let batches = (0..32).map(|batch| batch * size..(batch + 1) * size);
        self.time_fill(|| {
            Ok(batches
                .clone()
                .try_for_each(|batch| self.map.insert(keys.slice(batch.clone()), values.slice(batch)))?)
        })
    }

    pub fn hit(self) -> Result<Figure> {
        self.fill()?;
        let (seconds, found) = self.timer.time_read(|| Ok(self.map.get(&self.pairs.hits)?))?;
        self.check_size()?;
        self.check_hits(&found)?;
        baseline::beside_hash_get(self.timer, &self.pairs, true, Figure::rate(self.pairs.len, seconds))
    }

    pub fn miss(self) -> Result<Figure> {
        self.fill()?;
        baseline::beside_hash_get(self.timer, &self.pairs, false, self.time_misses()?)
    }

    fn time_misses(&self) -> Result<Figure> {
        let (seconds, found) = self.timer.time_read(|| Ok(self.map.get(&self.pairs.misses)?))?;
        self.check_size()?;
        check(&found, |_| None)?;
        Ok(Figure::rate(self.pairs.len, seconds))
    }

    /// After 100 rounds that each erase half of the keys and add as many others.
    pub fn miss_after_churn(self) -> Result<Figure> {
        let (Pairs { keys, values, len, .. }, half) = (&*self.pairs, self.pairs.len / 2);
        let spare = column(self.device(), 2 * len..2 * len + half, key)?;
        let halves = [keys.slice(..half), keys.slice(half..), spare.view()];
        self.fill()?;
        for round in 0..100 {
            self.map.erase(halves[round % 3])?;
            self.map.insert(halves[(round + 2) % 3], values.slice(..half))?;
        }
        self.time_misses()
    }

    pub fn erase(self) -> Result<Figure> {
        let (seconds, (), ()) =
            self.timer.time(|| self.fill(), |()| Ok(self.map.erase(&self.pairs.hits)?))?;
        ensure!(self.map.stats()?.len == 0, "some keys are left");
        Ok(Figure::rate(self.pairs.len, seconds))
    }

    fn time_add(&self, key_at: impl Fn(usize) -> W + Send + Sync) -> Result<Figure> {
        let (keys, ones) = (
            column(self.device(), 0..self.pairs.len, key_at)?,
            column(self.device(), 0..self.pairs.len, |_| value(1))?,
        );
        let (seconds, (), ()) = self.timer.time(
            || Ok(self.map.clear()?),
            |()| Ok(self.map.insert_or_reduce(&keys, &ones, Reduction::Add)?),
        )?;
        Ok(Figure::rate(self.pairs.len, seconds))
    }

    /// Every third element has the first key.
    pub fn add_hot(self) -> Result<Figure> {
        let (figure, len) = (self.time_add(|i| key(if i % 3 == 0 { 0 } else { i }))?, self.pairs.len);
        check(&self.map.get(&self.pairs.keys)?, |i| {
            if i == 0 { Some(value(len.div_ceil(3))) } else { (i % 3 != 0).then_some(value(1)) }
        })?;
        Ok(figure)
    }

    /// 1,024 keys, in a map that has grown by itself.
    pub fn add_groups(self) -> Result<Figure> {
        let (bench, len) = (Self { map: CuckooMap::new(self.device())?, ..self }, 1024);
        let count = bench.pairs.len;
        let figure = bench.time_add(|i| key(shuffled(i, count) % len))?;
        check(&bench.map.get(bench.pairs.keys.slice(..2 * len))?, |i| {
            (i < len).then_some(value(count / len))
        })?;
        Ok(figure)
    }
}
