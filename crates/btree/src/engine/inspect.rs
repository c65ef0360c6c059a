//! Statistics, and checking a copy of the tree on the host. This shares no code with the kernels that it checks.

use std::collections::{HashMap, HashSet};

use lanework_core::{Buffer, Error, Key, Phase, Result, Value, Word};
use lanework_epoch::Reclaimer;
use lanework_slab::Allocator;
use lanework_tile::{MAX_ENTRIES, Node, NodeLayout};

use super::read::len_of;
use super::{Engine, History, Urgency};
use crate::ffi::{LW_TREE_LEVELS, lw_tree_state};

/// A tree's size and memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The pairs.
    pub len: u64,
    /// The levels, leaves included.
    pub height: u32,
    /// The live leaves.
    pub leaves: u64,
    /// The nodes above them.
    pub inner_nodes: u64,
    /// The old versions of leaves that snapshots keep.
    pub old_versions: u64,
    /// The snapshots that the host holds.
    pub snapshots: u64,
    /// The memory of all those nodes.
    pub bytes_in_use: u64,
    /// The memory taken from the device, including all of the allocator's pool even if that is shared.
    pub device_bytes: u64,
}

/// The logged old versions, by handle.
pub type OldVersions<K, V> = HashMap<u32, Node<K, V>>;

/// A tree, copied to the host.
pub(super) struct Dump<K, V> {
    pub(super) state: lw_tree_state,
    pub(super) inner: Vec<Node<K, u32>>,
    /// The handles of each level in key order, from the leaves up.
    pub(super) levels: Vec<Vec<u32>>,
    pub(super) leaves: Vec<Node<K, V>>,
    pub(super) old: OldVersions<K, V>,
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Corrupt(fault())) }
}

