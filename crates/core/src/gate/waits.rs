//! Which threads wait for which, over all gates. Only a thread that begins to wait can close a cycle, so that one is refused.
//!
//! Each call is made under the lock of the gate that it is about.

use crate::sync::Mutex;
use crate::sync::thread::ThreadId;
use crate::{Error, Result};

/// A waiting thread, and one of the holders of its gate.
type Wait = (ThreadId, ThreadId);

#[cfg(not(loom))]
static WAITS: Mutex<Vec<Wait>> = Mutex::new(Vec::new());

#[cfg(loom)]
loom::lazy_static! {
    static ref WAITS: Mutex<Vec<Wait>> = Mutex::new(Vec::new());
}

pub(super) fn begin(waiter: ThreadId, holders: &[ThreadId]) -> Result<()> {
    let mut waits = WAITS.lock();
    let (mut reached, mut visited) = (holders.to_vec(), 0);
    while let Some(&thread) = reached.get(visited) {
        if thread == waiter {
            return Err(Error::WouldDeadlock);
        }
        for &(_, holder) in waits.iter().filter(|&&(waiting, _)| waiting == thread) {
            if !reached.contains(&holder) {
                reached.push(holder);
            }
        }
        visited += 1;
    }
    waits.extend(holders.iter().map(|&holder| (waiter, holder)));
    Ok(())
}

/// For a gate whose holders have changed.
pub(super) fn update(admitted: &[ThreadId], waiting: impl Iterator<Item = ThreadId>, holders: &[ThreadId]) {
    let (waiting, mut waits) = (Vec::from_iter(waiting), WAITS.lock());
    waits.retain(|(waiter, _)| !admitted.contains(waiter) && !waiting.contains(waiter));
    waits.extend(waiting.iter().flat_map(|&waiter| holders.iter().map(move |&holder| (waiter, holder))));
}
