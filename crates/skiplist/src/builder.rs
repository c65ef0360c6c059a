use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;

use lanework_core::kernel::Kernels;
use lanework_core::raw::{KernelsFn, PerBackend};
use lanework_core::{Device, Result};
use lanework_slab::{Allocator, Bump};

use crate::engine::Engine;
use crate::ffi::LW_SKIPLIST_NODE_BYTES;

/// A public type, as its builder sees it. Users can't name this.
pub trait Assemble: Sized {
    type Allocator: Allocator;
    /// 0 for strings.
    const KEY_BYTES: usize;

    fn assemble(engine: Engine<Self::Allocator>) -> Self;
}

/// One whose kernels come with the crate.
pub trait Shipped: Assemble<Allocator = Bump> {
    const KERNELS: PerBackend<KernelsFn>;
}

/// Options for a new list or memtable of type `T`.
#[derive(Debug)]
#[must_use]
pub struct Builder<T> {
    arena_limit: u64,
    seed: u64,
    built: PhantomData<fn() -> T>,
}

impl<T> Default for Builder<T> {
    fn default() -> Self {
        Self { arena_limit: u64::MAX, seed: RandomState::new().hash_one(()), built: PhantomData }
    }
}

impl<T: Assemble> Builder<T> {
    /// Limits the arena, which holds the values and the string keys, and never has more than 32 GiB. To limit the nodes,
    /// give an allocator with a limit.
    pub fn arena_limit(self, bytes: u64) -> Self {
        Self { arena_limit: bytes, ..self }
    }

    /// Chooses the towers' heights. The default is random.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Builds a list over another comparator or allocator than the shipped ones, from the code that C++'s
    /// `LW_EXPORT_SKIPLIST` compiled for them. It lives on the allocator's device.
    ///
    /// # Errors
    /// If the comparator doesn't take this kind of key.
    pub fn build_with_kernels(self, kernels: Kernels<T>, allocator: T::Allocator) -> Result<T> {
        self.assemble(kernels, allocator, true)
    }

    fn assemble(self, kernels: Kernels<T>, allocator: T::Allocator, gives_nodes_back: bool) -> Result<T> {
        // SAFETY: a skip list's kernels export this kind of table.
        let functions = unsafe { kernels.table(allocator.device(), T::KEY_BYTES, 8) }?;
        Engine::new(functions, allocator, self.arena_limit, self.seed, gives_nodes_back).map(T::assemble)
    }
}

impl<T: Shipped> Builder<T> {
    /// Builds it, with an allocator of its own.
    pub fn build(self, device: &Device) -> Result<T> {
        self.build_with(Bump::new(device, LW_SKIPLIST_NODE_BYTES as usize)?)
    }

    /// Builds it on the allocator's device. A node takes one block, and needs 16 bytes of it.
    pub fn build_with(self, allocator: Bump) -> Result<T> {
        // SAFETY: each type ships its own kernels.
        self.assemble(unsafe { Kernels::new(T::KERNELS) }, allocator, false)
    }
}
