//! Freeing what nobody can see, and merging what concurrent erases leave thin. It runs in the course of writes, in the
//! exclusive phase, and doesn't wait.

use lanework_core::raw::{self, Call};
use lanework_core::{Error, Phase, Result};

use super::edit::Request;
use super::room::Growth;
use super::{Access, RawRef, Tree, invalid, optional};
use crate::ffi::{self, lw_tree_edit, lw_tree_state};

impl Tree {
    /// Waits, and reports the replayed writes and the mixed batches that were refused since the last check.
    pub fn check(&self) -> Result<()> {
        let call = Call::new(self.device(), "BTree::check")?;
        let access = self.enter(&call, Phase::Exclusive)?;
        access.run_due_upkeep()?;
        let state = access.read_state()?;
        let (offset, outcome) = if state.refused_replays > 0 {
            (
                std::mem::offset_of!(lw_tree_state, refused_replays),
                Err(Error::ReplayRefused { calls: state.refused_replays }),
            )
        } else if state.invalid_batches > 0 {
            let fault = "had an operation that the tree or their columns don't allow, and changed nothing";
            (
                std::mem::offset_of!(lw_tree_state, invalid_batches),
                invalid(format!("{} mixed batches {fault}", state.invalid_batches)),
            )
        } else {
            return Ok(());
        };
        // SAFETY: this is the state's own field, and the pass is exclusive.
        unsafe { raw::upload(self.device(), self.shared().state.as_ptr() as u64 + offset as u64, &[0u64]) }?;
        outcome
    }

    /// Takes a snapshot with `take`, while no writer runs, and tells any graphs of it.
    pub fn take_snapshot<T>(&self, take: impl FnOnce(&Access<'_, '_>) -> Result<T>) -> Result<T> {
        let call = Call::new(self.device(), "VersionedBTree::snapshot")?;
        let reading = self.enter(&call, Phase::Read)?;
        if !self.has_writing_graphs() {
            return take(&reading);
        }
        drop(reading);
        // Nothing else may come between replays to free old versions.
        let access = self.enter(&call, Phase::Exclusive)?;
        access.run_due_upkeep()?;
        let snapshot = take(&access)?;
        access.update_graphs().map(|()| snapshot)
    }
}

impl Access<'_, '_> {
    /// Changes whenever leaves may have merged, or is `None` if replays can merge them unseen.
    pub fn merge_count(&self) -> Option<u64> {
        let room = self.shared.room.lock();
        (!room.may_be_replayed).then_some(room.possible_merges)
    }

    /// How often leaves have merged, and the clock at the last time, if the host knows.
    pub fn known_merges(&self) -> Option<(u64, u64)> {
        let mut room = self.shared.room.lock();
        room.is_exact().then(|| (room.reported(ffi::LW_COUNT_MERGES), room.reported(ffi::LW_COUNT_MERGED_AT)))
    }

    /// Does the upkeep that has become worth its cost.
    pub(super) fn run_due_upkeep(&self) -> Result<()> {
        if self.call.is_captured() {
            return Ok(());
        }
        self.shared.readers.note_write();
        self.shared.readers.release_finished();
        if self.may_merge() && std::mem::take(&mut self.shared.room.lock().is_starved) {
            return self.reclaim();
        }
        optional(self.free_old_versions(false))?;
        self.merge_if_due()
    }

    /// Frees all that it can, as memory has run out.
    pub(super) fn reclaim(&self) -> Result<()> {
        self.shared.readers.wait_until_idle()?;
        optional(self.free_old_versions(true))?;
        self.count()?;
        if !self.may_merge() {
            self.shared.room.lock().is_starved = true;
            return Ok(());
        }
        optional(self.merge_all(false)).map(drop)
    }

    /// Likewise, with the room of strings. No batch's keys may be in the arena yet.
    pub(super) fn reclaim_all(&self) -> Result<()> {
        self.reclaim()?;
        optional(self.collect_strings()).map(drop)
    }

