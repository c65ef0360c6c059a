//! When a table changes its size or its seed. The old storage stays until the new one holds every key.

use std::sync::Arc;

use lanework_core::raw::Call;
use lanework_core::{Device, Error, Result};
use lanework_hash::{Hasher, Mixer};

use super::batch::Batch;
use super::state::FEW_SPILLS;
use super::storage::Layout;
use super::{State, Storage};

impl State {
    /// Whether this many more keys could pass the maximum load of a table that can grow.
    pub(super) fn may_outgrow(&mut self, additional: u64) -> bool {
        self.storage.layout.buckets < self.sizes.most
            && self.occupancy.most_len().saturating_add(additional) > self.capacity()
    }

    /// Gets rid of spills, and grows for a batch's new keys, as far as memory allows. It leaves the occupancy exact.
    pub(super) fn make_room_for(&mut self, call: &Call<'_>, batch: &Batch) -> Result<()> {
        let (len, count) = (self.recount(call)?, batch.raw.count);
        let spills = self.occupancy.spills();
        if spills > self.tolerated_spills {
            // If this fails, it is worth trying again only once there are many more.
            self.tolerated_spills = 2 * spills;
            self.reseed_or_grow(call, len, &mut 0).or_else(ignore_lack_of_room)?;
        }
        // A small batch can pass the maximum load for a moment. The table grows afterwards.
        if count > self.capacity() / 64 && self.may_outgrow(count) {
            // The batch's length would be far too many for updates, and for a group-by.
            let estimate = (1.15 * self.estimate_new_keys(call.device(), batch)? as f64).ceil() as u64;
            self.grow_to_hold(call, estimate.min(count))?;
        }
        self.recount(call).map(drop)
    }

    fn estimate_new_keys(&self, device: &Device, batch: &Batch) -> Result<u64> {
        let (estimate, mut keys) = (self.functions.estimate_absent.unwrap(), 0);
        let call = Call::new(device, "cuckoo::estimate_new_keys")?;
        // SAFETY: no writer runs, and the batch is readable.
        unsafe { call.run(|queue| estimate(queue, self.storage.as_ptr(), batch.as_ptr(), &mut keys)) }?;
        Ok(keys)
    }

    /// Grows as far as memory allows. The keys may well fit without that.
    pub(super) fn grow_to_hold(&mut self, call: &Call<'_>, additional: u64) -> Result<()> {
        if !self.may_outgrow(additional) {
            return Ok(());
        }
        let len = self.recount(call)?;
        if !self.may_outgrow(additional) {
            return Ok(());
        }
        let buckets = self.sizes.grown(self.storage.layout.buckets, len.saturating_add(additional));
        self.resize(call, buckets).or_else(ignore_lack_of_room)
    }

    pub(super) fn reserve(&mut self, call: &Call<'_>, additional: u64) -> Result<()> {
        let len = self.recount(call)?;
        let (wanted, buckets) = (len.saturating_add(additional), self.storage.layout.buckets);
        match self.sizes.buckets_for(wanted) {
            needed if needed <= buckets => Ok(()),
            needed if needed > self.sizes.most => Err(self.sizes.limit_error()),
            needed if len == 0 => self.resize(call, needed),
            needed => self.resize(call, self.sizes.grown(buckets, wanted)).or_else(|error| match error {
                Error::OutOfMemory { .. } => self.resize(call, needed),
                _ => Err(error),
            }),
        }
    }

    pub(super) fn shrink(&mut self, call: &Call<'_>) -> Result<()> {
        let (len, buckets) = (self.recount(call)?, self.storage.layout.buckets);
        match self.sizes.buckets_for(len) {
            needed if needed >= buckets => Ok(()),
            needed => {
                // If the keys can't be placed, the table must not end up larger than it was.
                let most = std::mem::replace(&mut self.sizes.most, buckets);
                let outcome = self.resize(call, needed);
                self.sizes.most = most;
                outcome
            }
        }
    }

