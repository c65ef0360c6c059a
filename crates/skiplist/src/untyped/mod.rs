//! The host's side of every list and memtable. Types are values here, so it is compiled once.

mod insert;
mod nodes;
mod read;
mod room;
mod scan;
mod scope;

use std::ffi::{CStr, c_void};
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub(crate) use insert::Contents;
use lanework_core::raw::ffi::{lw_byte_strings, lw_key_order};
use lanework_core::raw::{self, Call, Column, Scalar};
use lanework_core::{Buffer, ByteStrings, Device, Error, Gate, Pass, Phase, Result};
pub(crate) use nodes::Nodes;
use parking_lot::Mutex;
pub(crate) use read::{Field, Found, NOW, Seek};
pub(crate) use room::Needs;
use room::Room;
pub(crate) use scan::{Ranges, Selection};

use crate::Stats;
use crate::ffi::{LW_SKIPLIST_LEVELS, lw_skiplist_functions, lw_skiplist_header, lw_skiplist_keys};

/// A handle to a list, on one stream.
#[derive(Clone)]
pub(crate) struct List {
    shared: Arc<Shared>,
    device: Device,
    /// On that stream.
    nodes: Nodes,
}

/// What a list is made from.
pub(crate) struct Definition {
    pub(crate) functions: &'static lw_skiplist_functions,
    /// `None` for strings.
    pub(crate) key: Option<Scalar>,
    pub(crate) value: Scalar,
    pub(crate) arena_limit: u64,
    /// Of the arena and the list's own nodes together.
    pub(crate) memory_limit: u64,
    pub(crate) seed: u64,
    /// Whether the allocator can use the nodes again when the list is dropped.
    pub(crate) frees_nodes: bool,
}

struct Shared {
    definition: Definition,
    gate: Arc<Gate>,
    header: Arc<Buffer<lw_skiplist_header>>,
    /// On the header's stream.
    nodes: Nodes,
    room: Mutex<Room>,
    /// Whether the memory has stopped moving, and the turn of the thread that stops it.
    is_pinned: AtomicBool,
    pinning: Gate,
    /// Each graph that writes the list holds a clone.
    writing_graphs: Arc<()>,
    /// A memtable's. It changes only in the exclusive phase.
    last_sequence: AtomicU64,
}

/// A list as C++ sees it: an `lw_skiplist`, and then its allocator's ref.
pub(crate) struct RawRef(Vec<u64>);

impl RawRef {
    fn as_ptr(&self) -> *const c_void {
        self.0.as_ptr().cast()
    }

    /// # Panics
    /// If `T` has another size.
    pub(crate) fn typed<T: bytemuck::Pod>(&self) -> T {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&self.0))
    }
}

/// A batch's keys.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Keys<'a> {
    Numbers(Column<'a>),
    Strings(ByteStrings<'a>),
}

impl Keys<'_> {
    /// Their number.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Strings(strings) => strings.len(),
        }
    }
}

impl List {
    /// # Safety
    /// The functions were compiled for this kind of key, and this allocator.
    pub(crate) unsafe fn new(definition: Definition, nodes: Nodes) -> Result<Self> {
        let device = nodes.device().clone();
        let call = Call::new(&device, "SkipList::new")?;
        let mut shared = Shared {
            room: Mutex::new(Room::new(&device, &definition)?),
            // There are no nodes to free yet.
            definition: Definition { frees_nodes: false, ..definition },
            gate: Arc::default(),
            header: Arc::new(Buffer::zeroed(&device, 1)?),
            nodes: nodes.clone(),
            is_pinned: AtomicBool::new(false),
            pinning: Gate::new(),
            writing_graphs: Arc::new(()),
            last_sequence: AtomicU64::new(0),
        };
        if size_of_val(&*shared.raw_ref().0) as u64 != definition.functions.list_bytes {
            return Err(Error::InvalidInput("the kernels were compiled for another allocator".into()));
        }
        let pass = call.enter(&shared.gate, Phase::Exclusive)?;
        let heads = nodes.allocate(LW_SKIPLIST_LEVELS as usize)?;
        let (list, create) = (shared.raw_ref(), definition.functions.create.unwrap());
        // SAFETY: the header is zeroed, and the heads are ours.
        unsafe { call.run(|queue| create(queue, list.as_ptr(), heads.as_ptr())) }?;
        drop((pass, call));
        shared.definition.frees_nodes = definition.frees_nodes;
        Ok(Self { shared: Arc::new(shared), device, nodes })
    }

