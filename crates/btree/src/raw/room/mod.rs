//! Making room. Nothing grows inside a kernel, so the host provides for each call's worst case. It adds up the worst
//! cases of the calls in flight, and waits for exact counts only when that sum no longer fits.

mod growth;

use lanework_core::raw::ffi::lw_status;
use lanework_core::raw::{Call, KeyType, Scalar, Status, Storage};
use lanework_core::{Device, Result};

use super::quota::Share;
use super::{Access, Log};
use crate::ffi::{self, LW_TREE_LEVELS, lw_inner_note, lw_tree_budget};

const COUNTS: usize = ffi::LW_TREE_COUNTS as usize;
const LEAST_FANOUT: u64 = ffi::LW_LEAST_FANOUT as u64;

/// The sizes of what a tree stores.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) leaf_bytes: u64,
    pub(super) inner_bytes: u64,
    log_entry_bytes: u64,
}

impl Layout {
    pub(super) fn new((key, value): (KeyType, Scalar), log_entry_bytes: u64) -> Self {
        let node = |value_bytes| 16 * (key.bytes() + value_bytes) as u64;
        Self { leaf_bytes: node(value.bytes()), inner_bytes: node(size_of::<u32>()), log_entry_bytes }
    }

    /// All the memory that a tree may need for each block of its pool.
    pub(super) fn bytes_per_block(self) -> u64 {
        const POOL_BOOKKEEPING: u64 = 5;
        let index_bytes = (self.inner_bytes + size_of::<lw_inner_note>() as u64).div_ceil(LEAST_FANOUT);
        self.leaf_bytes + POOL_BOOKKEEPING + index_bytes + self.log_entry_bytes
    }
}

/// The most that a call can add.
#[derive(Clone, Copy, Default)]
pub(super) struct Growth {
    pub(super) inserts: u64,
    pub(super) leaves: u64,
    /// Blocks for snapshots' copies of leaves.
    pub(super) copies: u64,
    pub(super) may_merge: bool,
}

impl Growth {
    pub(super) fn blocks(self) -> u64 {
        self.leaves.saturating_add(self.copies)
    }

    fn counts(self) -> [u64; COUNTS] {
        let mut counts = [0; COUNTS];
        counts[ffi::LW_COUNT_INSERTS as usize] = self.inserts;
        counts[ffi::LW_COUNT_LEAVES as usize] = self.leaves;
        counts[ffi::LW_COUNT_VERSIONS as usize] = self.copies;
        counts[ffi::LW_COUNT_MERGES as usize] = self.may_merge.into();
        counts
    }
}

/// Upper bounds on a tree's size, once the calls in flight have run.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// The live leaves.
    pub leaves: u64,
    /// The old versions.
    pub versions: u64,
    pub(super) blocks: u64,
    /// The leaves, and the index's slack.
    index_load: u64,
}

/// The most leaves that this many inserts can add: each present leaf may be full, and the rest must fill again.
pub(super) fn most_splits(inserts: u64, leaves: u64) -> u64 {
    inserts.min(leaves.saturating_add(inserts / LEAST_FANOUT))
}

fn inner_nodes_for(leaves: u64) -> u64 {
    leaves.div_ceil(LEAST_FANOUT) + 2 * u64::from(LW_TREE_LEVELS)
}

/// A tree's arrays, and what the host knows of their use.
pub(super) struct Room {
    pub(super) layout: Layout,
    pub(super) inner_nodes: Storage,
    pub(super) inner_notes: Storage,
    log: Storage,
    pub(super) budget: lw_tree_budget,
    /// Of a limit that others count against too.
    share: Option<Share>,
    status: Status<COUNTS>,
    /// The leaves at the last `reserve`, and the inserts since, until anything else may have changed the leaves. From a later
    /// report the same inserts have a worse bound, as it has more leaves that may be full.
    since_reserve: Option<(u64, u64)>,
    /// Whether users' kernels or replays, which announce no worst case, may have run since the last report.
    pub(super) is_uncounted: bool,
    /// Whether that may be replays, which also merge leaves.
    pub(super) may_be_replayed: bool,
    /// The most writes of any mixed batch that was captured.
    largest_captured_mix: u64,
    /// The calls so far that may have merged leaves.
    pub(super) possible_merges: u64,
    /// At least the keys that concurrent calls have erased since the last look for thin leaves.
    pub(super) erased: u64,
    /// Whether memory has run out at a time when leaves couldn't be merged.
    pub(super) is_starved: bool,
    /// At least the old versions that the last pruning left.
    pub(super) versions_after_pruning: u64,
    /// The blocks of a shared pool that open scopes are counting on.
    pub(super) blocks_promised: u64,
    pub(super) may_have_retired: bool,
    pub(super) has_leaves: bool,
}

