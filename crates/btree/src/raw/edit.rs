//! Launching an exclusive write with the room that it needs, so that it takes effect as a whole or not at all.

use lanework_core::Result;
use lanework_core::raw::ffi::{lw_failure, lw_queue};

use super::room::Growth;
use super::{Access, RawRef};
use crate::ffi::{self, lw_tree_edit};

/// One of the C++ edits, with its other arguments.
pub(super) trait EditFn:
    Fn(*const lw_queue, &RawRef, &lw_tree_edit) -> lw_failure + Copy + 'static
{
}

impl<F: Fn(*const lw_queue, &RawRef, &lw_tree_edit) -> lw_failure + Copy + 'static> EditFn for F {}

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

impl Access<'_, '_> {
    /// Runs an edit as a whole or not at all. Only near a limit, or on a shared allocator, does it wait for exact needs.
    ///
    /// # Safety
    /// `worst(leaves)` bounds what `edit` adds to so many leaves, if its merges make up to `spare_copies` copies.
    pub(super) unsafe fn edit(
        &self,
        worst: impl Fn(u64) -> Growth,
        spare_copies: u64,
        edit: impl EditFn,
    ) -> Result<()> {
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
    pub(super) unsafe fn count_needs(&self, kind: Growth, edit: impl EditFn) -> Result<Growth> {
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
    pub(super) unsafe fn launch_with_stock(
        &self,
        growth: Growth,
        blocks: u64,
        edit: impl EditFn,
    ) -> Result<()> {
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
        let mut tree = self.raw_ref();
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
}
