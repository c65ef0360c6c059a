//! The row table, for any types. It is not part of the interface.
//!
//! Its index is a cuckoo map, whose gate orders the work on the rows too.

mod calls;
mod room;

use std::mem::offset_of;
use std::sync::Arc;

pub use calls::{EvictedColumns, Write};
use lanework_core::raw::{Call, Scalar, sample, table_for, zero_at};
use lanework_core::sync::Mutex;
use lanework_core::{Buffer, Device, Error, Result, per_backend};
use lanework_cuckoo::CuckooMap;
use lanework_cuckoo::raw::{Editor, Table as Index};
use room::Room;

use crate::Stats;
use crate::ffi::{self, lw_rows_functions, lw_rows_state, lw_rows_table};

const MOST_WIDTH: usize = 1 << 24;
/// Low, so that a new key seldom needs its second bucket. The rows take most of the memory anyway.
const INDEX_LOAD: f64 = 0.625;
/// At that load, with a bucket's flags.
const INDEX_BYTES_PER_KEY: u64 = 26;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub key: Scalar,
    pub value: Scalar,
    pub width: usize,
    pub capacity: u64,
    pub evicts: bool,
    pub memory_limit: u64,
    pub seed: Option<u64>,
}

impl Options {
    pub fn new(key: Scalar, value: Scalar, width: usize) -> Self {
        Self { key, value, width, capacity: 0, evicts: false, memory_limit: u64::MAX, seed: None }
    }

    fn row_bytes(&self) -> u64 {
        (self.width * self.value.bytes()) as u64
    }

    /// A row, and its entry on the stack of vacant places.
    fn place_bytes(&self) -> u64 {
        self.row_bytes() + 4
    }

    /// The index's share of the limit.
    fn index_limit(&self) -> u64 {
        self.memory_limit / (self.place_bytes() + INDEX_BYTES_PER_KEY) * INDEX_BYTES_PER_KEY
    }
}

/// What all handles of a table share, and what a graph keeps alive.
struct Shared {
    options: Options,
    functions: &'static lw_rows_functions,
    state: Buffer<lw_rows_state>,
    /// It is locked only inside the index's exclusive phase.
    room: Mutex<Room>,
    index: Index,
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Other streams may still use the rows.
        let _ = self.index.wait_until_idle();
    }
}

impl Shared {
    fn raw(&self) -> lw_rows_table {
        let Options { key, evicts, .. } = self.options;
        lw_rows_table {
            state: self.state.as_ptr() as u64,
            row_bytes: self.options.row_bytes(),
            key_bytes: key.bytes() as u32,
            evicts: evicts.into(),
        }
    }

    /// Waits for the stream, in the exclusive phase.
    fn read_state(&self, device: &Device) -> Result<lw_rows_state> {
        // SAFETY: the buffer is one state, which nothing changes meanwhile.
        Ok(unsafe { sample(device, self.state.as_ptr() as u64, 1) }?[0])
    }
}

/// A handle to a table, on one stream.
#[derive(Clone)]
pub struct Table {
    shared: Arc<Shared>,
    index: Index,
    device: Device,
}