    /// After a placement failed among `len` keys. `reseeds` counts the new seeds that the caller has tried at this size.
    pub(super) fn reseed_or_grow(&mut self, call: &Call<'_>, len: u64, reseeds: &mut u32) -> Result<()> {
        let layout = self.next_layout(self.storage.layout, len, reseeds)?;
        self.rehash(call, layout, reseeds)
    }

    /// The keys fit within the maximum load of this many buckets.
    fn resize(&mut self, call: &Call<'_>, buckets: u64) -> Result<()> {
        let layout = Layout { buckets, ..self.storage.layout };
        match self.rehash(call, layout, &mut 0) {
            // Keys that spilled may do so under every seed, and must not keep the table from growing.
            Err(Error::InvalidInput(_) | Error::MemoryLimit { .. }) if self.occupancy.spills() > 0 => {
                self.try_layout(call, layout, true).map(drop)
            }
            outcome => outcome,
        }
    }

    /// What to try when `len` keys and some more don't fit a layout.
    fn next_layout(&self, failed: Layout, len: u64, reseeds: &mut u32) -> Result<Layout> {
        let (slots, can_grow) = (self.sizes.slots(failed.buckets), failed.buckets < self.sizes.most);
        let load = len as f64 / slots as f64;
        // Well-hashed keys always find room below this load, so growing would only waste memory.
        let is_roomy = slots >= 1 << 12 && load < if failed.eviction_bound >= 16 { 0.5 } else { 1.0 / 64.0 };
        // Near its maximum load a table would soon grow anyway. Past 0.96, no seed is likely to help.
        let (most_reseeds, worthwhile_below) =
            if can_grow { (2, 0.9 * self.sizes.max_load) } else { (4, 0.96) };
        if *reseeds < most_reseeds && (is_roomy || load < worthwhile_below) {
            *reseeds += 1;
            Ok(Layout { seed: Mixer::default().hash(failed.seed), ..failed })
        } else if is_roomy {
            Err(Error::InvalidInput(
                "too many keys have the same hash, and new seeds don't tell them apart".into(),
            ))
        } else if can_grow {
            *reseeds = 0;
            Ok(Layout { buckets: self.sizes.grown(failed.buckets, 0), ..failed })
        } else {
            Err(self.sizes.limit_error())
        }
    }

    /// Tries layouts from this one on, until every key is in one of its two buckets.
    fn rehash(&mut self, call: &Call<'_>, mut layout: Layout, reseeds: &mut u32) -> Result<()> {
        let len = self.recount(call)?;
        while !self.try_layout(call, layout, false)? {
            layout = self.next_layout(layout, len, reseeds)?;
        }
        Ok(())
    }

    /// Copies the pairs to new storage, and takes that if it holds them all.
    fn try_layout(&mut self, call: &Call<'_>, layout: Layout, may_spill: bool) -> Result<bool> {
        let (device, rehash) = (call.device(), self.functions.rehash.unwrap());
        let storage = Storage::new(device, layout, (self.hasher)(layout.seed), self.root.as_ptr() as u64)?;
        if self.occupancy.most_len() > 0 {
            let (from, to) = (self.storage.as_ptr(), storage.as_ptr());
            // SAFETY: no writer runs, and nobody else knows the new storage.
            unsafe {
                Call::new(device, "cuckoo::rehash")?.run(|queue| rehash(queue, from, to, may_spill.into()))
            }?;
        }
        // This wait also lets the old storage go, which may belong to another stream that would free it at once.
        let counts = storage.counts(device)?;
        if counts.unplaced > 0 {
            return Ok(false);
        }
        self.rehashes += 1;
        self.reseeds += u64::from(layout.seed != self.storage.layout.seed);
        (self.tolerated_spills, self.crowded_len, self.scope_reseeds) =
            (FEW_SPILLS.max(2 * counts.spills), None, 0);
        self.storage = Arc::new(storage);
        self.publish(call).map(|()| true)
    }
}

/// Passes on an error, unless it only means that the table must stay as it is.
pub(super) fn ignore_lack_of_room(error: Error) -> Result<()> {
    if error.is_lack_of_room() || matches!(error, Error::InvalidInput(_)) { Ok(()) } else { Err(error) }
}
