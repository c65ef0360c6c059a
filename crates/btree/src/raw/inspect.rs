//! Statistics, and checking a copy of the tree on the host. This shares no code with the kernels that it checks.

use std::collections::{HashMap, HashSet};

use lanework_core::raw::Call;
use lanework_core::{Buffer, Error, Phase, Result, View};
use lanework_tile::MAX_ENTRIES;

use super::host_node::Parser;
use super::read::len_of;
use super::{Access, HostKey, HostNode, Log, Tree};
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
    /// The memory of all those nodes, and of string keys, some of which may have been erased.
    pub bytes_in_use: u64,
    /// The memory taken from the device, including all of the allocator's pool even if that is shared.
    pub device_bytes: u64,
}

/// The logged old versions, by handle.
pub type OldVersions = HashMap<u32, HostNode>;

/// A tree, copied to the host.
pub(super) struct HostCopy {
    pub(super) state: lw_tree_state,
    /// The handles and nodes of each level in key order, from the leaves up.
    pub(super) levels: Vec<(Vec<u32>, Vec<HostNode>)>,
    pub(super) old: OldVersions,
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Corrupt(fault())) }
}

/// Checks that a level's nodes tile the key space, are chained in order, and start where their parents say.
fn check_level(level: usize, handles: &[u32], lows: &[HostKey], nodes: &[HostNode]) -> Result<()> {
    let mut expected_low = nodes.first().filter(|node| node.is_first()).map(|node| &node.fences.0);
    for (i, node) in nodes.iter().enumerate() {
        let low = &node.fences.0;
        let place = || format!("node {} of level {level}", handles[i]);
        require(expected_low == Some(low), || format!("{} doesn't start where its neighbour ends", place()))?;
        require(lows.get(i).is_none_or(|listed| listed == low), || {
            format!("{} doesn't start where its parent says", place())
        })?;
        require(node.next == handles.get(i + 1).copied(), || format!("{} has a wrong side link", place()))?;
        require(level == 0 || node.entries.first().is_some_and(|entry| entry.0 == *low), || {
            format!("{} has no child for its start", place())
        })?;
        expected_low = node.next_low.as_ref();
    }
    require(expected_low.is_none(), || format!("level {level} ends before the greatest key"))
}

