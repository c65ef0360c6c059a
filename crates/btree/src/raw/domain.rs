//! What the trees of a store share: a memory limit, a clock, and the turn to write.
//!
//! Ordinary writes share the turn, and a transaction has it alone. While one is open, other threads read the snapshots from
//! before it. All trees switch to and from those under one lock, so no thread sees part of a transaction.

use std::process;
use std::sync::{Arc, Weak};

use lanework_core::sync::thread::{self, ThreadId};
use lanework_core::sync::{Mutex, MutexGuard};
use lanework_core::{Device, Error, Gate, OwnedPass, Pass, Phase, Result};

use super::quota::Quota;
use super::{Owner, PointInTime, Tree, invalid};

/// The shared state.
pub struct Domain {
    pub(super) quota: Arc<Quota>,
    pub(super) members: Mutex<Vec<Weak<Owner>>>,
    /// It orders threads only, so it is entered for the `host`. Each tree's own gate orders the streams.
    turn: Arc<Gate>,
    host: Device,
    clock: Mutex<u64>,
    open: Mutex<Option<OpenTransaction>>,
}

struct OpenTransaction {
    /// None once it has failed to be undone.
    thread: Option<ThreadId>,
    /// A fork copies the transaction, but not its thread.
    process: u32,
    trees: Vec<Before>,
}

/// A tree as it was before a transaction. The tree owns this, so the snapshot must not own the tree.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Before {
    pub snapshot: Arc<dyn PointInTime>,
    pub may_have_changed: bool,
}

/// A tree's domain, and its number there.
pub type Membership = (Arc<Domain>, usize);

impl Domain {
    /// With a limit in bytes.
    pub fn new(limit: u64) -> Arc<Self> {
        let (clock, open) = (Mutex::new(0), Mutex::new(None));
        Arc::new(Self {
            quota: Quota::new(limit),
            members: Mutex::new(Vec::new()),
            turn: Arc::default(),
            host: Device::cpu(),
            clock,
            open,
        })
    }

    /// The least version that the next snapshot of any tree may have.
    pub fn clock(&self) -> MutexGuard<'_, u64> {
        self.clock.lock()
    }

    /// Whether this thread has a transaction open.
    pub fn is_own_turn(&self) -> bool {
        self.open.lock().as_ref().is_some_and(|open| open.thread == Some(thread::current().id()))
    }

    /// Waits for another thread's transaction, and keeps the next from starting.
    pub fn share_turn(&self) -> Result<Option<Pass<'_>>> {
        if self.is_own_turn() {
            return Ok(None);
        }
        self.check_not_forked()?;
        let turn = self.turn.enter(&self.host, Phase::Read)?;
        self.check_not_abandoned().map(|()| Some(turn))
    }

    /// Waits for all other writers, and keeps them out.
    pub fn take_turn(&self) -> Result<OwnedPass> {
        if self.is_own_turn() {
            return invalid("this thread has a transaction open already");
        }
        self.check_not_forked()?;
        let turn = self.turn.enter_owned(&self.host, Phase::Exclusive)?;
        self.check_not_abandoned().map(|()| turn)
    }

    /// Before a wait for the turn.
    fn check_not_forked(&self) -> Result<()> {
        match &*self.open.lock() {
            Some(open) if open.thread.is_some() && open.process != process::id() => {
                Err(Error::ForkedInTransaction)
            }
            _ => Ok(()),
        }
    }

    /// With the turn.
    fn check_not_abandoned(&self) -> Result<()> {
        let fault =
            || Error::Device("a transaction couldn't be undone, so this store can only be read".into());
        self.open.lock().as_ref().map_or(Ok(()), |_| Err(fault()))
    }

    /// Opens a transaction, or adds the next trees to this thread's.
    ///
    /// # Safety
    /// This thread has taken the turn, and keeps it until it has called [`close`](Self::close). Each tree has a snapshot.
    pub unsafe fn open(&self, snapshots: impl IntoIterator<Item = Arc<dyn PointInTime>>) {
        let mut open = self.open.lock();
        let open = open.get_or_insert(OpenTransaction {
            thread: Some(thread::current().id()),
            process: process::id(),
            trees: Vec::new(),
        });
        open.trees.extend(snapshots.into_iter().map(|snapshot| Before { snapshot, may_have_changed: false }));
    }

    /// Shows the present to all threads.
    ///
    /// # Safety
    /// The transaction is this thread's, and won't be undone.
    pub unsafe fn close(&self) {
        let closed = self.open.lock().take();
        drop(closed);
    }

    /// Leaves all threads with the time before the transaction, for good.
    ///
    /// # Safety
    /// As for [`close`](Self::close).
    pub unsafe fn abandon(&self) {
        self.open.lock().iter_mut().for_each(|open| open.thread = None);
    }

    /// Each tree before the open transaction, if there is one.
    pub fn before(&self) -> Option<Vec<Before>> {
        self.open.lock().as_ref().map(|open| open.trees.clone())
    }

    /// For a call that may write this tree.
    pub(super) fn begin_write(&self, tree: usize) -> Result<Option<Pass<'_>>> {
        let turn = self.share_turn()?;
        if turn.is_none() {
            self.open.lock().iter_mut().for_each(|open| open.trees[tree].may_have_changed = true);
        }
        Ok(turn)
    }
}

impl Tree {
    /// That of its store, if it is in one.
    pub fn domain(&self) -> Option<&Domain> {
        self.shared().domain.as_ref().map(|(domain, _)| &**domain)
    }

    /// Its snapshot from before the open transaction, if there is one, and whether that is this thread's.
    pub fn before_transaction(&self) -> Option<(Arc<dyn PointInTime>, bool)> {
        let (domain, number) = self.shared().domain.as_ref()?;
        let open = domain.open.lock();
        let open = open.as_ref()?;
        Some((open.trees.get(*number)?.snapshot.clone(), open.thread == Some(thread::current().id())))
    }
}
