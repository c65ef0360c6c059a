//! The read phase.

use std::ffi::c_void;
use std::ptr;

use lanework_core::raw::ffi::{lw_failure, lw_queue};
use lanework_core::raw::{Call, ColumnMut, KeyType, OwnedColumn, Page, RawKeys, RawKeysMut, Scalar};
use lanework_core::{Buffer, Mask, Output, Phase, Result};

use super::keys::{self, KeyTarget};
use super::results::StoredRows;
use super::{Access, Moment, PointInTime, RawEntries, RawRows, RawValues, Tree};
use crate::Op;
use crate::ffi::{
    self, lw_tree_answers, lw_tree_batch, lw_tree_fold, lw_tree_page, lw_tree_rows, lw_tree_state,
};

/// The reads of a tree, at present or at an earlier time.
#[derive(Clone, Copy)]
pub struct Reads<'a> {
    tree: &'a Tree,
    time: Option<&'a dyn PointInTime>,
}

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

/// Where a lookup says which keys it found.
enum Found<'a> {
    Bits(Output<'a, u8>),
    Bools(Output<'a, u8>),
}

fn raw_page(page: Page) -> lw_tree_page {
    lw_tree_page { limit: page.limit, is_descending: page.is_descending.into() }
}

pub(super) fn len_of(state: &lw_tree_state) -> u64 {
    state.len.iter().fold(0, |len, stripe| stripe.count.wrapping_add(len))
}

impl Tree {
    /// Its reads, at `time` or else at present.
    pub fn reads<'a>(&'a self, time: Option<&'a dyn PointInTime>) -> Reads<'a> {
        Reads { tree: self, time }
    }
}

impl Reads<'_> {
    /// Each key's value.
    pub fn get(self, keys: RawKeys<'_>) -> Result<RawValues> {
        // SAFETY: the lookup fills both.
        let mut found = unsafe { RawValues::uninitialized(self.tree, keys.len()) }?;
        self.get_into(keys, Some(found.values.column_mut()), (&mut found.validity).into())?;
        Ok(found)
    }

    /// Whether each key is present.
    pub fn contains(self, keys: RawKeys<'_>) -> Result<Mask> {
        // SAFETY: the lookup fills it.
        let mut found = unsafe { Buffer::uninitialized(self.tree.device(), keys.len().div_ceil(8)) }?;
        self.get_into(keys, None, (&mut found).into())?;
        Ok(Mask::new(found, keys.len()))
    }

    /// Either, into the caller's memory.
    pub fn get_into(
        self,
        keys: RawKeys<'_>,
        values: Option<ColumnMut<'_>>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        self.look_up(keys, values, Found::Bits(found))
    }

    /// Likewise, with a byte for each key in place of a bit.
    pub fn get_into_bools(
        self,
        keys: RawKeys<'_>,
        values: Option<ColumnMut<'_>>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        self.look_up(keys, values, Found::Bools(found))
    }

    fn look_up(self, keys: RawKeys<'_>, values: Option<ColumnMut<'_>>, found: Found<'_>) -> Result<()> {
        let call = self.begin("BTree::get")?;
        call.accept_nulls();
        let (batch, get) =
            (self.tree.shared().batch(&call, keys, None, None)?, self.tree.shared().functions.get.unwrap());
        let answers = self.answers(&call, keys.len(), values, found)?;
        // SAFETY: the columns are resident, and the outputs have a place for each key.
        unsafe {
            self.enter(&call)?
                .launch(move |queue, tree, moment| get(queue, tree, moment, &batch, &answers))?;
            self.blank_nulls(&call, keys.len(), answers)
        }?;
        call.finish()
    }

    /// Each key's ceil or floor.
    pub fn nearest(self, keys: RawKeys<'_>, op: Op) -> Result<RawEntries> {
        let (device, kind) = (self.tree.device(), self.tree.types().0);
        // SAFETY: the search fills them all.
        let (mut near, mut found) = unsafe {
            (
                Buffer::<u8>::uninitialized(device, keys.len() * kind.bytes())?,
                RawValues::uninitialized(self.tree, keys.len())?,
            )
        };
        let outputs = Call::capturable(device, "BTree::nearest")?;
        let answers = lw_tree_answers {
            keys: outputs.output::<u8>("keys", (&mut near).into(), 0)?.cast(),
            ..found.as_answers(&outputs)?
        };
        drop(outputs);
        let call = self.begin(if op == Op::CEIL { "BTree::ceil" } else { "BTree::floor" })?;
        call.accept_nulls();
        let batch = self.tree.shared().batch(&call, keys, None, None)?;
        // SAFETY: the outputs have a place for each key, and the pass lasts while they are converted.
        unsafe {
            let _reading = self.search(&call, batch, op, answers)?;
            Ok(RawEntries { keys: keys::unpack(&call, kind, near, answers.validity)?, values: found })
        }
    }

    /// The same, into the caller's memory.
    pub fn nearest_into(
        self,
        keys: RawKeys<'_>,
        op: Op,
        near: RawKeysMut<'_>,
        values: ColumnMut<'_>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        let call = self.begin(if op == Op::CEIL { "BTree::ceil" } else { "BTree::floor" })?;
        call.accept_nulls();
        let batch = self.tree.shared().batch(&call, keys, None, None)?;
        let near = KeyTarget::new(&call, self.tree.types().0, near, keys.len())?;
        let answers = lw_tree_answers {
            keys: near.stored,
            ..self.answers(&call, keys.len(), Some(values), Found::Bits(found))?
        };
        // SAFETY: the outputs have a place for each key.
        unsafe {
            self.search(&call, batch, op, answers)?;
            near.deliver(&call, answers.validity)?;
        }
        call.finish()
    }

    unsafe fn search<'a, 'c>(
        self,
        call: &'a Call<'c>,
        batch: lw_tree_batch,
        op: Op,
        answers: lw_tree_answers,
    ) -> Result<Reading<'a, 'c>>
    where
        Self: 'a,
    {
        let (reading, nearest) = (self.enter(call)?, self.tree.shared().functions.nearest.unwrap());
        // SAFETY: the caller vouches for the columns.
        unsafe {
            reading.launch(move |queue, tree, moment| {
                nearest(queue, tree, moment, &batch, op.0.into(), &answers)
            })?;
            self.blank_nulls(call, batch.count as usize, answers)
        }?;
        Ok(reading)
    }

    /// # Safety
    /// The lookup of `len` keys that fills the answers is queued.
    unsafe fn blank_nulls(self, call: &Call<'_>, len: usize, answers: lw_tree_answers) -> Result<()> {
        let (key, value) = self.tree.types();
        let lw_tree_answers { keys, values, validity, bools, .. } = answers;
        let columns = [(keys, key.bytes()), (values, value.bytes()), (validity.cast(), 0), (bools.cast(), 1)];
        // SAFETY: the caller's promise is passed on.
        unsafe { call.blank_nulls(len, &columns) }
    }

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
        super::check_length("to start from", from.map(|key| key.len()), 1)?;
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

    fn begin<'c>(self, name: &'static str) -> Result<Call<'c>>
    where
        Self: 'c,
    {
        let call = Call::capturable(self.tree.device(), name)?;
        // What a snapshot must find by key changes as leaves merge.
        self.time.map_or(Ok(()), |_| call.refuse_capture(" of a snapshot"))?;
        Ok(call)
    }

    fn answers<'c, 'v: 'c, 'f: 'c>(
        self,
        call: &Call<'c>,
        len: usize,
        values: Option<ColumnMut<'v>>,
        found: Found<'f>,
    ) -> Result<lw_tree_answers> {
        let value = self.tree.types().1;
        let (validity, bools) = match found {
            Found::Bits(bits) => (call.output("the bitmap", bits, len.div_ceil(8))?, ptr::null_mut()),
            Found::Bools(bools) => (ptr::null_mut(), call.output("the bools", bools, len)?),
        };
        Ok(lw_tree_answers {
            validity,
            bools,
            values: values
                .map_or(Ok(ptr::null_mut()), |values| call.column_output("values", values, value, len))?,
            ..Default::default()
        })
    }

    /// Beside another thread's transaction, the present is the time before it.
    fn enter<'a, 'c>(self, call: &'a Call<'c>) -> Result<Reading<'a, 'c>>
    where
        Self: 'a,
    {
        let at = |time: &dyn PointInTime| {
            let access = self.tree.enter_at(call, time)?;
            Ok(Reading { moment: Some(time.moment(&access)?), access })
        };
        let committed = || self.tree.before_transaction().filter(|(_, is_own)| !is_own);
        if let Some(time) = self.time {
            return at(time);
        } else if let Some((before, _)) = committed() {
            return at(&*before);
        }
        let access = self.tree.enter(call, Phase::Read)?;
        // One may have begun, and written, while this waited.
        let Some((before, _)) = committed() else { return Ok(Reading { access, moment: None }) };
        drop(access);
        at(&*before)
    }
}