impl Room {
    /// For a pool of up to `limit` blocks.
    pub(super) fn new(device: &Device, layout: Layout, limit: u64, share: Option<Share>) -> Result<Self> {
        let limit = limit.min(u32::MAX.into());
        // Thin nodes can make the index count for several times its leaves.
        let nodes =
            inner_nodes_for(limit.saturating_mul(14)).min(device.total_memory() / 2 / layout.inner_bytes);
        Ok(Self {
            layout,
            inner_nodes: Storage::new((nodes * layout.inner_bytes) as usize),
            inner_notes: Storage::new(nodes as usize * size_of::<lw_inner_note>()),
            log: Storage::new((limit * layout.log_entry_bytes) as usize),
            budget: lw_tree_budget::default(),
            share,
            is_starved: false,
            status: Status::new(device)?,
            since_reserve: None,
            is_uncounted: false,
            may_be_replayed: false,
            largest_captured_mix: 0,
            possible_merges: 0,
            erased: 0,
            versions_after_pruning: 0,
            blocks_promised: 0,
            may_have_retired: false,
            has_leaves: false,
        })
    }

    pub(super) fn log(&self) -> Log {
        let entries = (self.log.usable() as u64).checked_div(self.layout.log_entry_bytes).unwrap_or(0);
        Log { address: self.log.address(), entries }
    }

    pub(super) fn array_bytes(&self) -> u64 {
        (self.inner_nodes.usable() + self.inner_notes.usable() + self.log.usable()) as u64
    }

    /// One of the `LW_COUNT_` words, as last reported.
    pub(super) fn reported(&mut self, count: u32) -> u64 {
        self.status.latest().0[count as usize]
    }

    pub(super) fn is_exact(&mut self) -> bool {
        !self.is_uncounted && self.status.is_exact()
    }

    pub(super) fn bounds(&mut self) -> Bounds {
        let announced = self.bounds_after(Growth::default());
        if !self.is_uncounted {
            return announced;
        }
        Bounds { leaves: self.budget.leaves.into(), versions: self.log().entries, ..announced }
    }

    /// As far as calls have announced their worst cases.
    pub(super) fn bounds_after(&mut self, growth: Growth) -> Bounds {
        let ((reported, rise), own) = (self.status.latest(), growth.counts());
        let last = |count: u32| reported[count as usize];
        let rise = |count: u32| rise[count as usize].saturating_add(own[count as usize]);
        let (may_merge, mut splits) = (rise(ffi::LW_COUNT_MERGES) > 0, rise(ffi::LW_COUNT_LEAVES));
        // Merging fills leaves up again, and turns some into old versions.
        if !may_merge {
            splits = splits.min(most_splits(rise(ffi::LW_COUNT_INSERTS), last(ffi::LW_COUNT_LEAVES)));
        }
        let mut leaves = last(ffi::LW_COUNT_LEAVES).saturating_add(splits);
        if let Some((then, inserts)) = self.since_reserve.filter(|_| !growth.may_merge && !self.is_uncounted)
        {
            leaves = leaves.min(then + most_splits(inserts.saturating_add(growth.inserts), then));
        }
        let versions = last(ffi::LW_COUNT_VERSIONS).saturating_add(rise(ffi::LW_COUNT_VERSIONS));
        let blocks = leaves.saturating_add(versions);
        Bounds {
            leaves: leaves.min(self.budget.leaves.into()),
            versions: if may_merge { blocks } else { versions }.min(self.log().entries),
            blocks,
            index_load: leaves.saturating_add(last(ffi::LW_COUNT_INDEX_SLACK)),
        }
    }