/// Checks that a level's nodes tile the key space, are chained in order, and start where their parents say.
fn check_level<N: NodeLayout>(
    level: usize,
    handles: &[u32],
    lows: &[N::Key],
    nodes: &[N],
    capacity: usize,
) -> Result<()> {
    let mut expected_low = Some(0);
    for (i, node) in nodes.iter().enumerate() {
        node.check(capacity)?;
        let (low, high) = node.fences();
        let place = || format!("node {} of level {level}", handles[i]);
        require(expected_low == Some(low.widen()), || {
            format!("{} doesn't start where its neighbour ends", place())
        })?;
        require(low == lows[i], || format!("{} doesn't start where its parent says", place()))?;
        require(node.next() == handles.get(i + 1).copied(), || format!("{} has a wrong side link", place()))?;
        require(level == 0 || node.keys().first() == Some(&low), || {
            format!("{} has no child for its start", place())
        })?;
        expected_low = (high != N::Key::MAX).then(|| high.widen() + 1);
    }
    require(expected_low.is_none(), || format!("level {level} ends before the greatest key"))
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Engine<K, V, H, A, R> {
    /// Frees old versions that nobody sees, and counts the rest.
    pub fn stats(&self) -> Result<Stats> {
        let _pass = self.enter(Phase::Exclusive)?;
        self.tidy()?;
        self.free_unseen(Urgency::Now)?;
        let (state, pool) = (self.read_state()?, self.allocator.stats()?);
        let (old_versions, log_bytes) = self.history().count_versions(self.device())?;
        let (leaves, inner_nodes) = (state.shape.leaves.into(), state.shape.inner_nodes.into());
        let (block_bytes, inner_bytes) =
            (self.allocator.block_bytes() as u64, size_of::<Node<K::Bits, u32>>() as u64);
        let index_bytes = self.shared.books.lock().inner_nodes.len() as u64;
        Ok(Stats {
            len: len_of(&state),
            height: state.height + 1,
            leaves,
            inner_nodes,
            old_versions,
            snapshots: self.history().snapshots(),
            bytes_in_use: (leaves + old_versions) * block_bytes + inner_nodes * inner_bytes,
            device_bytes: pool.capacity * block_bytes + index_bytes + log_bytes,
        })
    }

    /// Checks every invariant.
    pub fn validate(&self) -> Result<()> {
        let _pass = self.enter(Phase::Exclusive)?;
        let Dump { state, levels, leaves, old, .. } = self.dump()?;
        let above = &levels[state.height as usize..];
        require(above.iter().all(|level| level.len() == 1), || "searches start below the root".into())?;
        let inner_nodes: usize = levels[1..].iter().map(Vec::len).sum();
        require(inner_nodes == state.shape.inner_nodes as usize, || "inner nodes are miscounted".into())?;
        require(leaves.len() == state.shape.leaves as usize, || "leaves are miscounted".into())?;
        let len: usize = leaves.iter().map(|leaf| leaf.keys().len()).sum();
        require(len as u64 == len_of(&state), || format!("{len} pairs are counted as {}", len_of(&state)))?;
        require(state.refusals == 0, || "a write found no room after room was made for it".into())?;
        let live: HashSet<_> = if old.is_empty() { HashSet::new() } else { levels[0].iter().collect() };
        require(old.keys().all(|handle| !live.contains(handle)), || {
            "a live leaf is also an old version".into()
        })?;
        old.values().try_for_each(|version| version.check(H::LEAF_CAPACITY))?;
        self.history().validate(self.device(), &leaves, &old)
    }

    /// Exclusive: copies the tree, checking each level before it follows that level's handles.
    pub(super) fn dump(&self) -> Result<Dump<K::Bits, V::Bits>> {
        let state = self.read_state()?;
        require((1..=LW_TREE_LEVELS).contains(&state.height), || format!("the height is {}", state.height))?;
        let inner: Vec<Node<K::Bits, u32>> = {
            let books = self.shared.books.lock();
            let bytes = state.shape.inner_nodes as usize * size_of::<Node<K::Bits, u32>>();
            require(bytes <= books.inner_nodes.len(), || "the inner nodes overrun their array".into())?;
            bytemuck::pod_collect_to_vec(&books.inner_nodes.slice(..bytes).to_vec(self.device())?)
        };

        let (mut levels, mut lows) = (vec![vec![LW_TREE_LEVELS - 1]], vec![Word::narrow(0)]);
        for level in (1..=LW_TREE_LEVELS as usize).rev() {
            let handles = &levels[levels.len() - 1];
            let nodes: Option<Vec<_>> =
                handles.iter().map(|&handle| inner.get(handle as usize).copied()).collect();
            let nodes = nodes
                .ok_or_else(|| Error::Corrupt(format!("level {level} names a node that doesn't exist")))?;
            check_level(level, handles, &lows, &nodes, MAX_ENTRIES)?;
            lows = nodes.iter().flat_map(|node| node.keys()).copied().collect();
            levels.push(nodes.iter().flat_map(|node| node.values()).copied().collect());
        }
        levels.reverse();

        let leaves = self.copy_leaves(&levels[0])?;
        check_level(0, &levels[0], &lows, &leaves, H::LEAF_CAPACITY)?;
        let logged = self.history().list_versions(self.device())?;
        let old: OldVersions<_, _> = logged.iter().copied().zip(self.copy_leaves(&logged)?).collect();
        require(old.len() == logged.len(), || "an old version is logged twice".into())?;
        Ok(Dump { state, inner, levels, leaves, old })
    }

    fn copy_leaves(&self, handles: &[u32]) -> Result<Vec<Node<K::Bits, V::Bits>>> {
        let capacity = self.allocator.stats()?.capacity;
        require(handles.iter().all(|&handle| u64::from(handle) < capacity), || {
            "a leaf lies outside the pool".into()
        })?;
        let handles = Buffer::from_slice(self.device(), handles)?;
        // SAFETY: the handles are within the pool, and the call fills the buffer.
        unsafe {
            let mut leaves = Buffer::<Node<K::Bits, V::Bits>>::uninitialized(self.device(), handles.len())?;
            let (out, count) = (leaves.as_mut_ptr()?.cast(), handles.len() as u64);
            self.at_site(|site| {
                site.queue.run(|queue| {
                    site.functions.copy_leaves.unwrap()(queue, site.tree, handles.as_ptr(), count, out)
                })
            })?;
            leaves.to_vec()
        }
    }
}