    /// Readies the tree for replays that log old versions and read the clock.
    pub(super) fn update_graphs(&self) -> Result<()> {
        self.collect_retired()?;
        let Some(history) = &self.shared.history else { return Ok(()) };
        if self.holds_snapshots() {
            self.cover_blocks_with_log()?;
        }
        // SAFETY: the pass is exclusive.
        unsafe { history.update_graphs(self.device()) }
    }

    fn collect_retired(&self) -> Result<()> {
        if std::mem::take(&mut self.shared.room.lock().may_have_retired) {
            // SAFETY: the reclaimer and the allocator allow this at any time.
            unsafe {
                self.call.run(|queue| self.functions().collect.unwrap()(queue, self.raw_ref().as_ptr()))
            }?;
        }
        Ok(())
    }

    /// Frees old versions. With a snapshot still held that may pass over the leaves, so unless it `is_urgent` it waits until
    /// the old versions have grown by an eighth of the tree. Readers put it off until they have doubled it.
    pub(super) fn free_old_versions(&self, is_urgent: bool) -> Result<()> {
        self.collect_retired()?;
        let Some(history) = &self.shared.history else { return Ok(()) };
        if !history.has_releases() {
            return Ok(());
        }
        let bounds = self.bounds();
        if !is_urgent && history.snapshots() > 0 {
            let mut room = self.shared.room.lock();
            let left = room.versions_after_pruning.min(bounds.versions);
            room.versions_after_pruning = left;
            let (added, size, may_be_replayed) =
                (bounds.versions - left, bounds.leaves + left, room.may_be_replayed);
            drop(room);
            if !may_be_replayed && (added <= size / 8 || (added <= size + 1024 && !self.is_quiet())) {
                return Ok(());
            }
        }
        let begin = || self.shared.room.lock().begin(self.call, Growth::default());
        // SAFETY: the pass is exclusive.
        if self.without_readers(|| unsafe { history.prune(self, &begin) })? {
            self.shared.room.lock().versions_after_pruning = bounds.versions;
            if self.shared.has_writing_graphs() {
                // SAFETY: likewise.
                unsafe { history.update_graphs(self.device()) }?;
            }
        }
        Ok(())
    }

    pub(super) fn merge_if_due(&self) -> Result<()> {
        let (erased, due) = {
            let mut room = self.shared.room.lock();
            (room.erased, room.erases_before_merging())
        };
        // Readers put it off until more than the whole tree may have been erased.
        if erased < due || !self.may_merge() || (erased < 128 * due && !self.is_quiet_for_merges()) {
            return Ok(());
        }
        self.shared.room.lock().erased = 0;
        optional(self.merge_all(true)).map(drop)
    }

    /// For the end of a write. Readers would wait for that too, so on a GPU they leave it to the next.
    pub(super) fn merge_after_erases(&self, erases: u64) -> Result<()> {
        self.shared.room.lock().erased += erases;
        if self.device().is_gpu() && self.has_readers() { Ok(()) } else { self.merge_if_due() }
    }

    pub(super) fn merge_all(&self, only_if_thin: bool) -> Result<()> {
        self.without_readers(|| self.launch_merges(only_if_thin))
    }

    fn launch_merges(&self, only_if_thin: bool) -> Result<()> {
        let (kind, merge) =
            (Growth { may_merge: true, ..Growth::default() }, self.functions().merge_all.unwrap());
        let (request, copies) = if self.call.is_captured() {
            // Here the bound only sizes a list of work that can be left.
            let mut request = Request::checked();
            request.most_leaves_in_graph = self.bounds().leaves;
            (request, 0)
        } else {
            if self.holds_snapshots() {
                self.cover_blocks_with_log()?;
            }
            let copies = self.spare_copies(kind);
            (Request::assured(copies), copies)
        };
        // SAFETY: merges take only the spare copies, and the log has a place for every block.
        unsafe {
            self.launch_edit(
                request,
                Growth { copies, ..kind },
                move |queue, tree: &RawRef, edit: &lw_tree_edit| {
                    merge(queue, tree.as_ptr(), edit, only_if_thin.into())
                },
            )
        }
    }
}
