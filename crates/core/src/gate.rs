//! The stream gate.
//!
//! Passes of one phase that follow each other form a group, and an exclusive pass is a group by itself. On the
//! host, groups take turns, first come first served. On the device, each pass's stream waits for the events that the
//! group before left behind. That group waited for its own predecessor, so one group of events is enough.

mod waits;

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::backend::Event;
use crate::raw::failed_calls;
use crate::sync::thread::{self, ThreadId};
use crate::sync::{self, Condvar, Mutex};
use crate::{Device, Error, Result};

/// What may run on a structure beside a piece of work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Only other reads. Device code needs no validation.
    Read,
    /// Nothing. Device code needs no locks.
    Exclusive,
    /// Any other concurrent work. Device code assumes nothing.
    Concurrent,
}

/// Orders one structure's work across threads and streams, so that phases never overlap on the device.
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    phase: Phase,
    holders: Vec<ThreadId>,
    /// The first can't share with the holders, so all of these wait for all of those.
    waiting: VecDeque<Waiter>,
    /// The last event of each stream in this group, and in the one before.
    current: Vec<(Device, Event)>,
    previous: Vec<(Device, Event)>,
    is_poisoned: bool,
}

struct Waiter {
    thread: ThreadId,
    phase: Phase,
    may_give_up: bool,
}

impl State {
    fn shares_with(&self, phase: Phase) -> bool {
        phase == self.phase && phase != Phase::Exclusive
    }

    fn has_place_for(&self, phase: Phase) -> bool {
        self.holders.is_empty() || self.shares_with(phase)
    }

    /// Only a holder can pass those that are waiting.
    fn admit_at_once(&mut self, thread: ThreadId, phase: Phase) -> bool {
        let may_enter =
            self.has_place_for(phase) && (self.waiting.is_empty() || self.holders.contains(&thread));
        if may_enter {
            self.admit(thread, phase);
        }
        may_enter
    }

    fn admit(&mut self, thread: ThreadId, phase: Phase) {
        if !self.shares_with(phase) && !self.current.is_empty() {
            self.previous = std::mem::take(&mut self.current);
        }
        self.phase = phase;
        self.holders.push(thread);
    }
}

impl Gate {
    /// A gate that nobody is in.
    pub fn new() -> Self {
        let (holders, waiting, current, previous) = Default::default();
        let state =
            State { phase: Phase::Exclusive, holders, waiting, current, previous, is_poisoned: false };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits until other threads have queued any work that conflicts with `phase`, and orders `device`'s stream after
    /// that work. Queue your own on that stream before dropping the pass.
    ///
    /// # Errors
    /// [`Error::WouldDeadlock`] if the wait would be for this thread, directly or through others that are waiting.
    /// [`Error::Device`] if a launch has ever failed in an exclusive pass, which may have left its work half done.
    /// [`Error::NotCapturable`] if the stream is being captured into a graph.
    pub fn enter(&self, device: &Device, phase: Phase) -> Result<Pass<'_>> {
        device.stream().refuse_capture("this call")?;
        self.admit(device, phase, false)
    }

    /// [`enter`](Self::enter), for a pass that keeps its gate alive.
    #[doc(hidden)]
    pub fn enter_owned(self: &Arc<Self>, device: &Device, phase: Phase) -> Result<OwnedPass> {
        // SAFETY: the gate doesn't move, and the pass is dropped before the `Arc` beside it.
        let gate = unsafe { &*Arc::as_ptr(self) };
        Ok(OwnedPass { _pass: gate.enter(device, phase)?, _gate: self.clone() })
    }

    /// Whether another thread has a pass, or work that was queued under one hasn't ended. That on the `ignored` stream
    /// doesn't count. It doesn't wait.
    #[doc(hidden)]
    pub fn is_busy(&self, ignored: Option<&Device>) -> bool {
        let (me, state) = (thread::current().id(), self.state.lock());
        let mut events = state.previous.iter().chain(&state.current);
        state.holders.iter().any(|&holder| holder != me)
            || events.any(|(device, event)| {
                !ignored.is_some_and(|own| own.is_same_stream(device)) && !device.stream().has_passed(event)
            })
    }

    /// Makes the host wait for all work that was queued under a pass. It works beside any capture, as a drop must.
    pub fn wait_until_idle(&self) -> Result<()> {
        let state = self.state.lock();
        let mut events = state.previous.iter().chain(&state.current);
        events.try_for_each(|(device, event)| device.stream().wait_on_host(event))
    }

