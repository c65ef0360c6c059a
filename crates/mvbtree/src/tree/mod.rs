mod reads;
mod writes;

use std::fmt;
use std::marker::PhantomData;

use lanework_btree::raw::{History, KeptSnapshots, Shipped, Tree, TreeRef, TreeType};
use lanework_btree::{Allocator, Answers, Builder, Epoch, Operations, Reclaimer, Slab};
use lanework_core::kernel::{Lend, ReadRef, Scope, WriteRef};
use lanework_core::raw::{KeyType, Scalar};
use lanework_core::{Device, Error, OrderedKey, Result, Value, per_backend};

use crate::ffi::{self, lw_history, lw_old_version};
use crate::version::RawSnapshot;
use crate::versions::Versions;
use crate::{Difference, Snapshot};

/// An ordered map on a device, with snapshots. Clones are handles to the same tree, and all methods may be called
/// from any thread.
///
/// Calls queue their work on the handle's stream, and results stay on the device until they are asked for.
#[derive(Clone)]
pub struct VersionedBTree<K: OrderedKey, V: Value, A: Allocator = Slab, R: Reclaimer = Epoch> {
    tree: Tree,
    types: PhantomData<(K, V, A, R)>,
}

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> Lend for VersionedBTree<K, V, A, R> {
    type Raw = TreeRef<{ size_of::<lw_history>() / 8 }, A, R>;
}

/// A result, and the snapshots that kernels took on the way, oldest first.
type WithSnapshots<T, K, V, A, R> = (T, Vec<Snapshot<K, V, A, R>>);

impl<K: OrderedKey, V: Value> VersionedBTree<K, V> {
    /// An empty tree that may grow until the device is full.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder().build(device)
    }
}

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> VersionedBTree<K, V, A, R> {
    /// The size of the blocks that this tree takes from its allocator.
    pub const LEAF_BYTES: usize = 16 * (K::TYPE.bytes() + size_of::<V>());

    /// Options for a new tree.
    pub fn builder() -> Builder<Self> {
        Builder::default()
    }

    /// The same tree, with its work on another stream of its device. Work on all streams takes effect in the
    /// order of the calls.
    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { tree: self.tree.on(device)?, types: PhantomData })
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        self.tree.device()
    }

    /// The tree as it is after all the calls made so far, less those of a transaction that is open. It launches and copies nothing.
    pub fn snapshot(&self) -> Result<Snapshot<K, V, A, R>> {
        RawSnapshot::take(&self.tree).map(Snapshot::new)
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
        crate::diff::between(&self.tree, older.raw(), newer.raw()).map(Difference::new)
    }

    /// Applies a difference, which may be another tree's, as a whole or not at all. A tree that equalled its older snapshot then
    /// equals the newer.
    pub fn apply_diff(&self, difference: &Difference<K, V>) -> Result<()> {
        difference.apply_to(&self.tree)
    }

    /// Returns the tree to one of its snapshots, as a whole or not at all. It is a write of what differs, so later snapshots
    /// stay as they are.
    pub fn restore(&self, snapshot: &Snapshot<K, V, A, R>) -> Result<()> {
        crate::undo::restore(&self.tree, snapshot.raw())
    }

    /// Like [`apply`](Self::apply), and also returns the snapshots that the batch took, oldest first.
    pub fn apply_keeping<'a>(
        &self,
        operations: impl Into<Operations<'a, K, V>>,
    ) -> Result<WithSnapshots<Answers<K, V>, K, V, A, R>> {
        let (answers, kept) = self.tree.apply(operations.into().untyped(), true)?;
        Ok((answers.typed(), self.adopt(kept)))
    }

    /// Lets `launch` queue kernels that read the tree, as `lanework::VersionedBTreeReadRef`, on the scope's stream.
    pub fn read_scope<T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: the tree was made for this type.
        unsafe { self.tree.read_scope(launch) }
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
        // SAFETY: the tree was made for this type.
        let (launched, kept) = unsafe { self.tree.write_scope(writes, snapshots, launch) }?;
        Ok((launched, self.adopt(kept)))
    }

    fn adopt(&self, kept: KeptSnapshots) -> Vec<Snapshot<K, V, A, R>> {
        let versions = kept.into_iter().map(|version| version.downcast().expect("this history adopted them"));
        versions.map(|version| Snapshot::new(RawSnapshot::new(&self.tree, *version))).collect()
    }
}

// SAFETY: its kernels are exported by `LW_EXPORT_VERSIONED_BTREE`, and are over this history.
unsafe impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> TreeType for VersionedBTree<K, V, A, R> {
    type Allocator = A;
    type Reclaimer = R;
    const TYPES: (KeyType, Scalar) = (K::TYPE, V::SCALAR);
    const LOG_ENTRY_BYTES: u64 = size_of::<lw_old_version>() as u64;
    const SHIPPED: Shipped = Shipped {
        narrow: per_backend!(ffi::lw_mvbtree_cpu, ffi::lw_mvbtree_cuda),
        #[cfg(feature = "wide-keys")]
        wide: Some(per_backend!(ffi::lw_mvbtree_wide_cpu, ffi::lw_mvbtree_wide_cuda)),
        #[cfg(not(feature = "wide-keys"))]
        wide: None,
        #[cfg(feature = "string-keys")]
        strings: Some(per_backend!(ffi::lw_mvbtree_strings_cpu, ffi::lw_mvbtree_strings_cuda)),
        #[cfg(not(feature = "string-keys"))]
        strings: None,
    };

    fn history(device: &Device) -> Result<Option<Box<dyn History>>> {
        Ok(Some(Box::new(Versions::new(device)?)))
    }

    unsafe fn wrap(tree: Tree) -> Self {
        Self { tree, types: PhantomData }
    }
}

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> fmt::Debug for VersionedBTree<K, V, A, R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("VersionedBTree").field("device", self.device()).finish_non_exhaustive()
    }
}
