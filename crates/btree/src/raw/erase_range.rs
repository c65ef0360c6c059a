//! Erasing a range of keys, by unlinking its leaves or key by key.

use std::ptr;

use lanework_core::raw::{Call, KeyType, OneKey, Page, RawKeys};
use lanework_core::{ByteStringBuffer, Phase, Result, View};

use super::room::Growth;
use super::write::LARGEST_BATCH;
use super::{Access, RawRef, Tree, invalid, keys};
use crate::ffi::{lw_stored_key, lw_tree_batch, lw_tree_edit};

impl Tree {
    /// Erases a range of keys, both ends included.
    pub fn erase_range(&self, from: OneKey<'_>, to: OneKey<'_>) -> Result<()> {
        let (call, kind) = (Call::capturable(self.device(), "BTree::erase_range")?, self.types().0);
        let (is_empty, ends) = match (from, to) {
            (OneKey::Fields(from), OneKey::Fields(to)) if kind != KeyType::String => {
                let ends = [from, to].map(|bits| kind.encode(bits));
                (ends[0] > ends[1], ends)
            }
            (OneKey::String(from), OneKey::String(to)) if kind == KeyType::String => {
                call.refuse_capture(" of strings")?;
                let strings = ByteStringBuffer::from_strings(self.device(), [from, to])?;
                let stored = keys::pack_into(&call, RawKeys::Strings(strings.view()), kind)?;
                // SAFETY: the call's scratch has these two keys, and their records.
                let ends = unsafe { View::from_raw_parts(stored.cast::<u128>(), 2) }.to_vec(self.device())?;
                (from > to, [ends[0], ends[1]])
            }
            _ => return invalid(format!("the ends of the range are not keys of {kind}")),
        };
        if is_empty { Ok(()) } else { self.enter(&call, Phase::Exclusive)?.erase_stored_range(ends) }
    }
}

impl Access<'_, '_> {
    /// Cutting a range out is much quicker, but can't be undone, nor run beside readers.
    pub(super) fn erase_stored_range(&self, ends: [u128; 2]) -> Result<()> {
        if self.may_merge() && self.is_quiet_for_merges() {
            return self.without_readers(|| self.unlink_range(ends));
        }
        match self.erase_key_by_key(ends) {
            Err(error) if error.is_lack_of_room() && self.may_merge() => {
                self.without_readers(|| self.unlink_range(ends))
            }
            outcome => outcome,
        }
    }

    fn erase_key_by_key(&self, ends: [u128; 2]) -> Result<()> {
        self.run_due_upkeep()?;
        let pairs = self.read_stored(ptr::null(), self.one_range(ends)?, Page::ALL)?;
        if pairs.batch().count > LARGEST_BATCH as u64 {
            return invalid(format!(
                "a transaction, or a write beside readers, erases at most {LARGEST_BATCH} keys at once"
            ));
        }
        // SAFETY: the keys are the tree's own.
        unsafe { self.write_stored(lw_tree_batch { values: ptr::null(), ..pairs.batch() }) }
    }

    fn unlink_range(&self, ends: [u128; 2]) -> Result<()> {
        /// For the two ends, and a few for the merges that follow.
        const MOST_COPIES: u64 = 64;
        self.run_due_upkeep()?;
        let [from, to] = ends.map(bytemuck::cast::<u128, lw_stored_key>);
        let copies = if self.holds_snapshots() { MOST_COPIES } else { 0 };
        let (worst, erase) =
            (Growth { copies, may_merge: true, ..Growth::default() }, self.functions().erase_range);
        // SAFETY: the keys are in order, and only their two leaves must be copied.
        unsafe {
            self.edit(
                |_| worst,
                MOST_COPIES - 2,
                move |queue, tree: &RawRef, edit: &lw_tree_edit| {
                    erase.unwrap()(queue, tree.as_ptr(), edit, &from, &to)
                },
            )
        }
    }
}
