//! Growing and shrinking a tree's pool and arrays.

use lanework_core::raw::{self, Call, Extent, Storage};
use lanework_core::{Error, Phase, Result};

use super::{Growth, Room, inner_nodes_for, most_splits};
use crate::ffi::{lw_inner_note, lw_tree_budget, lw_tree_state};
use crate::raw::quota::Share;
use crate::raw::{Access, Tree, optional};

impl Tree {
    /// Takes memory for about this many more pairs and, if it can, for the worst that so many writes can do.
    pub fn reserve(&self, pairs: u64) -> Result<()> {
        let call = Call::new(self.device(), "BTree::reserve")?;
        if pairs == 0 {
            return Ok(());
        }
        let access = self.enter(&call, Phase::Exclusive)?;
        access.run_due_upkeep()?;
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
    pub(in crate::raw) fn add_margin_for_mix(&self, writes: u64) -> Result<()> {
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
    pub(in crate::raw) fn prepare_for_graph(&self, captured: &Call<'_>, phase: Phase) -> Result<()> {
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

    /// Exclusive: makes room for `worst(leaves)`, with some to spare so that the next calls need not wait. Returns that
    /// growth, and whether it is now sure of room. If not, the tree has grown as far as is of use.
    pub(in crate::raw) fn make_room(
        &self,
        worst: impl Fn(u64) -> Growth,
        is_logged: bool,
    ) -> Result<(Growth, bool)> {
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
    pub(in crate::raw) fn grow_by(&self, growth: Growth, is_logged: bool) -> Result<()> {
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
    pub(in crate::raw) fn cover_blocks_with_log(&self) -> Result<()> {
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
    pub(in crate::raw) fn shrink_to(&self, leaves: u64) -> Result<()> {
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
    pub(in crate::raw) fn lack_of_room(&self) -> Error {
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
