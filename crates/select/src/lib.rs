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
//!
//! No call waits for the stream, unless it is given an output in host memory, and every call can be captured in a [`Graph`].

#[allow(missing_docs, non_camel_case_types, dead_code)]
mod ffi;
mod format;
mod shape;

use lanework_core::per_backend;
pub use lanework_core::raw::libraries::*;
use lanework_core::raw::{Call, Column, ColumnMut, check_length, scratch_budget, table_for};
pub use lanework_core::{Buffer, Device, Error, Key, Pairs, Result, Score, Value, View, half};

use self::ffi::{lw_select_batch, lw_select_functions};
use self::format::Format;
pub use self::shape::Lengths;
use self::shape::Shape;

/// Which keys to select.
///
/// Results are exact, and sorted with the best key first. Of equal keys, the one with the lower index comes first. A `k`
/// above the number of keys stands for that number.
///
/// Floats are ordered as by `total_cmp`: `-0.0` is below `0.0`, a NaN is above infinity, and a NaN whose sign bit is set
/// is below negative infinity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct TopK<L = ()> {
    k: usize,
    takes_largest: bool,
    ranks_all_nans_highest: bool,
    is_sorted: bool,
    row_len: Option<usize>,
    stride: Option<usize>,
    lengths: L,
}

impl TopK {
    /// The `k` smallest keys, ascending.
    pub fn smallest(k: usize) -> Self {
        Self {
            k,
            takes_largest: false,
            ranks_all_nans_highest: false,
            is_sorted: true,
            row_len: None,
            stride: None,
            lengths: (),
        }
    }

    /// The `k` largest keys, descending.
    pub fn largest(k: usize) -> Self {
        Self { takes_largest: true, ..Self::smallest(k) }
    }

    /// Counts only the first so many keys of each row. A length above the rows' own stands for that.
    ///
    /// Every row still has `k` places. One that is left over gets the index `u64::MAX`, a payload of 0, and the key that
    /// would be chosen last: an infinity, or the least or greatest integer.
    pub fn with_lengths<'a>(self, lengths: impl Into<View<'a, u64>>) -> TopK<View<'a, u64>> {
        let Self { k, takes_largest, ranks_all_nans_highest, is_sorted, row_len, stride, lengths: () } = self;
        TopK { k, takes_largest, ranks_all_nans_highest, is_sorted, row_len, stride, lengths: lengths.into() }
    }
}

impl<L: Lengths> TopK<L> {
    /// Selects from each row of `len` keys by itself. The rows' results lie end to end, and indices count from the start of
    /// each row.
    pub fn in_rows_of(self, len: usize) -> Self {
        Self { row_len: Some(len), ..self }
    }

    /// Starts each row this many keys after the one before, in a payload too. The keys between rows are ignored.
    pub fn with_stride(self, stride: usize) -> Self {
        Self { stride: Some(stride), ..self }
    }

    /// Chooses the same keys, but may give a row's in any order. That is quicker for a `k` of some hundreds or more.
    pub fn unsorted(self) -> Self {
        Self { is_sorted: false, ..self }
    }

    /// Ranks a NaN whose sign bit is set above infinity too, as NumPy and PyTorch do.
    pub fn with_all_nans_highest(self) -> Self {
        Self { ranks_all_nans_highest: true, ..self }
    }

