//! Making room. Nothing grows inside a kernel, so the host provides for each call's worst case. It adds up the worst
//! cases of the calls in flight, and waits for exact counts only when that sum no longer fits.

use lanework_core::raw::ffi::lw_status;
use lanework_core::raw::{self, Call, Extent, KeyType, Scalar, Status, Storage};
use lanework_core::{Device, Error, Phase, Result};

use super::allowance::Share;
use super::{Access, Log, Tree, optional};
use crate::ffi::{self, LW_TREE_LEVELS, lw_inner_note, lw_tree_budget, lw_tree_state};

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
    pub(super) is_planted: bool,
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
            is_planted: false,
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

impl Tree {
    /// Takes memory for about this many more pairs and, if it can, for the worst that so many writes can do.
    pub fn reserve(&self, pairs: u64) -> Result<()> {
        let call = Call::new(self.device(), "BTree::reserve")?;
        if pairs == 0 {
            return Ok(());
        }
        let access = self.enter(&call, Phase::Exclusive)?;
        access.tidy()?;
        let (leaves, is_versioned) = (access.count()?.leaves, self.history().is_some());
        self.shared().room.lock().since_reserve = Some((leaves, 0));
        // Random inserts leave leaves about 70% full, and ascending ones in a kernel, half full.
        let usual = pairs.div_ceil(u64::from(access.functions().leaf_capacity) / 2);
        if self.shared().own_pool.is_none() {
            self.parts.reserve(usual)?;
        }
        let margin =
            if self.has_writing_graphs() { self.shared().room.lock().largest_captured_mix } else { 0 };
        let copies = if is_versioned { leaves.min(pairs.saturating_mul(2)) + margin } else { 0 };
        let worst = Growth {
            leaves: most_splits(pairs, leaves).max(usual).saturating_add(margin),
            copies,
            ..Growth::default()
        };
        let shares_limit = self.shared().room.lock().share.is_some();
        if shares_limit {
            optional(access.grow_within_limit(worst, is_versioned))?;
        }
        if shares_limit || !optional(access.grow_by(worst, is_versioned))? {
            access.grow_by(Growth { leaves: usual, ..Growth::default() }, is_versioned)?;
        }
        Ok(())
    }

    /// Under capture. A replayed mixed batch has no dry run, so it needs room for its worst case, even after earlier
    /// replays have used up theirs. This adds that margin to what was reserved.
    pub(super) fn add_margin_for_mix(&self, writes: u64) -> Result<()> {
        let outside = self.on(self.device().outside_capture()?)?;
        let call = Call::new(outside.device(), "BTree::add_margin_for_mix")?;
        let access = outside.enter(&call, Phase::Exclusive)?;
        let (used, is_versioned) = (access.count()?.blocks, self.history().is_some());
        let mut room = self.shared().room.lock();
        let margin = if self.has_writing_graphs() { room.largest_captured_mix } else { 0 };
        let (added, unused) =
            (writes.saturating_sub(margin), u64::from(room.budget.blocks).saturating_sub(used));
        room.largest_captured_mix = margin + added;
        drop(room);
        let growth = Growth {
            leaves: unused + added,
            copies: if is_versioned { added } else { 0 },
            ..Growth::default()
        };
        optional(access.grow_within_limit(growth, is_versioned)).map(drop)
    }

