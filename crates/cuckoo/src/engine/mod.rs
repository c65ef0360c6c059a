//! The host's side of every cuckoo table. It knows the hasher, but only the widths of keys and values.

mod batch;
mod edit;
mod growth;
mod inspect;
mod scopes;
mod sizes;
mod storage;
mod table;

use std::sync::Arc;

pub(crate) use batch::{Batch, Rule};
pub use inspect::Stats;
use lanework_core::sync::Mutex;
use lanework_core::{Device, Error, Gate, Phase, Result};
use lanework_hash::Hasher;
pub use storage::CuckooRef;
pub(crate) use table::Table;

use crate::builder::Options;
use crate::ffi::lw_cuckoo_functions;

/// What all handles of a table share. The gate orders all use of its device memory.
struct Shared<H: Hasher> {
    gate: Gate,
    device: Device,
    /// Changed only in the exclusive phase, except for the counts that scopes keep.
    table: Mutex<Table<H>>,
}

/// A handle to a table, on one stream.
pub(crate) struct Engine<H: Hasher> {
    shared: Arc<Shared<H>>,
    device: Device,
}

impl<H: Hasher> Clone for Engine<H> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), device: self.device.clone() }
    }
}

impl<H: Hasher> Engine<H> {
    pub(crate) fn new(
        device: &Device,
        functions: &'static lw_cuckoo_functions,
        column_bytes: usize,
        options: Options,
    ) -> Result<Self> {
        if (functions.table_bytes as usize, functions.column_bytes as usize)
            != (size_of::<CuckooRef<H>>(), column_bytes)
        {
            return Err(Error::InvalidInput(
                "the kernels were compiled for other parts than the table has".into(),
            ));
        }
        let gate = Gate::new();
        let pass = gate.enter(device, Phase::Exclusive)?;
        let table = Mutex::new(Table::new(device, functions, options)?);
        drop(pass);
        Ok(Self { shared: Arc::new(Shared { gate, device: device.clone(), table }), device: device.clone() })
    }

    pub(crate) fn on(&self, device: &Device) -> Result<Self> {
        self.device.check_same_memory(device)?;
        Ok(Self { shared: self.shared.clone(), device: device.clone() })
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    /// Runs `work` in the read phase, beside other threads' reads.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&Table<H>, &Device) -> Result<T>) -> Result<T> {
        let _pass = self.shared.gate.enter(&self.device, Phase::Read)?;
        let table = self.shared.table.lock().clone();
        work(&table, &self.device)
    }

    /// Runs `work` in the exclusive phase.
    pub(crate) fn edit<T>(&self, work: impl FnOnce(&mut Table<H>, &Device) -> Result<T>) -> Result<T> {
        let _pass = self.shared.gate.enter(&self.device, Phase::Exclusive)?;
        work(&mut self.shared.table.lock(), &self.device)
    }
}

impl<H: Hasher> Drop for Shared<H> {
    fn drop(&mut self) {
        let _after_all_streams = self.gate.enter(&self.device, Phase::Exclusive);
        let _ = self.device.synchronize();
    }
}
