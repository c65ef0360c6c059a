//! The stream gate.
//!
//! Passes of one phase that follow each other form a group, and an exclusive pass is a group by itself. On the
//! host, groups take turns, first come first served. On the device, each pass's stream waits for the marks that the
//! group before left behind. That group waited for its own predecessor, so one group of marks is enough.

use std::fmt;
use std::marker::PhantomData;

use crate::backend::Mark;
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
    tickets: u64,
    admitted: u64,
    /// The last mark of each stream in this group, and in the one before.
    current: Vec<(Device, Mark)>,
    previous: Vec<(Device, Mark)>,
}

impl State {
    fn shares_with(&self, phase: Phase) -> bool {
        phase == self.phase && phase != Phase::Exclusive
    }
}

impl Gate {
    /// A gate that nobody is in.
    pub fn new() -> Self {
        let (holders, current, previous) = Default::default();
        let state = State { phase: Phase::Exclusive, holders, tickets: 0, admitted: 0, current, previous };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits until other threads have queued any work that conflicts with `phase`, and orders `device`'s stream after
    /// that work. Queue your own on that stream before dropping the pass.
    ///
    /// # Errors
    /// [`Error::WouldDeadlock`] if this thread holds a pass that conflicts.
    pub fn enter(&self, device: &Device, phase: Phase) -> Result<Pass<'_>> {
        let me = thread::current().id();
        let mut state = self.state.lock();
        if !state.holders.contains(&me) {
            let ticket = state.tickets;
            state.tickets += 1;
            while state.admitted != ticket || !(state.holders.is_empty() || state.shares_with(phase)) {
                state = sync::wait(&self.changed, state);
            }
            state.admitted += 1;
            self.changed.notify_all();
        } else if !state.shares_with(phase) {
            return Err(Error::WouldDeadlock);
        }

        if !state.shares_with(phase) && !state.current.is_empty() {
            state.previous = std::mem::take(&mut state.current);
        }
        state.phase = phase;
        for (earlier, mark) in &state.previous {
            earlier.check_same_memory(device)?;
            if !earlier.is_same_stream(device) {
                device.backend().wait(mark)?;
            }
        }
        state.holders.push(me);
        Ok(Pass { gate: self, device: device.clone(), stays_on_its_thread: PhantomData })
    }

    /// Enters several gates, in an order that is the same for all callers, so that they can't wait for each other.
    pub fn enter_all<'a>(device: &Device, gates: &[(&'a Gate, Phase)]) -> Result<Vec<Pass<'a>>> {
        let mut ordered = gates.to_vec();
        ordered.sort_by_key(|&(gate, _)| std::ptr::from_ref(gate));
        ordered.into_iter().map(|(gate, phase)| gate.enter(device, phase)).collect()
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
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        // Marking under the lock keeps an earlier mark of a stream from replacing a later one.
        let mut state = self.gate.state.lock();
        match self.device.backend().mark() {
            Ok(None) => {}
            Ok(Some(mark)) => {
                // Reads alone never end their group, so marks that have passed go too, and with them their streams.
                state.current.retain(|(stream, old)| {
                    !stream.is_same_stream(&self.device) && !stream.backend().has_passed(old)
                });
                state.current.push((self.device.clone(), mark));
            }
            Err(_) => drop(self.device.synchronize()),
        }
        let me = thread::current().id();
        if let Some(position) = state.holders.iter().position(|&holder| holder == me) {
            state.holders.swap_remove(position);
        }
        self.gate.changed.notify_all();
    }
}

#[cfg(all(test, loom))]
mod loom_tests;
