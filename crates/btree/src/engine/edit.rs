//! The exclusive phase: batches of writes, merging leaves, and freeing what nobody can see.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;

use lanework_core::raw::Call;
use lanework_core::raw::ffi::{lw_failure, lw_queue};
use lanework_core::{Error, Key, Phase, Result, Value, View, Word};
use lanework_epoch::Reclaimer;
use lanework_slab::{Allocator, Blocks};

use super::{Columns, Engine, History, TreeRef, Urgency};
use crate::ffi::{self, lw_tree_editor, lw_tree_repack};

/// Up to here, taking locks and comparing every two keys beats a sort.
const FEW: usize = 1024;

/// Bulk writes count keys in 32 bits.
const LARGEST_BATCH: usize = u32::MAX as usize - 1;

/// Merging leaves none less than half full, so it can't be due again at once.
const THIN_PERCENT: u64 = 45;

const fn repack_mode(mode: u32) -> lw_tree_repack {
    lw_tree_repack { mode: mode as u64, from: 0, to: 0 }
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Engine<K, V, H, A, R> {
    /// Inserts the keys, or erases them if there are no values.
    pub fn write(&self, keys: View<'_, K>, values: Option<View<'_, V>>) -> Result<()> {
        if keys.len() > LARGEST_BATCH {
            return Err(Error::InvalidInput(format!(
                "a batch has at most {LARGEST_BATCH} keys, not {}",
                keys.len()
            )));
        }
        let columns = Columns::new(self.device(), keys, values, None)?;
        if keys.is_empty() {
            return Ok(());
        }
        let (batch, functions) = (columns.raw(), self.shared.functions);
        let _pass = self.enter(Phase::Exclusive)?;
        self.tidy()?;
        // More keys than that would queue for the locks of a small tree's few leaves.
        let few = FEW.min(64 + 4 * self.shared.books.lock().most_leaves_after(0).min(FEW as u64) as usize);
        if keys.len() <= few && optional(self.assure(batch.count))? {
            let tree = self.tree_ref();
            // SAFETY: the columns are resident, the phase is exclusive, and every write will find room.
            unsafe { self.queue().run(|queue| functions.write_few.unwrap()(queue, tree.as_ptr(), &batch)) }?;
        } else {
            // SAFETY: the columns are resident and within the size limit, and the phase is exclusive.
            let write = |queue, editor| unsafe { functions.write_bulk.unwrap()(queue, editor, &batch) };
            self.reclaiming(|| self.edit(write))?;
        }
        if values.is_none() {
            self.shared.books.lock().erased += batch.count;
            self.merge_if_due()?;
        }
        Ok(())
    }

    /// Erases a range of keys, both ends included.
    pub fn erase_range(&self, from: K, to: K) -> Result<()> {
        let (from, to) = (from.to_stored().widen(), to.to_stored().widen());
        if from > to {
            return Ok(());
        }
        self.repack_on_demand(lw_tree_repack { from, to, ..repack_mode(ffi::LW_REPACK_WITHOUT_RANGE) })
    }

    /// Packs all leaves full.
    pub fn compact(&self) -> Result<()> {
        self.repack_on_demand(repack_mode(ffi::LW_REPACK_ALL))
    }

    fn repack_on_demand(&self, request: lw_tree_repack) -> Result<()> {
        let _pass = self.enter(Phase::Exclusive)?;
        self.tidy()?;
        self.reclaiming(|| self.repack(request))
    }

    /// Exclusive: does the upkeep that has become worth its cost.
    pub(super) fn tidy(&self) -> Result<()> {
        let leaves = self.shared.books.lock().leaves;
        optional(self.free_unseen(Urgency::IfWorthwhile(leaves)))?;
        self.merge_if_due()
    }

    /// Exclusive: frees old versions.
    pub(super) fn free_unseen(&self, urgency: Urgency) -> Result<()> {
        let may_have_retired = std::mem::take(&mut self.shared.books.lock().may_have_retired);
        self.at_site(|site| {
            if may_have_retired {
                // SAFETY: the reclaimer and the allocator allow this at any time.
                unsafe { site.queue.run(|queue| site.functions.collect.unwrap()(queue, site.tree)) }?;
            }
            self.history().prune(site, urgency)
        })
    }

    /// Exclusive: frees all that it can, as memory has run out.
    pub(super) fn reclaim(&self) -> Result<()> {
        optional(self.free_unseen(Urgency::Now))?;
        optional(self.repack(repack_mode(ffi::LW_REPACK_THIN)))
    }

    fn reclaiming<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.is_lack_of_room() => self.reclaim().and_then(|()| attempt()),
            outcome => outcome,
        }
    }

    /// Merging costs a pass over the leaves, so the host only looks after erases in proportion to their number.
    fn merge_if_due(&self) -> Result<()> {
        {
            let mut books = self.shared.books.lock();
            if books.erased < (books.leaves / 8).max(16) {
                return Ok(());
            }
            books.erased = 0;
        }
        let state = self.read_state()?;
        let leaves = u64::from(state.shape.leaves);
        self.shared.books.lock().set_leaves(leaves);
        let is_thin = 100 * super::read::len_of(&state) < THIN_PERCENT * leaves * H::LEAF_CAPACITY as u64;
        // Searches for a neighbour walk through empty leaves one by one, so few of those are tolerated.
        let has_gaps = u64::from(state.shape.emptied) > leaves / 64 + 8;
        if leaves > 1 && (is_thin || has_gaps) {
            optional(self.repack(repack_mode(ffi::LW_REPACK_THIN)))
        } else {
            Ok(())
        }
    }

    fn repack(&self, request: lw_tree_repack) -> Result<()> {
        // SAFETY: the phase is exclusive.
        let changed = self.edit(|queue, editor| unsafe {
            self.shared.functions.repack.unwrap()(queue, editor, &request)
        })?;
        if changed { self.history().note_merge(self.device()) } else { Ok(()) }
    }

    /// Runs a bulk edit, and says whether it changed anything.
    fn edit(&self, call: impl FnOnce(*const lw_queue, *const lw_tree_editor) -> lw_failure) -> Result<bool> {
        let editor = Editor {
            engine: self,
            queue: self.queue(),
            tree: Cell::new(self.tree_ref()),
            given: RefCell::new(None),
        };
        let raw = lw_tree_editor {
            tree: editor.tree.as_ptr().cast(),
            provide: Some(Editor::<K, V, H, A, R>::provide),
            owner: std::ptr::from_ref(&editor).cast_mut().cast(),
        };
        // SAFETY: `call` is one of the tree's C++ functions.
        unsafe { editor.queue.run(|queue| call(queue, &raw)) }?;
        let Some((leaves, blocks)) = editor.given.take() else { return Ok(false) };
        blocks.map(Blocks::into_handles);
        let mut books = self.shared.books.lock();
        books.set_leaves(leaves);
        books.credit = 0;
        Ok(true)
    }
}

