//! The `k` smallest or largest keys of an array, or of each of its rows, on the GPU or the CPU.
//!
//! ```
//! use lanework_select::{Device, TopK};
//!
//! let device = Device::best()?;
//! let scores = [0.5f32, 0.9, 0.1, 0.9];
//! let best = TopK::largest(3).with_indices(&device, &scores)?;
//! assert_eq!(best.to_vec()?, [(0.9, 1), (0.9, 3), (0.5, 0)]);
//! assert_eq!(TopK::smallest(1).in_rows_of(2).kth(&device, &scores)?.to_vec()?, [0.5, 0.1]);
//! # Ok::<(), lanework_select::Error>(())
//! ```

#[allow(missing_docs, non_camel_case_types, dead_code)]
mod ffi;

use lanework_core::per_backend;
pub use lanework_core::raw::libraries::*;
use lanework_core::raw::{Call, check_length, table_for};
pub use lanework_core::{Buffer, Device, Error, Key, Pairs, Result, Value, View};

use self::ffi::{lw_select_batch, lw_select_functions};

/// Which keys to select.
///
/// Results are exact, and sorted with the best key first. Of equal keys, the one with the lower index comes first. A `k`
/// above the number of keys stands for that number.
///
/// Floats are ordered as by `total_cmp`: `-0.0` is below `0.0`, a NaN is above infinity, and a NaN whose sign bit is set
/// is below negative infinity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct TopK {
    k: usize,
    takes_largest: bool,
    row_len: Option<usize>,
}

impl TopK {
    /// The `k` smallest keys, ascending.
    pub fn smallest(k: usize) -> Self {
        Self { k, takes_largest: false, row_len: None }
    }

    /// The `k` largest keys, descending.
    pub fn largest(k: usize) -> Self {
        Self { takes_largest: true, ..Self::smallest(k) }
    }

    /// Selects from each row of `len` keys by itself. The rows' results lie end to end, and indices count from the start of
    /// each row.
    pub fn in_rows_of(self, len: usize) -> Self {
        Self { row_len: Some(len), ..self }
    }

    /// The chosen keys, and their indices.
    ///
    /// # Errors
    /// If the keys are not a whole number of rows.
    pub fn with_indices<'a, K: Key>(
        self,
        device: &Device,
        keys: impl Into<View<'a, K>>,
    ) -> Result<Pairs<K, u64>> {
        self.pairs(device, keys.into(), None)
    }

    /// The chosen keys, and the elements of `payload` that have the same indices.
    ///
    /// # Errors
    /// If the columns differ in length, or are not a whole number of rows.
    pub fn with_payload<'a, K: Key, V: Value>(
        self,
        device: &Device,
        keys: impl Into<View<'a, K>>,
        payload: impl Into<View<'a, V>>,
    ) -> Result<Pairs<K, V>> {
        let (keys, payload) = (keys.into(), payload.into());
        check_length("elements of payload", Some(payload.len()), keys.len())?;
        self.pairs(device, keys, Some(payload))
    }

    /// Only the last key that would be chosen, for each row. So `k` counts from 1. This takes no memory for the others.
    ///
    /// # Errors
    /// If none would be chosen, or the keys are not a whole number of rows.
    pub fn kth<'a, K: Key>(self, device: &Device, keys: impl Into<View<'a, K>>) -> Result<Buffer<K>> {
        let keys = keys.into();
        let batch = self.batch(device, keys)?;
        if batch.k == 0 {
            let cause = if self.k == 0 { "k counts from 1" } else { "there are no keys" };
            return Err(Error::InvalidInput(format!("there is no kth key for k = {}: {cause}", self.k)));
        }
        // SAFETY: with no values, the call writes one key for each row.
        unsafe {
            let mut chosen = Buffer::<K>::uninitialized(device, batch.rows as usize)?;
            run(device, keys, lw_select_batch { chosen_keys: chosen.as_mut_ptr()?.cast(), ..batch })?;
            Ok(chosen)
        }
    }

    /// With no payload, `V` is `u64`.
    fn pairs<K: Key, V: Value>(
        self,
        device: &Device,
        keys: View<'_, K>,
        payload: Option<View<'_, V>>,
    ) -> Result<Pairs<K, V>> {
        let batch = self.batch(device, keys)?;
        let (payload, len) = (
            payload.map(|payload| payload.resident_on(device)).transpose()?,
            (batch.rows * batch.k) as usize,
        );
        // SAFETY: the payload is as long as the keys, and the call writes `k` pairs for each row.
        unsafe {
            let (mut chosen, mut values) =
                (Buffer::<K>::uninitialized(device, len)?, Buffer::<V>::uninitialized(device, len)?);
            let batch = lw_select_batch {
                payload: payload.as_ref().map_or(std::ptr::null(), |payload| payload.as_ptr().cast()),
                chosen_keys: chosen.as_mut_ptr()?.cast(),
                chosen_values: values.as_mut_ptr()?.cast(),
                value_bytes: size_of::<V>() as u32,
                ..batch
            };
            run(device, keys, batch)?;
            Ok(Pairs::new(chosen, values))
        }
    }

    /// All but the addresses.
    fn batch<K: Key>(self, device: &Device, keys: View<'_, K>) -> Result<lw_select_batch> {
        let (rows, length) = match self.row_len {
            None => (1, keys.len()),
            Some(len) if keys.len().checked_rem(len) == Some(0) => (keys.len() / len, len),
            Some(len) => {
                return Err(Error::InvalidInput(format!(
                    "{} keys can't be cut into rows of {len}",
                    keys.len()
                )));
            }
        };
        Ok(lw_select_batch {
            rows: rows as u64,
            length: length as u64,
            k: self.k.min(length) as u64,
            order: K::ORDER,
            scratch_budget: lanework_core::raw::scratch_budget(device),
            key_bytes: size_of::<K>() as u32,
            takes_largest: self.takes_largest.into(),
            ..Default::default()
        })
    }
}

/// # Safety
/// The batch describes `keys`, and its other addresses are as `abi.h` asks.
unsafe fn run<K: Key>(device: &Device, keys: View<'_, K>, batch: lw_select_batch) -> Result<()> {
    let keys = keys.resident_on(device)?;
    if batch.rows * batch.k == 0 {
        return Ok(());
    }
    let batch = lw_select_batch { keys: keys.as_ptr().cast(), ..batch };
    // SAFETY: the table is a constant, and the caller vouches for the batch.
    unsafe {
        let select =
            table_for::<lw_select_functions>(device, per_backend!(ffi::lw_select_cpu, ffi::lw_select_cuda))
                .select
                .unwrap();
        Call::new(device, "TopK")?.run(|queue| select(queue, &batch))
    }
}
