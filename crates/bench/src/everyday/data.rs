//! Batches of `u64` pairs, and checks of answers. Both run on the device.

use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use bytemuck::{Pod, Zeroable};
use lanework_core::kernel::{Output, import_functions};
use lanework_core::{Buffer, Device, Values, View};

import_functions! {
    fn draw_pairs(draw: Draw, keys: Output<u64>, values: Output<u64>);
    fn count_wrong_lookups(expected: View<u64>, are_held: u32, values: View<u64>, found: View<u8>, wrong: Output<u64>);
    fn count_selected(selection: Selection, count: Output<u64>);
    fn sum_selected(selection: Selection, sum: Output<u64>);
    fn count_wrong_rows(selection: Selection, keys: View<u64>, values: View<u64>, wrong: Output<u64>);
}

/// In the order of C++'s `Keys`.
#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    Random,
    Ascending,
    /// A key's chance is in proportion to 1 / its rank, so a batch repeats keys.
    Zipf,
}

/// Which pairs a batch has.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Draw {
    keys: u64,
    first: u64,
    log2_span: u64,
    start: u64,
}

impl Draw {
    /// The pairs from `first` on, in the order of their numbers.
    pub fn in_order(keys: Keys, first: usize) -> Self {
        Self { keys: keys as u64, first: first as u64, log2_span: 0, start: 0 }
    }

    /// From `pairs`, whose number is a power of two. Unless the keys are Zipf's, draws that are `start`ed a batch apart
    /// share no pair until all have been drawn.
    pub fn among(keys: Keys, pairs: Range<usize>, start: usize) -> Self {
        Self {
            log2_span: pairs.len().ilog2().into(),
            start: start as u64,
            ..Self::in_order(keys, pairs.start)
        }
    }
}

pub struct Batch {
    pub keys: Buffer<u64>,
    pub values: Buffer<u64>,
}

impl Batch {
    pub fn new(device: &Device, draw: Draw, len: usize) -> Result<Self> {
        let mut batch = Self { keys: Buffer::zeroed(device, len)?, values: Buffer::zeroed(device, len)? };
        batch.redraw(draw)?;
        Ok(batch)
    }

    /// Puts other pairs at the same addresses.
    pub fn redraw(&mut self, draw: Draw) -> Result<()> {
        let device = self.keys.device().clone();
        // SAFETY: the columns have one length.
        Ok(unsafe { draw_pairs(&device, draw, (&mut self.keys).into(), (&mut self.values).into()) }?)
    }

    pub fn check_found(&self, found: &Values<u64>) -> Result<()> {
        self.check_lookups(true, found.values().view(), found.validity().view())
    }

    pub fn check_missing(&self, found: &Values<u64>) -> Result<()> {
        self.check_lookups(false, found.values().view(), found.validity().view())
    }

    pub fn check_lookups(&self, are_held: bool, values: View<u64>, found: View<u8>) -> Result<()> {
        let (device, len) = (self.keys.device(), self.keys.len());
        ensure!(values.len() == len && found.len() == len.div_ceil(8), "the answers have the wrong length");
        // SAFETY: there is an answer for each key.
        let wrong = counted(device, |wrong| unsafe {
            count_wrong_lookups(device, self.values.view(), are_held.into(), values, found, wrong)
        })?;
        ensure!(wrong == 0, "{wrong} lookups gave wrong answers");
        Ok(())
    }
}

/// Of some pairs, those whose keys are in a range.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Selection {
    keys: u64,
    first: u64,
    end: u64,
    least: u64,
    greatest: u64,
}

impl Selection {
    pub fn new(keys: Keys, pairs: Range<usize>, within: RangeInclusive<u64>) -> Self {
        assert!(pairs.start <= pairs.end);
        let (least, greatest) = within.into_inner();
        Self { keys: keys as u64, first: pairs.start as u64, end: pairs.end as u64, least, greatest }
    }

    /// Counts by trying each pair, and so relies on no structure.
    pub fn count(self, device: &Device) -> Result<u64> {
        // SAFETY: the kernel writes only the count.
        counted(device, |count| unsafe { count_selected(device, self, count) })
    }

    /// The sum of their values, likewise.
    pub fn sum(self, device: &Device) -> Result<u64> {
        // SAFETY: the kernel writes only the sum.
        counted(device, |sum| unsafe { sum_selected(device, self, sum) })
    }

    /// Checks that the rows are exactly these pairs, in key order.
    pub fn check_rows(self, device: &Device, keys: View<u64>, values: View<u64>) -> Result<()> {
        let (rows, expected) = (keys.len(), self.count(device)?);
        ensure!(rows as u64 == expected && values.len() == rows, "there are {rows} rows, and not {expected}");
        // SAFETY: the columns have one length.
        let wrong = counted(device, |wrong| unsafe { count_wrong_rows(device, self, keys, values, wrong) })?;
        ensure!(wrong == 0, "{wrong} rows are wrong");
        Ok(())
    }
}

/// What a kernel adds to a counter.
pub fn counted(
    device: &Device,
    kernel: impl FnOnce(Output<'_, u64>) -> lanework_core::Result<()>,
) -> Result<u64> {
    let mut count = Buffer::zeroed(device, 1)?;
    kernel((&mut count).into())?;
    Ok(count.to_vec()?[0])
}
