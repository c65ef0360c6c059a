use std::fmt;

use lanework_btree::engine::{Assemble, Demand, Engine, TreeRef};
use lanework_btree::{
    Allocator, Answers, Device, Epoch, Error, Key, Operations, Reclaimer, Result, Slab, Value,
};
use lanework_core::kernel::{Kernels, Lend, ReadRef, Scope, WriteRef};
use lanework_core::per_backend;
use lanework_core::raw::{KernelsFn, PerBackend};

use crate::versions::{Taken, Versions};
use crate::{Difference, Snapshot, ffi};

/// An ordered map on a device, with snapshots. Clones are handles to the same tree, and all methods may be called
/// from any thread.
///
/// Calls queue their work on the handle's stream, and results stay on the device until they are asked for.
#[derive(Clone)]
pub struct VersionedBTree<K: Key, V: Value, A: Allocator = Slab, R: Reclaimer = Epoch> {
    engine: Engine<K, V, Versions, A, R>,
}

impl<K: Key, V: Value, A: Allocator, R: Reclaimer> Lend for VersionedBTree<K, V, A, R> {
    type Raw = TreeRef<Versions, A, R>;
}

/// A result, and the snapshots that kernels took on the way, oldest first.
type WithSnapshots<T, K, V, A, R> = (T, Vec<Snapshot<K, V, A, R>>);

impl<K: Key, V: Value> VersionedBTree<K, V> {
    /// An empty tree that may grow until the device is full.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder().build(device)
    }
}

impl<K: Key, V: Value, A: Allocator, R: Reclaimer> VersionedBTree<K, V, A, R> {
    lanework_btree::tree_methods!();

    /// The tree as it is after all the calls made so far. It launches and copies nothing.
    pub fn snapshot(&self) -> Result<Snapshot<K, V, A, R>> {
        let _no_writers = self.engine.reader()?;
        Ok(Snapshot::new(&self.engine, self.engine.history().take(self.device())?))
    }

    /// The keys added, changed and removed from one snapshot to a later one. It reads only the leaves that changed.
    ///
    /// # Errors
    /// If a snapshot is another tree's, or they are in the wrong order.
    pub fn diff(
        &self,
        older: &Snapshot<K, V, A, R>,
        newer: &Snapshot<K, V, A, R>,
    ) -> Result<Difference<K, V>> {
        Difference::between(&self.engine, older, newer)
    }

    /// Runs a batch of mixed operations concurrently, in no particular order, and waits for it. Batches on other
    /// streams may run at the same time. Each operation is linearizable.
    ///
    /// # Errors
    /// [`Error::PartlyApplied`] if memory runs out for some of the writes.
    pub fn apply<'a>(&self, operations: impl Into<Operations<'a, K, V>>) -> Result<Answers<K, V>> {
        self.apply_keeping(operations).map(|(answers, _)| answers)
    }

    /// Like [`apply`](Self::apply), and also returns the snapshots that the batch took, oldest first.
    pub fn apply_keeping<'a>(
        &self,
        operations: impl Into<Operations<'a, K, V>>,
    ) -> Result<WithSnapshots<Answers<K, V>, K, V, A, R>> {
        self.engine.apply(operations.into()).map(|outcome| self.adopt(outcome))
    }

    /// Lets `launch` queue kernels that read the tree, as `lanework::VersionedBTreeReadRef`, on the scope's stream.
    pub fn read_scope<T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.engine.read_scope(launch)
    }

    /// Makes room for `writes` inserts and erases, lets `launch` queue kernels that use the tree, as
    /// `lanework::VersionedBTreeWriteRef`, on the scope's stream, and waits for them.
    ///
    /// # Errors
    /// [`Error::Full`] if some of their calls found no room.
    pub fn write_scope<T, E: From<Error>>(
        &self,
        writes: u64,
        launch: impl FnOnce(&Scope<WriteRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.write_scope_keeping(writes, 0, launch).map(|(launched, _)| launched)
    }

    /// Like [`write_scope`](Self::write_scope), for kernels that call `keep_snapshot` up to `snapshots` times. Also
    /// returns those snapshots, oldest first.
    pub fn write_scope_keeping<T, E: From<Error>>(
        &self,
        writes: u64,
        snapshots: u64,
        launch: impl FnOnce(&Scope<WriteRef<Self>>) -> Result<T, E>,
    ) -> Result<WithSnapshots<T, K, V, A, R>, E> {
        self.engine
            .write_scope(Demand::for_kernel(writes, snapshots), launch)
            .map(|outcome| self.adopt(outcome))
    }

    fn adopt<T>(&self, (result, kept): (T, Vec<Taken>)) -> WithSnapshots<T, K, V, A, R> {
        (result, kept.into_iter().map(|taken| Snapshot::new(&self.engine, taken)).collect())
    }
}

impl<K: Key, V: Value, A: Allocator, R: Reclaimer> Assemble for VersionedBTree<K, V, A, R> {
    type Key = K;
    type History = Versions;
    type Allocator = A;
    type Reclaimer = R;
    const LEAF_BYTES: usize = Self::LEAF_BYTES;
    const SHIPPED: PerBackend<KernelsFn> = per_backend!(ffi::lw_mvbtree_cpu, ffi::lw_mvbtree_cuda);

    fn assemble(
        kernels: &Kernels<Self>,
        allocator: A,
        reclaimer: R,
        owns_pool: bool,
        capacity: u64,
    ) -> Result<Self> {
        Ok(Self { engine: Engine::new(kernels, allocator, reclaimer, owns_pool, capacity)? })
    }
}

impl<K: Key, V: Value, A: Allocator, R: Reclaimer> fmt::Debug for VersionedBTree<K, V, A, R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("VersionedBTree").field("device", self.device()).finish_non_exhaustive()
    }
}