    pub(crate) fn admit(&self, device: &Device, phase: Phase, is_captured: bool) -> Result<Pass<'_>> {
        let me = thread::current().id();
        let mut state = self.state.lock();
        if !state.admit_at_once(me, phase) {
            waits::begin(me, &state.holders)?;
            state.waiting.push_back(Waiter { thread: me, phase, may_give_up: false });
            while !state.holders.contains(&me) {
                state = sync::wait(&self.changed, state);
            }
        }
        self.order_stream(&mut state, device, is_captured)
    }

    /// Gives up after `timeout`. Such a wait can't be part of a deadlock, so no other thread's is refused on its account.
    pub(crate) fn admit_within(
        &self,
        device: &Device,
        phase: Phase,
        timeout: Duration,
    ) -> Result<Option<Pass<'_>>> {
        let me = thread::current().id();
        let mut state = self.state.lock();
        if !state.admit_at_once(me, phase) {
            if state.holders.contains(&me) {
                return Err(Error::WouldDeadlock);
            }
            let deadline = Instant::now() + timeout;
            state.waiting.push_back(Waiter { thread: me, phase, may_give_up: true });
            while !state.holders.contains(&me) {
                let has_expired;
                (state, has_expired) = sync::wait_until(&self.changed, state, deadline);
                if has_expired && !state.holders.contains(&me) {
                    state.waiting.retain(|waiter| waiter.thread != me);
                    self.admit_waiters(&mut state);
                    return Ok(None);
                }
            }
        }
        self.order_stream(&mut state, device, false).map(Some)
    }

    /// For a thread that has just been admitted.
    fn order_stream(&self, state: &mut State, device: &Device, is_captured: bool) -> Result<Pass<'_>> {
        let follow = |(earlier, event): &(Device, Event)| {
            earlier.check_same_memory(device)?;
            // A captured call may move the structure's memory on another stream, so it waits for its own too.
            if earlier.is_same_stream(device) && !is_captured { Ok(()) } else { device.stream().wait(event) }
        };
        let mut entered = state.previous.iter().try_for_each(follow);
        if state.is_poisoned {
            entered = Err(Error::Device(
                "an earlier change failed halfway, so this structure can't be used".into(),
            ));
        }
        entered.inspect_err(|_| self.leave(state))?;
        Ok(Pass {
            gate: self,
            device: device.clone(),
            is_captured,
            failed_calls_before: failed_calls(),
            stays_on_its_thread: PhantomData,
        })
    }

    /// Admits the next threads itself, so that a thread counts as waiting only while it really can't go on.
    fn leave(&self, state: &mut State) {
        let me = thread::current().id();
        if let Some(position) = state.holders.iter().position(|&holder| holder == me) {
            state.holders.swap_remove(position);
        }
        self.admit_waiters(state);
    }

    fn admit_waiters(&self, state: &mut State) {
        if state.waiting.is_empty() {
            return;
        }
        let staying = state.holders.len();
        while let Some(&Waiter { thread, phase, .. }) =
            state.waiting.front().filter(|next| state.has_place_for(next.phase))
        {
            state.waiting.pop_front();
            state.admit(thread, phase);
        }
        let blocked = state.waiting.iter().filter(|waiter| !waiter.may_give_up).map(|waiter| waiter.thread);
        waits::update(&state.holders[staying..], blocked, &state.holders);
        self.changed.notify_all();
    }
}

impl Default for Gate {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Gate").finish_non_exhaustive()
    }
}

/// Permission to queue work in one phase. Dropping it doesn't wait for that work.
#[derive(Debug)]
#[must_use]
pub struct Pass<'a> {
    gate: &'a Gate,
    device: Device,
    is_captured: bool,
    failed_calls_before: u64,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// A [`Pass`] that borrows nothing.
#[doc(hidden)]
#[derive(Debug)]
#[must_use]
pub struct OwnedPass {
    _pass: Pass<'static>,
    _gate: Arc<Gate>,
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        // Recording under the lock keeps an earlier event of a stream from replacing a later one.
        let mut state = self.gate.state.lock();
        if self.is_captured {
            // Nothing has run.
            return self.gate.leave(&mut state);
        }
        state.is_poisoned |= state.phase == Phase::Exclusive && failed_calls() != self.failed_calls_before;
        match self.device.stream().record_event() {
            Ok(None) => {}
            Ok(Some(event)) => {
                // Reads alone never end their group, so events that have passed go too, and with them their streams.
                state.current.retain(|(stream, old)| {
                    !stream.is_same_stream(&self.device) && !stream.stream().has_passed(old)
                });
                state.current.push((self.device.clone(), event));
            }
            Err(_) => drop(self.device.synchronize()),
        }
        self.gate.leave(&mut state);
    }
}

#[cfg(all(test, loom))]
mod loom_tests;

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::raw::Call;

    #[test]
    fn only_a_launch_that_fails_in_an_exclusive_pass_closes_the_gate() -> Result<()> {
        let (gate, device) = (Gate::new(), Device::cpu());
        let fail_in = |phase, cause: Option<Error>| {
            let (_pass, queue) = (gate.enter(&device, phase)?, Call::new(&device, "test")?);
            cause.into_iter().for_each(|cause| queue.fail_with(cause));
            // SAFETY: the string is static.
            assert!(unsafe { queue.run(|_| c"failed".as_ptr()) }.is_err());
            Ok::<_, Error>(())
        };
        fail_in(Phase::Read, None)?;
        fail_in(Phase::Concurrent, None)?;
        fail_in(Phase::Exclusive, Some(Error::OutOfMemory { bytes: 1 }))?;
        fail_in(Phase::Exclusive, None)?;
        for phase in [Phase::Read, Phase::Exclusive] {
            assert!(gate.enter(&device, phase).unwrap_err().to_string().contains("failed halfway"));
        }
        Ok(())
    }
}
