//! Statistics, and checking a copy of the tree on the host. This shares no code with the kernels that it checks.

use std::collections::{HashMap, HashSet};

use lanework_core::raw::Call;
use lanework_core::{Buffer, Error, Phase, Result, View, Word};
use lanework_tile::{MAX_ENTRIES, Node, NodeLayout};

use super::read::len_of;
use super::{Access, Log, Tree};
use crate::ffi::{LW_TREE_LEVELS, lw_inner_note, lw_tree_state};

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

/// A node that has been copied to the host and checked, with its words widened.
#[derive(Debug, Clone)]
pub struct HostNode {
    /// The key and value of each slot before the fences. Those past the entries are unused, or the history's.
    pub slots: [(u64, u64); MAX_ENTRIES],
    /// The least and greatest key that belong in it.
    pub fences: (u64, u64),
    /// Whether that is the greatest of all.
    pub is_last: bool,
    count: usize,
    next: Option<u32>,
}

impl HostNode {
    pub(super) fn entries(&self) -> &[(u64, u64)] {
        &self.slots[..self.count]
    }

    fn parse(bytes: &[u8], (key_bytes, value_bytes): (usize, usize), capacity: usize) -> Result<Self> {
        fn parse_as<K: Word, V: Word>(bytes: &[u8], capacity: usize) -> Result<HostNode> {
            let node: Node<K, V> = bytemuck::pod_read_unaligned(bytes);
            node.check(capacity)?;
            let (low, high) = node.fences();
            Ok(HostNode {
                slots: std::array::from_fn(|slot| (node.slot(slot).0.widen(), node.slot(slot).1.widen())),
                fences: (low.widen(), high.widen()),
                is_last: high == K::MAX,
                count: node.keys().len(),
                next: node.next(),
            })
        }
        match (key_bytes, value_bytes) {
            (4, 4) => parse_as::<u32, u32>(bytes, capacity),
            (4, _) => parse_as::<u32, u64>(bytes, capacity),
            (_, 4) => parse_as::<u64, u32>(bytes, capacity),
            _ => parse_as::<u64, u64>(bytes, capacity),
        }
    }
}

/// The logged old versions, by handle.
pub type OldVersions = HashMap<u32, HostNode>;

/// A tree, copied to the host.
pub(super) struct Dump {
    pub(super) state: lw_tree_state,
    /// The handles and nodes of each level in key order, from the leaves up.
    pub(super) levels: Vec<(Vec<u32>, Vec<HostNode>)>,
    pub(super) old: OldVersions,
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Corrupt(fault())) }
}

/// Checks that a level's nodes tile the key space, are chained in order, and start where their parents say.
fn check_level(level: usize, handles: &[u32], lows: &[u64], nodes: &[HostNode]) -> Result<()> {
    let mut expected_low = Some(0);
    for (i, node) in nodes.iter().enumerate() {
        let (low, high) = node.fences;
        let place = || format!("node {} of level {level}", handles[i]);
        require(expected_low == Some(low), || format!("{} doesn't start where its neighbour ends", place()))?;
        require(low == lows[i], || format!("{} doesn't start where its parent says", place()))?;
        require(node.next == handles.get(i + 1).copied(), || format!("{} has a wrong side link", place()))?;
        require(level == 0 || node.entries().first().is_some_and(|entry| entry.0 == low), || {
            format!("{} has no child for its start", place())
        })?;
        expected_low = (!node.is_last).then(|| high + 1);
    }
    require(expected_low.is_none(), || format!("level {level} ends before the greatest key"))
}

/// Checks that each inner node is either in use, with its level noted, or listed once as free.
fn check_notes(notes: &[lw_inner_note], dump: &Dump) -> Result<()> {
    let mut levels = vec![0; notes.len()];
    for (level, (handles, _)) in (0..).zip(&dump.levels).skip(1) {
        handles.iter().for_each(|&handle| levels[handle as usize] = level);
    }
    let is_noted = notes.iter().zip(&levels).all(|(note, &level)| (note.level, note.claim) == (level, 0));
    require(is_noted, || "an inner node has a wrong note".into())?;
    let listed = (0u32..).zip(notes).skip(dump.state.shape.inner_nodes as usize);
    let mut free = listed.map(|(nth, note)| nth.wrapping_add(note.free_offset) as usize);
    let are_free =
        free.all(|handle| levels.get_mut(handle).is_some_and(|level| std::mem::replace(level, 1) == 0));
    require(are_free, || "an inner node is listed as free while in use, or twice".into())
}

impl Tree {
    /// Frees old versions that nobody sees, and counts the rest.
    pub fn stats(&self) -> Result<Stats> {
        let call = Call::new(self.device(), "BTree::stats")?;
        let access = self.enter(&call, Phase::Exclusive)?;
        access.tidy()?;
        access.free_unseen(true)?;
        let (old_versions, state) = (access.count()?.versions, access.read_state()?);
        let (leaves, inner_nodes) = (state.shape.leaves.into(), state.shape.inner_nodes.into());
        let (block_bytes, blocks) = (self.parts.block_bytes(), self.parts.capacity()?);
        let room = self.shared().room.lock();
        Ok(Stats {
            len: len_of(&state),
            height: state.height + 1,
            leaves,
            inner_nodes,
            old_versions,
            snapshots: self.history().map_or(0, |history| history.snapshots()),
            bytes_in_use: (leaves + old_versions) * block_bytes + inner_nodes * room.layout.inner_bytes,
            device_bytes: blocks * block_bytes + room.array_bytes(),
        })
    }

