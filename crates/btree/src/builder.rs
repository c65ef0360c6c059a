use std::marker::PhantomData;

use lanework_core::kernel::Kernels;
use lanework_core::{Device, Error, Result};
use lanework_epoch::Epoch;
use lanework_slab::Slab;

use crate::raw::{Tree, TreeType, shipped};

/// Options for a new tree of type `T`.
#[derive(Debug)]
#[must_use]
pub struct Builder<T> {
    capacity: u64,
    memory_limit: Option<u64>,
    tree: PhantomData<fn() -> T>,
}

impl<T> Default for Builder<T> {
    fn default() -> Self {
        Self { capacity: 0, memory_limit: None, tree: PhantomData }
    }
}

impl<T: TreeType> Builder<T> {
    /// Takes memory at once for about this many pairs.
    pub fn capacity(self, pairs: u64) -> Self {
        Self { capacity: pairs, ..self }
    }

    /// Limits the memory of the tree's nodes and old versions. Results, and the scratch memory of a call, don't count.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Builds a tree over any parts, which other structures may share. The allocator's own limit applies.
    ///
    /// # Errors
    /// If the allocator's blocks are smaller than the tree's `LEAF_BYTES`, the reclaimer serves another allocator, or
    /// a memory limit was set.
    pub fn build_with_kernels(
        self,
        kernels: Kernels<T>,
        allocator: T::Allocator,
        reclaimer: T::Reclaimer,
    ) -> Result<T> {
        if self.memory_limit.is_some() {
            return Err(Error::InvalidInput("with your own allocator, set the memory limit on that".into()));
        }
        self.finish(Tree::over(&kernels, allocator, reclaimer)?)
    }

    fn finish(self, tree: Tree) -> Result<T> {
        tree.reserve(self.capacity)?;
        // SAFETY: both callers make it for `T`.
        Ok(unsafe { T::wrap(tree) })
    }
}

impl<T: TreeType<Allocator = Slab, Reclaimer = Epoch>> Builder<T> {
    /// Builds a tree with a pool of its own.
    pub fn build(self, device: &Device) -> Result<T> {
        let tree = Tree::with_own_pool::<T>(T::TYPES, device, self.memory_limit.unwrap_or(u64::MAX))?;
        self.finish(tree)
    }

    /// Like [`build_with_kernels`](Self::build_with_kernels), with the shipped kernels.
    pub fn build_with(self, slab: Slab, epoch: Epoch) -> Result<T> {
        self.build_with_kernels(shipped(T::TYPES.0)?, slab, epoch)
    }
}
