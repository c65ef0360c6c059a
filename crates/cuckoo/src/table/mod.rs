//! The host's side of every cuckoo table. Its types are values here, so it is compiled once.

mod batch;
mod editor;
mod growth;
mod inspect;
mod read;
mod scopes;
mod sizes;
mod state;
mod storage;
mod write;

use std::sync::Arc;

pub use batch::Keys;
pub use editor::Editor;
pub use inspect::Stats;
use lanework_core::raw::{Call, Scalar};
use lanework_core::sync::Mutex;
use lanework_core::{Device, Error, Gate, Phase, Result};
use state::State;
use storage::Storage;
pub use storage::{CuckooRef, Target};
pub(crate) use storage::{MakeHasher, SeededHasher};
pub use write::Rule;

use crate::builder::Options;
use crate::ffi::lw_cuckoo_functions;

/// What a table is made of.
#[derive(Clone, Copy)]
pub struct Parts {
    pub(crate) key: Scalar,
    /// A set has none.
    pub(crate) value: Option<Scalar>,
    pub(crate) hasher: MakeHasher,
    /// For an index: the size of a ref to its keys.
    pub(crate) column_bytes: usize,
}

/// What all handles of a table share, and what a graph keeps alive. The gate orders all use of its device memory.
struct Shared {
    gate: Arc<Gate>,
    parts: Parts,
    functions: &'static lw_cuckoo_functions,
    /// An index's fingerprints keep it through rehashes.
    first_seed: u64,
    state: Mutex<State>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Other streams may still use the memory, and kernels store the status in the host's.
        let _ = self.gate.wait_until_idle();
    }
}

/// A handle to a table, on one stream.
#[derive(Clone)]
pub struct Table {
    shared: Arc<Shared>,
    device: Device,
}

impl Table {
    /// # Safety
    /// The functions were compiled for these parts, and for this device.
    pub(crate) unsafe fn new(
        device: &Device,
        parts: Parts,
        functions: &'static lw_cuckoo_functions,
        options: Options,
    ) -> Result<Self> {
        let (call, gate) = (Call::new(device, "cuckoo::new")?, Arc::new(Gate::new()));
        let pass = call.enter(&gate, Phase::Exclusive)?;
        let state = Mutex::new(State::new(&call, parts, functions, options)?);
        drop(pass);
        let shared = Shared { gate, parts, functions, first_seed: options.seed, state };
        Ok(Self { shared: Arc::new(shared), device: device.clone() })
    }

    pub fn on(&self, device: &Device) -> Result<Self> {
        self.device.check_same_memory(device)?;
        Ok(Self { shared: self.shared.clone(), device: device.clone() })
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> Result<u64> {
        let call = Call::new(&self.device, "cuckoo::len")?;
        self.read(&call, |storage| Ok(storage.counts(&self.device)?.len()))
    }

    pub fn clear(&self) -> Result<()> {
        let call = Call::new(&self.device, "cuckoo::clear")?;
        self.edit(&call, |state| state.clear(&call))
    }

    pub fn reserve(&self, additional: u64) -> Result<()> {
        let call = Call::new(&self.device, "cuckoo::reserve")?;
        self.edit(&call, |state| state.reserve(&call, additional))
    }

    pub fn compact(&self) -> Result<()> {
        let call = Call::new(&self.device, "cuckoo::compact")?;
        self.edit(&call, |state| state.shrink(&call))
    }

    pub fn check(&self) -> Result<()> {
        let call = Call::new(&self.device, "cuckoo::check")?;
        match self.edit(&call, |state| state.take_refused_replays(&self.device))? {
            0 => Ok(()),
            calls => Err(Error::ReplayRefused { calls }),
        }
    }

    /// Runs `work` in the read phase, beside other threads' reads.
    fn read<T>(&self, call: &Call<'_>, work: impl FnOnce(&Storage) -> Result<T>) -> Result<T> {
        let _pass = call.enter(&self.shared.gate, Phase::Read)?;
        call.hold_for_graph(&self.shared)?;
        let storage = self.shared.state.lock().storage.clone();
        work(&storage)
    }

    /// Runs `work` in the exclusive phase.
    fn edit<T>(&self, call: &Call<'_>, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let _pass = call.enter(&self.shared.gate, Phase::Exclusive)?;
        call.hold_for_graph(&self.shared)?;
        work(&mut self.shared.state.lock())
    }
}
