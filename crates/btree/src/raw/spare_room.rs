//! Moving room between the trees of a store. Each has a pool of its own, which keeps the blocks that it frees. So once the
//! limit has refused something, the next write has all trees give back what they don't use.

use lanework_core::raw::Call;
use lanework_core::{Device, Error, Result};

use super::{Access, Domain, optional};

impl Domain {
    /// Does that if it is due, and says whether it did. It can't in a transaction or a scope.
    pub fn recover_room(&self, device: &Device) -> Result<bool> {
        if !self.quota.has_refused() || self.is_own_turn() {
            return Ok(false);
        }
        match self.take_turn() {
            Err(Error::WouldDeadlock) => Ok(false),
            // SAFETY: the turn lasts to the end of the closure.
            turn => turn.and_then(|_turn| unsafe { self.recover_room_with_turn(device) }.map(|()| true)),
        }
    }

    /// # Safety
    /// This thread has taken the turn, and has no transaction open.
    pub unsafe fn recover_room_with_turn(&self, device: &Device) -> Result<()> {
        if !self.quota.has_refused() {
            return Ok(());
        }
        let members = self.members.lock().clone();
        for owner in members.iter().filter_map(|member| member.upgrade()) {
            let (call, parts) = (Call::new(device, "Store::recover_room")?, owner.0.parts.on(device)?);
            optional(owner.0.enter_with_turn_taken(&*parts, &call)?.release_spare_room())?;
        }
        self.quota.forget_refusals();
        Ok(())
    }
}

impl Access<'_, '_> {
    /// Only packing the leaves can shrink a pool, and old versions can't move.
    fn release_spare_room(&self) -> Result<()> {
        self.reclaim_all()?;
        let used = self.count()?.blocks;
        let taken = u64::from(self.shared.room.lock().budget.blocks);
        if taken > used + used / 4 && !self.holds_snapshots() { self.pack() } else { Ok(()) }
    }
}
