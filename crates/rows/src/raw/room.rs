//! The memory of the rows. The index always has room for as many keys as there are places.

use lanework_core::raw::{Call, Storage};
use lanework_core::{Device, Error, Result};
use lanework_cuckoo::raw::Editor;

use super::{Options, Shared};
use crate::ffi::lw_rows_room;

/// The top bit of a place is a flag in a write's scratch.
const MOST_ROWS: u64 = 1 << 31;

/// Every method needs the exclusive phase.
pub(super) struct Room {
    rows: Storage,
    vacant: Storage,
    capacity: u64,
    /// What the memory limit allows.
    most: u64,
    /// The state's refused writes that were reported by `check`, or made again after growing.
    pub(super) explained_refusals: u64,
}

impl Room {
    pub(super) fn new(device: &Device, options: &Options, index: &Editor<'_, '_>) -> Self {
        let most = ((options.memory_limit - options.index_limit()) / options.place_bytes())
            .min(index.most_capacity());
        let storage =
            |bytes: u64| Storage::new((most.min(MOST_ROWS) * bytes).min(device.total_memory()) as usize);
        Self {
            rows: storage(options.row_bytes()),
            vacant: storage(4),
            capacity: 0,
            most,
            explained_refusals: 0,
        }
    }

    pub(super) fn capacity(&self) -> u64 {
        self.capacity
    }

    /// Makes room for `wanted` rows in all.
    pub(super) fn grow(
        &mut self,
        call: &Call<'_>,
        table: &Shared,
        index: &mut Editor<'_, '_>,
        wanted: u64,
    ) -> Result<()> {
        if wanted <= self.capacity {
            return Ok(());
        }
        if wanted > MOST_ROWS {
            return Err(Error::InvalidInput(format!(
                "a row table holds at most {MOST_ROWS} keys, not {wanted}"
            )));
        }
        if wanted > self.most {
            return Err(Error::MemoryLimit { bytes: table.options.memory_limit });
        }
        let (device, len) = (call.device(), index.recount()?);
        // SAFETY: the phase is exclusive, and kernels find the arrays through the state.
        let grown = unsafe {
            (self.rows.grow(device, (wanted * table.options.row_bytes()) as usize))
                .and_then(|()| self.vacant.grow(device, 4 * wanted as usize))
        };
        let outcome = grown.and_then(|()| index.reserve(wanted - len)).map(|()| self.capacity = wanted);
        // One array may have moved though the other couldn't.
        self.publish(call, table).and(outcome)
    }

    /// Makes room for `least` rows, and if it can for `roomy`, or twice as many as before.
    pub(super) fn grow_with_margin(
        &mut self,
        call: &Call<'_>,
        table: &Shared,
        index: &mut Editor<'_, '_>,
        least: u64,
        roomy: u64,
    ) -> Result<()> {
        let roomy = roomy.max(2 * self.capacity).min(self.most).min(MOST_ROWS).max(least);
        match self.grow(call, table, index, roomy) {
            Err(Error::OutOfMemory { .. }) => self.grow(call, table, index, least),
            outcome => outcome,
        }
    }

    pub(super) fn shrink(
        &mut self,
        call: &Call<'_>,
        table: &Shared,
        index: &mut Editor<'_, '_>,
    ) -> Result<()> {
        let (device, len, target) = (call.device(), index.recount()?, index.target());
        // SAFETY: the phase is exclusive. Once the rows are packed and the capacity is published, nothing uses the rest.
        let shrunk = unsafe {
            call.run(|queue| table.functions.pack.unwrap()(queue, table.raw(), target.as_ptr().cast(), len))?;
            self.capacity = len;
            (self.rows.shrink(device, (len * table.options.row_bytes()) as usize))
                .and_then(|()| self.vacant.shrink(device, 4 * len as usize))
        };
        self.publish(call, table).and(shrunk).and_then(|()| index.compact())
    }

    fn publish(&self, call: &Call<'_>, table: &Shared) -> Result<()> {
        let room = lw_rows_room {
            rows: self.rows.address(),
            vacant: self.vacant.address(),
            capacity: self.capacity,
        };
        // SAFETY: both arrays have that capacity. If this fails, the gate lets no later call in.
        unsafe { call.run(|queue| table.functions.set_room.unwrap()(queue, table.raw(), room)) }
    }
}