/// A pass, and the time that is read under it.
struct Reading<'a, 'c> {
    access: Access<'a, 'c>,
    moment: Option<Moment>,
}

impl Reading<'_, '_> {
    /// # Safety
    /// `read(queue, tree, moment)` is one of the tree's C++ reads, and doesn't wait.
    unsafe fn launch(
        &self,
        read: impl Fn(*const lw_queue, *const c_void, *const c_void) -> lw_failure + 'static,
    ) -> Result<()> {
        let (tree, words) = (self.access.words(), self.moment.as_ref().map(|moment| moment.words));
        // SAFETY: the moment suits the pass, a graph holds the tree, and the caller vouches for the rest.
        unsafe {
            self.access.call.launch(move |queue| {
                read(queue, tree.as_ptr(), words.as_ref().map_or(ptr::null(), |words| words.as_ptr().cast()))
            })
        }
    }

    fn rows(&self, batch: lw_tree_batch, page: Page) -> Result<RawRows> {
        let moment = self.moment.as_ref().map_or(ptr::null(), |moment| moment.words.as_ptr().cast());
        let rows = self.access.read_stored(moment, batch, page)?;
        // SAFETY: the pass keeps any strings in place.
        unsafe { rows.unpack(self.access.call, (self.access.shared.key, self.access.shared.value)) }
    }
}

impl Drop for Reading<'_, '_> {
    fn drop(&mut self) {
        if let Some(moment) =
            self.moment.take().filter(|_| self.access.is_beside_writers() && self.access.device().is_gpu())
        {
            self.access.shared.readers.hold_until_read(self.access.device(), moment.held);
        }
    }
}

impl Access<'_, '_> {
    /// The least and the greatest stored key.
    pub(super) fn all_keys(&self) -> [u128; 2] {
        [0, u128::MAX >> (128 - 8 * self.shared.key.bytes())]
    }

    /// A batch of the range between two stored keys.
    pub(super) fn one_range(&self, ends: [u128; 2]) -> Result<lw_tree_batch> {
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
    pub(super) fn read_stored(
        &self,
        moment: *const c_void,
        batch: lw_tree_batch,
        page: Page,
    ) -> Result<StoredRows> {
        let (range, tree) = (self.functions().range.unwrap(), self.words());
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
