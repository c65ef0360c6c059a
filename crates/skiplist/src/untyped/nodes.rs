//! The allocator of a list's nodes, which is the list's own or one that others share.

use std::sync::Arc;

use lanework_core::{Buffer, Device, Result};
use lanework_slab::{Allocator, Bump};

use crate::ffi::{LW_SKIPLIST_LEVELS, LW_SKIPLIST_NODE_BYTES};

/// What a list needs of an [`Allocator`], without its type.
pub(crate) trait AnyAllocator: Send + Sync {
    fn on(&self, device: &Device) -> Result<Arc<dyn AnyAllocator>>;
    fn device(&self) -> &Device;
    fn device_ref(&self) -> Vec<u64>;
    fn block_bytes(&self) -> usize;
    fn capacity(&self) -> Result<u64>;
    fn make_room(&self, blocks: u64) -> Result<u64>;
    fn reserve(&self, blocks: u64) -> Result<()>;
    fn allocate(&self, count: usize) -> Result<Buffer<u32>>;
}

struct Erased<A>(A);

impl<A: Allocator> AnyAllocator for Erased<A> {
    fn on(&self, device: &Device) -> Result<Arc<dyn AnyAllocator>> {
        Ok(Arc::new(Self(self.0.on(device)?)))
    }

    fn device(&self) -> &Device {
        self.0.device()
    }

    fn device_ref(&self) -> Vec<u64> {
        bytemuck::cast_slice(&[self.0.device_ref()]).to_vec()
    }

    fn block_bytes(&self) -> usize {
        self.0.block_bytes()
    }

    fn capacity(&self) -> Result<u64> {
        Ok(self.0.stats()?.capacity)
    }

    fn make_room(&self, blocks: u64) -> Result<u64> {
        self.0.make_room(blocks)
    }

    fn reserve(&self, blocks: u64) -> Result<()> {
        self.0.reserve(blocks)
    }

    fn allocate(&self, count: usize) -> Result<Buffer<u32>> {
        self.0.allocate_handles(count)
    }
}

/// Where a list's nodes come from, on one stream.
#[derive(Clone)]
pub(crate) struct Nodes {
    allocator: Arc<dyn AnyAllocator>,
    /// The same, if the list has it to itself. Only then can the host know its free blocks without waiting.
    pub(super) own: Option<Bump>,
}

impl Nodes {
    pub(crate) fn own(device: &Device, memory_limit: u64) -> Result<Self> {
        let node_bytes = u64::from(LW_SKIPLIST_NODE_BYTES);
        // SAFETY: a list grows only in its exclusive phase unless it is pinned, takes a new ref for each launch, and waits
        // for its work when it is dropped.
        let own =
            unsafe { Bump::private(device, node_bytes as usize, memory_limit / node_bytes, memory_limit) }?;
        if memory_limit != u64::MAX {
            // Just the heads. The pool's own first step could take all of a small limit from the arena.
            own.pool().grow_to(LW_SKIPLIST_LEVELS.into())?;
        }
        Ok(Self { own: Some(own.clone()), ..Self::shared(own) })
    }

    pub(crate) fn shared(allocator: impl Allocator) -> Self {
        Self { allocator: Arc::new(Erased(allocator)), own: None }
    }

    pub(crate) fn are_own(&self) -> bool {
        self.own.is_some()
    }

    pub(super) fn on(&self, device: &Device) -> Result<Self> {
        let own = self.own.as_ref().map(|own| own.on(device)).transpose()?;
        Ok(Self { allocator: self.allocator.on(device)?, own })
    }
}

impl std::ops::Deref for Nodes {
    type Target = dyn AnyAllocator;

    fn deref(&self) -> &Self::Target {
        &*self.allocator
    }
}
