//! The snapshots that the host holds, and its share of the clock.
//!
//! The clock is the sum of two counters: the host's, here, and the one that kernels advance. The host takes
//! snapshots only while the gate keeps writers out, so it can use the second as a constant, and needs no launch.
//! Leases may end on any thread at any time.

use std::collections::BTreeSet;
use std::sync::Arc;

use lanework_core::Result;
use lanework_core::sync::Mutex;

use crate::ffi::lw_host_clock;

pub(crate) struct Registry(Mutex<State>);

struct State {
    host_ticks: u64,
    /// Unknown from the start of a kernel that may take snapshots until it is next read.
    device_ticks: Option<u64>,
    /// Whether such a kernel is in a graph, so that it never stays known.
    is_ticked_by_graphs: bool,
    held: BTreeSet<u64>,
    /// Whether a lease has ended since `take_releases`.
    has_releases: bool,
}

impl State {
    fn now(&mut self, read_device_ticks: impl FnOnce() -> Result<u64>) -> Result<u64> {
        let device_ticks = self.device_ticks.map_or_else(read_device_ticks, Ok)?;
        self.device_ticks = Some(device_ticks).filter(|_| !self.is_ticked_by_graphs);
        Ok(self.host_ticks + device_ticks)
    }
}

/// Keeps a version readable.
pub(crate) struct Lease {
    registry: Arc<Registry>,
    version: u64,
}

impl Registry {
    pub(crate) fn new() -> Arc<Self> {
        let state = State {
            host_ticks: 0,
            device_ticks: Some(0),
            is_ticked_by_graphs: false,
            held: BTreeSet::new(),
            has_releases: false,
        };
        Arc::new(Self(Mutex::new(state)))
    }

    /// The least version that the next snapshot can have. The caller keeps writers out.
    pub(crate) fn next_version(&self, read_device_ticks: impl FnOnce() -> Result<u64>) -> Result<u64> {
        self.0.lock().now(read_device_ticks)
    }

    /// Takes a snapshot of at least this version, likewise.
    pub(crate) fn take(
        self: &Arc<Self>,
        least: u64,
        read_device_ticks: impl FnOnce() -> Result<u64>,
    ) -> Result<Lease> {
        let mut state = self.0.lock();
        let now = state.now(read_device_ticks)?;
        let version = now.max(least);
        state.host_ticks += version - now + 1;
        state.held.insert(version);
        Ok(Lease { registry: self.clone(), version })
    }

    /// Takes over a snapshot that a kernel kept. The caller is still in that kernel's phase.
    pub(crate) fn adopt(self: &Arc<Self>, version: u64) -> Lease {
        self.0.lock().held.insert(version);
        Lease { registry: self.clone(), version }
    }

    pub(crate) fn forget_device_ticks(&self, for_good: bool) {
        let mut state = self.0.lock();
        state.device_ticks = None;
        state.is_ticked_by_graphs |= for_good;
    }

    pub(crate) fn clock(&self) -> lw_host_clock {
        let state = self.0.lock();
        lw_host_clock {
            ticks: state.host_ticks,
            held_below: state.held.last().map_or(0, |newest| newest + 1),
            oldest: state.held.first().copied().unwrap_or(u64::MAX),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.lock().held.len()
    }

    pub(crate) fn has_releases(&self) -> bool {
        self.0.lock().has_releases
    }

    pub(crate) fn oldest(&self) -> Option<u64> {
        self.0.lock().held.first().copied()
    }

    pub(crate) fn held(&self) -> Vec<u64> {
        self.0.lock().held.iter().copied().collect()
    }

    /// If any lease has ended since the last time, runs `prune` on the versions that are still held, and says so.
    pub(crate) fn take_releases(&self, prune: impl FnOnce(&[u64]) -> Result<()>) -> Result<bool> {
        let held: Vec<_> = {
            let mut state = self.0.lock();
            if !std::mem::take(&mut state.has_releases) {
                return Ok(false);
            }
            state.held.iter().copied().collect()
        };
        prune(&held).map(|()| true).inspect_err(|_| self.0.lock().has_releases = true)
    }
}

impl Lease {
    pub(crate) fn is_from(&self, registry: &Arc<Registry>) -> bool {
        Arc::ptr_eq(&self.registry, registry)
    }

    pub(crate) fn version(&self) -> u64 {
        self.version
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.registry.0.lock();
        state.held.remove(&self.version);
        state.has_releases = true;
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use super::Registry;
    use crate::{Device, VersionedBTree};

    #[test]
    fn racing_snapshots_get_different_versions() {
        loom::model(|| {
            let registry = Registry::new();
            registry.forget_device_ticks(false);
            let theirs = registry.clone();
            let other = loom::thread::spawn(move || theirs.take(0, || Ok(5)).unwrap());
            let leases = [registry.take(0, || Ok(5)).unwrap(), other.join().unwrap()];
            assert_ne!(leases[0].version(), leases[1].version());
            assert_eq!((registry.held(), registry.clock().held_below), (vec![5, 6], 7));
        });
    }

    #[test]
    fn a_release_during_pruning_is_not_lost() {
        loom::model(|| {
            let registry = Registry::new();
            let [first, second, _kept] = [(); 3].map(|()| registry.take(0, || Ok(0)).unwrap());
            drop(first);
            let other = loom::thread::spawn(move || drop(second));
            let mut last_pruned_for = Vec::new();
            let mut prune =
                || registry.take_releases(|held| Ok(held.clone_into(&mut last_pruned_for))).unwrap();
            prune();
            other.join().unwrap();
            prune();
            assert_eq!(last_pruned_for, [2]);
        });
    }

    #[test]
    fn a_snapshot_that_races_with_a_batch_sees_all_of_it_or_none() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(2);
        model.max_branches = 10_000;
        model.check(|| {
            let tree =
                VersionedBTree::<u32, u32>::builder().memory_limit(1 << 20).build(&Device::cpu()).unwrap();
            let theirs = tree.clone();
            let writer = loom::thread::spawn(move || theirs.insert(&[1, 2], &[10, 20]).unwrap());
            let snapshot = tree.snapshot().unwrap();
            let seen = snapshot.get(&[1, 2]).unwrap().to_vec().unwrap();
            writer.join().unwrap();
            assert!(seen == [None, None] || seen == [Some(10), Some(20)]);
            assert_eq!(snapshot.get(&[1, 2]).unwrap().to_vec().unwrap(), seen);
        });
    }
}
