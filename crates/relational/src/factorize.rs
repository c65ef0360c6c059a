//! Dense codes for one batch.

use std::ptr;

use lanework_core::raw::{Call, Column, check_length};
use lanework_core::{Buffer, Device, Reduction, Result, Value, View};

use crate::ffi::lw_factorize_batch;
use crate::keys::ResidentKeys;
use crate::{Keys, OwnedColumn, functions, random_seed};

/// Numbers the distinct keys from 0, in order of first appearance. It waits for the stream, to learn how many there are.
///
/// For codes that last from one batch to the next, use a [`Factorizer`](crate::Factorizer).
pub fn factorize<'a>(device: &Device, keys: impl Into<Keys<'a>>) -> Result<Factorized> {
    let (keys, call) = (keys.into(), Call::new(device, "factorize")?);
    Factorized::new(&call, &keys.input_of(&call)?, lw_factorize_batch::default())
        .map(|(factorized, _)| factorized)
}

/// What [`factorize`] gives.
#[derive(Debug)]
pub struct Factorized {
    pub(crate) codes: Buffer<i64>,
    pub(crate) first_rows: Buffer<i64>,
    pub(crate) uniques: Vec<OwnedColumn>,
}

/// Writes the codes of the batch's chosen rows, and gives the first row of each.
///
/// # Safety
/// The keys are inputs of the call, and `batch.codes` has a place for each that it may write.
pub(crate) unsafe fn number(
    call: &Call<'_>,
    keys: &ResidentKeys,
    batch: &mut lw_factorize_batch,
) -> Result<Buffer<i64>> {
    batch.seed = random_seed();
    // SAFETY: the caller vouches for the columns, and the call writes every first row.
    unsafe {
        call.run(|queue| functions(call.device()).factorize.unwrap()(queue, &keys.raw, batch))?;
        Ok(call.adopt(batch.first_rows.cast(), batch.distinct as usize))
    }
}

impl Factorized {
    /// `options` may set `keeps_table` and `expected_keys`. They come back as the call left them.
    pub(crate) fn new(
        call: &Call<'_>,
        keys: &ResidentKeys,
        options: lw_factorize_batch,
    ) -> Result<(Self, lw_factorize_batch)> {
        // SAFETY: every row is chosen, and so gets a code. The first rows are the call's own.
        unsafe {
            let mut codes = Buffer::uninitialized(call.device(), keys.raw.count as usize)?;
            let mut batch =
                lw_factorize_batch { codes: codes.as_mut_ptr()?, chosen_count: keys.raw.count, ..options };
            let first_rows = number(call, keys, &mut batch)?;
            let uniques = keys
                .columns
                .iter()
                .map(|column| OwnedColumn::of_rows(call, column, first_rows.as_ptr(), first_rows.len()));
            Ok((Self { codes, uniques: uniques.collect::<Result<_>>()?, first_rows }, batch))
        }
    }

    /// Each row's code, or -1 if its key is null.
    pub fn codes(&self) -> &Buffer<i64> {
        &self.codes
    }

    /// The number of distinct keys.
    pub fn distinct(&self) -> usize {
        self.first_rows.len()
    }

    /// Each code's key, as its first row has it, with a column for each of the input's.
    pub fn uniques(&self) -> &[OwnedColumn] {
        &self.uniques
    }

    /// Each code's first row. They ascend.
    pub fn first_rows(&self) -> &Buffer<i64> {
        &self.first_rows
    }

    /// How many rows have each code.
    pub fn counts(&self) -> Result<Buffer<u64>> {
        self.combine(None, Reduction::Add)
    }

    /// Combines the values of each code's rows, as a group-by does. Rows whose keys are null are left out.
    ///
    /// # Errors
    /// If there isn't one value for each row, or one is null.
    pub fn reduce<'a, V: Value>(
        &self,
        values: impl Into<View<'a, V>>,
        reduction: Reduction,
    ) -> Result<Buffer<V>> {
        self.combine(Some(Column::of(values)), reduction)
    }

    fn combine<V: Value>(&self, values: Option<Column<'_>>, reduction: Reduction) -> Result<Buffer<V>> {
        let (device, count) = (self.codes.device(), self.codes.len());
        check_length("values", values.map(|values| values.len()), count)?;
        let (call, scalar) = (Call::new(device, "Factorized::reduce")?, V::SCALAR);
        let values = values.map_or(Ok(ptr::null()), |values| call.input(values.holding(scalar)?))?;
        let (codes, reduce) = (call.input(self.codes.view())?, functions(device).reduce.unwrap());
        // SAFETY: there is a value for each code, and the call writes a result for each distinct one.
        unsafe {
            let mut results = Buffer::<V>::uninitialized(device, self.distinct())?;
            let (out, bytes, rule) =
                (results.as_mut_ptr()?.cast(), scalar.bytes() as u32, reduction.rule(scalar));
            call.run(|queue| {
                reduce(queue, codes, values.cast(), count as u64, bytes, rule, out, self.distinct() as u64)
            })?;
            Ok(results)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_that_is_far_too_low_changes_no_answer() -> Result<()> {
        let (device, keys) = (Device::cpu(), Vec::from_iter((0..30_000u32).map(|i| i % 10_000)));
        for keys in [Keys::from(&keys), Keys::from((&keys, &keys))] {
            for expected_keys in [1, 4000, 5000] {
                let call = Call::new(&device, "test")?;
                let options = lw_factorize_batch { expected_keys, ..Default::default() };
                let (factorized, _) = Factorized::new(&call, &keys.input_of(&call)?, options)?;
                assert!(factorized.codes.to_vec()?.into_iter().eq((0..30_000).map(|i| i % 10_000)));
            }
        }
        Ok(())
    }
}
