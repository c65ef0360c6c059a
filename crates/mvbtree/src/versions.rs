//! The host's side of the versioning policy: the log of old versions, and when it is pruned.

use std::sync::Arc;

use lanework_btree::engine::{History, OldVersions, Site, Urgency};

use lanework_core::sync::Mutex;
use lanework_core::{Buffer, Device, Error, Result, Word};
use lanework_tile::Node;

use crate::ffi::{lw_history, lw_history_functions, lw_history_state, lw_old_version};
use crate::registry::{Lease, Registry};
use crate::validate;

/// The history of one tree.
pub struct Versions {
    pub(crate) registry: Arc<Registry>,
    state: Buffer<lw_history_state>,
    log: Mutex<Log>,
}

struct Log {
    entries: Buffer<lw_old_version>,
    /// The entries in use when they were last counted, and those claimed since.
    claimed: u64,
    /// Whether concurrent kernels have run since that count. They may log more than was claimed.
    needs_recount: bool,
    /// From before a kernel keeps a snapshot until the next pruning, kernels log even if the host holds none.
    kernels_keep: bool,
    /// The entries that the last pruning left.
    survivors: u64,
    /// Whether the log has a place for every block that the pool can have.
    is_ample: bool,
    merges: Merges,
}

impl Log {
    fn claim(&mut self, versions: u64) -> bool {
        let claimed = self.claimed.saturating_add(versions);
        let fits = versions == 0 || self.is_ample || claimed <= self.entries.len() as u64;
        if fits {
            self.claimed = claimed;
        }
        fits
    }
}

/// Snapshots from before a merge find some of their versions through the log.
#[derive(Clone, Copy, Default)]
pub(crate) struct Merges {
    pub(crate) count: u64,
    /// The first entries of the log, which hold all such versions and don't change in the concurrent phase.
    pub(crate) recorded: u64,
}

/// A snapshot's lease, and the merges that had happened when it was taken.
pub struct Taken {
    pub(crate) lease: Lease,
    pub(crate) merges: u64,
}

