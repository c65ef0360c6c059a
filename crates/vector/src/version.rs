//! The index as one commit left it.

use std::ops::Range;
use std::sync::Arc;

use lanework_core::raw::Call;
use lanework_core::{Buffer, View};

use crate::Result;
use crate::appender::Appender;
use crate::ffi::lw_vector_row_set;
use crate::store::Store;

/// Rows by a bitmap.
#[derive(Clone)]
pub(crate) struct RowSet {
    /// Rows past its end have clear bits. Versions share it until one needs a change.
    bitmap: Option<Arc<Buffer<u32>>>,
    /// Whether the set is the rows with clear bits.
    is_complement: bool,
}

impl RowSet {
    pub(crate) const ALL: Self = Self { bitmap: None, is_complement: true };
    pub(crate) const NONE: Self = Self { bitmap: None, is_complement: false };

    pub(crate) fn all_but(bitmap: Buffer<u32>) -> Self {
        Self { bitmap: Some(Arc::new(bitmap)), ..Self::ALL }
    }

    pub(crate) fn of(store: &Store, rows: &[u32]) -> Result<Self> {
        let mut set = Self::NONE;
        set.set_bits(store, rows).map(|()| set)
    }

    pub(crate) fn on_host(&self) -> Result<HostRowSet> {
        let bitmap = self.bitmap.as_ref().map(|bitmap| bitmap.to_vec()).transpose()?.unwrap_or_default();
        Ok(HostRowSet { bitmap, is_complement: self.is_complement })
    }

    pub(crate) fn raw(&self) -> lw_vector_row_set {
        let (words, count) =
            self.bitmap.as_ref().map_or((0, 0), |bitmap| (bitmap.as_ptr() as u64, bitmap.len() as u32));
        lw_vector_row_set { words, count, flip: if self.is_complement { u32::MAX } else { 0 } }
    }

    /// Sets the bits of some rows, in a bitmap that no other set has.
    pub(crate) fn set_bits(&mut self, store: &Store, rows: &[u32]) -> Result<()> {
        let Some(words) = rows.iter().max().map(|&last| last as usize / 32 + 1) else { return Ok(()) };
        let device = &store.device;
        let mut bitmap = match self.bitmap.take().map(Arc::try_unwrap) {
            None => Buffer::zeroed(device, words)?,
            Some(Ok(own)) if own.len() >= words => own,
            Some(Ok(own)) => own.resized(device, words)?,
            Some(Err(shared)) => shared.resized(device, words.max(shared.len()))?,
        };
        let (rows, out, set_bits) =
            (View::from(rows).resident_on(device)?, bitmap.as_mut_ptr()?, store.functions.set_bits.unwrap());
        // SAFETY: the bitmap has a bit for the highest row.
        unsafe {
            Call::new(device, "VectorIndex: mark rows")?
                .run(|queue| set_bits(queue, rows.as_ptr(), rows.len() as u64, out))
        }?;
        self.bitmap = Some(Arc::new(bitmap));
        Ok(())
    }
}

/// A copy of a [`RowSet`].
pub(crate) struct HostRowSet {
    pub(crate) bitmap: Vec<u32>,
    is_complement: bool,
}

impl HostRowSet {
    /// Its first `most` rows in a range.
    pub(crate) fn first_in(&self, rows: Range<u32>, most: usize) -> Vec<u32> {
        let is_set =
            |row: u32| self.bitmap.get(row as usize / 32).is_some_and(|word| word >> (row % 32) & 1 == 1);
        rows.filter(|&row| is_set(row) != self.is_complement).take(most).collect()
    }
}

/// The first `rows` of the store are written, and never change.
#[derive(Clone)]
pub(crate) struct Version {
    pub(crate) store: Arc<Store>,
    pub(crate) rows: u64,
    /// Those that are neither deleted nor replaced.
    pub(crate) live: RowSet,
    pub(crate) live_count: u64,
}

impl Version {
    /// With every row of the store live.
    pub(crate) fn of(appender: &Appender) -> Self {
        let rows = appender.rows();
        Self { store: appender.store.clone(), rows, live: RowSet::ALL, live_count: rows }
    }

    /// The live ids that are numbers in a range, ascending.
    pub(crate) fn numbers_in_use(&self, range: Range<u64>) -> Result<Vec<u64>> {
        let (ids, live, find) =
            (self.store.ids(0..self.rows), self.live.raw(), self.store.functions.numbers_in_use.unwrap());
        // SAFETY: the rows are written, and the function writes as many numbers as it finds.
        let (numbers, _) = unsafe {
            self.store.find(
                |found| found,
                |queue, out, found| find(queue, &ids, &live, range.start, range.end, out, found),
            )
        }?;
        let mut numbers: Vec<u64> = numbers.to_vec()?;
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// The live rows whose ids are the numbers of the set bits, and how many there are.
    pub(crate) fn rows_in_bitset(&self, bitset: View<'_, u8>) -> Result<(RowSet, u64)> {
        let (ids, live, find) =
            (self.store.ids(0..self.rows), self.live.raw(), self.store.functions.rows_in_bitset.unwrap());
        let bitset = bitset.resident_on(&self.store.device)?;
        // SAFETY: the rows are written, and the function writes a bit for each, in whole words.
        let (bitmap, count) = unsafe {
            self.store.find(
                |_| self.rows.div_ceil(32),
                |queue, out, found| {
                    find(queue, &ids, &live, bitset.as_ptr(), bitset.len() as u64, out, found)
                },
            )
        }?;
        Ok((RowSet { bitmap: Some(Arc::new(bitmap)), ..RowSet::NONE }, count))
    }
}
