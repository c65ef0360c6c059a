//! The data that the rows share. Pair `i` has the key `fmix(i + 1)` and the value `i`.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Result, ensure};

use lanework_core::{Buffer, Device, Key, Pairs, Values, Word};
use rayon::prelude::*;

use crate::measure::Timer;

/// `u32` or `u64`, as both key and value.
pub trait Unsigned: Key + Word + std::hash::Hash {
    /// MurmurHash3's finaliser, which is a bijection.
    fn fmix(self) -> Self;
}

impl Unsigned for u32 {
    fn fmix(self) -> Self {
        let x = (self ^ self >> 16).wrapping_mul(0x85eb_ca6b);
        let x = (x ^ x >> 13).wrapping_mul(0xc2b2_ae35);
        x ^ x >> 16
    }
}

impl Unsigned for u64 {
    fn fmix(self) -> Self {
        let x = (self ^ self >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
        let x = (x ^ x >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
        x ^ x >> 33
    }
}

pub fn key<W: Unsigned>(i: usize) -> W {
    value::<W>(i + 1).fmix()
}

pub fn value<W: Unsigned>(i: usize) -> W {
    W::narrow(i as u64)
}

pub fn column<W: Unsigned>(
    device: &Device,
    positions: Range<usize>,
    element: impl Fn(usize) -> W + Send + Sync,
) -> Result<Buffer<W>> {
    Ok(Buffer::from_slice(device, &positions.into_par_iter().map(element).collect::<Vec<_>>())?)
}

/// The given pairs in key order.
pub fn sorted<W: Unsigned>(pairs: impl IntoParallelIterator<Item = usize>) -> Vec<(W, W)> {
    let mut sorted: Vec<_> = pairs.into_par_iter().map(|i| (key(i), value(i))).collect();
    sorted.par_sort_unstable();
    sorted
}

/// The part of `sorted` from `from` to `to` inclusive.
pub fn within<W: Unsigned>(sorted: &[(W, W)], from: W, to: W) -> &[(W, W)] {
    let rest = &sorted[sorted.partition_point(|pair| pair.0 < from)..];
    &rest[..rest.iter().take_while(|pair| pair.0 <= to).count()]
}

pub fn check_contents<W: Unsigned>(exported: &Pairs<W, W>, expected: &[(W, W)]) -> Result<()> {
    ensure!(exported.to_vec()? == expected, "the tree holds the wrong pairs");
    Ok(())
}

pub struct Workload<'a, W> {
    pub timer: Timer<'a>,
    /// The pairs in a full-sized tree.
    pub len: usize,
    data: OnceCell<Data<W>>,
    kept: RefCell<Option<Rc<dyn Any>>>,
}

pub struct Data<W> {
    pub keys: Buffer<W>,
    pub values: Buffer<W>,
    pub sorted: Vec<(W, W)>,
    /// All pairs in an order unrelated to insertion, and their keys.
    pub shuffled: Vec<usize>,
    pub queries: Buffer<W>,
}

impl<W: Unsigned> Data<W> {
    /// Checks the answers to all of `queries`.
    pub fn check_found(&self, found: &Values<W>) -> Result<()> {
        let found = found.to_vec()?;
        ensure!(
            found.into_iter().eq(self.shuffled.iter().map(|&i| Some(value(i)))),
            "a lookup gave a wrong answer"
        );
        Ok(())
    }
}

impl<'a, W: Unsigned> Workload<'a, W> {
    pub fn new(timer: Timer<'a>, len: usize) -> Self {
        Self { timer, len, data: OnceCell::new(), kept: RefCell::default() }
    }

    pub fn device(&self) -> &'a Device {
        self.timer.device
    }

    pub fn column(
        &self,
        positions: Range<usize>,
        element: impl Fn(usize) -> W + Send + Sync,
    ) -> Result<Buffer<W>> {
        column(self.device(), positions, element)
    }

    /// Other data than the trees'. The last kind that was asked for is kept for the next row.
    pub fn kept<T: Any>(&self, make: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        self.kept_if(|_| true, make)
    }

    /// Likewise, if what was kept also `fits`.
    pub fn kept_if<T: Any>(
        &self,
        fits: impl FnOnce(&T) -> bool,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Rc<T>> {
        let last = self.kept.take().and_then(|last| last.downcast().ok()).filter(|last: &Rc<T>| fits(last));
        let data = last.map_or_else(|| make().map(Rc::new), Ok)?;
        self.kept.replace(Some(data.clone()));
        Ok(data)
    }

    pub fn data(&self) -> Result<&Data<W>> {
        if let Some(data) = self.data.get() {
            return Ok(data);
        }
        let mut shuffled: Vec<_> = (0..self.len).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        let data = Data {
            keys: self.column(0..self.len, key)?,
            values: self.column(0..self.len, value)?,
            sorted: sorted(0..self.len),
            queries: self.column(0..self.len, |i| key(shuffled[i]))?,
            shuffled,
        };
        Ok(self.data.get_or_init(|| data))
    }

    /// The pairs in 32 batches.
    pub fn batches(&self) -> impl Iterator<Item = Range<usize>> {
        let size = self.len / 32;
        (0..32).map(move |batch| batch * size..(batch + 1) * size)
    }

    /// A range at a random place, that holds about `pairs` of a full-sized tree's.
    pub fn range(&self, i: usize, pairs: u64) -> (W, W) {
        let from = key::<W>(2 * self.len + i);
        let to = from.widen().saturating_add(W::MAX.widen() / self.len as u64 * pairs + pairs - 1);
        (from, W::narrow(to.min(W::MAX.widen())))
    }
}
