//! The concurrent phase, and the scopes in which users' kernels run.

use lanework_core::kernel::{Lend, ReadRef, Scope, WriteRef};
use lanework_core::{Buffer, Error, Key, Pass, Phase, Result, Value};
use lanework_epoch::Reclaimer;
use lanework_slab::Allocator;

use super::room::most_splits;
use super::{Engine, History, TreeRef};

/// The most that some concurrent work will do.
#[derive(Debug, Clone, Copy)]
pub struct Demand {
    pub(super) inserts: u64,
    pub(super) erases: u64,
    pub(super) kept_snapshots: u64,
    /// Whether it may take snapshots that end with their pins.
    pub(super) pins_snapshots: bool,
}

impl Demand {
    /// For a kernel of which only its writes and kept snapshots are known.
    pub fn for_kernel(writes: u64, kept_snapshots: u64) -> Self {
        Self { inserts: writes, erases: writes, kept_snapshots, pins_snapshots: true }
    }
}

impl<H: History, A: Allocator, R: Reclaimer> TreeRef<H, A, R> {
    /// The part that belongs to the versioning policy.
    #[doc(hidden)]
    pub fn history(&self) -> H::Ref {
        self.history
    }
}

/// A pass of the concurrent phase, with room made. However it ends, it first waits for its kernels.
pub(super) struct Visit<'a, K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> {
    engine: &'a Engine<K, V, H, A, R>,
    blocks: u64,
    table: Option<H::Table>,
    pub(super) tree: TreeRef<H, A, R>,
    _pass: Pass<'a>,
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Visit<'_, K, V, H, A, R> {
    /// Waits for the kernels, and returns the snapshots that they kept.
    pub(super) fn finish(&mut self) -> Result<Vec<H::Kept>> {
        let Some(table) = self.table.take() else { return Ok(Vec::new()) };
        self.engine.device().synchronize()?;
        self.engine.history().adopt(self.engine.device(), table)
    }
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Drop for Visit<'_, K, V, H, A, R> {
    fn drop(&mut self) {
        let _ = self.finish();
        self.engine.shared.books.lock().blocks_promised -= self.blocks;
    }
}

impl<K: Key, V: Value, H: History, A: Allocator, R: Reclaimer> Engine<K, V, H, A, R> {
    /// Runs `launch` in the read phase.
    pub fn read_scope<S: Lend<Raw = TreeRef<H, A, R>>, T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<S>>) -> Result<T, E>,
    ) -> Result<T, E> {
        let _pass = self.enter(Phase::Read)?;
        launch(&unsafe { Scope::new(self.device(), self.tree_ref()) })
    }

    /// Runs `launch` in the concurrent phase, and waits for its kernels.
    pub fn write_scope<S: Lend<Raw = TreeRef<H, A, R>>, T, E: From<Error>>(
        &self,
        demand: Demand,
        launch: impl FnOnce(&Scope<WriteRef<S>>) -> Result<T, E>,
    ) -> Result<(T, Vec<H::Kept>), E> {
        let mut refusals = Buffer::<u64>::zeroed(self.device(), 1)?;
        // Declared first, so that what it holds outlasts the visit's wait for the kernels.
        let scope;
        let mut visit = self.visit(demand)?;
        visit.tree.tree.refusals = refusals.as_mut_ptr()? as u64;
        scope = unsafe { Scope::new(self.device(), visit.tree) };
        let launched = launch(&scope)?;
        let kept = visit.finish()?;
        drop((scope, visit));
        self.tidy_after_erases()?;
        match refusals.to_vec()?[0] {
            0 => Ok((launched, kept)),
            calls => {
                self.shared.books.lock().credit = 0;
                Err(Error::Full { calls }.into())
            }
        }
    }

    /// Upkeep stops the other streams, so concurrent work has it only once it has erased a key for each leaf.
    pub(super) fn tidy_after_erases(&self) -> Result<()> {
        let is_due = {
            let books = self.shared.books.lock();
            books.erased > books.leaves.max(256)
        };
        match is_due.then(|| self.enter(Phase::Exclusive)) {
            None | Some(Err(Error::WouldDeadlock)) => Ok(()),
            Some(pass) => pass.and_then(|_pass| self.tidy()),
        }
    }

    /// Enters the concurrent phase with as much of the demanded room as the memory limit allows.
    pub(super) fn visit(&self, demand: Demand) -> Result<Visit<'_, K, V, H, A, R>> {
        let limit = self.allocator.limit();
        let writes = demand.inserts.saturating_add(demand.erases);
        let keeps = demand.kept_snapshots > 0;
        let (pass, blocks) = loop {
            let pass = self.enter(Phase::Concurrent)?;
            let mut books = self.shared.books.lock();
            let splits = most_splits(demand.inserts, books.most_leaves_after(0));
            // Each kept snapshot can have every leaf copied. Those that end with their pins can have one copied many
            // times, but such copies are freed as the kernel goes.
            let copies = books
                .most_leaves_after(demand.inserts)
                .saturating_mul(demand.kept_snapshots.saturating_add(1));
            let copies = writes.min(copies.saturating_add(1 << 16));
            let logged = if keeps || self.history().may_log() { copies } else { 0 };
            if books.credit >= demand.inserts && self.history().claim(logged, keeps) {
                let may_retire = H::VERSIONED && demand.pins_snapshots;
                let blocks = splits.saturating_add(if may_retire { copies } else { logged }).min(limit);
                books.spend(demand.inserts);
                books.credit_has_blocks = false;
                books.blocks_promised += blocks;
                books.erased = books.erased.saturating_add(demand.erases);
                books.may_have_retired |= may_retire;
                break (pass, blocks);
            }
            drop((books, pass));
            // With some to spare, calls on several streams can overlap without each stopping the others to grow.
            let with_spare = |count: u64| count.saturating_add(count.clamp(1 << 12, 1 << 20));
            let _pass = self.enter(Phase::Exclusive)?;
            self.tidy()?;
            self.renew_credit(with_spare(demand.inserts))?;
            let versions = if logged > 0 { with_spare(logged) } else { 0 };
            self.history().expect(self.device(), versions, keeps, limit)?;
        };

        let mut visit = Visit { engine: self, blocks, table: None, tree: self.tree_ref(), _pass: pass };
        let promised = self.shared.books.lock().blocks_promised;
        match self.allocator.make_room(promised) {
            // The worst case is rare, so the work may well fit in what there is.
            Ok(_) | Err(Error::OutOfMemory { .. }) => {}
            Err(error) => return Err(error),
        }
        visit.table =
            Some(self.history().open_table(self.device(), demand.kept_snapshots, &mut visit.tree.history)?);
        Ok(visit)
    }
}
