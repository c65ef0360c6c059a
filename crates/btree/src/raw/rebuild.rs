//! Replacing all of a tree's leaves: when it is new, cleared or compacted.

use std::ptr;

use lanework_core::raw::{Call, Page};
use lanework_core::{Phase, Result};

use super::edit::Request;
use super::room::Growth;
use super::write::LARGEST_BATCH;
use super::{Access, RawRef, Tree, invalid, optional};
use crate::ffi::{lw_tree_batch, lw_tree_edit};

impl Tree {
    /// Erases all keys and, if no snapshot needs it, gives back the memory of a pool that is the tree's own.
    pub fn clear(&self) -> Result<()> {
        let call = Call::capturable(self.device(), "BTree::clear")?;
        if self.shared().arena.is_some() {
            call.refuse_capture(" of strings")?;
        }
        let access = self.enter(&call, Phase::Exclusive)?;
        self.shared().readers.release_finished();
        if call.is_captured() || access.holds_snapshots() || self.shared().own_pool.is_none() {
            return access.erase_stored_range(access.all_keys());
        }
        access.rebuild(lw_tree_batch::default())?;
        optional(access.collect_strings()).map(drop)
    }

    /// Packs all leaves full, and likewise gives back the memory of the others.
    pub fn compact(&self) -> Result<()> {
        let call = Call::new(self.device(), "BTree::compact")?;
        let access = self.enter(&call, Phase::Exclusive)?;
        if !access.may_merge() {
            return invalid("a tree can't be compacted in a transaction");
        }
        self.shared().readers.wait_until_idle()?;
        access.pack()?;
        optional(access.collect_strings()).map(drop)
    }
}

impl Access<'_, '_> {
    /// Gives a new tree its first leaf.
    pub(super) fn create_first_leaf(&self) -> Result<()> {
        let (growth, rebuild) =
            (Growth { inserts: 1, leaves: 1, ..Growth::default() }, self.functions().rebuild);
        self.grow_by(growth, false)?;
        // SAFETY: the tree has no leaves, and gets a block for one.
        unsafe {
            self.launch_with_stock(growth, 1, move |queue, tree: &RawRef, edit: &lw_tree_edit| {
                rebuild.unwrap()(queue, tree.as_ptr(), edit, &lw_tree_batch::default(), 1, 1)
            })
        }?;
        self.shared.room.lock().has_leaves = true;
        Ok(())
    }

    /// Exclusive, when leaves may merge.
    pub(super) fn pack(&self) -> Result<()> {
        let pairs = self.read_stored(ptr::null(), self.one_range(self.all_keys())?, Page::ALL)?;
        self.without_readers(|| self.rebuild(pairs.batch()))
    }

    /// Replaces the contents by ascending pairs, which are no more than it has.
    fn rebuild(&self, pairs: lw_tree_batch) -> Result<()> {
        if pairs.count > LARGEST_BATCH as u64 {
            return self.reclaim();
        }
        let is_alone = self.shared.own_pool.is_some() && !self.holds_snapshots();
        self.free_old_versions(true)?;
        let leaves = pairs.count.div_ceil(self.functions().leaf_capacity.into()).max(1);
        let function = self.functions().rebuild.unwrap();
        let rebuild = |fresh: u64| {
            // SAFETY: the pairs are resident, and `fresh` is as `abi.h` asks at each use.
            move |queue, tree: &RawRef, edit: &lw_tree_edit| unsafe {
                function(queue, tree.as_ptr(), edit, &pairs, leaves as u32, fresh as u32)
            }
        };
        let kind = Growth { may_merge: true, ..Growth::default() };
        if is_alone {
            // SAFETY: no old version is left, so the pool's first blocks can be overwritten.
            unsafe { self.launch_edit(Request::assured(0), kind, rebuild(leaves)) }?;
            return self.shrink_to(leaves);
        }
        // SAFETY: it only counts the leaves that snapshots see.
        let held = unsafe { self.count_needs(kind, rebuild(0)) }?.copies;
        let fresh = leaves.saturating_sub(self.count()?.leaves - held);
        let growth = Growth { copies: fresh, ..kind };
        self.grow_by(growth, held > 0)?;
        // SAFETY: the leaves that no snapshot sees, and these, are enough.
        unsafe { self.launch_with_stock(growth, fresh, rebuild(fresh)) }
    }
}
