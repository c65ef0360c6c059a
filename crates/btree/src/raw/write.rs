//! The exclusive phase: batches of writes, ranges of erases, and starting afresh.

use std::ptr;

use lanework_core::raw::ffi::{lw_failure, lw_queue};
use lanework_core::raw::{self, Call, Column, KeyType, OneKey, OwnedColumn, Page, RawKeys};
use lanework_core::{ByteStringBuffer, Mask, Phase, Result, View};

use super::room::Growth;
use super::{Access, RawValues, Shared, Tree, Words, invalid, keys, optional};
use crate::ffi::{self, lw_absent_write, lw_sorted_batch, lw_stored_key, lw_tree_batch, lw_tree_edit};

/// Kernels count a batch's keys in 32 bits.
const LARGEST_BATCH: usize = u32::MAX as usize - 1;

/// One of the C++ edits, with its other arguments.
pub(super) trait EditFn:
    Fn(*const lw_queue, &Words, &lw_tree_edit) -> lw_failure + Copy + 'static
{
}

impl<F: Fn(*const lw_queue, &Words, &lw_tree_edit) -> lw_failure + Copy + 'static> EditFn for F {}

impl Shared {
    pub(super) fn batch_to_write<'c>(
        &self,
        call: &Call<'c>,
        keys: RawKeys<'c>,
        values: Option<Column<'c>>,
    ) -> Result<lw_tree_batch> {
        if keys.len() > LARGEST_BATCH {
            return invalid(format!("a batch has at most {LARGEST_BATCH} keys, not {}", keys.len()));
        }
        self.batch(call, keys, values, None)
    }
}

impl Tree {
    /// Inserts the keys, or erases them if there are no values.
    pub fn write(&self, keys: RawKeys<'_>, values: Option<Column<'_>>) -> Result<()> {
        let name = if values.is_some() { "BTree::insert" } else { "BTree::erase" };
        // SAFETY: the batch is as it was made.
        self.with_batch(name, keys, values, |access, batch| unsafe { access.write_batch(batch) })
    }

    /// Likewise, and returns the value that each key had before the batch.
    pub fn write_returning(&self, keys: RawKeys<'_>, values: Option<Column<'_>>) -> Result<RawValues> {
        // SAFETY: the lookup fills both.
        let mut old = unsafe { RawValues::uninitialized(self, keys.len()) }?;
        let (outputs, get) =
            (Call::capturable(self.device(), "BTree::get")?, self.shared().functions.get.unwrap());
        let answers = old.as_answers(&outputs)?;
        let name = if values.is_some() { "BTree::insert_returning" } else { "BTree::erase_returning" };
        self.with_batch(name, keys, values, |access, batch| {
            let tree = access.words();
            // SAFETY: the outputs have a place for each key, and the batch is as it was made.
            unsafe {
                access.call.launch(move |queue| get(queue, tree.as_ptr(), ptr::null(), &batch, &answers))?;
                access.write_batch(batch)
            }
        })?;
        drop(outputs);
        Ok(old)
    }

    /// Inserts the pairs whose keys are absent. Returns which elements added their keys, and the value that each key then has.
    pub fn insert_if_absent(&self, keys: RawKeys<'_>, values: Column<'_>) -> Result<(Mask, OwnedColumn)> {
        let (len, functions) = (keys.len(), self.shared().functions);
        // SAFETY: the steps around the insert fill both.
        let mut held = unsafe { RawValues::uninitialized(self, len) }?;
        let outputs = Call::capturable(self.device(), "BTree::insert_if_absent")?;
        let answers = held.as_answers(&outputs)?;
        self.with_batch("BTree::insert_if_absent", keys, Some(values), |access, batch| {
            let (is_new, leaves) = (access.call.scratch(len)?, access.call.scratch(len)?);
            let columns =
                lw_absent_write { held: answers.values, is_new, leaves, new_bits: answers.validity };
            let (before, after) = (functions.keep_present.unwrap(), functions.settle_absent.unwrap());
            // SAFETY: the columns have a place for each key, and the insert's values are one of them.
            unsafe {
                let tree = access.words();
                access.call.launch(move |queue| before(queue, tree.as_ptr(), &batch, &columns))?;
                access.write_batch(lw_tree_batch { values: columns.held, ..batch })?;
                let tree = access.words();
                access.call.launch(move |queue| after(queue, tree.as_ptr(), &batch, &columns))
            }
        })?;
        drop(outputs);
        Ok((Mask::new(held.validity, len), held.values))
    }