    /// Under capture: pins the tree's memory, and brings what replays will read up to date.
    pub(super) fn prepare_for_graph(&self, captured: &Call<'_>, phase: Phase) -> Result<()> {
        let shared = self.shared();
        if shared.own_pool.is_none() && phase != Phase::Read {
            return captured.refuse_capture(" on an allocator that others may share");
        }
        let outside = self.on(self.device().outside_capture()?)?;
        let call = Call::new(outside.device(), "BTree::prepare_for_graph")?;
        let access = outside.enter(&call, Phase::Exclusive)?;
        access.without_readers(|| access.pin())?;
        if phase != Phase::Read {
            access.close_to_readers()?;
            let mut room = shared.room.lock();
            (room.is_uncounted, room.may_be_replayed) = (true, true);
            drop(room);
            access.update_graphs()?;
        }
        call.device().synchronize()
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
            let (tree, status) = (self.words(), self.shared.room.lock().begin(self.call, Growth::default()));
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

    /// Exclusive, with no readers: moves the tree's memory to where it can grow in place.
    fn pin(&self) -> Result<()> {
        // SAFETY: nothing else uses the memory, and the pass is on this stream.
        unsafe {
            self.shared.own_pool.iter().try_for_each(|pool| pool.on(self.device())?.set_pinned(true))?;
            self.shared.room.lock().arrays().try_for_each(|array| array.pin(self.device()))
        }
    }

    /// Exclusive: likewise, but readers wait only for the change of addresses, and not for the copying or the freeing.
    fn pin_beside_readers(&self) -> Result<()> {
        let device = self.device();
        let pool = self.shared.own_pool.as_ref().map(|pool| pool.on(device)).transpose()?;
        let arrays = Vec::from_iter(self.shared.room.lock().arrays().map(|array| array.movable()));
        // SAFETY: the pass is exclusive and on this stream, so nothing else writes or moves the arrays.
        let copy =
            |extent: Option<Extent>| extent.map(|from| unsafe { from.mapped_copy(device) }).transpose();
        let mut arrays = arrays.into_iter().map(copy).collect::<Result<Vec<_>>>()?;
        let mut blocks = copy(pool.as_ref().and_then(|pool| pool.movable_blocks()))?;
        self.without_readers(|| {
            // SAFETY: nothing has changed since the copies were made, and nothing else uses the memory.
            unsafe {
                for (array, copy) in self.shared.room.lock().arrays().zip(&mut arrays) {
                    copy.iter_mut().try_for_each(|copy| array.move_to(device, copy))?;
                }
                pool.iter().zip(&mut blocks).try_for_each(|(pool, copy)| pool.move_blocks_to(copy))?;
            }
            self.pin()
        })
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

    /// Exclusive: makes room for `worst(leaves)`, with some to spare so that the next calls need not wait. Returns that
    /// growth, and whether it is now sure of room. If not, the tree has grown as far as is of use.
    pub(super) fn make_room(&self, worst: impl Fn(u64) -> Growth, is_logged: bool) -> Result<(Growth, bool)> {
        let (growth, is_uncounted) = {
            let mut room = self.shared.room.lock();
            (worst(room.bounds().leaves), room.is_uncounted)
        };
        if !is_uncounted && self.has_room_for(growth, is_logged) {
            return Ok((growth, true));
        }
        let now = self.count()?;
        let growth = worst(now.leaves);
        let with_spare = |calls: u64, most: u64| {
            let spare = |own: u64| own.saturating_add(own.saturating_mul(calls).min(most));
            Growth { leaves: spare(growth.leaves), copies: spare(growth.copies), may_merge: true, ..growth }
        };
        if !self.has_room_for(with_spare(3, now.blocks / 8 + 256), is_logged) {
            let mut ample = with_spare(15, now.blocks / 2 + 1024);
            ample.leaves = ample.leaves.max(now.blocks / 4);
            let _ = optional(self.grow_within_limit(ample, is_logged))?
                || optional(self.grow_within_limit(growth, is_logged))?;
        }
        Ok((growth, self.has_room_for(growth, is_logged)))
    }

    /// Exclusive, after `count`: makes room for exactly this much.
    pub(super) fn grow_by(&self, growth: Growth, is_logged: bool) -> Result<()> {
        let blocks =
            self.shared.room.lock().bounds_after(Growth::default()).blocks.saturating_add(growth.blocks());
        match &self.shared.own_pool {
            Some(pool) if blocks > pool.limit() => {
                Err(self.shared.room.lock().share.as_ref().map_or_else(|| pool.limit_error(), Share::refuse))
            }
            _ => self.grow(blocks, growth, is_logged),
        }
    }

    fn grow_within_limit(&self, growth: Growth, is_logged: bool) -> Result<()> {
        self.grow(0, growth, is_logged)
    }

    /// Readers must wait while memory moves. So beside them, all but a small tree moves just once more.
    fn grow(&self, needed_blocks: u64, growth: Growth, is_logged: bool) -> Result<()> {
        const SMALL_TREE_BYTES: u64 = 4 << 20;
        let (has_room, is_large, are_arrays_mapped) = {
            let room = &mut *self.shared.room.lock();
            let bytes = room
                .bounds_after(growth)
                .blocks
                .min(self.parts.limit())
                .saturating_mul(room.layout.leaf_bytes);
            (
                self.fits(room, Growth { may_merge: true, ..growth }, true),
                bytes > SMALL_TREE_BYTES,
                room.arrays().all(|array| array.is_mapped()),
            )
        };
        let may_move =
            !are_arrays_mapped || self.shared.own_pool.as_ref().is_some_and(|pool| !pool.is_mapped());
        if has_room && self.shared.own_pool.is_some() {
            return Ok(());
        } else if may_move && self.has_readers() {
            if !is_large {
                return self.without_readers(|| self.grow_share(needed_blocks, growth, is_logged));
            }
            self.pin_beside_readers()?;
        }
        self.grow_share(needed_blocks, growth, is_logged)
    }

    fn grow_share(&self, needed_blocks: u64, growth: Growth, is_logged: bool) -> Result<()> {
        let room = &mut *self.shared.room.lock();
        let (each, wanted) = (
            room.layout.bytes_per_block(),
            room.bounds_after(Growth::default()).blocks.saturating_add(growth.blocks()),
        );
        let granted = room
            .share
            .as_mut()
            .map_or(Ok(u64::MAX), |share| share.grow(needed_blocks * each, wanted.saturating_mul(each)))?;
        let outcome = self.grow_arrays(room, self.parts.limit().min(granted / each), growth, is_logged);
        room.share.iter_mut().for_each(|share| share.shrink(u64::from(room.budget.blocks) * each));
        outcome
    }

    fn grow_arrays(&self, room: &mut Room, limit: u64, growth: Growth, is_logged: bool) -> Result<()> {
        let (device, now) = (self.device(), room.bounds_after(Growth::default()));
        let blocks = now.blocks.saturating_add(growth.blocks()).max(room.budget.blocks.into()).min(limit);
        let leaves = now.index_load.saturating_add(growth.leaves.min(limit.saturating_sub(now.leaves)));
        let leaves = leaves.max(room.budget.leaves.into()).min(u64::from(u32::MAX) - 1);
        // A log that is in use must keep up with the pool.
        let is_logged = is_logged || self.holds_snapshots();
        // SAFETY: the pass is exclusive, and on this stream.
        unsafe {
            if is_logged {
                room.log.grow(device, (blocks * room.layout.log_entry_bytes) as usize)?;
            }
            room.inner_nodes.grow(device, (inner_nodes_for(leaves) * room.layout.inner_bytes) as usize)?;
            room.inner_notes
                .grow_zeroed(device, inner_nodes_for(leaves) as usize * size_of::<lw_inner_note>())?;
        }
        let Some(pool) = &self.shared.own_pool else { return self.set_budget(room, leaves, 0) };
        pool.on(device)?.grow_to(blocks)?;
        self.set_budget(room, leaves, blocks)
    }

    /// Exclusive, with no readers: gives the log an entry for every block that the tree can have.
    pub(super) fn cover_blocks_with_log(&self) -> Result<()> {
        let blocks = if self.shared.own_pool.is_some() { 0 } else { self.count()?.blocks };
        let room = &mut *self.shared.room.lock();
        let bytes = self.most_blocks(room, blocks) * room.layout.log_entry_bytes;
        // SAFETY: the pass is exclusive, and on this stream.
        unsafe { room.log.grow(self.device(), bytes as usize) }
    }

    fn set_budget(&self, room: &mut Room, leaves: u64, blocks: u64) -> Result<()> {
        let budget = lw_tree_budget { leaves: leaves as u32, blocks: blocks as u32 };
        let address = self.shared.state.as_ptr() as u64 + std::mem::offset_of!(lw_tree_state, budget) as u64;
        // SAFETY: this is the state's own field, and the pass is exclusive.
        unsafe { raw::upload(self.device(), address, &[budget]) }?;
        room.budget = budget;
        Ok(())
    }

    /// Exclusive, after a rebuild into the first `leaves` blocks of the tree's own pool: frees the others, and gives back
    /// their memory. Graphs keep the room that was reserved for them.
    pub(super) fn shrink_to(&self, leaves: u64) -> Result<()> {
        let (device, room) = (self.device(), &mut *self.shared.room.lock());
        let pool =
            self.shared.own_pool.as_ref().expect("only a tree's own pool is rebuilt in place").on(device)?;
        // SAFETY: the pass is exclusive, the other blocks and nodes are unused, and only graphs need fixed addresses.
        unsafe {
            if self.shared.has_graphs() {
                return pool.reset(leaves, pool.capacity());
            }
            pool.set_pinned(false)?;
            pool.reset(leaves, leaves)?;
            self.set_budget(room, leaves, leaves)?;
            room.share.iter_mut().for_each(|share| share.shrink(leaves * room.layout.bytes_per_block()));
            room.arrays().for_each(Storage::unpin);
            room.inner_nodes.shrink(device, (inner_nodes_for(leaves) * room.layout.inner_bytes) as usize)?;
            room.inner_notes.shrink(device, inner_nodes_for(leaves) as usize * size_of::<lw_inner_note>())?;
            room.log.shrink(device, 0)
        }
    }

    /// Why a kernel found no block, after the pool had grown as far as it could.
    pub(super) fn lack_of_room(&self) -> Error {
        let (limit, block_bytes) = (self.parts.limit(), self.parts.block_bytes());
        let room = self.shared.room.lock();
        if let Some(share) =
            room.share.as_ref().filter(|share| !share.can_spare(room.layout.bytes_per_block()))
        {
            return share.refuse();
        }
        drop(room);
        match (self.parts.capacity(), &self.shared.own_pool) {
            (Ok(capacity), _) if capacity < limit => Error::OutOfMemory { bytes: block_bytes },
            (_, Some(pool)) => pool.limit_error(),
            (_, None) => Error::MemoryLimit { bytes: limit * block_bytes },
        }
    }
}
