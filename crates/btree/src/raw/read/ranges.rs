//! Reads of ranges: their pairs, counts and folds.

use std::ffi::c_void;
use std::ptr;

use lanework_core::raw::{Call, ColumnMut, KeyType, OwnedColumn, Page, RawKeys, RawKeysMut, Scalar};
use lanework_core::{Buffer, Output, Result};

use super::{Reading, Reads, len_of};
use crate::ffi::{self, lw_tree_answers, lw_tree_batch, lw_tree_fold, lw_tree_page, lw_tree_rows};
use crate::raw::keys::{self, KeyTarget};
use crate::raw::results::StoredRows;
use crate::raw::{Access, RawRows, RawValues};

/// What is made of a range's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum Fold {
    Sum = ffi::LW_FOLD_SUM,
    Min = ffi::LW_FOLD_MIN,
    Max = ffi::LW_FOLD_MAX,
}

impl Fold {
    /// The type of its results, for values of this type.
    pub fn result_of(self, value: Scalar) -> Scalar {
        if self == Self::Sum { value.of_sums() } else { value }
    }
}

fn raw_page(page: Page) -> lw_tree_page {
    lw_tree_page { limit: page.limit, is_descending: page.is_descending.into() }
}

impl Reads<'_> {
    /// Each range's size.
    pub fn count(self, from: RawKeys<'_>, to: RawKeys<'_>) -> Result<Buffer<u64>> {
        // SAFETY: the count fills it.
        let mut counts = unsafe { Buffer::uninitialized(self.tree.device(), from.len()) }?;
        self.count_into(from, to, (&mut counts).into())?;
        Ok(counts)
    }

    /// The same, into the caller's memory.
    pub fn count_into(self, from: RawKeys<'_>, to: RawKeys<'_>, counts: Output<'_, u64>) -> Result<()> {
        let call = self.begin("BTree::count")?;
        let (batch, count) = (
            self.tree.shared().batch(&call, from, None, Some(to))?,
            self.tree.shared().functions.count.unwrap(),
        );
        let counts = call.output("counts", counts, from.len())?;
        // SAFETY: the columns are resident, and the output has a place for each range.
        unsafe {
            self.enter(&call)?.launch(move |queue, tree, moment| count(queue, tree, moment, &batch, counts))
        }?;
        call.finish()
    }

    /// Folds each range's values. With `found`, an empty range's minimum or maximum is zero and has no bit there. Without, it
    /// is the value that would change no other.
    pub fn reduce_into(
        self,
        (from, to): (RawKeys<'_>, RawKeys<'_>),
        fold: Fold,
        results: ColumnMut<'_>,
        found: Option<Output<'_, u8>>,
    ) -> Result<()> {
        let (call, value) = (self.begin("BTree::reduce")?, self.tree.types().1);
        let (batch, reduce) = (
            self.tree.shared().batch(&call, from, None, Some(to))?,
            self.tree.shared().functions.reduce.unwrap(),
        );
        let answers = lw_tree_answers {
            values: call.column_output("results", results, fold.result_of(value), from.len())?,
            validity: found.map_or(Ok(ptr::null_mut()), |bits| {
                call.output("the bitmap", bits, from.len().div_ceil(8))
            })?,
            ..Default::default()
        };
        let fold = lw_tree_fold { kind: fold as u64, order: value.order() };
        // SAFETY: the columns are resident, and the outputs have a place for each range.
        unsafe {
            self.enter(&call)?
                .launch(move |queue, tree, moment| reduce(queue, tree, moment, &batch, &fold, &answers))
        }?;
        call.finish()
    }

    /// Each range's sum.
    pub fn sum(self, from: RawKeys<'_>, to: RawKeys<'_>) -> Result<OwnedColumn> {
        // SAFETY: the fold fills it.
        let mut sums = unsafe {
            OwnedColumn::uninitialized(self.tree.device(), self.tree.types().1.of_sums(), from.len())
        }?;
        self.reduce_into((from, to), Fold::Sum, sums.column_mut(), None)?;
        Ok(sums)
    }

    /// Each range's least or greatest value.
    pub fn extreme(self, from: RawKeys<'_>, to: RawKeys<'_>, is_least: bool) -> Result<RawValues> {
        // SAFETY: the fold fills both.
        let mut found = unsafe { RawValues::uninitialized(self.tree, from.len()) }?;
        let fold = if is_least { Fold::Min } else { Fold::Max };
        self.reduce_into((from, to), fold, found.values.column_mut(), Some((&mut found.validity).into()))?;
        Ok(found)
    }

    /// A page of each range. It waits to learn their size.
    pub fn range(self, from: RawKeys<'_>, to: RawKeys<'_>, page: Page) -> Result<RawRows> {
        let call = Call::new(self.tree.device(), "BTree::range")?;
        let batch = self.tree.shared().batch(&call, from, None, Some(to))?;
        self.enter(&call)?.rows(batch, page)
    }

    /// Likewise, of the strings that start with each prefix.
    pub fn scan_prefix(self, prefixes: RawKeys<'_>, page: Page) -> Result<RawRows> {
        self.tree.types().0.check(KeyType::String)?;
        let call = Call::new(self.tree.device(), "BTree::scan_prefix")?;
        let [keys, ends] = keys::prefix_ranges(&call, prefixes)?;
        self.enter(&call)?
            .rows(lw_tree_batch { keys, ends, count: prefixes.len() as u64, ..Default::default() }, page)
    }

    /// [`range`](Self::range) with no wait, as far as the caller's memory goes.
    pub fn range_into(
        self,
        (from, to): (RawKeys<'_>, RawKeys<'_>),
        page: Page,
        offsets: Output<'_, u64>,
        (keys, values): (RawKeysMut<'_>, ColumnMut<'_>),
    ) -> Result<()> {
        let call = self.begin("BTree::range_into")?;
        let (batch, range) = (
            self.tree.shared().batch(&call, from, None, Some(to))?,
            self.tree.shared().functions.range.unwrap(),
        );
        let ((key, value), room) = (self.tree.types(), keys.room().min(values.len()));
        let keys = KeyTarget::new(&call, key, keys, room)?;
        let rows = lw_tree_rows {
            offsets: call.output("offsets", offsets, from.len() + 1)?,
            keys: keys.stored,
            values: call.column_output("values", values, value, room)?,
            room: room as u64,
            is_sized_by_call: 0,
        };
        // SAFETY: the columns are resident, and the outputs have the room that the call is told of.
        unsafe {
            self.enter(&call)?.launch(move |queue, tree, moment| {
                range(queue, tree, moment, &batch, &raw_page(page), &mut { rows })
            })?;
            keys.deliver(&call, ptr::null())?;
        }
        call.finish()
    }

    /// All pairs.
    pub fn export(self) -> Result<RawRows> {
        self.export_from(None, u64::MAX)
    }

    /// The first `limit` pairs from a key on, which is a column of one, or from the least.
    pub fn export_from(self, from: Option<RawKeys<'_>>, limit: u64) -> Result<RawRows> {
        let (call, kind) = (Call::new(self.tree.device(), "BTree::export")?, self.tree.types().0);
        lanework_core::raw::check_length("to start from", from.map(|key| key.len()), 1)?;
        let from = from.map(|key| keys::input(&call, kind, key)).transpose()?;
        let reading = self.enter(&call)?;
        let all = reading.access.one_range(reading.access.all_keys().map(|stored| match kind {
            KeyType::Number(scalar) => scalar.decode(stored as u64).into(),
            _ => stored,
        }))?;
        reading.rows(
            lw_tree_batch { keys: from.unwrap_or(all.keys), order: kind.order(), ..all },
            Page::first(limit),
        )
    }

    /// The number of pairs.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(self) -> Result<u64> {
        let call = Call::new(self.tree.device(), "BTree::len")?;
        let reading = self.enter(&call)?;
        if reading.moment.is_none() {
            return Ok(len_of(&reading.access.read_state()?));
        }
        let (batch, counts) =
            (reading.access.one_range(reading.access.all_keys())?, Buffer::<u64>::zeroed(call.device(), 1)?);
        let (count, out) = (reading.access.functions().count.unwrap(), counts.as_ptr().cast_mut());
        // SAFETY: nothing else has the one count.
        unsafe { reading.launch(move |queue, tree, moment| count(queue, tree, moment, &batch, out)) }?;
        drop(reading);
        Ok(counts.to_vec()?[0])
    }
}

