//! The scopes in which users' kernels run.

use lanework_core::{Buffer, Device, Error, Pass, Phase, Result};
use lanework_hash::Hasher;

use super::growth::unless_for_room;
use super::{CuckooRef, Engine};

/// A pass of the concurrent phase. However it ends, it first waits for its kernels.
struct Visit<'a> {
    device: &'a Device,
    _pass: Pass<'a>,
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let _ = self.device.synchronize();
    }
}

impl<H: Hasher> Engine<H> {
    pub(crate) fn read_scope<T, E: From<Error>>(
        &self,
        launch: impl FnOnce(CuckooRef<H>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.read(|table, _| Ok(launch(table.storage.device_ref())))?
    }

    pub(crate) fn write_scope<T, E: From<Error>>(
        &self,
        inserts: u64,
        launch: impl FnOnce(CuckooRef<H>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut refusals = Buffer::<u64>::zeroed(&self.device, 1)?;
        let visit = Visit { device: &self.device, _pass: self.enter_with_room(inserts)? };
        let storage = self.shared.table.lock().storage.clone();
        let mut lent = storage.device_ref();
        lent.raw.refusals = refusals.as_mut_ptr()? as u64;
        let launched = launch(lent);
        let (calls, counts) = (refusals.to_vec()?[0], storage.counts(&self.device)?);
        let has_upkeep = {
            let mut table = self.shared.table.lock();
            if calls > 0 {
                // The kernels may have erased keys since they ran out of room.
                table.books.crowded_len = Some(counts.added.min(table.slots()));
            } else {
                table.books.scope_reseeds = 0;
            }
            table.books.most_removed = table.books.most_removed.max(counts.removed);
            // The kernels may have added more than they announced.
            table.books.most_len = table.books.most_len.max(counts.added.saturating_sub(counts.removed));
            table.may_need_tidying()
        };
        drop((storage, visit));
        match has_upkeep.then(|| self.edit(|table, device| table.tidy_if_due(device))) {
            None | Some(Ok(()) | Err(Error::WouldDeadlock)) => {}
            Some(Err(error)) => return Err(error.into()),
        }
        launched
            .and_then(|launched| if calls == 0 { Ok(launched) } else { Err(Error::Full { calls }.into()) })
    }

    /// Enters the concurrent phase with as much of the room as memory allows.
    fn enter_with_room(&self, inserts: u64) -> Result<Pass<'_>> {
        let mut has_all_there_is = false;
        loop {
            let pass = self.shared.gate.enter(&self.device, Phase::Concurrent)?;
            let mut table = self.shared.table.lock();
            if has_all_there_is || !(table.may_outgrow(inserts) || table.books.crowded_len.is_some()) {
                // A write that takes the table for empty overwrites it, so the bound leaves zero before any kernel runs.
                table.books.most_len += inserts.clamp(1, table.slots());
                return Ok(pass);
            }
            drop((table, pass));
            has_all_there_is = self.edit(|table, device| {
                table.grow_to_hold(device, inserts)?;
                if let Some(len) = table.books.crowded_len.take() {
                    let mut reseeds = table.books.scope_reseeds;
                    table.relieve(device, len, &mut reseeds).or_else(unless_for_room)?;
                    table.books.scope_reseeds = reseeds;
                }
                Ok(table.may_outgrow(inserts))
            })?;
        }
    }
}
