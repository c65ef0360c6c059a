//! Making room. Nothing grows inside a kernel, so the host provides for a batch's worst case first, and keeps a
//! credit of writes that need no further check.

use lanework_core::{Buffer, Device, Key, Phase, Result, Value};
use lanework_epoch::Reclaimer;
use lanework_slab::{Allocator, Blocks};
use lanework_tile::Node;

use super::{Assemble, Engine, History};
use crate::ffi::LW_TREE_LEVELS;

/// After a split, a leaf takes at least this many inserts to split again, and an inner node has more children.
const LEAST_FANOUT: u64 = 6;

pub(super) struct Books {
    pub(super) inner_nodes: Buffer<u8>,
    /// The leaves that `inner_nodes` can index, however they arrive.
    pub(super) leaf_budget: u64,
    /// The number of leaves when the host last knew it.
    pub(super) leaves: u64,
    /// At least the inserts since then.
    inserts_since: u64,
    /// Writes that can't exhaust the leaf budget.
    pub(super) credit: u64,
    /// Whether the pool also holds the blocks for the credit.
    pub(super) credit_has_blocks: bool,
    /// At most the free blocks of a pool that is the tree's own.
    pub(super) spare_blocks: u64,
    /// The blocks that open concurrent scopes are counting on.
    pub(super) blocks_promised: u64,
    /// At least the keys erased since the host last looked for thin leaves.
    pub(super) erased: u64,
    pub(super) may_have_retired: bool,
    pub(super) is_planted: bool,
}

impl Books {
    pub(super) fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            inner_nodes: Buffer::zeroed(device, 0)?,
            leaf_budget: 0,
            leaves: 1,
            inserts_since: 0,
            credit: 0,
            credit_has_blocks: false,
            spare_blocks: 0,
            blocks_promised: 0,
            erased: 0,
            may_have_retired: false,
            is_planted: false,
        })
    }

    pub(super) fn set_leaves(&mut self, leaves: u64) {
        (self.leaves, self.inserts_since) = (leaves, 0);
    }

    /// The most leaves that there can be after this many more inserts.
    pub(super) fn most_leaves_after(&self, inserts: u64) -> u64 {
        self.leaves.saturating_add(most_splits(self.inserts_since.saturating_add(inserts), self.leaves))
    }

    pub(super) fn spend(&mut self, writes: u64) -> bool {
        self.inserts_since = self.inserts_since.saturating_add(writes);
        self.spare_blocks = 0;
        self.credit.checked_sub(writes).map(|left| self.credit = left).is_some()
    }
}

/// The most leaves that this many inserts can add: each present leaf may be full, and the rest must fill again.
pub(super) fn most_splits(inserts: u64, leaves: u64) -> u64 {
    inserts.min(leaves.saturating_add(inserts / LEAST_FANOUT))
}

const fn inner_node_bytes<K: Key>() -> u64 {
    size_of::<Node<K::Bits, u32>>() as u64
}

/// All the memory that a tree may need for each block of its pool.
pub fn bytes_per_leaf<T: Assemble>() -> u64 {
    const POOL_BOOKKEEPING: u64 = 5;
    let index = inner_node_bytes::<T::Key>().div_ceil(LEAST_FANOUT);
    T::LEAF_BYTES as u64 + POOL_BOOKKEEPING + index + T::History::BYTES_PER_VERSION
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Engine<K, V, H, A, R> {
    /// Takes memory for about this many more pairs.
    pub fn reserve(&self, pairs: u64) -> Result<()> {
        // Random inserts leave leaves about 70% full, and ascending ones in a kernel, half full.
        let added = pairs.div_ceil(H::LEAF_CAPACITY as u64 / 2);
        if added == 0 {
            return Ok(());
        }
        let _pass = self.enter(Phase::Exclusive)?;
        self.allocator.reserve(added)?;
        self.budget_leaves(self.count_leaves()? + added)
    }

    /// Exclusive: asks the device.
    pub(super) fn count_leaves(&self) -> Result<u64> {
        let leaves = self.read_state()?.shape.leaves.into();
        self.shared.books.lock().set_leaves(leaves);
        Ok(leaves)
    }

    /// Exclusive: lets the index hold this many leaves, or all that the pool can have.
    pub(super) fn budget_leaves(&self, leaves: u64) -> Result<()> {
        let mut books = self.shared.books.lock();
        let limit = self.allocator.limit();
        if leaves.min(limit) > books.leaf_budget {
            let budget = leaves.max(books.leaf_budget + books.leaf_budget / 2).min(limit);
            // Each level's leftmost node always exists, and its rightmost may be nearly empty.
            let nodes = budget.div_ceil(LEAST_FANOUT) + 2 * u64::from(LW_TREE_LEVELS);
            books.inner_nodes =
                books.inner_nodes.resized(self.device(), (nodes * inner_node_bytes::<K>()) as usize)?;
            books.leaf_budget = budget;
        }
        Ok(())
    }

    /// Exclusive: blocks for a bulk edit, if possible without waiting for the device.
    pub(super) fn take_blocks(&self, count: u64) -> Result<Blocks<A>> {
        let mut books = self.shared.books.lock();
        if self.shared.owns_pool && books.spare_blocks < count && count <= self.allocator.limit() {
            books.spare_blocks = self.allocator.make_room(count)?;
        }
        books.credit = 0;
        let Some(left) = books.spare_blocks.checked_sub(count) else {
            return self.allocator.allocate(count as usize);
        };
        books.spare_blocks = left;
        // SAFETY: the blocks were free, nothing else uses the pool, and the gate keeps the tree's own kernels out.
        unsafe { self.allocator.allocate_unchecked(count as usize) }
    }

    /// Exclusive: replaces the credit by one of this many writes. Returns the leaves that they may add.
    pub(super) fn renew_credit(&self, writes: u64) -> Result<u64> {
        let leaves = self.count_leaves()?;
        let splits = most_splits(writes, leaves);
        self.budget_leaves(leaves.saturating_add(splits))?;
        let mut books = self.shared.books.lock();
        (books.credit, books.credit_has_blocks) = (writes, false);
        Ok(splits)
    }

    /// Exclusive: whether this many writes are now sure to find room, whatever their keys.
    pub(super) fn assure(&self, writes: u64) -> Result<bool> {
        // Others may drain a shared pool between this call and the kernel.
        if !self.shared.owns_pool {
            return Ok(false);
        }
        let is_covered = {
            let books = self.shared.books.lock();
            books.credit_has_blocks && books.credit >= writes
        };
        let ample = (16 * writes).max(1024).max(self.shared.books.lock().leaves.min(1 << 16));
        if !(is_covered || self.renew_credit_with_blocks(ample)? || self.renew_credit_with_blocks(writes)?) {
            return Ok(false);
        }
        if self.history().may_log() {
            self.history().secure(self.device(), writes, self.allocator.limit())?;
        }
        Ok(self.shared.books.lock().spend(writes))
    }

    fn renew_credit_with_blocks(&self, writes: u64) -> Result<bool> {
        let blocks = self.renew_credit(writes)? + if H::VERSIONED { writes } else { 0 };
        let has_blocks = self.allocator.make_room(blocks)? >= blocks;
        self.shared.books.lock().credit_has_blocks = has_blocks;
        Ok(has_blocks)
    }
}
