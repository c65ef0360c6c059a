//! The scopes in which users' kernels run.

use std::sync::Arc;

use bytemuck::Pod;
use lanework_core::kernel::{Lend, ReadRef, Scope, WriteRef};
use lanework_core::raw::Call;
use lanework_core::{Buffer, Device, Error, Pass, Phase, Result};

use super::batch::Batch;
use super::growth::ignore_lack_of_room;
use super::{Storage, Table};
use crate::ffi::LW_CUCKOO_TIDY_SHARE;

/// A pass of the concurrent phase. However it ends, it first waits for its kernels.
struct WriteScope<'a> {
    device: &'a Device,
    storage: Arc<Storage>,
    refusals: Buffer<u64>,
    _pass: Pass<'a>,
}

impl Drop for WriteScope<'_> {
    fn drop(&mut self) {
        let _ = self.device.synchronize();
    }
}

impl Table {
    /// # Safety
    /// This is the table of an `S`.
    pub unsafe fn read_scope<S: Lend, T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<S>>) -> Result<T, E>,
    ) -> Result<T, E> {
        let call = Call::new(&self.device, "cuckoo::read_scope")?;
        self.read(&call, |storage| {
            // SAFETY: the ref is of an `S`, and the read pass outlasts the scope.
            Ok(launch(&unsafe { Scope::new(&self.device, self.device_ref(storage, 0)) }))
        })?
    }

    /// # Safety
    /// Likewise.
    pub unsafe fn write_scope<S: Lend, T, E: From<Error>>(
        &self,
        inserts: u64,
        launch: impl FnOnce(&Scope<WriteRef<S>>) -> Result<T, E>,
    ) -> Result<T, E> {
        let call = Call::new(&self.device, "cuckoo::write_scope")?;
        let scope = self.open_scope(&call, inserts)?;
        let lent = self.device_ref(&scope.storage, scope.refusals.as_ptr() as u64);
        // SAFETY: the ref is of an `S`, and `scope` holds a pass.
        let launched = launch(&unsafe { Scope::new(&self.device, lent) });
        let calls = self.close_scope(&call, scope)?;
        launched
            .and_then(|launched| if calls == 0 { Ok(launched) } else { Err(Error::Full { calls }.into()) })
    }

    /// A `CuckooRef`, which in an index's ref is followed by the seed of its fingerprints.
    fn device_ref<R: Pod>(&self, storage: &Storage, refusals: u64) -> R {
        let words = [storage.ref_words(refusals), vec![self.shared.first_seed]].concat();
        bytemuck::pod_read_unaligned(&bytemuck::cast_slice(&words)[..size_of::<R>()])
    }

    /// Enters the concurrent phase with as much of the room as memory allows.
    fn open_scope(&self, call: &Call<'_>, inserts: u64) -> Result<WriteScope<'_>> {
        let (refusals, mut has_all_there_is) = (Buffer::zeroed(&self.device, 1)?, false);
        loop {
            let pass = call.enter(&self.shared.gate, Phase::Concurrent)?;
            let mut state = self.shared.state.lock();
            let may_lack_room =
                state.may_outgrow(inserts) || state.crowded_len.is_some() || state.occupancy.has_had_graph();
            if has_all_there_is || !may_lack_room {
                let announced = inserts.min(state.slots());
                state.occupancy.open_scope(announced);
                return Ok(WriteScope {
                    device: &self.device,
                    storage: state.storage.clone(),
                    refusals,
                    _pass: pass,
                });
            }
            drop((state, pass));
            has_all_there_is = self.edit(call, |state| {
                state.recount(call)?;
                state.grow_to_hold(call, inserts)?;
                if let Some(len) = state.crowded_len.take() {
                    let mut reseeds = state.scope_reseeds;
                    state.reseed_or_grow(call, len, &mut reseeds).or_else(ignore_lack_of_room)?;
                    state.scope_reseeds = reseeds;
                }
                Ok(state.may_outgrow(inserts) || state.occupancy.has_had_graph())
            })?;
        }
    }

    /// Returns the calls that found no room.
    fn close_scope(&self, call: &Call<'_>, scope: WriteScope<'_>) -> Result<u64> {
        let (calls, counts) = (scope.refusals.to_vec()?[0], scope.storage.counts(&self.device)?);
        let mut state = self.shared.state.lock();
        if calls > 0 {
            // The kernels may have erased keys since they ran out of room.
            state.crowded_len = Some(counts.added.min(state.slots()));
        } else {
            state.scope_reseeds = 0;
        }
        state.occupancy.close_scope(counts.len());
        let is_tidy_due =
            counts.removed - counts.removed_at_tidy > state.slots() / u64::from(LW_CUCKOO_TIDY_SHARE);
        drop((state, scope));
        // Inside another scope, that one will do it.
        match is_tidy_due.then(|| self.edit(call, |state| state.erase(call, Batch::default()))) {
            None | Some(Ok(()) | Err(Error::WouldDeadlock)) => Ok(calls),
            Some(Err(error)) => Err(error),
        }
    }
}