    /// For a launch that reports.
    pub(super) fn begin(&mut self, call: &Call<'_>, growth: Growth) -> lw_status {
        self.possible_merges += u64::from(growth.may_merge);
        self.count_inserts(growth);
        self.status.begin(call, growth.counts())
    }

    pub(super) fn forget_reserve(&mut self) {
        self.since_reserve = None;
    }

    /// Merging may pass over all leaves, so the device looks only after erases in proportion to their number.
    pub(super) fn erases_before_merging(&mut self) -> u64 {
        (self.reported(ffi::LW_COUNT_LEAVES) / 8).max(16)
    }

    pub(super) fn wants_merges(&mut self) -> bool {
        self.is_starved || self.erased >= self.erases_before_merging()
    }

    fn count_inserts(&mut self, growth: Growth) {
        let still_valid = self.since_reserve.filter(|_| !growth.may_merge && !self.is_uncounted);
        self.since_reserve =
            still_valid.map(|(then, inserts)| (then, inserts.saturating_add(growth.inserts)));
    }

    fn arrays(&mut self) -> impl Iterator<Item = &mut Storage> {
        let has_log = self.layout.log_entry_bytes > 0;
        [&mut self.inner_nodes, &mut self.inner_notes].into_iter().chain(has_log.then_some(&mut self.log))
    }
}

impl Access<'_, '_> {
    /// Upper bounds on the tree's size.
    pub fn bounds(&self) -> Bounds {
        self.shared.room.lock().bounds()
    }

    pub(super) fn holds_snapshots(&self) -> bool {
        self.shared.history.as_ref().is_some_and(|history| history.snapshots() > 0)
    }

    /// Exclusive: makes the bounds exact, which may take a wait.
    pub(super) fn count(&self) -> Result<Bounds> {
        if !self.shared.room.lock().is_exact() {
            let has_writing_graphs = self.shared.has_writing_graphs();
            let (tree, status) =
                (self.raw_ref(), self.shared.room.lock().begin(self.call, Growth::default()));
            // SAFETY: the pass is exclusive.
            unsafe {
                self.call.run(|queue| self.functions().report.unwrap()(queue, tree.as_ptr(), &status))
            }?;
            self.wait_for_report()?;
            let mut room = self.shared.room.lock();
            room.possible_merges += u64::from(room.may_be_replayed);
            (room.is_uncounted, room.may_be_replayed) = (has_writing_graphs, has_writing_graphs);
        }
        Ok(self.shared.room.lock().bounds_after(Growth::default()))
    }

    pub(super) fn wait_for_report(&self) -> Result<()> {
        // Not under the lock, which readers need too.
        self.device().synchronize()
    }

    /// Whether the index, the log if it `is_logged`, and a pool of the tree's own are sure to have the room.
    pub(super) fn has_room_for(&self, growth: Growth, is_logged: bool) -> bool {
        self.fits(&mut self.shared.room.lock(), growth, is_logged)
    }

    /// For concurrent work, which may go on without the room if the tree `has_all_there_is`. Says whether it may.
    pub(super) fn announce_if_room(&self, growth: Growth, is_logged: bool, has_all_there_is: bool) -> bool {
        let mut room = self.shared.room.lock();
        let may_go_on = has_all_there_is || self.fits(&mut room, growth, is_logged);
        if may_go_on {
            room.count_inserts(growth);
            room.status.note(growth.counts());
        }
        may_go_on
    }

    fn fits(&self, room: &mut Room, growth: Growth, is_logged: bool) -> bool {
        let after = room.bounds_after(growth);
        let most_blocks = self.most_blocks(room, after.blocks);
        after.index_load <= room.budget.leaves.into()
            && (self.shared.own_pool.is_none() || after.blocks <= most_blocks)
            && (!is_logged || most_blocks <= room.log().entries)
    }

    /// The blocks that the tree can come to have, if it plans for so many.
    fn most_blocks(&self, room: &Room, planned: u64) -> u64 {
        if self.shared.own_pool.is_some() {
            room.budget.blocks.into()
        } else {
            planned.min(self.parts.limit())
        }
    }
}
