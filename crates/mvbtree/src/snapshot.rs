use std::fmt;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use lanework_btree::engine::{Engine, History, Reader};
use lanework_btree::{Allocator, Buffer, Device, Epoch, Error, Key, Reclaimer, Result, Slab, Value};
use lanework_core::kernel::{DeviceRef, Scope};
use lanework_core::sync::Mutex;

use crate::VersionedBTree;
use crate::ffi::lw_moment;
use crate::versions::{self, Taken, Versions};

/// One version of a [`VersionedBTree`], which no later write changes.
///
/// It keeps the tree alive. Once its last clone is dropped, the tree frees what only it could see, in the course of
/// later writes, or at once in [`stats`](crate::VersionedBTree::stats).
#[derive(Clone)]
pub struct Snapshot<K: Key, V: Value, A: Allocator = Slab, R: Reclaimer = Epoch> {
    // Declared first, so that the lease has ended by the time the tree is dropped.
    version: Arc<Version<K>>,
    pub(crate) engine: Engine<K, V, Versions, A, R>,
}

/// What a kernel takes by value, as `lanework::SnapshotRef`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct SnapshotRef(lw_moment);

lanework_core::kernel_argument!(SnapshotRef);

struct Version<K: Key> {
    taken: Taken,
    /// Listed when the snapshot is first read after a merge.
    orphans: Mutex<Option<Arc<Orphans<K>>>>,
}

/// The old versions that a snapshot sees, in key order.
struct Orphans<K: Key> {
    merges: u64,
    lows: Buffer<K::Bits>,
    handles: Buffer<u32>,
}

/// A snapshot as C++ names it, and what keeps that valid.
pub(crate) struct Moment<K: Key> {
    pub(crate) raw: lw_moment,
    _version: Arc<Version<K>>,
    _orphans: Option<Arc<Orphans<K>>>,
}

impl<K: Key> AsRef<[u8]> for Moment<K> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::bytes_of(&self.raw)
    }
}

impl<K: Key, V: Value, A: Allocator, R: Reclaimer> Snapshot<K, V, A, R> {
    pub(crate) fn new(engine: &Engine<K, V, Versions, A, R>, taken: Taken) -> Self {
        Self { version: Arc::new(Version { taken, orphans: Mutex::new(None) }), engine: engine.clone() }
    }

    /// Later snapshots of the same tree have greater versions.
    pub fn version(&self) -> u64 {
        self.version.taken.lease.version()
    }

    /// The same snapshot, with its work on another stream of its device.
    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { version: self.version.clone(), engine: self.engine.on(device)? })
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        self.engine.device()
    }

    lanework_btree::tree_reads!();

    /// Lends the snapshot to the kernels of one of its tree's scopes, which read it with `tree.at(snapshot)`.
    ///
    /// # Errors
    /// If the scope is another tree's.
    pub fn device_ref<const WRITES: bool>(
        &self,
        scope: &Scope<DeviceRef<VersionedBTree<K, V, A, R>, WRITES>>,
    ) -> Result<SnapshotRef> {
        if scope.device_ref().raw().history().state != self.engine.history().device_ref().state {
            return Err(Error::InvalidInput("the snapshot and the scope are of different trees".into()));
        }
        let moment = self.on(scope.device())?.moment()?;
        let lent = SnapshotRef(moment.raw);
        scope.hold(moment);
        Ok(lent)
    }

    fn reader(&self) -> Result<Reader<'_, K, V, Versions, A, R>> {
        let reader = self.engine.reader()?;
        // SAFETY: the moment is this tree's, was made under the reader's pass, and holds what it points to.
        Ok(unsafe { reader.at(self.moment()?) })
    }

    /// Valid on this handle's stream while the caller holds its pass.
    pub(crate) fn moment(&self) -> Result<Moment<K>> {
        let orphans = self.orphans()?;
        let mut raw = lw_moment { version: self.version(), ..Default::default() };
        if let Some(Orphans { lows, handles, .. }) = orphans.as_deref() {
            raw.orphan_lows = lows.view().resident_on(self.device())?.as_ptr() as u64;
            raw.orphan_handles = handles.view().resident_on(self.device())?.as_ptr() as u64;
            raw.orphan_count = handles.len() as u32;
        }
        Ok(Moment { raw, _version: self.version.clone(), _orphans: orphans })
    }

    fn orphans(&self) -> Result<Option<Arc<Orphans<K>>>> {
        let merges = self.engine.history().merges();
        let mut listed = self.version.orphans.lock();
        if merges.count != listed.as_ref().map_or(self.version.taken.merges, |orphans| orphans.merges) {
            let mut raw = lw_moment { version: self.version(), ..Default::default() };
            // SAFETY: the caller's pass keeps these entries of the log unchanged, and the call fills both columns.
            let orphans = self.engine.at_site(|site| unsafe {
                let list = versions::functions(site).list_orphans.unwrap();
                site.queue.run(|queue| list(queue, site.tree, merges.recorded, &mut raw))?;
                let count = raw.orphan_count as usize;
                let lows = site.queue.adopt(raw.orphan_lows as _, count);
                Ok::<_, Error>(Orphans {
                    merges: merges.count,
                    lows,
                    handles: site.queue.adopt(raw.orphan_handles as _, count),
                })
            })?;
            *listed = Some(Arc::new(orphans));
        }
        Ok(listed.clone())
    }
}

impl<K: Key, V: Value, A: Allocator, R: Reclaimer> fmt::Debug for Snapshot<K, V, A, R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Snapshot").field("version", &self.version()).finish_non_exhaustive()
    }
}
