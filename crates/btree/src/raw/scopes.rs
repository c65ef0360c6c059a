//! The concurrent phase, and the scopes in which users' kernels run.

use lanework_core::kernel::{DeviceRef, Lend, Scope};
use lanework_core::raw::Call;
use lanework_core::{Buffer, Error, Phase, Result};

use super::room::{Growth, most_splits};
use super::{Access, Domain, KeptSnapshots, Moment, PointInTime, RawRef, Tree, invalid, optional};

/// The most that some concurrent work will do.
#[derive(Debug, Clone, Copy)]
pub(super) struct Demand {
    pub(super) inserts: u64,
    pub(super) erases: u64,
    pub(super) kept_snapshots: u64,
    /// Whether it may take snapshots that end with their pins.
    pub(super) pins_snapshots: bool,
}

impl Demand {
    /// For a tree of so many leaves, whose writes are copied for held snapshots if it `is_logged`.
    pub(super) fn worst(self, leaves: u64, is_logged: bool) -> Growth {
        let splits = most_splits(self.inserts, leaves);
        // A held snapshot can have each leaf copied once, and so can each that is kept. Those that end with their pins can
        // have one copied many times, but such copies are freed as the kernel goes.
        let held = if is_logged { leaves } else { 0 };
        let kept = leaves.saturating_add(splits).saturating_mul(self.kept_snapshots);
        let pinned =
            if self.pins_snapshots { leaves.saturating_add(splits).saturating_add(1 << 16) } else { 0 };
        let copies = held.max(pinned).saturating_add(kept).min(self.inserts.saturating_add(self.erases));
        Growth { inserts: self.inserts, leaves: splits, copies, may_merge: false }
    }
}

/// A pass of the concurrent phase, with room made. However it ends, it first waits for its kernels.
pub(super) struct ConcurrentPass<'a, 'c> {
    pub(super) access: Access<'a, 'c>,
    pub(super) raw_ref: RawRef,
    promised_blocks: u64,
    /// A count, and then the versions that kernels keep.
    kept: Option<Buffer<u64>>,
    is_finished: bool,
}

impl ConcurrentPass<'_, '_> {
    /// Waits for the kernels, and returns the snapshots that they kept.
    pub(super) fn finish(&mut self) -> Result<KeptSnapshots> {
        if !std::mem::replace(&mut self.is_finished, true) {
            self.access.device().synchronize()?;
        }
        let (Some(table), Some(history)) = (self.kept.take(), &self.access.shared.history) else {
            return Ok(Vec::new());
        };
        let mut versions = table.to_vec()?;
        let wanted = versions.remove(0);
        versions.truncate(wanted as usize);
        versions.sort_unstable();
        // SAFETY: the pass still lasts.
        Ok(versions.into_iter().map(|version| unsafe { history.adopt(&self.access, version) }).collect())
    }
}

impl Drop for ConcurrentPass<'_, '_> {
    fn drop(&mut self) {
        let _ = self.finish();
        self.access.shared.room.lock().blocks_promised -= self.promised_blocks;
    }
}

