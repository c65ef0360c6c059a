//! The exclusive phase: batches of writes, ranges of erases, and starting afresh.

use std::ptr;

use lanework_core::raw::ffi::{lw_failure, lw_queue};
use lanework_core::raw::{self, Call, Column};
use lanework_core::{Phase, Result};

use super::room::Growth;
use super::{Access, Tree, Words, invalid};
use crate::ffi::{self, lw_sorted_batch, lw_tree_batch, lw_tree_edit};

/// Kernels count a batch's keys in 32 bits.
const LARGEST_BATCH: usize = u32::MAX as usize - 1;

/// One of the C++ edits, with its other arguments.
pub(super) trait EditFn:
    Fn(*const lw_queue, &Words, &lw_tree_edit) -> lw_failure + Copy + 'static
{
}

impl<F: Fn(*const lw_queue, &Words, &lw_tree_edit) -> lw_failure + Copy + 'static> EditFn for F {}

impl Tree {
    /// Inserts the keys, or erases them if there are no values.
    pub fn write(&self, keys: Column<'_>, values: Option<Column<'_>>) -> Result<()> {
        if keys.len() > LARGEST_BATCH {
            return invalid(format!("a batch has at most {LARGEST_BATCH} keys, not {}", keys.len()));
        }
        let call =
            Call::capturable(self.device(), if values.is_some() { "BTree::insert" } else { "BTree::erase" })?;
        let batch = self.batch(&call, keys, values, None)?;
        if keys.is_empty() {
            return Ok(());
        }
        let access = self.enter(&call, Phase::Exclusive)?;
        access.tidy()?;
        let (count, is_erase, functions) = (batch.count, values.is_none(), access.functions());
        let (fill, is_logged) = (u64::from(functions.leaf_capacity) - 2, access.holds_snapshots());
        let inserts = if is_erase { 0 } else { count };
        // An erase may copy as many leaves again, to merge them.
        let most_copies = if is_logged { count << u32::from(is_erase) } else { 0 };
        let worst = |leaves: u64| Growth {
            inserts,
            leaves: inserts.min(leaves + inserts / fill),
            copies: most_copies.min(leaves),
            may_merge: is_erase,
        };
        let sorted = access.sort_if_worthwhile(batch, worst)?;
        // SAFETY: the columns are resident and within the size limits, and `worst` bounds the growth.
        unsafe {
            access.edit(worst, count, move |queue, tree: &Words, edit: &lw_tree_edit| {
                functions.write.unwrap()(queue, tree.as_ptr(), edit, &batch, &sorted)
            })
        }
    }

    /// Erases a range of keys, given by their bits, both ends included.
    pub fn erase_range(&self, from: u64, to: u64) -> Result<()> {
        let (call, key) = (Call::capturable(self.device(), "BTree::erase_range")?, self.scalars().0);
        let stored = |bits| key.encode(bits) & self.greatest_stored_key();
        if stored(from) > stored(to) {
            return Ok(());
        }
        self.enter(&call, Phase::Exclusive)?.erase_stored_range(stored(from), stored(to))
    }

    /// Erases all keys and, if no snapshot needs it, gives back the memory of a pool that is the tree's own.
    pub fn clear(&self) -> Result<()> {
        let call = Call::capturable(self.device(), "BTree::clear")?;
        let access = self.enter(&call, Phase::Exclusive)?;
        if call.is_captured() || access.holds_snapshots() || self.shared().own_pool.is_none() {
            return access.erase_stored_range(0, self.greatest_stored_key());
        }
        access.rebuild(lw_tree_batch::default())
    }

    /// Packs all leaves full, and likewise gives back the memory of the others.
    pub fn compact(&self) -> Result<()> {
        let call = Call::new(self.device(), "BTree::compact")?;
        let access = self.enter(&call, Phase::Exclusive)?;
        let pairs = access.read_all(None)?;
        let inputs = Call::new(self.device(), "BTree::compact")?;
        access.rebuild(self.batch(&inputs, pairs.keys.column(), Some(pairs.values.column()), None)?)
    }

    pub(super) fn greatest_stored_key(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.scalars().0.bytes())
    }
}

impl Access<'_, '_> {
    /// A radix sort beats the kernel's own grouping for batches that are large, or that have a key for most leaves. If the
    /// last batch ascended, this one is likely to need neither.
    fn sort_if_worthwhile(
        &self,
        batch: lw_tree_batch,
        worst: impl Fn(u64) -> Growth,
    ) -> Result<lw_sorted_batch> {
        let (leaves, has_ascended) = {
            let mut room = self.shared.room.lock();
            (room.reported(ffi::LW_COUNT_LEAVES), room.reported(ffi::LW_COUNT_BATCH_ASCENDED) != 0)
        };
        let (least, least_if_sparse) =
            if self.device().is_gpu() { (1 << 17, 1 << 19) } else { (1 << 12, u64::MAX) };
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

    fn erase_stored_range(&self, from: u64, to: u64) -> Result<()> {
        /// For the two ends, and a few for the merges that follow.
        const MOST_COPIES: u64 = 64;
        self.tidy()?;
        let copies = if self.holds_snapshots() { MOST_COPIES } else { 0 };
        let (worst, erase) =
            (Growth { copies, may_merge: true, ..Growth::default() }, self.functions().erase_range);
        // SAFETY: the keys are in order, and only their two leaves must be copied.
        unsafe {
            self.edit(
                |_| worst,
                MOST_COPIES - 2,
                move |queue, tree: &Words, edit: &lw_tree_edit| {
                    erase.unwrap()(queue, tree.as_ptr(), edit, from, to)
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
        let request = lw_tree_edit { status, stock: request.stock, mode: request.mode, spare_copies };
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
