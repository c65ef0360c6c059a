//! Batches of inserts or erases, in the exclusive phase.

use std::ptr;

use lanework_core::raw::{self, Call, Column, OwnedColumn, RawKeys};
use lanework_core::{Mask, Phase, Result};

use super::room::Growth;
use super::{Access, RawRef, RawValues, Shared, Tree, invalid};
use crate::ffi::{self, lw_absent_write, lw_sorted_batch, lw_tree_batch, lw_tree_edit};

/// Kernels count a batch's keys in 32 bits.
pub(super) const LARGEST_BATCH: usize = u32::MAX as usize - 1;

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
            let tree = access.raw_ref();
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
                let tree = access.raw_ref();
                access.call.launch(move |queue| before(queue, tree.as_ptr(), &batch, &columns))?;
                access.write_batch(lw_tree_batch { values: columns.held, ..batch })?;
                let tree = access.raw_ref();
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
        access.run_due_upkeep()?;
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
    pub(super) unsafe fn write_stored(&self, batch: lw_tree_batch) -> Result<()> {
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
        let write = move |queue, tree: &RawRef, edit: &lw_tree_edit| {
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

    /// A sort of its own beats the kernel's own grouping for batches that are large, or that have a key for most leaves. If the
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
        // While they fit in L2, values are quicker to gather at once than leaf by leaf.
        let gathers_values = !batch.values.is_null() && self.shared.value.bytes() == 8 && count <= 1 << 22;
        let sorted = lw_sorted_batch {
            keys: call.scratch::<u8>(count * self.shared.key.bytes())?.cast(),
            tags: if batch.values.is_null() { ptr::null_mut() } else { call.scratch(count)? },
            values: if gathers_values { call.scratch(count)? } else { ptr::null_mut() },
            count: call.scratch(1)?,
        };
        // SAFETY: the columns are resident, the outputs have room, and the kernels' own scratch is not used again.
        unsafe { call.with_temporary_scratch(|| call.launch(move |queue| sort(queue, &batch, &sorted))) }?;
        // The sort's scratch can then go before the tree grows, which would have waited anyway.
        if count >= 1 << 26 && !call.is_captured() && !self.has_room_for(worst(self.bounds().leaves), false) {
            self.device().trim()?;
        }
        Ok(sorted)
    }
}