    /// Checks every invariant.
    pub fn validate(&self) -> Result<()> {
        let call = Call::new(self.device(), "BTree::validate")?;
        let access = self.enter(&call, Phase::Exclusive)?;
        let dump = access.dump()?;
        let (Dump { state, levels, old }, (live, leaves)) = (&dump, &dump.levels[0]);
        let above = &levels[state.height as usize..];
        require(above.iter().all(|level| level.0.len() == 1), || "searches start below the root".into())?;
        let inner_nodes: usize = levels[1..].iter().map(|level| level.0.len()).sum();
        require(inner_nodes == state.shape.inner_nodes as usize, || "inner nodes are miscounted".into())?;
        require(leaves.len() == state.shape.leaves as usize, || "leaves are miscounted".into())?;
        let len: usize = leaves.iter().map(|leaf| leaf.count).sum();
        require(len as u64 == len_of(state), || format!("{len} pairs are counted as {}", len_of(state)))?;
        require(state.refusals == 0, || "a write found no room after room was made for it".into())?;
        require(bytemuck::bytes_of(&state.steps).iter().all(|&byte| byte == 0), || {
            "a kernel left its steps unfinished".into()
        })?;
        check_notes(&access.copy_array(|room| &room.inner_notes)?, &dump)?;
        let live: HashSet<_> = if old.is_empty() { HashSet::new() } else { live.iter().collect() };
        require(old.keys().all(|handle| !live.contains(handle)), || {
            "a live leaf is also an old version".into()
        })?;
        let Some(history) = self.history() else { return Ok(()) };
        // SAFETY: the pass is exclusive, and the log has these entries.
        unsafe { history.validate(self.device(), access.log_in_use()?, leaves, old) }
    }
}

impl Access<'_, '_> {
    /// Exclusive: copies the tree, checking each level before it follows that level's handles.
    pub(super) fn dump(&self) -> Result<Dump> {
        let state = self.read_state()?;
        require((1..=LW_TREE_LEVELS).contains(&state.height), || format!("the height is {}", state.height))?;
        let (inner, widths) =
            (self.copy_array::<u8>(|room| &room.inner_nodes)?, (self.shared.key.bytes(), 4));
        let inner: Vec<_> = inner.chunks_exact(16 * (widths.0 + widths.1)).collect();

        let (mut levels, mut handles, mut lows) = (Vec::new(), vec![LW_TREE_LEVELS - 1], vec![0]);
        for level in (1..=LW_TREE_LEVELS as usize).rev() {
            let missing = || Error::Corrupt(format!("level {level} names a node that doesn't exist"));
            let nodes = handles.iter().map(|&handle| {
                HostNode::parse(inner.get(handle as usize).ok_or_else(missing)?, widths, MAX_ENTRIES)
            });
            let nodes = nodes.collect::<Result<Vec<_>>>()?;
            check_level(level, &handles, &lows, &nodes)?;
            let children;
            (lows, children) =
                nodes.iter().flat_map(HostNode::entries).map(|&(low, child)| (low, child as u32)).unzip();
            levels.push((std::mem::replace(&mut handles, children), nodes));
        }
        let leaves = self.copy_leaves(&handles)?;
        check_level(0, &handles, &lows, &leaves)?;
        levels.push((handles, leaves));
        levels.reverse();

        let logged = match &self.shared.history {
            // SAFETY: the pass is exclusive, and the log has these entries.
            Some(history) => unsafe { history.list_versions(self.device(), self.log_in_use()?) }?,
            None => Vec::new(),
        };
        let old: OldVersions = logged.iter().copied().zip(self.copy_leaves(&logged)?).collect();
        require(old.len() == logged.len(), || "an old version is logged twice".into())?;
        Ok(Dump { state, levels, old })
    }

    fn log_in_use(&self) -> Result<Log> {
        let entries = self.count()?.versions;
        Ok(Log { entries, ..self.shared.room.lock().log() })
    }

    fn copy_array<T: bytemuck::Pod>(
        &self,
        array: impl Fn(&super::Room) -> &lanework_core::raw::Storage,
    ) -> Result<Vec<T>> {
        let room = self.shared.room.lock();
        let array = array(&room);
        // SAFETY: the pass is exclusive, and any bytes are legal.
        unsafe { View::from_raw_parts(array.address() as *const T, array.usable() / size_of::<T>()) }
            .to_vec(self.device())
    }

    fn copy_leaves(&self, handles: &[u32]) -> Result<Vec<HostNode>> {
        let (blocks, functions) = (self.parts.capacity()?, self.functions());
        require(handles.iter().all(|&handle| u64::from(handle) < blocks), || {
            "a leaf lies outside the pool".into()
        })?;
        let (handles, leaf_bytes) =
            (Buffer::from_slice(self.device(), handles)?, functions.leaf_bytes as usize);
        // SAFETY: the handles are within the pool, and the call fills the buffer.
        let bytes = unsafe {
            let mut leaves = Buffer::<u8>::uninitialized(self.device(), handles.len() * leaf_bytes)?;
            let (out, count, tree) = (leaves.as_mut_ptr()?.cast(), handles.len() as u64, self.words());
            self.call.run(|queue| {
                functions.copy_leaves.unwrap()(queue, tree.as_ptr(), handles.as_ptr(), count, out)
            })?;
            leaves.to_vec()?
        };
        let widths = (self.shared.key.bytes(), self.shared.value.bytes());
        bytes
            .chunks_exact(leaf_bytes)
            .map(|leaf| HostNode::parse(leaf, widths, functions.leaf_capacity as usize))
            .collect()
    }
}
