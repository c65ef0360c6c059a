//! The host's side of both trees, for any types and parts. The public trees are thin typed wrappers over [`Tree`].

mod arena;
mod domain;
mod edit;
mod erase_range;
mod graphviz;
mod history;
mod host_node;
mod inspect;
mod keys;
mod mix;
mod parts;
mod quota;
mod read;
mod readers;
mod rebuild;
mod results;
mod room;
mod scopes;
mod spare_room;
mod undoable;
mod upkeep;
mod write;

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use arena::Arena;
pub use domain::{Before, Domain, Membership};
pub use history::{History, Log, Moment, PointInTime};
pub use host_node::{HostKey, HostNode};
pub use inspect::{OldVersions, Stats};
pub use keys::unpack;
use lanework_core::raw::{Call, Column, KeyType, RawKeys, Scalar, check_length, release_outside_capture};
use lanework_core::sync::Mutex;
use lanework_core::{Buffer, Device, Error, Gate, Pass, Phase, Result};
use lanework_slab::Pool;
pub use mix::{KeptSnapshots, RawAnswers, RawOperations};
use parts::Parts;
pub(crate) use parts::shipped;
pub use parts::{Shipped, TreeRef, TreeType};
pub use read::{Fold, Reads};
use readers::Readers;
pub use results::{RawEntries, RawRows, RawValues};
pub use room::Bounds;
use room::Room;

use crate::ffi::{lw_tree, lw_tree_batch, lw_tree_functions, lw_tree_state};

// SAFETY: a table is a constant, and its one pointer is to another.
unsafe impl Sync for lw_tree_functions {}

/// A handle to a tree, on one stream.
#[derive(Clone)]
pub struct Tree {
    owner: Arc<Owner>,
    /// On this handle's stream.
    parts: Arc<dyn Parts>,
}

/// What all handles of a tree share. The gate orders all use of its device memory.
struct Shared {
    gate: Arc<Gate>,
    functions: &'static lw_tree_functions,
    readers: Readers,
    domain: Option<Membership>,
    /// If the keys are strings.
    arena: Option<Mutex<Arena>>,
    key: KeyType,
    value: Scalar,
    state: Buffer<lw_tree_state>,
    room: Mutex<Room>,
    history: Option<Box<dyn History>>,
    /// If nothing else allocates from the allocator, so that the tree can count on its room.
    own_pool: Option<Pool>,
    parts: Arc<dyn Parts>,
    /// The graphs that use the tree, and those of them that write it.
    graphs: AtomicUsize,
    writing_graphs: AtomicUsize,
}

/// Lets the last handle's drop put the tree's end off, if a stream is being captured.
struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        let shared = self.0.clone();
        release_outside_capture(&shared.parts.device().clone(), move |device| {
            // If the device has failed, the blocks leak, which harms nobody's data.
            let is_unread = shared.readers.wait_until_idle().is_ok();
            let _ = shared.give_blocks_back(device);
            if !is_unread || shared.gate.wait_until_idle().is_err() {
                std::mem::forget(shared);
            }
        });
    }
}

/// Keeps a tree alive, and in place, for as long as a graph can use it.
struct InGraph {
    owner: Arc<Owner>,
    writes: bool,
}

impl Drop for InGraph {
    fn drop(&mut self) {
        self.owner.0.graphs.fetch_sub(1, Ordering::Relaxed);
        self.owner.0.writing_graphs.fetch_sub(self.writes.into(), Ordering::Relaxed);
    }
}

/// A tree as C++ takes it: an `lw_tree`, and the refs of its history, allocator and reclaimer.
#[derive(Clone)]
pub struct RawRef(Vec<u64>);

impl RawRef {
    /// Valid while the pass under which it was made lasts, and no room is made.
    pub fn as_ptr(&self) -> *const c_void {
        self.0.as_ptr().cast()
    }

    fn head(&mut self) -> &mut lw_tree {
        bytemuck::from_bytes_mut(&mut bytemuck::cast_slice_mut(&mut self.0)[..size_of::<lw_tree>()])
    }
}