    /// Runs `write` in the exclusive phase, unless there are no keys. It changes nothing if it lacks room.
    fn with_batch(
        &self,
        name: &'static str,
        keys: RawKeys<'_>,
        values: Option<Column<'_>>,
        write: impl Fn(&Access<'_, '_>, lw_tree_batch) -> Result<()>,
    ) -> Result<()> {
        let call = Call::capturable(self.device(), name)?;
        let batch = self.shared().batch_to_write(&call, keys, values)?;
        if keys.is_empty() {
            return Ok(());
        }
        let access = self.enter(&call, Phase::Exclusive)?;
        access.tidy()?;
        let lack = match write(&access, batch) {
            Err(error) if error.is_lack_of_room() => error,
            outcome => return outcome,
        };
        let has_strings = self.shared().arena.is_some();
        if has_strings {
            access.reclaim_all()?;
        }
        drop(access);
        if !self.domain().map_or(Ok(false), |domain| domain.recover_room(self.device()))? && !has_strings {
            return Err(lack);
        }
        // Collecting the strings loses this batch's too.
        let batch = self.shared().batch_to_write(&call, keys, values)?;
        write(&self.enter(&call, Phase::Exclusive)?, batch)
    }

    /// Erases a range of keys, both ends included.
    pub fn erase_range(&self, from: OneKey<'_>, to: OneKey<'_>) -> Result<()> {
        let (call, kind) = (Call::capturable(self.device(), "BTree::erase_range")?, self.types().0);
        let (is_empty, ends) = match (from, to) {
            (OneKey::Fields(from), OneKey::Fields(to)) if kind != KeyType::String => {
                let ends = [from, to].map(|bits| kind.encode(bits));
                (ends[0] > ends[1], ends)
            }
            (OneKey::String(from), OneKey::String(to)) if kind == KeyType::String => {
                call.refuse_capture(" of strings")?;
                let strings = ByteStringBuffer::from_strings(self.device(), [from, to])?;
                let stored = keys::pack_into(&call, RawKeys::Strings(strings.view()), kind)?;
                // SAFETY: the call's scratch has these two keys, and their records.
                let ends = unsafe { View::from_raw_parts(stored.cast::<u128>(), 2) }.to_vec(self.device())?;
                (from > to, [ends[0], ends[1]])
            }
            _ => return invalid(format!("the ends of the range are not keys of {kind}")),
        };
        if is_empty { Ok(()) } else { self.enter(&call, Phase::Exclusive)?.erase_stored_range(ends) }
    }

    /// Erases all keys and, if no snapshot needs it, gives back the memory of a pool that is the tree's own.
    pub fn clear(&self) -> Result<()> {
        let call = Call::capturable(self.device(), "BTree::clear")?;
        if self.shared().arena.is_some() {
            call.refuse_capture(" of strings")?;
        }
        let access = self.enter(&call, Phase::Exclusive)?;
        self.shared().readers.release_finished();
        if call.is_captured() || access.holds_snapshots() || self.shared().own_pool.is_none() {
            return access.erase_stored_range(access.all_keys());
        }
        access.rebuild(lw_tree_batch::default())?;
        optional(access.collect_strings()).map(drop)
    }

    /// Packs all leaves full, and likewise gives back the memory of the others.
    pub fn compact(&self) -> Result<()> {
        let call = Call::new(self.device(), "BTree::compact")?;
        let access = self.enter(&call, Phase::Exclusive)?;
        if !access.may_merge() {
            return invalid("a tree can't be compacted in a transaction");
        }
        self.shared().readers.wait_until_idle()?;
        access.pack()?;
        optional(access.collect_strings()).map(drop)
    }
}