    pub(crate) fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { shared: self.shared.clone(), device: device.clone(), nodes: self.nodes.on(device)? })
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn has_strings(&self) -> bool {
        self.shared.definition.key.is_none()
    }

    pub(crate) fn len(&self) -> Result<u64> {
        let _pass = self.enter(&Call::new(&self.device, "SkipList::len")?, Phase::Read)?;
        Ok(self.header()?.len)
    }

    pub(crate) fn stats(&self) -> Result<Stats> {
        let _pass = self.enter(&Call::new(&self.device, "SkipList::stats")?, Phase::Read)?;
        let (header, block_bytes) = (self.header()?, self.nodes.block_bytes() as u64);
        Ok(Stats {
            len: header.len,
            node_bytes: (header.nodes + u64::from(LW_SKIPLIST_LEVELS)) * block_bytes,
            arena_bytes: 8 * header.used.min(header.capacity),
            device_bytes: self.nodes.capacity()? * block_bytes + 8 * header.capacity,
        })
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let call = Call::new(&self.device, "SkipList::validate")?;
        let _pass = self.enter(&call, Phase::Read)?;
        let (list, validate, mut fault) =
            (self.shared.raw_ref(), self.functions().validate.unwrap(), std::ptr::null());
        // SAFETY: no writer runs, and a fault is a static string.
        let fault = unsafe {
            call.run(|queue| validate(queue, list.as_ptr(), &mut fault))?;
            (!fault.is_null()).then(|| CStr::from_ptr(fault))
        };
        fault.map_or(Ok(()), |fault| Err(Error::Corrupt(fault.to_string_lossy().into())))
    }

    /// Returns and clears one error of the replays so far.
    pub(crate) fn check(&self) -> Result<()> {
        let _pass = self.enter(&Call::new(&self.device, "SkipList::check")?, Phase::Exclusive)?;
        let (counter, error) = match self.header()? {
            lw_skiplist_header { invalid_replays: 0, full_replays: 0, .. } => return Ok(()),
            lw_skiplist_header { invalid_replays: 0, full_replays: calls, .. } => {
                (offset_of!(lw_skiplist_header, full_replays), Error::ReplayRefused { calls })
            }
            _ => (
                offset_of!(lw_skiplist_header, invalid_replays),
                Error::InvalidInput("a replay was given bad offsets, or a key that is too long".into()),
            ),
        };
        // SAFETY: this is the exclusive phase.
        unsafe { self.set_header_word(counter, 0) }?;
        Err(error)
    }

    fn functions(&self) -> &'static lw_skiplist_functions {
        self.shared.definition.functions
    }

    /// A graph keeps the list alive, and its memory in place.
    fn enter(&self, call: &Call<'_>, phase: Phase) -> Result<Pass<'_>> {
        if call.is_captured() {
            self.pin()?;
            call.hold_for_graph(&self.shared)?;
        }
        call.enter(&self.shared.gate, phase)
    }

    /// Waits for the stream. The caller is in the gate.
    fn header(&self) -> Result<lw_skiplist_header> {
        // SAFETY: beside a pass that isn't exclusive, the header changes only by atomics.
        Ok(unsafe { raw::sample(&self.device, self.shared.header.as_ptr() as u64, 1) }?[0])
    }

    /// # Safety
    /// `offset` is that of a word in the header, which no other work uses meanwhile.
    unsafe fn set_header_word(&self, offset: usize, word: u64) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { raw::upload(&self.device, self.shared.header.as_ptr() as u64 + offset as u64, &[word]) }
    }

    fn key_input<'a>(&self, call: &Call<'a>, keys: Keys<'a>) -> Result<lw_skiplist_keys> {
        match (keys, self.shared.definition.key) {
            (Keys::Numbers(numbers), Some(key)) => {
                let (width, count) = (key.bytes() as u64, numbers.len() as u64);
                let strings = lw_byte_strings {
                    bytes: call.input(numbers.holding(key)?)? as u64,
                    offsets: 0,
                    width,
                    count,
                };
                Ok(lw_skiplist_keys { strings, bytes: width * count, order: key.order() })
            }
            (Keys::Strings(strings), None) => Ok(lw_skiplist_keys {
                strings: strings.input_of(call)?,
                bytes: strings.byte_len() as u64,
                order: lw_key_order::default(),
            }),
            _ => Err(Error::InvalidInput("the list has another kind of key".into())),
        }
    }
}

impl Shared {
    /// It is valid until the list next grows, or for good once it is pinned.
    fn raw_ref(&self) -> RawRef {
        let arena = self.room.lock().arena_address();
        let (header, seed) = (self.header.as_ptr() as u64, self.definition.seed);
        let own = crate::ffi::lw_skiplist { header, arena, seed, refusals: 0 };
        RawRef([bytemuck::cast_slice(&[own]), &*self.nodes.device_ref()].concat())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // This waits for the list's own work, and no other. If the device has failed, there is none.
        let _ = self.gate.wait_until_idle();
        if !self.definition.frees_nodes {
            return;
        }
        let (list, release) = (self.raw_ref(), self.definition.functions.release.unwrap());
        let (gate, held) = (self.gate.clone(), (self.header.clone(), self.nodes.clone()));
        raw::release_outside_capture(self.header.device(), move |device| {
            // A list that failed halfway has a closed gate, and its nodes leak.
            if let (Ok(call), Ok(_pass)) =
                (Call::new(device, "SkipList::drop"), gate.enter(device, Phase::Exclusive))
            {
                // SAFETY: nobody can use the list again. This reads only the header and the nodes, which are held.
                let _ = unsafe { call.run(|queue| release(queue, list.as_ptr())) };
            }
            drop(held);
        });
    }
}

/// Positions in a batch have 32 bits.
fn check_count(count: usize) -> Result<()> {
    match u32::try_from(count) {
        Ok(_) => Ok(()),
        Err(_) => Err(Error::InvalidInput(format!("a batch has fewer than 2^32 keys, not {count}"))),
    }
}