impl Table {
    pub fn new(device: &Device, options: Options) -> Result<Self> {
        let Options { width, capacity, evicts, memory_limit, .. } = options;
        if !(1..=MOST_WIDTH).contains(&width) {
            return Err(Error::InvalidInput(format!(
                "the width must be from 1 to {MOST_WIDTH}, not {width}"
            )));
        }
        if evicts && capacity == 0 {
            return Err(Error::InvalidInput("a table that evicts needs a capacity of at least 1".into()));
        }
        let call = Call::new(device, "RowTable::new")?;
        let builder =
            CuckooMap::<u64, u64>::builder().max_load(INDEX_LOAD).memory_limit(options.index_limit());
        let builder = options.seed.into_iter().fold(builder, |builder, seed| builder.seed(seed));
        let index =
            builder.build_untyped(device, Scalar::U64, Some(Scalar::U64)).map_err(|error| match error {
                Error::MemoryLimit { .. } => Error::MemoryLimit { bytes: memory_limit },
                other => other,
            })?;
        // SAFETY: these return the address of a constant.
        let functions = unsafe { table_for(device, per_backend!(ffi::lw_rows_cpu, ffi::lw_rows_cuda)) };
        let state = Buffer::zeroed(device, 1)?;
        let room = index.edit_with(&call, |index| Ok(Mutex::new(Room::new(device, &options, index))))?;
        let shared = Arc::new(Shared { options, functions, state, room, index: index.clone() });
        let table = Self { shared, index, device: device.clone() };
        table.edit(&call, |index, room| room.grow(&call, &table.shared, index, capacity))?;
        Ok(table)
    }

    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { shared: self.shared.clone(), index: self.index.on(device)?, device: device.clone() })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn options(&self) -> &Options {
        &self.shared.options
    }

    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> Result<u64> {
        self.index.len()
    }

    pub fn clear(&self) -> Result<()> {
        let call = Call::new(&self.device, "RowTable::clear")?;
        self.edit(&call, |index, _| {
            let (first, end) =
                (offset_of!(lw_rows_state, vacant_count), offset_of!(lw_rows_state, refused_writes));
            index.clear()?;
            // SAFETY: these words are in the state, and the phase is exclusive. With no keys, any place can be given out.
            unsafe { zero_at(&self.device, self.shared.state.as_ptr() as u64 + first as u64, end - first) }
        })
    }

    pub fn reserve(&self, additional: u64) -> Result<()> {
        let call = Call::new(&self.device, "RowTable::reserve")?;
        self.edit(&call, |index, room| {
            let wanted = if self.options().evicts { 0 } else { index.recount()?.saturating_add(additional) };
            room.grow(&call, &self.shared, index, wanted)
        })
    }

    pub fn compact(&self) -> Result<()> {
        let call = Call::new(&self.device, "RowTable::compact")?;
        self.edit(
            &call,
            |index, room| {
                if self.options().evicts { Ok(()) } else { room.shrink(&call, &self.shared, index) }
            },
        )
    }

    pub fn check(&self) -> Result<()> {
        let call = Call::new(&self.device, "RowTable::check")?;
        self.edit(&call, |_, room| {
            let refused = self.shared.read_state(&self.device)?.refused_writes;
            match refused - std::mem::replace(&mut room.explained_refusals, refused) {
                0 => Ok(()),
                calls => Err(Error::ReplayRefused { calls }),
            }
        })
    }

    pub fn stats(&self) -> Result<Stats> {
        let call = Call::new(&self.device, "RowTable::stats")?;
        self.edit(&call, |index, room| {
            let device_bytes = room.capacity() * self.options().place_bytes() + index.device_bytes();
            Ok(Stats { len: index.recount()?, capacity: room.capacity(), device_bytes })
        })
    }

    pub fn validate(&self) -> Result<()> {
        self.index.validate()?;
        let (call, mut faults) = (Call::new(&self.device, "RowTable::validate")?, 0);
        self.edit(&call, |index, room| {
            let (count, target) = (self.shared.functions.count_faults.unwrap(), index.target());
            // SAFETY: the phase is exclusive, and this is the table's capacity.
            unsafe {
                call.run(|queue| {
                    count(queue, self.shared.raw(), target.as_ptr().cast(), room.capacity(), &mut faults)
                })
            }
        })?;
        if faults == 0 {
            Ok(())
        } else {
            Err(Error::Corrupt(format!("{faults} rows are lost, or have two owners")))
        }
    }

    /// Runs `work` in the exclusive phase.
    fn edit<T>(
        &self,
        call: &Call<'_>,
        work: impl FnOnce(&mut Editor<'_, '_>, &mut Room) -> Result<T>,
    ) -> Result<T> {
        call.hold_for_graph(&self.shared)?;
        self.index.edit_with(call, |index| work(index, &mut self.shared.room.lock()))
    }
}