impl Access<'_, '_> {
    /// Exclusive.
    ///
    /// # Safety
    /// The batch's keys came from `batch_to_write`, and any values are resident.
    pub(super) unsafe fn write_batch(&self, batch: lw_tree_batch) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            let _pinned = if batch.values.is_null() { None } else { self.keep_strings(&batch)? };
            self.write_stored(batch)
        }
    }

    /// Likewise, if any strings are in the arena already.
    unsafe fn write_stored(&self, batch: lw_tree_batch) -> Result<()> {
        /// Readers may have to wait for an erase of up to so many keys, which then merges its own leaves.
        const BRIEF_ERASE: u64 = 1 << 12;
        let (count, is_erase, functions) = (batch.count, batch.values.is_null(), self.functions());
        if count == 0 {
            return Ok(());
        }
        let merges = is_erase
            && self.may_merge()
            && (!self.has_readers() || (count <= BRIEF_ERASE && self.is_quiet_for_merges()));
        let (fill, is_logged) = (u64::from(functions.leaf_capacity) - 2, self.holds_snapshots());
        let inserts = if is_erase { 0 } else { count };
        // Merges may copy as many leaves again.
        let most_copies = if is_logged { count << u32::from(merges) } else { 0 };
        let worst = |leaves: u64| Growth {
            inserts,
            leaves: inserts.min(leaves + inserts / fill),
            copies: most_copies.min(leaves),
            may_merge: merges,
        };
        let sorted = self.sort_if_worthwhile(batch, worst)?;
        let write = move |queue, tree: &Words, edit: &lw_tree_edit| {
            let edit = lw_tree_edit { keeps_leaves: (!merges).into(), ..*edit };
            // SAFETY: the columns are resident and within the size limits.
            unsafe { functions.write.unwrap()(queue, tree.as_ptr(), &edit, &batch, &sorted) }
        };
        // SAFETY: `worst` bounds the growth.
        let edit = || unsafe { self.edit(worst, count, write) };
        if merges {
            return self.without_readers(edit);
        }
        edit()?;
        if !is_erase {
            return Ok(());
        }
        self.shared.room.lock().forget_reserve();
        self.merge_after_erases(count)
    }

    /// A radix sort beats the kernel's own grouping for batches that are large, or that have a key for most leaves. If the
    /// last of its kind ascended, this one is likely to need neither.
    fn sort_if_worthwhile(
        &self,
        batch: lw_tree_batch,
        worst: impl Fn(u64) -> Growth,
    ) -> Result<lw_sorted_batch> {
        let (leaves, has_ascended) = {
            let mut room = self.shared.room.lock();
            (
                room.reported(ffi::LW_COUNT_LEAVES),
                room.reported(ffi::LW_COUNT_ASCENDED) >> u8::from(!batch.values.is_null()) & 1 != 0,
            )
        };
        let (least, least_if_sparse) =
            if self.device().is_gpu() { (1 << 17, 1 << 19) } else { (1 << 12, u64::MAX) };
        // Wide keys are slow to sort, so they claim their leaves for as long as they can.
        let least_if_sparse =
            if self.shared.key.bytes() > 8 { least_if_sparse.max(1 << 22) } else { least_if_sparse };
        let least = if 2 * batch.count < leaves { least_if_sparse } else { least };
        // The kernel's own sort has two tagged copies of the keys, which stay while the tree grows.
        let own_scratch = 2 * batch.count * (self.shared.key.bytes() as u64 + 4);
        if (batch.count < least || has_ascended) && own_scratch <= raw::scratch_budget(self.device()) {
            return Ok(lw_sorted_batch::default());
        }
        let (call, count, sort) = (self.call, batch.count as usize, self.functions().sort.unwrap());
        let sorted = lw_sorted_batch {
            keys: call.scratch::<u8>(count * self.shared.key.bytes())?.cast(),
            tags: if batch.values.is_null() { ptr::null_mut() } else { call.scratch(count)? },
            count: call.scratch(1)?,
        };
        // SAFETY: the columns are resident, the outputs have room, and the kernels' own scratch is not used again.
        unsafe { call.with_passing_scratch(|| call.launch(move |queue| sort(queue, &batch, &sorted))) }?;
        // The sort's scratch can then go before the tree grows, which would have waited anyway.
        if count >= 1 << 26 && !call.is_captured() && !self.has_room_for(worst(self.bounds().leaves), false) {
            self.device().trim()?;
        }
        Ok(sorted)
    }

    /// Cutting a range out is much quicker, but can't be undone, nor run beside readers.
    fn erase_stored_range(&self, ends: [u128; 2]) -> Result<()> {
        if self.may_merge() && self.is_quiet_for_merges() {
            return self.without_readers(|| self.cut_out(ends));
        }
        match self.erase_key_by_key(ends) {
            Err(error) if error.is_lack_of_room() && self.may_merge() => {
                self.without_readers(|| self.cut_out(ends))
            }
            outcome => outcome,
        }
    }

    fn erase_key_by_key(&self, ends: [u128; 2]) -> Result<()> {
        self.tidy()?;
        let pairs = self.read_stored(ptr::null(), self.one_range(ends)?, Page::ALL)?;
        if pairs.batch().count > LARGEST_BATCH as u64 {
            return invalid(format!(
                "a transaction, or a write beside readers, erases at most {LARGEST_BATCH} keys at once"
            ));
        }
        // SAFETY: the keys are the tree's own.
        unsafe { self.write_stored(lw_tree_batch { values: ptr::null(), ..pairs.batch() }) }
    }

    fn cut_out(&self, ends: [u128; 2]) -> Result<()> {
        /// For the two ends, and a few for the merges that follow.
        const MOST_COPIES: u64 = 64;
        self.tidy()?;
        let [from, to] = ends.map(bytemuck::cast::<u128, lw_stored_key>);
        let copies = if self.holds_snapshots() { MOST_COPIES } else { 0 };
        let (worst, erase) =
            (Growth { copies, may_merge: true, ..Growth::default() }, self.functions().erase_range);
        // SAFETY: the keys are in order, and only their two leaves must be copied.
        unsafe {
            self.edit(
                |_| worst,
                MOST_COPIES - 2,
                move |queue, tree: &Words, edit: &lw_tree_edit| {
                    erase.unwrap()(queue, tree.as_ptr(), edit, &from, &to)
                },
            )
        }
    }

    /// Runs an edit as a whole or not at all. Only near a limit, or on a shared allocator, does it wait for exact needs.
    ///
    /// # Safety
    /// `worst(leaves)` bounds what `edit` adds to so many leaves, if its merges make up to `spare_copies` copies.
    unsafe fn edit(&self, worst: impl Fn(u64) -> Growth, spare_copies: u64, edit: impl EditFn) -> Result<()> {
        let is_logged = self.holds_snapshots();
        // SAFETY: each request has the room that its mode promises.
        unsafe {
            if self.call.is_captured() {
                return self.launch_edit(Request::checked(), worst(0), edit);
            }
            if self.shared.own_pool.is_some()
                && let (growth, true) = self.make_room(&worst, is_logged)?
            {
                return self.launch_edit(Request::assured(spare_copies), growth, edit);
            }
            match self.edit_exactly(worst(0), edit) {
                Err(error) if error.is_lack_of_room() => {
                    self.reclaim().and_then(|()| self.edit_exactly(worst(0), edit))
                }
                outcome => outcome,
            }
        }
    }

    unsafe fn edit_exactly(&self, kind: Growth, edit: impl EditFn) -> Result<()> {
        // SAFETY: the caller vouches for the edit.
        let growth = unsafe { self.count_needs(kind, edit) }?;
        self.grow_by(growth, false)?;
        // SAFETY: the room was counted and made.
        unsafe {
            if self.shared.own_pool.is_none() {
                return self.launch_with_stock(growth, growth.blocks(), edit);
            }
            let spare = if kind.may_merge { self.spare_copies(growth) } else { 0 };
            self.launch_edit(
                Request::assured(spare),
                Growth { copies: growth.copies + spare, ..growth },
                edit,
            )
        }
    }

    /// Waits for a dry run.
    unsafe fn count_needs(&self, kind: Growth, edit: impl EditFn) -> Result<Growth> {
        let request = Request { mode: ffi::LW_EDIT_COUNT_ONLY, ..Request::assured(0) };
        // SAFETY: it changes nothing.
        unsafe { self.launch_edit(request, Growth::default(), edit) }?;
        self.wait_for_report()?;
        let mut room = self.shared.room.lock();
        let (leaves, copies) =
            (room.reported(ffi::LW_COUNT_NEEDED_LEAVES), room.reported(ffi::LW_COUNT_NEEDED_COPIES));
        Ok(Growth { leaves, copies, ..kind })
    }

    /// The copies that merges can make beside this growth, without the pool's growing.
    pub(super) fn spare_copies(&self, growth: Growth) -> u64 {
        if !self.holds_snapshots() {
            return 0;
        }
        let mut room = self.shared.room.lock();
        let after = room.bounds_after(growth);
        let free = u64::from(room.budget.blocks).saturating_sub(after.blocks);
        if self.shared.own_pool.is_some() { free.min(after.leaves) } else { after.leaves }
    }

    /// Takes `blocks` from the allocator first, as others could drain it.
    unsafe fn launch_with_stock(&self, growth: Growth, blocks: u64, edit: impl EditFn) -> Result<()> {
        let stock = (blocks > 0).then(|| self.parts.allocate(blocks as usize)).transpose()?;
        let spare = if growth.may_merge { self.spare_copies(growth) } else { 0 };
        let request = Request {
            stock: stock.as_ref().map_or(0, |stock| stock.as_ptr() as u64),
            ..Request::assured(spare)
        };
        // SAFETY: the caller vouches for the count. An edit that fails has taken none of the blocks.
        unsafe {
            self.launch_edit(request, Growth { copies: growth.copies + spare, ..growth }, edit).inspect_err(
                |error| {
                    if let Some(stock) = stock.as_ref().filter(|_| error.is_lack_of_room()) {
                        let _ = self.parts.free(stock.view());
                    }
                },
            )
        }
    }

    /// # Safety
    /// The tree has the room that the request promises, and the edit adds at most `growth`.
    pub(super) unsafe fn launch_edit(
        &self,
        request: Request,
        growth: Growth,
        edit: impl EditFn,
    ) -> Result<()> {
        let mut tree = self.words();
        if self.call.is_captured() {
            // The tree may have grown by the time of a replay.
            tree.head().most_leaves = request.most_leaves_in_graph;
        }
        let status = self.shared.room.lock().begin(self.call, growth);
        let spare_copies = request.spare_copies.min(u32::MAX.into()) as u32;
        let request =
            lw_tree_edit { status, stock: request.stock, mode: request.mode, spare_copies, keeps_leaves: 0 };
        // SAFETY: the pass is exclusive, a graph holds the tree, and the caller vouches for the rest.
        unsafe { self.call.launch(move |queue| edit(queue, &tree, &request)) }
    }

    /// Gives a new tree its first leaf.
    pub(super) fn plant(&self) -> Result<()> {
        let (growth, rebuild) =
            (Growth { inserts: 1, leaves: 1, ..Growth::default() }, self.functions().rebuild);
        self.grow_by(growth, false)?;
        // SAFETY: the tree has no leaves, and gets a block for one.
        unsafe {
            self.launch_with_stock(growth, 1, move |queue, tree: &Words, edit: &lw_tree_edit| {
                rebuild.unwrap()(queue, tree.as_ptr(), edit, &lw_tree_batch::default(), 1, 1)
            })
        }?;
        self.shared.room.lock().is_planted = true;
        Ok(())
    }

    /// Exclusive, when leaves may merge.
    pub(super) fn pack(&self) -> Result<()> {
        let pairs = self.read_stored(ptr::null(), self.one_range(self.all_keys())?, Page::ALL)?;
        self.without_readers(|| self.rebuild(pairs.batch()))
    }

    /// Replaces the contents by ascending pairs, which are no more than it has.
    fn rebuild(&self, pairs: lw_tree_batch) -> Result<()> {
        if pairs.count > LARGEST_BATCH as u64 {
            return self.reclaim();
        }
        let is_alone = self.shared.own_pool.is_some() && !self.holds_snapshots();
        self.free_unseen(true)?;
        let leaves = pairs.count.div_ceil(self.functions().leaf_capacity.into()).max(1);
        let function = self.functions().rebuild.unwrap();
        let rebuild = |fresh: u64| {
            // SAFETY: the pairs are resident, and `fresh` is as `abi.h` asks at each use.
            move |queue, tree: &Words, edit: &lw_tree_edit| unsafe {
                function(queue, tree.as_ptr(), edit, &pairs, leaves as u32, fresh as u32)
            }
        };
        let kind = Growth { may_merge: true, ..Growth::default() };
        if is_alone {
            // SAFETY: no old version is left, so the pool's first blocks can be overwritten.
            unsafe { self.launch_edit(Request::assured(0), kind, rebuild(leaves)) }?;
            return self.shrink_to(leaves);
        }
        // SAFETY: it only counts the leaves that snapshots see.
        let held = unsafe { self.count_needs(kind, rebuild(0)) }?.copies;
        let fresh = leaves.saturating_sub(self.count()?.leaves - held);
        let growth = Growth { copies: fresh, ..kind };
        self.grow_by(growth, held > 0)?;
        // SAFETY: the leaves that no snapshot sees, and these, are enough.
        unsafe { self.launch_with_stock(growth, fresh, rebuild(fresh)) }
    }
}

/// How an edit gets its room.
#[derive(Clone, Copy)]
pub(super) struct Request {
    mode: u32,
    stock: u64,
    spare_copies: u64,
    pub(super) most_leaves_in_graph: u64,
}

impl Request {
    pub(super) fn assured(spare_copies: u64) -> Self {
        Self { mode: ffi::LW_EDIT_ASSURED, stock: 0, spare_copies, most_leaves_in_graph: u32::MAX.into() }
    }

    /// Nothing was promised to later replays, so merges may take what there is.
    pub(super) fn checked() -> Self {
        Self { mode: ffi::LW_EDIT_CHECKED, ..Self::assured(u64::MAX) }
    }
}