/// A call on a tree, under a pass of its gate.
pub struct Access<'a, 'c> {
    shared: &'a Shared,
    parts: &'a dyn Parts,
    /// The call.
    pub call: &'a Call<'c>,
    /// None for a snapshot's read beside writers.
    phase: Option<Phase>,
    keeps_readers_out: Cell<bool>,
    is_undoable: Cell<bool>,
    /// Of a gate, and of the domain's turn.
    _passes: (Pass<'a>, Option<Pass<'a>>),
}

impl Tree {
    /// The same tree on another stream.
    pub fn on(&self, device: &Device) -> Result<Self> {
        if self.history().is_some() && !device.is_same_stream(self.device()) {
            self.shared().readers.expect_other_streams();
        }
        Ok(Self { owner: self.owner.clone(), parts: self.parts.on(device)? })
    }

    /// This handle's device and stream.
    pub fn device(&self) -> &Device {
        self.parts.device()
    }

    /// The versioning policy, if it has one.
    pub fn history(&self) -> Option<&dyn History> {
        self.shared().history.as_deref()
    }

    /// Whether both are handles to one tree.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.owner, &other.owner)
    }

    /// Whether a graph can write it.
    pub fn has_writing_graphs(&self) -> bool {
        self.shared().has_writing_graphs()
    }

    /// The types of its keys and values.
    pub fn types(&self) -> (KeyType, Scalar) {
        (self.shared().key, self.shared().value)
    }

    /// Takes a pass. Under capture, it also ties the tree to the graph.
    pub fn enter<'a, 'c>(&'a self, call: &'a Call<'c>, phase: Phase) -> Result<Access<'a, 'c>> {
        call.device().check_same_memory(self.device())?;
        let shared = self.shared();
        // A graph's kernels get fixed addresses, and to fix them is to move the tree once.
        if call.is_captured() {
            if shared.domain.is_some() {
                call.refuse_capture(" of a store's tree")?;
            }
            shared.graphs.fetch_add(1, Ordering::Relaxed);
            shared.writing_graphs.fetch_add((phase != Phase::Read).into(), Ordering::Relaxed);
            let in_graph = Arc::new(InGraph { owner: self.owner.clone(), writes: phase != Phase::Read });
            self.prepare_for_graph(call, phase)?;
            call.hold_for_graph(&in_graph)?;
        }
        shared.enter(&*self.parts, call, phase)
    }

    /// Takes a pass to read, unless that takes longer than `timeout`.
    pub fn enter_to_read_within<'a, 'c>(
        &'a self,
        call: &'a Call<'c>,
        timeout: Duration,
    ) -> Result<Option<Access<'a, 'c>>> {
        call.device().check_same_memory(self.device())?;
        let Some(pass) = call.enter_within(&self.shared().gate, Phase::Read, timeout)? else {
            return Ok(None);
        };
        let access = Access::new(self.shared(), &*self.parts, call, Some(Phase::Read), (pass, None));
        access.open_to_readers_if_wanted()?;
        Ok(Some(access))
    }

    fn shared(&self) -> &Shared {
        &self.owner.0
    }
}

