mod reads;

use std::fmt;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use lanework_btree::{Allocator, Epoch, Reclaimer, Slab};
use lanework_core::kernel::{DeviceRef, Scope};
use lanework_core::{Device, OrderedKey, Result, Value};

use crate::VersionedBTree;
use crate::ffi::lw_moment;
use crate::version::RawSnapshot;

/// One version of a [`VersionedBTree`], which no later write changes. Its reads run beside
/// writes on other streams and threads.
///
/// It keeps the tree alive. Once its last clone is dropped, the tree frees what only it could see, in the course of
/// later writes, or at once in [`stats`](crate::VersionedBTree::stats).
#[derive(Clone)]
pub struct Snapshot<K: OrderedKey, V: Value, A: Allocator = Slab, R: Reclaimer = Epoch> {
    raw: RawSnapshot,
    types: PhantomData<(K, V, A, R)>,
}

/// What a kernel takes by value, as `lanework::SnapshotRef`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct SnapshotRef(lw_moment);

lanework_core::kernel_argument!(SnapshotRef);

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> Snapshot<K, V, A, R> {
    pub(crate) fn new(raw: RawSnapshot) -> Self {
        Self { raw, types: PhantomData }
    }

    /// Later snapshots of the same tree have greater versions.
    pub fn version(&self) -> u64 {
        self.raw.number()
    }

    /// The same snapshot, with its work on another stream of its device.
    pub fn on(&self, device: &Device) -> Result<Self> {
        self.raw.on(device).map(Self::new)
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        self.raw.tree.device()
    }

    /// Lends the snapshot to the kernels of one of its tree's scopes, which read it with `tree.at(snapshot)`.
    ///
    /// # Errors
    /// If the scope is another tree's.
    pub fn device_ref<const WRITES: bool>(
        &self,
        scope: &Scope<DeviceRef<VersionedBTree<K, V, A, R>, WRITES>>,
    ) -> Result<SnapshotRef> {
        let moment = self.raw.tree.in_scope(scope, &self.raw)?;
        scope.hold(moment.held);
        Ok(SnapshotRef(bytemuck::cast(moment.words)))
    }

    pub(crate) fn raw(&self) -> &RawSnapshot {
        &self.raw
    }
}

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> fmt::Debug for Snapshot<K, V, A, R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Snapshot").field("version", &self.version()).finish_non_exhaustive()
    }
}
