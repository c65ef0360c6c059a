use std::fmt;

use lanework_core::raw::{KernelsFn, PerBackend};
use lanework_core::{Device, Error, Key, Result, Value, per_backend};
use lanework_epoch::{Epoch, Reclaimer};
use lanework_slab::{Allocator, Slab};

use crate::engine::{Assemble, Demand, Engine, NoHistory, TreeRef};
use crate::{Answers, Operations, ffi};
use lanework_core::kernel::{Kernels, Lend, ReadRef, Scope, WriteRef};

/// An ordered map on a device. Clones are handles to the same tree, and all methods may be called from any thread.
///
/// Calls queue their work on the handle's stream, and results stay on the device until they are asked for.
#[derive(Clone)]
pub struct BTree<K: Key, V: Value, A: Allocator = Slab, R: Reclaimer = Epoch> {
    engine: Engine<K, V, NoHistory, A, R>,
}

impl<K: Key, V: Value, A: Allocator, R: Reclaimer> Lend for BTree<K, V, A, R> {
    type Raw = TreeRef<NoHistory, A, R>;
}

impl<K: Key, V: Value> BTree<K, V> {
    /// An empty tree that may grow until the device is full.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder().build(device)
    }
}

impl<K: Key, V: Value, A: Allocator, R: Reclaimer> BTree<K, V, A, R> {
    crate::tree_methods!();

    /// Runs a batch of mixed operations concurrently, in no particular order, and waits for it. Batches on other
    /// streams may run at the same time. Each operation is atomic, except that a range or count is only sure to see
    /// the keys that were there throughout.
    ///
    /// # Errors
    /// [`Error::PartlyApplied`] if memory runs out for some of the writes.
    pub fn apply<'a>(&self, operations: impl Into<Operations<'a, K, V>>) -> Result<Answers<K, V>> {
        self.engine.apply(operations.into()).map(|(answers, _)| answers)
    }

    /// Lets `launch` queue kernels that read the tree, as `lanework::BTreeReadRef`, on the scope's stream.
    pub fn read_scope<T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.engine.read_scope(launch)
    }

    /// Makes room for `writes` inserts and erases, lets `launch` queue kernels that use the tree, as
    /// `lanework::BTreeWriteRef`, on the scope's stream, and waits for them.
    ///
    /// # Errors
    /// [`Error::Full`] if some of their calls found no room.
    pub fn write_scope<T, E: From<Error>>(
        &self,
        writes: u64,
        launch: impl FnOnce(&Scope<WriteRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.engine.write_scope(Demand::for_kernel(writes, 0), launch).map(|(launched, _)| launched)
    }
}

impl<K: Key, V: Value, A: Allocator, R: Reclaimer> Assemble for BTree<K, V, A, R> {
    type Key = K;
    type History = NoHistory;
    type Allocator = A;
    type Reclaimer = R;
    const LEAF_BYTES: usize = Self::LEAF_BYTES;
    const SHIPPED: PerBackend<KernelsFn> = per_backend!(ffi::lw_btree_cpu, ffi::lw_btree_cuda);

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

impl<K: Key, V: Value, A: Allocator, R: Reclaimer> fmt::Debug for BTree<K, V, A, R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("BTree").field("device", self.device()).finish_non_exhaustive()
    }
}
