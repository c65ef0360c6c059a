//! What a versioning policy needs, to make several writes take effect as a whole.

use lanework_core::raw::ffi::lw_status;
use lanework_core::raw::{Call, Column, RawKeys};
use lanework_core::{Phase, Result};

use super::room::Growth;
use super::{Access, Tree};

impl Tree {
    /// Merges leaves if that is due, as no write of a transaction can.
    ///
    /// # Safety
    /// This thread has taken the domain's turn, and has no transaction open.
    pub unsafe fn prepare_for_transaction(&self, call: &Call<'_>) -> Result<()> {
        let is_due = self.shared().room.lock().wants_merges();
        if is_due {
            self.shared().enter_with_turn_taken(&*self.parts, call)?.run_due_upkeep()
        } else {
            Ok(())
        }
    }

    /// Runs `writes` in one exclusive pass, in which no leaves merge. It may take snapshots.
    pub fn write_undoably(
        &self,
        name: &'static str,
        writes: impl Fn(&Access<'_, '_>) -> Result<()>,
    ) -> Result<()> {
        let call = Call::new(self.device(), name)?;
        let access = self.enter(&call, Phase::Exclusive)?;
        access.run_due_upkeep()?;
        let attempt = || {
            access.is_undoable.set(true);
            let outcome = writes(&access);
            access.is_undoable.set(false);
            outcome
        };
        let outcome = match attempt() {
            Err(error) if error.is_lack_of_room() => access.reclaim_all().and_then(|()| attempt()),
            outcome => outcome,
        };
        if self.has_writing_graphs() { access.update_graphs().and(outcome) } else { outcome }
    }
}

impl Access<'_, '_> {
    /// Whether nothing may have to be undone.
    pub(super) fn may_merge(&self) -> bool {
        !self.is_undoable.get()
            && !self.shared.domain.as_ref().is_some_and(|(domain, _)| domain.is_own_turn())
    }

    /// Inserts the keys, or erases them if there are no values.
    ///
    /// # Panics
    /// Unless the pass is exclusive.
    pub fn write(&self, keys: RawKeys<'_>, values: Option<Column<'_>>) -> Result<()> {
        assert_eq!(self.phase, Some(Phase::Exclusive));
        let inputs = Call::new(self.device(), "BTree::write")?;
        let batch = self.shared.batch_to_write(&inputs, keys, values)?;
        // SAFETY: the pass is exclusive, and the batch is as it was made.
        unsafe { self.write_batch(batch) }
    }

    /// For a kernel that undoes writes, and reports.
    ///
    /// # Safety
    /// The pass is exclusive, and that kernel is launched next.
    pub unsafe fn begin_undo(&self) -> lw_status {
        let mut room = self.shared.room.lock();
        room.erased = room.erased.max(room.erases_before_merging());
        room.forget_reserve();
        room.begin(self.call, Growth::default())
    }
}