impl Tree {
    /// Runs `launch` in the read phase.
    ///
    /// # Safety
    /// `S` is the tree's own type, here and below.
    pub unsafe fn read_scope<S: Lend, T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<DeviceRef<S, false>>) -> Result<T, E>,
    ) -> Result<T, E> {
        let call = Call::new(self.device(), "BTree::read_scope")?;
        self.refuse_strings_in_kernels()?;
        // Its kernels read the present, so they wait for another thread's transaction.
        let _turn = self.domain().map(Domain::share_turn).transpose()?;
        let access = self.enter(&call, Phase::Read)?;
        // SAFETY: the ref is an `S`'s, and the pass outlives the scope.
        launch(&unsafe { Scope::new(self.device(), access.raw_ref().typed()) })
    }

    /// Runs `launch` in the concurrent phase, and waits for its kernels.
    ///
    /// # Safety
    /// As above.
    pub unsafe fn write_scope<S: Lend, T, E: From<Error>>(
        &self,
        writes: u64,
        kept_snapshots: u64,
        launch: impl FnOnce(&Scope<DeviceRef<S, true>>) -> Result<T, E>,
    ) -> Result<(T, KeptSnapshots), E> {
        let call = Call::new(self.device(), "BTree::write_scope")?;
        self.refuse_strings_in_kernels()?;
        let refusals = Buffer::<u64>::zeroed(self.device(), 1)?;
        // Declared first, so that what it holds outlasts the pass's wait for the kernels.
        let scope;
        let pins_snapshots = self.history().is_some();
        let mut pass = self.enter_with_room(
            &call,
            Demand { inserts: writes, erases: writes, kept_snapshots, pins_snapshots },
        )?;
        // The kernels may do more than was announced.
        self.shared().room.lock().is_uncounted = true;
        pass.raw_ref.head().refusals = refusals.as_ptr() as u64;
        // SAFETY: the ref is an `S`'s, and the pass outlives `launch`.
        scope = unsafe { Scope::new(self.device(), pass.raw_ref.typed()) };
        let launched = launch(&scope)?;
        let kept = pass.finish()?;
        drop((scope, pass));
        self.tidy_after_concurrent_work(&call)?;
        match refusals.to_vec()?[0] {
            0 => Ok((launched, kept)),
            calls => Err(Error::Full { calls }.into()),
        }
    }

    fn refuse_strings_in_kernels(&self) -> Result<()> {
        self.shared().arena.as_ref().map_or(Ok(()), |_| invalid("a tree of strings has no calls in kernels"))
    }

    /// An earlier time's moment, for the kernels of one of this tree's scopes.
    pub fn in_scope<S: Lend, const WRITES: bool>(
        &self,
        scope: &Scope<DeviceRef<S, WRITES>>,
        time: &dyn PointInTime,
    ) -> Result<Moment> {
        let state = self.shared().state.as_ptr() as u64;
        if !bytemuck::bytes_of(&scope.device_ref()).starts_with(bytemuck::bytes_of(&state)) {
            return invalid("the snapshot and the scope are of different trees");
        }
        // The scope's thread holds this phase already.
        let (tree, call) = (self.on(scope.device())?, Call::new(scope.device(), "Snapshot::device_ref")?);
        time.moment(&tree.enter(&call, if WRITES { Phase::Concurrent } else { Phase::Read })?)
    }

    /// Upkeep stops the other streams, so concurrent work has it only once it has erased a key for each leaf.
    pub(super) fn tidy_after_concurrent_work(&self, call: &Call<'_>) -> Result<()> {
        let is_due = {
            let mut room = self.shared().room.lock();
            room.erased > room.reported(crate::ffi::LW_COUNT_LEAVES).max(256)
        };
        match (is_due || self.has_writing_graphs()).then(|| self.enter(call, Phase::Exclusive)) {
            None | Some(Err(Error::WouldDeadlock)) => Ok(()),
            Some(access) => access.and_then(|access| {
                access.run_due_upkeep()?;
                if self.has_writing_graphs() { access.update_graphs() } else { Ok(()) }
            }),
        }
    }

    /// Enters the concurrent phase with as much of the demanded room as the memory limit allows.
    pub(super) fn enter_with_room<'a, 'c>(
        &'a self,
        call: &'a Call<'c>,
        demand: Demand,
    ) -> Result<ConcurrentPass<'a, 'c>> {
        if demand.kept_snapshots > u32::MAX.into() {
            return invalid(format!(
                "kernels can keep fewer than 2^32 snapshots at once, not {}",
                demand.kept_snapshots
            ));
        }
        if demand.kept_snapshots > 0 && self.domain().is_some_and(Domain::is_own_turn) {
            return invalid("kernels can't keep snapshots in a transaction, as it may yet be undone");
        }
        let (shared, mut has_all_there_is) = (self.shared(), false);
        let is_logged = |access: &Access<'_, '_>| demand.kept_snapshots > 0 || access.holds_snapshots();
        let (access, growth) = loop {
            let access = self.enter(call, Phase::Concurrent)?;
            let growth = demand.worst(access.bounds().leaves, is_logged(&access));
            if access.announce_if_room(growth, is_logged(&access), has_all_there_is) {
                break (access, growth);
            }
            drop(access);
            has_all_there_is = match self.enter(call, Phase::Exclusive) {
                Err(Error::WouldDeadlock) if self.parts.capacity()? == self.parts.limit() => true,
                access => {
                    // With some to spare, calls on several streams can overlap without each stopping the others to grow.
                    let with_spare = |count: u64| count.saturating_add(count.clamp(1 << 12, 1 << 20));
                    let ample = Demand {
                        inserts: with_spare(demand.inserts),
                        erases: with_spare(demand.erases),
                        ..demand
                    };
                    let access = access?;
                    access.run_due_upkeep()?;
                    !access.make_room(|leaves| ample.worst(leaves, is_logged(&access)), is_logged(&access))?.1
                        || shared.has_writing_graphs()
                }
            };
        };

        let promised_blocks =
            if shared.own_pool.is_some() { 0 } else { growth.blocks().min(self.parts.limit()) };
        let all_promised = {
            let mut room = shared.room.lock();
            room.erased = room.erased.saturating_add(demand.erases);
            room.may_have_retired |= demand.pins_snapshots;
            room.blocks_promised += promised_blocks;
            room.blocks_promised
        };
        shared.history.iter().for_each(|history| history.expect_snapshots_in_kernels(false));
        let mut pass = ConcurrentPass {
            raw_ref: access.raw_ref(),
            access,
            promised_blocks,
            kept: None,
            is_finished: false,
        };
        if all_promised > 0 {
            // The worst case is rare, so the work may well fit in what there is.
            optional(self.parts.make_room(all_promised).map(drop))?;
        }
        if demand.kept_snapshots > 0 {
            pass.kept = Some(Buffer::zeroed(self.device(), demand.kept_snapshots as usize + 1)?);
            pass.raw_ref = pass.access.raw_ref_keeping(pass.kept.as_ref());
        }
        Ok(pass)
    }
}