pub(crate) fn functions(site: &Site<'_>) -> &'static lw_history_functions {
    // SAFETY: a versioned tree's table points at these, which are a constant too.
    unsafe { &*site.functions.history.cast() }
}

impl Versions {
    /// The caller keeps writers out.
    pub(crate) fn take(&self, device: &Device) -> Result<Taken> {
        let lease = self.registry.take(|| Ok(self.read_state(device)?.ticks))?;
        Ok(Taken { lease, merges: self.merges().count })
    }

    pub(crate) fn merges(&self) -> Merges {
        self.log.lock().merges
    }

    fn read_state(&self, device: &Device) -> Result<lw_history_state> {
        Ok(self.state.view().to_vec(device)?[0])
    }

    /// Exclusive: asks the device.
    fn count_recorded(&self, device: &Device) -> Result<u64> {
        let recorded = self.read_state(device)?.recorded.into();
        let mut log = self.log.lock();
        (log.claimed, log.needs_recount) = (recorded, false);
        Ok(recorded)
    }

    /// Exclusive: makes room for this many more entries.
    fn grow_log(&self, device: &Device, versions: u64, limit: u64) -> Result<()> {
        let needed = self.count_recorded(device)?.saturating_add(versions).min(limit);
        let mut log = self.log.lock();
        let capacity = log.entries.len() as u64;
        if needed > capacity {
            log.entries =
                log.entries.resized(device, needed.max(capacity + capacity / 2).min(limit) as usize)?;
        }
        log.is_ample = log.entries.len() as u64 >= limit;
        Ok(())
    }

    fn read_log(&self, device: &Device) -> Result<Vec<lw_old_version>> {
        let recorded = self.count_recorded(device)? as usize;
        self.log.lock().entries.slice(..recorded).to_vec(device)
    }
}

// SAFETY: the ref is the C++ policy's only field. The log moves only in `make_room`, which is exclusive.
unsafe impl History for Versions {
    type Ref = lw_history;
    type Table = Option<Buffer<u64>>;
    type Kept = Taken;
    const LEAF_CAPACITY: usize = 12;
    const VERSIONED: bool = true;
    const BYTES_PER_VERSION: u64 = size_of::<lw_old_version>() as u64;

    fn new(device: &Device) -> Result<Self> {
        let entries = Buffer::zeroed(device, 0)?;
        let log = Log {
            entries,
            claimed: 0,
            needs_recount: false,
            kernels_keep: false,
            survivors: 0,
            is_ample: false,
            merges: Merges::default(),
        };
        Ok(Self { registry: Registry::new(), state: Buffer::zeroed(device, 1)?, log: Mutex::new(log) })
    }

    fn device_ref(&self) -> lw_history {
        let clock = self.registry.clock();
        let log = self.log.lock();
        lw_history {
            state: self.state.as_ptr() as u64,
            host_ticks: clock.host_ticks,
            held_below: clock.held_below,
            log: log.entries.as_ptr() as u64,
            log_capacity: log.entries.len() as u32,
            kept: 0,
            kept_capacity: 0,
        }
    }

    fn open_table(&self, device: &Device, snapshots: u64, history: &mut lw_history) -> Result<Self::Table> {
        self.registry.forget_device_ticks();
        self.log.lock().needs_recount = true;
        if snapshots == 0 {
            return Ok(None);
        }
        let too_many = |_| {
            Error::InvalidInput(format!(
                "kernels can keep fewer than 2^32 snapshots at once, not {snapshots}"
            ))
        };
        history.kept_capacity = snapshots.try_into().map_err(too_many)?;
        let mut table = Buffer::zeroed(device, snapshots as usize + 1)?;
        history.kept = table.as_mut_ptr()? as u64;
        Ok(Some(table))
    }

    fn adopt(&self, _: &Device, table: Self::Table) -> Result<Vec<Taken>> {
        let Some(table) = table else { return Ok(Vec::new()) };
        let mut versions = table.to_vec()?;
        let wanted = versions.remove(0);
        versions.truncate(wanted as usize);
        versions.sort_unstable();
        let merges = self.merges().count;
        Ok(versions
            .into_iter()
            .map(|version| Taken { lease: self.registry.adopt(version), merges })
            .collect())
    }

    fn snapshots(&self) -> u64 {
        self.registry.len() as u64
    }

    fn may_log(&self) -> bool {
        self.snapshots() > 0 || self.log.lock().kernels_keep
    }

    fn claim(&self, versions: u64, keeps_snapshots: bool) -> bool {
        let mut log = self.log.lock();
        (log.kernels_keep || !keeps_snapshots) && log.claim(versions)
    }

    fn expect(&self, device: &Device, versions: u64, keeps_snapshots: bool, limit: u64) -> Result<()> {
        self.log.lock().kernels_keep |= keeps_snapshots;
        if versions > 0 { self.grow_log(device, versions, limit) } else { Ok(()) }
    }

    fn secure(&self, device: &Device, versions: u64, limit: u64) -> Result<()> {
        let mut log = self.log.lock();
        if versions > 0 && (log.needs_recount || !log.claim(versions)) {
            drop(log);
            // Counting waits for the device, so leave room for many more small batches.
            self.grow_log(device, versions + (1 << 14), limit)?;
            self.log.lock().claimed += versions;
        }
        Ok(())
    }

    fn prune(&self, site: &Site<'_>, urgency: Urgency) -> Result<()> {
        // With a snapshot still held, pruning passes over the leaves and the log, so it waits until the log has grown.
        if let Urgency::IfWorthwhile(leaves) = urgency
            && self.snapshots() > 0
        {
            if self.log.lock().needs_recount {
                self.count_recorded(site.queue.device())?;
            }
            let log = self.log.lock();
            if log.claimed.saturating_sub(log.survivors) <= (leaves + log.survivors) / 8 {
                return Ok(());
            }
        }
        let device = site.queue.device();
        self.registry.take_releases(|held| {
            // With no list this takes no memory, which a tree that is being dropped may not get.
            let list = (!held.is_empty()).then(|| Buffer::from_slice(device, held)).transpose()?;
            let versions = list.as_ref().map_or(std::ptr::null(), Buffer::as_ptr);
            let (prune, recorded) = (functions(site).prune.unwrap(), self.count_recorded(device)?);
            // SAFETY: the phase is exclusive, so every snapshot that can still be read is in the list.
            unsafe {
                site.queue.run(|queue| prune(queue, site.tree, versions, held.len() as u64, recorded))
            }?;
            let survivors = if held.is_empty() { 0 } else { self.count_recorded(device)? };
            let mut log = self.log.lock();
            (log.claimed, log.survivors, log.merges.recorded) = (survivors, survivors, survivors);
            log.kernels_keep = false;
            Ok(())
        })
    }

    fn note_merge(&self, device: &Device) -> Result<()> {
        if self.snapshots() > 0 {
            let recorded = self.count_recorded(device)?;
            let mut log = self.log.lock();
            log.merges = Merges { count: log.merges.count + 1, recorded };
        }
        Ok(())
    }

    fn list_versions(&self, device: &Device) -> Result<Vec<u32>> {
        Ok(self.read_log(device)?.iter().map(|entry| entry.handle as u32).collect())
    }

    fn count_versions(&self, device: &Device) -> Result<(u64, u64)> {
        let recorded = self.read_state(device)?.recorded.into();
        Ok((recorded, self.log.lock().entries.len() as u64 * Self::BYTES_PER_VERSION))
    }

    fn validate<K: Word, V: Word>(
        &self,
        device: &Device,
        leaves: &[Node<K, V>],
        old: &OldVersions<K, V>,
    ) -> Result<()> {
        let state = self.read_state(device)?;
        if state.open != 0 {
            return Err(Error::Corrupt("a kernel ended with a snapshot open".into()));
        }
        let now = self.registry.clock().host_ticks + state.ticks;
        validate::check_history(now, &self.registry.held(), &self.read_log(device)?, leaves, old)
    }

    fn lineage<K: Word, V: Word>(&self, leaf: &Node<K, V>) -> Option<(u64, Option<u32>)> {
        let born = validate::stamp(leaf);
        let is_followed = self.registry.oldest().is_some_and(|oldest| oldest < born);
        Some((born, validate::kept_link(leaf).filter(|_| is_followed)))
    }
}
