mod reads;
mod writes;

use std::fmt;
use std::marker::PhantomData;

use lanework_core::kernel::{Lend, ReadRef, Scope, WriteRef};
use lanework_core::raw::{KeyType, Scalar};
use lanework_core::{Device, Error, OrderedKey, Result, Value, per_backend};
use lanework_epoch::{Epoch, Reclaimer};
use lanework_slab::{Allocator, Slab};

use crate::raw::{History, Shipped, Tree, TreeRef, TreeType};
use crate::{Builder, ffi};

/// An ordered map on a device. Clones are handles to the same tree, and all methods may be called from any thread.
///
/// Calls queue their work on the handle's stream, and results stay on the device until they are asked for.
#[derive(Clone)]
pub struct BTree<K: OrderedKey, V: Value, A: Allocator = Slab, R: Reclaimer = Epoch> {
    tree: Tree,
    types: PhantomData<(K, V, A, R)>,
}

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> Lend for BTree<K, V, A, R> {
    type Raw = TreeRef<1, A, R>;
}

impl<K: OrderedKey, V: Value> BTree<K, V> {
    /// An empty tree that may grow until the device is full.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder().build(device)
    }
}

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> BTree<K, V, A, R> {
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

    /// Lets `launch` queue kernels that read the tree, as `lanework::BTreeReadRef`, on the scope's stream.
    pub fn read_scope<T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: the tree was made for this type.
        unsafe { self.tree.read_scope(launch) }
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
        // SAFETY: the tree was made for this type.
        unsafe { self.tree.write_scope(writes, 0, launch) }.map(|(launched, _)| launched)
    }
}

// SAFETY: its kernels are exported by `LW_EXPORT_BTREE`, and are over this history.
unsafe impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> TreeType for BTree<K, V, A, R> {
    type Allocator = A;
    type Reclaimer = R;
    const TYPES: (KeyType, Scalar) = (K::TYPE, V::SCALAR);
    const LOG_ENTRY_BYTES: u64 = 0;
    const SHIPPED: Shipped = Shipped {
        narrow: per_backend!(ffi::lw_btree_cpu, ffi::lw_btree_cuda),
        #[cfg(feature = "wide-keys")]
        wide: Some(per_backend!(ffi::lw_btree_wide_cpu, ffi::lw_btree_wide_cuda)),
        #[cfg(not(feature = "wide-keys"))]
        wide: None,
        #[cfg(feature = "string-keys")]
        strings: Some(per_backend!(ffi::lw_btree_strings_cpu, ffi::lw_btree_strings_cuda)),
        #[cfg(not(feature = "string-keys"))]
        strings: None,
    };

    fn history(_: &Device) -> Result<Option<Box<dyn History>>> {
        Ok(None)
    }

    unsafe fn wrap(tree: Tree) -> Self {
        Self { tree, types: PhantomData }
    }
}

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> fmt::Debug for BTree<K, V, A, R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("BTree").field("device", self.device()).finish_non_exhaustive()
    }
}
