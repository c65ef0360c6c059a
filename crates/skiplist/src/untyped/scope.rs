//! Lends a list to users' kernels.

use std::mem::offset_of;

use lanework_core::raw::Call;
use lanework_core::{Buffer, Error, Pass, Phase, Result};

use super::{List, Needs, RawRef};
use crate::ffi::{lw_skiplist, lw_skiplist_header};

/// Kernels may use the ref while this lives.
pub(crate) struct WriteScope<'a> {
    list: &'a List,
    promise: Needs,
    /// Counts the kernels' calls that found no room.
    refusals: Buffer<u64>,
    _pass: Pass<'a>,
}

impl List {
    /// Kernels may use the ref while the pass lives.
    pub(crate) fn read_scope(&self) -> Result<(RawRef, Pass<'_>)> {
        let call = Call::new(&self.device, "SkipList::read_scope")?;
        // A kernel may keep a string's address for as long as the list lives.
        if self.shared.definition.key.is_none() {
            self.pin()?;
        }
        let pass = self.enter(&call, Phase::Read)?;
        Ok((self.shared.raw_ref(), pass))
    }

    /// Makes as much of the room as the limits allow.
    pub(crate) fn write_scope(&self, promise: Needs) -> Result<(RawRef, WriteScope<'_>)> {
        let call = Call::new(&self.device, "SkipList::write_scope")?;
        let refusals = Buffer::zeroed(&self.device, 1)?;
        // Another scope may grow the list beside this one's kernels.
        self.pin()?;
        let mut scope =
            WriteScope { list: self, promise, refusals, _pass: self.enter(&call, Phase::Concurrent)? };
        {
            let room = &mut *self.shared.room.lock();
            (room.scopes, room.promised, room.is_stale) =
                (room.scopes + 1, room.promised.plus(promise), true);
            let taken = self.count_taken(room)?;
            self.grow_within_limits(room, taken, room.promised)?;
        }
        let mut list = self.shared.raw_ref();
        list.0[offset_of!(lw_skiplist, refusals) / 8] = scope.refusals.as_mut_ptr()? as u64;
        Ok((list, scope))
    }
}

impl WriteScope<'_> {
    /// Waits for the kernels.
    pub(crate) fn finish(self) -> Result<()> {
        match self.refusals.to_vec()?[0] {
            0 => Ok(()),
            calls => Err(Error::Full { calls }),
        }
    }

    /// Refused claims leave the arena's count past its end, and growth would turn that into dead space. The last scope to
    /// end takes them back.
    fn leave(&self) -> Result<()> {
        let list = self.list;
        let finished = list.device.synchronize();
        let room = &mut *list.shared.room.lock();
        (room.scopes, room.promised) =
            (room.scopes - 1, room.promised.zip(self.promise, u64::saturating_sub));
        finished?;
        if room.scopes > 0 {
            return Ok(());
        }
        let taken = list.count_taken(room)?;
        if taken.words < room.arena_words() {
            return Ok(());
        }
        // SAFETY: no other scope is open, and the lock keeps one from opening until the word is written.
        unsafe { list.set_header_word(offset_of!(lw_skiplist_header, used), taken.words) }?;
        list.device.synchronize()
    }
}

impl Drop for WriteScope<'_> {
    fn drop(&mut self) {
        // Only a failed device makes this fail, and the next call reports that.
        let _ = self.leave();
    }
}