    /// The chosen keys, and their indices.
    ///
    /// # Errors
    /// If the keys are not a whole number of rows.
    pub fn with_indices<'a, K: Score>(
        self,
        device: &Device,
        keys: impl Into<View<'a, K>>,
    ) -> Result<Pairs<K, u64>> {
        let keys = keys.into();
        self.new_pairs(device, keys.len(), |chosen, indices| {
            self.with_indices_into(device, keys, chosen, indices)
        })
    }

    /// Likewise, into the start of your own arrays.
    ///
    /// # Errors
    /// Also if an output has no room for `k` elements of each row.
    pub fn with_indices_into<'a, 'o, K: Score>(
        self,
        device: &Device,
        keys: impl Into<View<'a, K>>,
        keys_out: impl Into<Output<'o, K>>,
        indices_out: impl Into<Output<'o, u64>>,
    ) -> Result<()> {
        self.select(device, Keys::of(keys.into(), keys_out.into()), Wanted::Indices(indices_out.into()))
    }

    /// The chosen keys, and the elements of `payload` that have the same indices.
    ///
    /// # Errors
    /// If the columns differ in length, or are not a whole number of rows.
    pub fn with_payload<'a, K: Score, V: Value>(
        self,
        device: &Device,
        keys: impl Into<View<'a, K>>,
        payload: impl Into<View<'a, V>>,
    ) -> Result<Pairs<K, V>> {
        let (keys, payload) = (keys.into(), payload.into());
        self.new_pairs(device, keys.len(), |chosen, values| {
            self.with_payload_into(device, keys, payload, chosen, values)
        })
    }

    /// Likewise, into the start of your own arrays.
    ///
    /// # Errors
    /// Also if an output has no room for `k` elements of each row.
    pub fn with_payload_into<'a, 'o, K: Score, V: Value>(
        self,
        device: &Device,
        keys: impl Into<View<'a, K>>,
        payload: impl Into<View<'a, V>>,
        keys_out: impl Into<Output<'o, K>>,
        payload_out: impl Into<Output<'o, V>>,
    ) -> Result<()> {
        let wanted = Wanted::Payload(Column::of(payload), ColumnMut::of(payload_out));
        self.select(device, Keys::of(keys.into(), keys_out.into()), wanted)
    }

    /// Only the last key that would be chosen, for each row. So `k` counts from 1. This takes no memory for the others.
    ///
    /// # Errors
    /// If none would be chosen, or the keys are not a whole number of rows.
    pub fn kth<'a, K: Score>(self, device: &Device, keys: impl Into<View<'a, K>>) -> Result<Buffer<K>> {
        let keys = keys.into();
        // SAFETY: the call writes a key for each row.
        let mut chosen = unsafe { Buffer::uninitialized(device, self.shape(keys.len())?.rows) }?;
        self.kth_into(device, keys, &mut chosen)?;
        Ok(chosen)
    }

    /// Likewise, into the start of your own array.
    ///
    /// # Errors
    /// Also if the output has no room for a key of each row.
    pub fn kth_into<'a, 'o, K: Score>(
        self,
        device: &Device,
        keys: impl Into<View<'a, K>>,
        keys_out: impl Into<Output<'o, K>>,
    ) -> Result<()> {
        self.select(device, Keys::of(keys.into(), keys_out.into()), Wanted::Kth)
    }

    fn new_pairs<K: Score, V: Value>(
        self,
        device: &Device,
        keys: usize,
        select: impl FnOnce(&mut Buffer<K>, &mut Buffer<V>) -> Result<()>,
    ) -> Result<Pairs<K, V>> {
        let Shape { rows, length, .. } = self.shape(keys)?;
        let k = self.k.min(length);
        // SAFETY: a selection writes `k` pairs for each row.
        let (mut chosen, mut values) =
            unsafe { (Buffer::uninitialized(device, rows * k)?, Buffer::uninitialized(device, rows * k)?) };
        select(&mut chosen, &mut values)?;
        Ok(Pairs::new(chosen, values))
    }

    fn shape(self, keys: usize) -> Result<Shape> {
        Shape::of(keys, self.row_len, self.stride)
    }

    fn select(self, device: &Device, keys: Keys<'_, '_>, wanted: Wanted<'_, '_>) -> Result<()> {
        let (key, key_count) = (keys.format, keys.given.len() / keys.format.bytes);
        let Shape { rows, length, stride } = self.shape(key_count)?;
        if key.bytes == 2 && length >= u32::MAX as usize {
            return Err(Error::InvalidInput(format!(
                "a row has fewer than {} keys of 16 bits, not {length}",
                u32::MAX
            )));
        }
        let (k, call) = (self.k.min(length), Call::capturable(device, "TopK")?);
        let mut batch = lw_select_batch {
            rows: rows as u64,
            length: length as u64,
            stride: stride as u64,
            padding: key.worst(self.takes_largest),
            k: k as u64,
            order: key.order(),
            rotation: if self.ranks_all_nans_highest { key.negative_nans() } else { 0 },
            scratch_budget: scratch_budget(device),
            key_bytes: key.bytes as u32,
            takes_largest: self.takes_largest.into(),
            is_sorted: self.is_sorted.into(),
            ..Default::default()
        };
        if let Some(lengths) = self.lengths.view() {
            if lengths.len() != rows {
                return Err(Error::InvalidInput(format!(
                    "there are {rows} rows but {} lengths",
                    lengths.len()
                )));
            }
            batch.lengths = call.input(lengths)?;
        }
        let chosen = if matches!(wanted, Wanted::Kth) { rows } else { rows * k };
        match wanted {
            Wanted::Kth if k == 0 => {
                let cause = if self.k == 0 { "k counts from 1" } else { "there are no keys" };
                return Err(Error::InvalidInput(format!("there is no kth key for k = {}: {cause}", self.k)));
            }
            Wanted::Kth => {}
            Wanted::Indices(out) => {
                batch.chosen_values = call.output("indices", out, chosen)?.cast();
                batch.value_bytes = size_of::<u64>() as u32;
            }
            Wanted::Payload(payload, out) => {
                let value = payload.scalar();
                check_length("elements of payload", Some(payload.len()), key_count)?;
                batch.chosen_values = call.column_output("payload", out, value, chosen)?;
                batch.payload = call.input(payload.holding(value)?)?.cast();
                batch.value_bytes = value.bytes() as u32;
            }
        }
        batch.chosen_keys = call.output("keys", keys.chosen, chosen * key.bytes)?.cast();
        batch.keys = call.input(keys.given)?.cast();
        if chosen != 0 {
            let functions = per_backend!(ffi::lw_select_cpu, ffi::lw_select_cuda);
            // SAFETY: the table is a constant. The batch's addresses are this call's, of the sizes that `abi.h` asks for.
            unsafe {
                let select = table_for::<lw_select_functions>(device, functions).select.unwrap();
                call.launch(move |queue| select(queue, &batch))?;
            }
        }
        call.finish()
    }
}

/// A call's keys, and the room for those that it chooses, as bytes.
struct Keys<'a, 'o> {
    format: Format,
    given: View<'a, u8>,
    chosen: Output<'o, u8>,
}

impl<'a, 'o> Keys<'a, 'o> {
    fn of<K: Score>(given: View<'a, K>, chosen: Output<'o, K>) -> Self {
        Self { format: Format::of::<K>(), given: given.into_bytes(), chosen: chosen.into_bytes() }
    }
}

/// What a call gives beside the chosen keys, or that it gives only each row's last.
enum Wanted<'a, 'o> {
    Indices(Output<'o, u64>),
    Payload(Column<'a>, ColumnMut<'o>),
    Kth,
}