impl Shared {
    /// Makes a batch's columns readable, with their lengths and types checked.
    fn batch<'c>(
        &self,
        call: &Call<'c>,
        keys: RawKeys<'c>,
        values: Option<Column<'c>>,
        ends: Option<RawKeys<'c>>,
    ) -> Result<lw_tree_batch> {
        check_length("values", values.map(|column| column.len()), keys.len())?;
        check_length("range ends", ends.map(|column| column.len()), keys.len())?;
        if self.arena.is_some() {
            call.refuse_capture(" of strings")?;
        }
        let values = values.map(|values| call.input(values.holding(self.value)?)).transpose()?;
        Ok(lw_tree_batch {
            kinds: std::ptr::null(),
            keys: keys::input(call, self.key, keys)?,
            values: values.map_or(std::ptr::null(), |values| values.cast()),
            ends: ends.map_or(Ok(std::ptr::null()), |ends| keys::input(call, self.key, ends))?,
            count: keys.len() as u64,
            order: self.key.order(),
        })
    }

    fn enter<'a, 'c>(
        &'a self,
        parts: &'a dyn Parts,
        call: &'a Call<'c>,
        phase: Phase,
    ) -> Result<Access<'a, 'c>> {
        let turn = match &self.domain {
            Some((domain, number)) if phase != Phase::Read => {
                domain.recover_room(call.device())?;
                domain.begin_write(*number)?
            }
            _ => None,
        };
        let access = Access::new(self, parts, call, Some(phase), (call.enter(&self.gate, phase)?, turn));
        if phase != Phase::Concurrent && !call.is_captured() {
            access.open_to_readers_if_wanted()?;
        }
        Ok(access)
    }

    /// Exclusive, for a thread that has the domain's turn but no transaction yet.
    fn enter_with_turn_taken<'a, 'c>(
        &'a self,
        parts: &'a dyn Parts,
        call: &'a Call<'c>,
    ) -> Result<Access<'a, 'c>> {
        Ok(Access::new(
            self,
            parts,
            call,
            Some(Phase::Exclusive),
            (call.enter(&self.gate, Phase::Exclusive)?, None),
        ))
    }

    fn has_writing_graphs(&self) -> bool {
        self.writing_graphs.load(Ordering::Relaxed) > 0
    }

    fn has_graphs(&self) -> bool {
        self.graphs.load(Ordering::Relaxed) > 0
    }

    /// For a tree that is being dropped. It takes no memory.
    fn give_blocks_back(&self, device: &Device) -> Result<()> {
        if self.own_pool.is_some() || !self.room.lock().has_leaves {
            return Ok(());
        }
        let call = Call::new(device, "BTree::drop")?;
        let access = self.enter(&*self.parts, &call, Phase::Exclusive)?;
        access.free_old_versions(true)?;
        // SAFETY: no handle to the tree remains, so its leaves are never used again.
        unsafe { call.run(|queue| self.functions.uproot.unwrap()(queue, access.raw_ref().as_ptr())) }
    }
}

impl<'a, 'c> Access<'a, 'c> {
    fn new(
        shared: &'a Shared,
        parts: &'a dyn Parts,
        call: &'a Call<'c>,
        phase: Option<Phase>,
        passes: (Pass<'a>, Option<Pass<'a>>),
    ) -> Self {
        Self {
            shared,
            parts,
            call,
            phase,
            keeps_readers_out: false.into(),
            is_undoable: false.into(),
            _passes: passes,
        }
    }

    /// Whether all earlier writes come before this call, and no other runs beside it.
    pub fn follows_all_writes(&self) -> bool {
        matches!(self.phase, Some(Phase::Read | Phase::Exclusive))
    }

    /// The call's device and stream.
    pub fn device(&self) -> &Device {
        self.call.device()
    }

    /// The tree's versioning policy, if it has one.
    pub fn history(&self) -> Option<&dyn History> {
        self.shared.history.as_deref()
    }

    /// The type of the tree's keys.
    pub fn key_type(&self) -> KeyType {
        self.shared.key
    }

    /// The tree's compiled calls.
    pub fn functions(&self) -> &'static lw_tree_functions {
        self.shared.functions
    }

    /// The tree as C++ takes it.
    pub fn raw_ref(&self) -> RawRef {
        self.raw_ref_keeping(None)
    }

    /// With a table for the snapshots that kernels keep.
    fn raw_ref_keeping(&self, kept: Option<&Buffer<u64>>) -> RawRef {
        let has_readers = self.has_readers();
        let (state, mut room) = (self.shared.state.as_ptr() as u64, self.shared.room.lock());
        let tree = lw_tree {
            state,
            inner_nodes: room.inner_nodes.address(),
            inner_notes: room.inner_notes.address(),
            refusals: state + std::mem::offset_of!(lw_tree_state, refusals) as u64,
            most_leaves: room.bounds().leaves,
        };
        let mut words = Vec::with_capacity(24);
        words.extend_from_slice(bytemuck::cast_slice(&[tree]));
        match &self.shared.history {
            Some(history) => {
                history.push_ref(&mut words, room.log(), kept, self.call.is_captured(), has_readers)
            }
            None => words.push(0),
        }
        self.parts.push_refs(&mut words);
        RawRef(words)
    }

    /// Waits for the stream. The pass keeps other writers out.
    fn read_state(&self) -> Result<lw_tree_state> {
        Ok(self.shared.state.view().to_vec(self.device())?[0])
    }
}

/// For upkeep and short cuts, which are skipped if there is no memory for them. Says whether it was done.
fn optional(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(error) if error.is_lack_of_room() => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

fn invalid<T>(fault: impl Into<String>) -> Result<T> {
    Err(Error::InvalidInput(fault.into()))
}