impl Reading<'_, '_> {
    fn rows(&self, batch: lw_tree_batch, page: Page) -> Result<RawRows> {
        let moment = self.moment.as_ref().map_or(ptr::null(), |moment| moment.words.as_ptr().cast());
        let rows = self.access.read_stored(moment, batch, page)?;
        // SAFETY: the pass keeps any strings in place.
        unsafe { rows.unpack(self.access.call, (self.access.shared.key, self.access.shared.value)) }
    }
}

impl Access<'_, '_> {
    /// The least and the greatest stored key.
    pub(in crate::raw) fn all_keys(&self) -> [u128; 2] {
        [0, u128::MAX >> (128 - 8 * self.shared.key.bytes())]
    }

    /// A batch of the range between two stored keys.
    pub(in crate::raw) fn one_range(&self, ends: [u128; 2]) -> Result<lw_tree_batch> {
        // A narrower key is the low end of its element.
        let keys = self.call.scratch::<u128>(2)?;
        // SAFETY: the scratch has two elements.
        unsafe { lanework_core::raw::upload(self.device(), keys as u64, &ends) }?;
        Ok(lw_tree_batch {
            keys: keys.cast(),
            ends: keys.wrapping_add(1).cast(),
            count: 1,
            ..Default::default()
        })
    }

    /// `moment` is null, or suits this pass.
    pub(in crate::raw) fn read_stored(
        &self,
        moment: *const c_void,
        batch: lw_tree_batch,
        page: Page,
    ) -> Result<StoredRows> {
        let (range, tree) = (self.functions().range.unwrap(), self.raw_ref());
        // SAFETY: the columns are resident, and the call fills the offsets and the rows.
        unsafe {
            let mut offsets = Buffer::uninitialized(self.device(), batch.count as usize + 1)?;
            let mut rows =
                lw_tree_rows { offsets: offsets.as_mut_ptr()?, is_sized_by_call: 1, ..Default::default() };
            self.call.run(|queue| range(queue, tree.as_ptr(), moment, &batch, &raw_page(page), &mut rows))?;
            Ok(StoredRows::adopt(self.call, (self.shared.key, self.shared.value), offsets, rows))
        }
    }
}
