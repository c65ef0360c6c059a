//! Reading snapshots beside writes.
//!
//! Such a read doesn't enter the tree's gate. Writers then publish each leaf's old version before they change it, which costs
//! a GPU three fences. So there it starts only once the tree has a handle on a second stream.
//!
//! Merging leaves, freeing old versions and moving memory can't run beside those reads. They take a second gate, which the
//! reads share. As far as it can, such upkeep waits for a moment when nobody would be held up.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lanework_core::raw::{Call, StreamEvent};
use lanework_core::sync::Mutex;
use lanework_core::sync::thread::{self, ThreadId};
use lanework_core::{Device, Gate, Phase, Result};

use super::{Access, PointInTime, Tree};

pub(super) struct Readers {
    gate: Arc<Gate>,
    is_wanted: AtomicBool,
    /// Changes only under a pass of both gates.
    is_open: AtomicBool,
    queued: Mutex<Queued>,
}

#[derive(Default)]
struct Queued {
    /// Writers go on copying for a snapshot that was dropped, until the kernels that read it have ended.
    snapshots: Vec<(StreamEvent, Box<dyn Any + Send>)>,
    /// Who made the latest read, and the writes since.
    latest: Option<(ThreadId, Device)>,
    later_writes: u64,
}

impl Readers {
    pub(super) fn new(is_open: bool) -> Self {
        Self {
            gate: Arc::default(),
            is_wanted: is_open.into(),
            is_open: is_open.into(),
            queued: Mutex::default(),
        }
    }

    pub(super) fn expect_other_streams(&self) {
        self.is_wanted.store(true, Ordering::Relaxed);
    }

    fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Acquire)
    }

    pub(super) fn hold_until_read(&self, device: &Device, snapshot: Box<dyn Any + Send>) {
        let Ok(end) = StreamEvent::now(device) else { return drop(device.synchronize()) };
        self.release_finished();
        self.queued.lock().snapshots.push((end, snapshot));
    }

    fn note_read(&self, device: &Device) {
        let mut queued = self.queued.lock();
        (queued.latest, queued.later_writes) = (Some((thread::current().id(), device.clone())), 0);
    }

    pub(super) fn note_write(&self) {
        self.queued.lock().later_writes += 1;
    }

    pub(super) fn release_finished(&self) {
        let finished =
            Vec::from_iter(self.queued.lock().snapshots.extract_if(.., |(end, _)| end.has_passed()));
        drop(finished);
    }

    pub(super) fn wait_until_idle(&self) -> Result<()> {
        self.gate.wait_until_idle()?;
        self.release_finished();
        Ok(())
    }
}

impl Tree {
    /// Takes a pass under which an earlier time can be read.
    pub(super) fn enter_at<'a, 'c>(
        &'a self,
        call: &'a Call<'c>,
        time: &dyn PointInTime,
    ) -> Result<Access<'a, 'c>> {
        let shared = self.shared();
        if shared.readers.is_open() && time.is_settled() {
            call.device().check_same_memory(self.device())?;
            let pass = call.enter(&shared.readers.gate, Phase::Read)?;
            if shared.readers.is_open() {
                shared.readers.note_read(call.device());
                return Ok(Access::new(shared, &*self.parts, call, None, (pass, None)));
            }
        }
        self.enter(call, Phase::Read)
    }
}

impl Access<'_, '_> {
    /// Whether this is a snapshot's read that writes may run beside.
    pub fn is_beside_writers(&self) -> bool {
        self.phase.is_none()
    }

    /// Whether a later read of a snapshot may be one.
    pub fn is_open_to_readers(&self) -> bool {
        self.shared.readers.is_open()
    }

    /// Whether this call's writes must allow for such reads.
    pub(super) fn has_readers(&self) -> bool {
        self.is_open_to_readers() && self.holds_snapshots()
    }

    /// While no writer runs. The pass of the readers' gate puts them after the writes that weren't published.
    pub(super) fn open_to_readers_if_wanted(&self) -> Result<()> {
        let readers = &self.shared.readers;
        if readers.is_wanted.load(Ordering::Relaxed)
            && !readers.is_open()
            && !self.shared.has_writing_graphs()
        {
            let _pass = self.call.enter(&readers.gate, Phase::Exclusive)?;
            readers.is_open.store(true, Ordering::Release);
        }
        Ok(())
    }

    /// Exclusive. Replays merge leaves when they like, so reads take the tree's own gate while there are any.
    pub(super) fn close_to_readers(&self) -> Result<()> {
        let _pass = self.call.enter(&self.shared.readers.gate, Phase::Exclusive)?;
        self.shared.readers.is_open.store(false, Ordering::Release);
        Ok(())
    }

    /// Whether [`without_readers`](Self::without_readers) would now make nobody wait for more than its own work.
    pub(super) fn is_quiet(&self) -> bool {
        self.keeps_readers_out.get()
            || !self.has_readers()
            || !(self.shared.readers.gate.is_busy(Some(self.device())) || self.would_pass_on_a_wait())
    }

    /// Likewise for merging leaves. After that each snapshot's next read lists its old versions, so it also waits until other
    /// threads and streams seem to have stopped reading.
    pub(super) fn is_quiet_for_merges(&self) -> bool {
        const RECENT_WRITES: u64 = 16;
        let is_read_elsewhere = || {
            let queued = self.shared.readers.queued.lock();
            let is_other = |(thread, stream): &(ThreadId, Device)| {
                *thread != thread::current().id() || !stream.is_same_stream(self.device())
            };
            queued.later_writes < RECENT_WRITES && queued.latest.as_ref().is_some_and(is_other)
        };
        self.is_quiet() && !(self.has_readers() && is_read_elsewhere())
    }

    /// Whether another stream's reads, by waiting for this call, would also wait for earlier writes.
    fn would_pass_on_a_wait(&self) -> bool {
        let is_elsewhere = |(_, stream): &(ThreadId, Device)| !stream.is_same_stream(self.device());
        let reads_elsewhere = self.shared.readers.queued.lock().latest.as_ref().is_some_and(is_elsewhere);
        reads_elsewhere && self.shared.gate.is_busy(None)
    }

    /// Exclusive: runs `work` with no snapshot's read beside it.
    pub(super) fn without_readers<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.keeps_readers_out.get() || !self.has_readers() {
            return work();
        }
        if self.would_pass_on_a_wait() {
            self.device().synchronize()?;
        }
        let _pass = self.call.enter(&self.shared.readers.gate, Phase::Exclusive)?;
        self.keeps_readers_out.set(true);
        let outcome = work();
        self.keeps_readers_out.set(false);
        outcome
    }
}