/// Checks that each inner node is either in use, with its level noted, or listed once as free.
fn check_notes(notes: &[lw_inner_note], host_copy: &HostCopy) -> Result<()> {
    let mut levels = vec![0; notes.len()];
    for (level, (handles, _)) in (0..).zip(&host_copy.levels).skip(1) {
        handles.iter().for_each(|&handle| levels[handle as usize] = level);
    }
    let is_noted = notes.iter().zip(&levels).all(|(note, &level)| (note.level, note.claim) == (level, 0));
    require(is_noted, || "an inner node has a wrong note".into())?;
    let listed = (0u32..).zip(notes).skip(host_copy.state.shape.inner_nodes as usize);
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
        self.shared().readers.wait_until_idle()?;
        access.run_due_upkeep()?;
        access.free_old_versions(true)?;
        let (old_versions, state) = (access.count()?.versions, access.read_state()?);
        let (leaves, inner_nodes) = (state.shape.leaves.into(), state.shape.inner_nodes.into());
        let (block_bytes, blocks) = (self.parts.block_bytes(), self.parts.capacity()?);
        let strings = self.shared().arena.as_ref().map(|arena| arena.lock());
        let (string_bytes, arena_bytes) =
            strings.map_or((0, 0), |arena| (arena.bytes_in_use(), arena.device_bytes()));
        let room = self.shared().room.lock();
        Ok(Stats {
            len: len_of(&state),
            height: state.height + 1,
            leaves,
            inner_nodes,
            old_versions,
            snapshots: self.history().map_or(0, |history| history.snapshots()),
            bytes_in_use: (leaves + old_versions) * block_bytes
                + inner_nodes * room.layout.inner_bytes
                + string_bytes,
            device_bytes: blocks * block_bytes + room.array_bytes() + arena_bytes,
        })
    }

    /// Checks every invariant.
    pub fn validate(&self) -> Result<()> {
        let call = Call::new(self.device(), "BTree::validate")?;
        let access = self.enter(&call, Phase::Exclusive)?;
        let host_copy = access.host_copy()?;
        let (HostCopy { state, levels, old }, (live, leaves)) = (&host_copy, &host_copy.levels[0]);
        let above = &levels[state.height as usize..];
        require(above.iter().all(|level| level.0.len() == 1), || "searches start below the root".into())?;
        let inner_nodes: usize = levels[1..].iter().map(|level| level.0.len()).sum();
        require(inner_nodes == state.shape.inner_nodes as usize, || "inner nodes are miscounted".into())?;
        require(leaves.len() == state.shape.leaves as usize, || "leaves are miscounted".into())?;
        let len: usize = leaves.iter().map(|leaf| leaf.entries.len()).sum();
        require(len as u64 == len_of(state), || format!("{len} pairs are counted as {}", len_of(state)))?;
        require(state.refusals == 0, || "a write found no room after room was made for it".into())?;
        require(bytemuck::bytes_of(&state.steps).iter().all(|&byte| byte == 0), || {
            "a kernel left its steps unfinished".into()
        })?;
        check_notes(&access.copy_array(|room| &room.inner_notes)?, &host_copy)?;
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
    pub(super) fn host_copy(&self) -> Result<HostCopy> {
        let state = self.read_state()?;
        require((1..=LW_TREE_LEVELS).contains(&state.height), || format!("the height is {}", state.height))?;
        let (inner, parser) = (self.copy_array::<u8>(|room| &room.inner_nodes)?, self.parser()?);
        let inner: Vec<_> = inner.chunks_exact(16 * (parser.key.bytes() + 4)).collect();

        let (mut levels, mut handles, mut lows) = (Vec::new(), vec![LW_TREE_LEVELS - 1], Vec::new());
        for level in (1..=LW_TREE_LEVELS as usize).rev() {
            let missing = || Error::Corrupt(format!("level {level} names a node that doesn't exist"));
            let nodes = handles
                .iter()
                .map(|&handle| parser.node(inner.get(handle as usize).ok_or_else(missing)?, MAX_ENTRIES));
            let nodes = nodes.collect::<Result<Vec<_>>>()?;
            check_level(level, &handles, &lows, &nodes)?;
            let children;
            (lows, children) = nodes
                .iter()
                .flat_map(|node| &node.entries)
                .map(|(low, child)| (low.clone(), *child as u32))
                .unzip();
            levels.push((std::mem::replace(&mut handles, children), nodes));
        }
        let leaves = self.copy_leaves(&parser, &handles)?;
        check_level(0, &handles, &lows, &leaves)?;
        levels.push((handles, leaves));
        levels.reverse();

        let logged = match &self.shared.history {
            // SAFETY: the pass is exclusive, and the log has these entries.
            Some(history) => unsafe { history.list_versions(self.device(), self.log_in_use()?) }?,
            None => Vec::new(),
        };
        let old: OldVersions = logged.iter().copied().zip(self.copy_leaves(&parser, &logged)?).collect();
        require(old.len() == logged.len(), || "an old version is logged twice".into())?;
        Ok(HostCopy { state, levels, old })
    }

    fn parser(&self) -> Result<Parser> {
        let arena = self.shared.arena.as_ref().map(|arena| arena.lock());
        let chunks = arena.iter().flat_map(|arena| &arena.chunks);
        let chunks = chunks.map(|chunk| Ok((chunk.as_ptr() as u64, chunk.view().to_vec(self.device())?)));
        Ok(Parser { key: self.shared.key, chunks: chunks.collect::<Result<_>>()? })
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

    fn copy_leaves(&self, parser: &Parser, handles: &[u32]) -> Result<Vec<HostNode>> {
        let (blocks, functions) = (self.parts.capacity()?, self.functions());
        require(handles.iter().all(|&handle| u64::from(handle) < blocks), || {
            "a leaf lies outside the pool".into()
        })?;
        let (handles, leaf_bytes) =
            (Buffer::from_slice(self.device(), handles)?, functions.leaf_bytes as usize);
        // SAFETY: the handles are within the pool, and the call fills the buffer.
        let bytes = unsafe {
            let mut leaves = Buffer::<u8>::uninitialized(self.device(), handles.len() * leaf_bytes)?;
            let (out, count, tree) = (leaves.as_mut_ptr()?.cast(), handles.len() as u64, self.raw_ref());
            self.call.run(|queue| {
                functions.copy_leaves.unwrap()(queue, tree.as_ptr(), handles.as_ptr(), count, out)
            })?;
            leaves.to_vec()?
        };
        bytes
            .chunks_exact(leaf_bytes)
            .map(|leaf| parser.node(leaf, functions.leaf_capacity as usize))
            .collect()
    }
}
