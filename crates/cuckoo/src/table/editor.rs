//! For a structure that has a table as a part, and runs kernels of its own on it. The table's gate serves both.

use lanework_core::Result;
use lanework_core::raw::Call;

use super::{State, Table, Target};

/// A table in its exclusive phase.
pub struct Editor<'a, 'c> {
    state: &'a mut State,
    call: &'a Call<'c>,
}

impl Table {
    /// Runs `work` in the read phase. `call` is on this handle's stream.
    pub fn read_with<T>(&self, call: &Call<'_>, work: impl FnOnce(Target) -> Result<T>) -> Result<T> {
        self.device.check_same_memory(call.device())?;
        self.read(call, |storage| work(storage.target(call, Default::default())))
    }

    /// Likewise, in the exclusive phase.
    pub fn edit_with<T>(
        &self,
        call: &Call<'_>,
        work: impl FnOnce(&mut Editor<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        self.device.check_same_memory(call.device())?;
        self.edit(call, |state| work(&mut Editor { state, call }))
    }

    /// Makes the host wait for all work on the table.
    pub fn wait_until_idle(&self) -> Result<()> {
        self.shared.gate.wait_until_idle()
    }
}

impl Editor<'_, '_> {
    /// For a launch that changes no key.
    pub fn target(&self) -> Target {
        self.state.storage.target(self.call, Default::default())
    }

    /// For one that adds at most so many, and then publishes the counts.
    pub fn begin_change(&mut self, most_new: u64) -> Result<Target> {
        self.state.begin_change(self.call, most_new)
    }

    /// An upper bound on the keys held, if the host knows one.
    pub fn most_len(&mut self) -> Option<u64> {
        self.state.occupancy.is_known().then(|| self.state.occupancy.most_len())
    }

    /// The number of keys. It may wait.
    pub fn recount(&mut self) -> Result<u64> {
        self.state.recount(self.call)
    }

    /// The keys that it could grow to hold.
    pub fn most_capacity(&self) -> u64 {
        self.state.sizes.capacity(self.state.sizes.most)
    }

    pub fn device_bytes(&self) -> u64 {
        super::sizes::bytes(self.state.storage.layout.buckets)
    }

    pub fn reserve(&mut self, additional: u64) -> Result<()> {
        self.state.reserve(self.call, additional)
    }

    pub fn compact(&mut self) -> Result<()> {
        self.state.shrink(self.call)
    }

    pub fn clear(&mut self) -> Result<()> {
        self.state.clear(self.call)
    }
}