/// For upkeep and short cuts, which are skipped if there is no memory for them.
fn optional<T: Default>(outcome: Result<T>) -> Result<T> {
    outcome.or_else(|error| if error.is_lack_of_room() { Ok(T::default()) } else { Err(error) })
}

/// Answers a bulk edit's one request for memory.
struct Editor<'a, K, V, H: History, A: Allocator, R: Reclaimer> {
    engine: &'a Engine<K, V, H, A, R>,
    queue: Call<'a>,
    tree: Cell<TreeRef<H, A, R>>,
    /// The leaves that the tree will have, and the new blocks, which go back to the pool if the edit fails.
    given: RefCell<Option<(u64, Option<Blocks<A>>)>>,
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Editor<'_, K, V, H, A, R> {
    unsafe extern "C" fn provide(owner: *mut c_void, leaves: u64, versions: u64, blocks: u64) -> *const u32 {
        // SAFETY: `edit` passes its own editor, which it borrows until C++ returns.
        let editor = unsafe { &*owner.cast::<Self>() };
        editor.try_provide(leaves, versions, blocks).unwrap_or_else(|error| {
            editor.queue.fail_with(error);
            std::ptr::null()
        })
    }

    fn try_provide(&self, leaves: u64, versions: u64, blocks: u64) -> Result<*const u32> {
        let engine = self.engine;
        let blocks = (blocks > 0).then(|| engine.take_blocks(blocks)).transpose()?;
        engine.budget_leaves(leaves)?;
        engine.history().secure(engine.device(), versions, engine.allocator.limit())?;
        self.tree.set(engine.tree_ref());
        let handles = blocks.as_ref().map_or(std::ptr::dangling(), |blocks| blocks.handles().as_ptr());
        self.given.replace(Some((leaves, blocks)));
        Ok(handles)
    }
}
