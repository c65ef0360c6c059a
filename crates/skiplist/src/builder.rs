use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;

use lanework_core::kernel::Kernels;
use lanework_core::raw::Scalar;
use lanework_core::{Device, Error, Result, Value, per_backend};
use lanework_slab::{Allocator, Bump};

use crate::raw::RawList;
use crate::untyped::{Definition, List, Nodes};
use crate::{MemTable, ShippedOrder, SkipKey, SkipList, ffi};

/// Options for a new list or memtable of type `T`.
#[derive(Debug)]
#[must_use]
pub struct Builder<T> {
    capacity: u64,
    memory_limit: u64,
    arena_limit: u64,
    seed: u64,
    built: PhantomData<fn() -> T>,
}

impl<T> Default for Builder<T> {
    fn default() -> Self {
        Self {
            capacity: 0,
            memory_limit: u64::MAX,
            arena_limit: u64::MAX,
            seed: RandomState::new().hash_one(()),
            built: PhantomData,
        }
    }
}

impl<T> Builder<T> {
    /// Takes memory at once for this many entries. For the bytes of their strings, call `reserve`.
    pub fn capacity(self, entries: u64) -> Self {
        Self { capacity: entries, ..self }
    }

    /// Limits the memory of the nodes and the arena together. Results, and the scratch memory of a call, don't count.
    /// Building on your own allocator then fails: set the limit on that, and use [`arena_limit`](Self::arena_limit).
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// Limits only the arena, which holds the values and the string keys, and never has more than 32 GiB.
    pub fn arena_limit(self, bytes: u64) -> Self {
        Self { arena_limit: bytes, ..self }
    }

    /// Chooses the towers' heights. The default is random.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// # Safety
    /// `T` is a list or a memtable with this kind of key, over the allocator of `nodes`.
    unsafe fn list(
        self,
        kernels: Kernels<T>,
        (key, value): (Option<Scalar>, Scalar),
        nodes: Nodes,
        frees_nodes: bool,
    ) -> Result<List> {
        let Self { capacity, memory_limit, arena_limit, seed, .. } = self;
        if memory_limit != u64::MAX && !nodes.are_own() {
            return Err(Error::InvalidInput("with your own allocator, set the memory limit on that".into()));
        }
        // SAFETY: the kernels of such a type export this kind of table.
        let list = unsafe {
            let functions = kernels.table(nodes.device(), key.map_or(0, Scalar::bytes), value.bytes())?;
            List::new(
                Definition { functions, key, value, arena_limit, memory_limit, seed, frees_nodes },
                nodes,
            )
        }?;
        if capacity > 0 {
            list.reserve(list.needs(capacity, 0))?;
        }
        Ok(list)
    }
}

impl<K: SkipKey, V: Value, C, A: Allocator> Builder<SkipList<K, V, C, A>> {
    /// Builds a list over another comparator or allocator than the shipped ones, from the code that C++'s
    /// `LW_EXPORT_SKIPLIST` compiled for them. It lives on the allocator's device.
    ///
    /// # Errors
    /// If the comparator doesn't take this kind of key.
    pub fn build_with_kernels(
        self,
        kernels: Kernels<SkipList<K, V, C, A>>,
        allocator: A,
    ) -> Result<SkipList<K, V, C, A>> {
        // SAFETY: the types are the list's.
        unsafe { self.list(kernels, (K::KEY, V::SCALAR), Nodes::shared(allocator), true) }
            .map(RawList)
            .map(SkipList::over)
    }
}

impl<K: SkipKey, V: Value, C: ShippedOrder> Builder<SkipList<K, V, C>> {
    /// Builds it, with an allocator of its own.
    pub fn build(self, device: &Device) -> Result<SkipList<K, V, C>> {
        let nodes = Nodes::own(device, self.memory_limit)?;
        self.build_over(nodes)
    }

    /// Builds it on the allocator's device. A node takes one block, and needs 16 bytes of it. As others may take the
    /// allocator's blocks, each insert waits for the stream.
    pub fn build_with(self, allocator: Bump) -> Result<SkipList<K, V, C>> {
        self.build_over(Nodes::shared(allocator))
    }

    /// A list in this order, whatever `K` and `V`. With no `key`, it has strings.
    #[doc(hidden)]
    pub fn build_untyped(self, device: &Device, key: Option<Scalar>, value: Scalar) -> Result<RawList> {
        let nodes = Nodes::own(device, self.memory_limit)?;
        self.shipped((key, value), nodes)
    }

    fn build_over(self, bump: Nodes) -> Result<SkipList<K, V, C>> {
        self.shipped((K::KEY, V::SCALAR), bump).map(SkipList::over)
    }

    fn shipped(self, types: (Option<Scalar>, Scalar), bump: Nodes) -> Result<RawList> {
        // SAFETY: each shipped order names its own kernels, which are for a `Bump` and for every kind of key.
        unsafe { self.list(Kernels::new(C::KERNELS), types, bump, false) }.map(RawList)
    }
}

impl Builder<MemTable> {
    /// Builds it, with an allocator of its own.
    pub fn build(self, device: &Device) -> Result<MemTable> {
        let nodes = Nodes::own(device, self.memory_limit)?;
        self.build_over(nodes)
    }

    /// Builds it on the allocator's device. A node takes one block, and needs 16 bytes of it. As others may take the
    /// allocator's blocks, each write waits for the stream.
    pub fn build_with(self, allocator: Bump) -> Result<MemTable> {
        self.build_over(Nodes::shared(allocator))
    }

    fn build_over(self, bump: Nodes) -> Result<MemTable> {
        // SAFETY: these are the memtable's kernels, which are for strings and a `Bump`.
        let list = unsafe {
            let kernels = Kernels::new(per_backend!(ffi::lw_memtable_cpu, ffi::lw_memtable_cuda));
            self.list(kernels, (None, Scalar::U64), bump, false)
        };
        Ok(MemTable { list: list? })
    }
}
