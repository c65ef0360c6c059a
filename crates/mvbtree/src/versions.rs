//! The host's side of the versioning policy: the clock, and the log of old versions.

use std::any::Any;
use std::mem::offset_of;
use std::sync::Arc;

use lanework_btree::raw::{Access, History, HostNode, Log, OldVersions, Tree};
use lanework_core::raw::{self, ffi::lw_status};
use lanework_core::{Buffer, Device, Error, Result, View};

use crate::ffi::{lw_history, lw_history_functions, lw_history_state, lw_host_clock, lw_old_version};
use crate::registry::{Lease, Registry};
use crate::validate;
use crate::version::Version;

/// The history of one tree.
pub(crate) struct Versions {
    registry: Arc<Registry>,
    state: Buffer<lw_history_state>,
}

pub(crate) fn functions(access: &Access<'_, '_>) -> &'static lw_history_functions {
    // SAFETY: this crate accesses only versioned trees, whose tables point at these, which are a constant too.
    unsafe { &*access.functions().history.cast() }
}

impl Versions {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        Ok(Self { registry: Registry::new(), state: Buffer::zeroed(device, 1)? })
    }

    pub(crate) fn of(tree: &Tree) -> &Self {
        tree.history().and_then(Self::downcast).expect("a versioned tree has this history")
    }

    /// Whether the lease is of the tree that is being accessed.
    pub(crate) fn has_leased(access: &Access<'_, '_>, lease: &Lease) -> bool {
        access.history().and_then(Self::downcast).is_some_and(|own| lease.is_from(&own.registry))
    }

    fn downcast(history: &dyn History) -> Option<&Self> {
        (history as &dyn Any).downcast_ref()
    }

    /// The caller keeps writers out.
    pub(crate) fn take(&self, device: &Device, least: u64) -> Result<Lease> {
        self.registry.take(least, || Ok(self.read_state(device)?.ticks))
    }

    /// Likewise.
    pub(crate) fn next_version(&self, device: &Device) -> Result<u64> {
        self.registry.next_version(|| Ok(self.read_state(device)?.ticks))
    }

    fn read_state(&self, device: &Device) -> Result<lw_history_state> {
        Ok(self.state.view().to_vec(device)?[0])
    }

    /// # Safety
    /// No writer runs, and the log has these entries in use.
    unsafe fn read_log(device: &Device, log: Log) -> Result<Vec<lw_old_version>> {
        // SAFETY: the caller vouches for the entries.
        unsafe { View::from_raw_parts(log.address as *const lw_old_version, log.entries as usize) }
            .to_vec(device)
    }
}

// SAFETY: the ref is the C++ policy's only field, and the registry has every snapshot that can be read.
unsafe impl History for Versions {
    fn push_ref(
        &self,
        words: &mut Vec<u64>,
        log: Log,
        kept: Option<&Buffer<u64>>,
        is_for_graph: bool,
        has_readers: bool,
    ) {
        let history = lw_history {
            state: self.state.as_ptr() as u64,
            host: if is_for_graph {
                lw_host_clock { ticks: u64::MAX, held_below: u64::MAX, oldest: u64::MAX }
            } else {
                self.registry.clock()
            },
            log: log.address,
            // A graph's log keeps up with its pool.
            log_capacity: if is_for_graph { u32::MAX } else { log.entries as u32 },
            kept: kept.map_or(0, |table| table.as_ptr() as u64),
            kept_capacity: kept.map_or(0, |table| (table.len() - 1) as u32),
            has_readers: has_readers.into(),
        };
        words.extend_from_slice(bytemuck::cast_slice(&[history]));
    }

    fn snapshots(&self) -> u64 {
        self.registry.len() as u64
    }

    fn has_releases(&self) -> bool {
        self.registry.has_releases()
    }

    fn expect_snapshots_in_kernels(&self, is_for_graph: bool) {
        self.registry.forget_device_ticks(is_for_graph);
    }

    unsafe fn adopt(&self, access: &Access<'_, '_>, version: u64) -> Box<dyn Any> {
        Box::new(Version::new(access, self.registry.adopt(version)))
    }

    unsafe fn update_graphs(&self, device: &Device) -> Result<()> {
        let address = self.state.as_ptr() as u64 + offset_of!(lw_history_state, host) as u64;
        // SAFETY: this is the state's own field, and the pass is exclusive.
        unsafe { raw::upload(device, address, &[self.registry.clock()]) }
    }

    unsafe fn prune(&self, access: &Access<'_, '_>, begin: &dyn Fn() -> lw_status) -> Result<bool> {
        self.registry.take_releases(|held| {
            // With no list this takes no memory, which a tree that is being dropped may not get.
            let list = if held.is_empty() {
                std::ptr::null_mut()
            } else {
                access.call.scratch::<u64>(held.len())?
            };
            let (prune, most_versions, tree) =
                (functions(access).prune.unwrap(), access.bounds().versions, access.raw_ref());
            // SAFETY: the phase is exclusive, so every snapshot that can still be read is in the list.
            unsafe {
                raw::upload(access.device(), list as u64, held)?;
                access.call.run(|queue| {
                    prune(queue, tree.as_ptr(), &begin(), list, held.len() as u64, most_versions)
                })
            }
        })
    }

    unsafe fn list_versions(&self, device: &Device, log: Log) -> Result<Vec<u32>> {
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { Self::read_log(device, log) }?.iter().map(|entry| entry.handle as u32).collect())
    }

    unsafe fn validate(
        &self,
        device: &Device,
        log: Log,
        leaves: &[HostNode],
        old: &OldVersions,
    ) -> Result<()> {
        let state = self.read_state(device)?;
        if state.open != 0 {
            return Err(Error::Corrupt("a kernel ended with a snapshot open".into()));
        }
        // SAFETY: the caller's promise is passed on.
        let (now, log) = (self.registry.clock().ticks + state.ticks, unsafe { Self::read_log(device, log) }?);
        validate::check_history(now, &self.registry.held(), &log, leaves, old)
    }

    fn lineage(&self, leaf: &HostNode) -> (u64, Option<u32>) {
        let born = validate::stamp(leaf);
        let is_followed = self.registry.oldest().is_some_and(|oldest| oldest < born);
        (born, validate::kept_link(leaf).filter(|_| is_followed))
    }
}
