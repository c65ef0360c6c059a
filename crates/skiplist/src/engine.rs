//! What the lists and the memtable share: memory, phases and the calls into C++. It doesn't know the types of keys.

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use lanework_core::raw::{self, Call, Region};
use lanework_core::{Buffer, Device, Error, Gate, Phase, Result};
use lanework_hash::{Hasher, Mixer};
use lanework_slab::{Allocator, Bump};
use parking_lot::Mutex;

use crate::ffi::{self, lw_skiplist, lw_skiplist_batch, lw_skiplist_functions, lw_skiplist_header};
use crate::{MAX_KEY_BYTES, MAX_VALUE_BYTES};

/// A record's offset has 32 bits, and all ones is none.
const MOST_WORDS: u64 = u32::MAX as u64;

/// A list, as C++ sees it.
#[repr(C)]
pub struct SkipListRef<A: Allocator = Bump> {
    raw: lw_skiplist,
    allocator: A::Ref,
}

impl<A: Allocator> Clone for SkipListRef<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Allocator> Copy for SkipListRef<A> {}
// SAFETY: both fields are plain data.
unsafe impl<A: Allocator> Zeroable for SkipListRef<A> {}
// SAFETY: both fields are plain data in whole 8-byte words, so there is no padding.
unsafe impl<A: Allocator> Pod for SkipListRef<A> {}

impl<A: Allocator> SkipListRef<A> {
    pub(crate) fn as_ptr(&self) -> *const c_void {
        ptr::from_ref(self).cast()
    }

    pub(crate) fn arena(&self) -> u64 {
        self.raw.arena
    }
}

/// A list's or a memtable's size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The entries. A memtable counts every version and tombstone.
    pub len: u64,
    /// The blocks that hold its nodes.
    pub node_bytes: u64,
    /// The part of the arena that is taken.
    pub arena_bytes: u64,
    /// The memory taken from the device, including all of the allocator's pool even if that is shared.
    pub device_bytes: u64,
}

pub struct Engine<A: Allocator> {
    shared: Arc<Shared<A>>,
    /// On this handle's stream.
    allocator: A,
}

struct Shared<A: Allocator> {
    functions: &'static lw_skiplist_functions,
    gate: Gate,
    allocator: A,
    gives_nodes_back: bool,
    /// Regions, because dropping one waits for every stream.
    header: Region,
    state: Mutex<State>,
}

struct State {
    arena: Region,
    most_words: u64,
    seed: u64,
    /// The words and nodes that open write scopes may still take.
    promised: [u64; 2],
    has_refused_claims: bool,
}

impl State {
    fn grow(&mut self, words: u64) -> Result<()> {
        if words > self.most_words {
            return Err(Error::MemoryLimit { bytes: 8 * self.most_words });
        }
        if 8 * words as usize <= self.arena.usable() {
            return Ok(());
        }
        let ample = (words + words / 4).min(self.most_words);
        self.arena.grow(8 * ample as usize).or_else(|_| self.arena.grow(8 * words as usize))
    }
}

impl<A: Allocator> Shared<A> {
    fn device_ref(&self) -> SkipListRef<A> {
        let State { arena, seed, .. } = &*self.state.lock();
        let raw = lw_skiplist {
            header: self.header.address(),
            arena: arena.address(),
            capacity: arena.usable() as u64 / 8,
            seed: *seed,
            refusals: 0,
        };
        SkipListRef { raw, allocator: self.allocator.device_ref() }
    }
}

impl<A: Allocator> Drop for Shared<A> {
    fn drop(&mut self) {
        let (device, release) = (self.allocator.device(), self.functions.release.unwrap());
        // The pass also puts this after the other streams' work. If the device has failed, the nodes leak.
        if let Some(Ok(_pass)) = self.gives_nodes_back.then(|| self.gate.enter(device, Phase::Exclusive)) {
            // SAFETY: nobody can use the list again.
            let _ = Call::new(device, "skiplist")
                .and_then(|call| unsafe { call.run(|queue| release(queue, self.device_ref().as_ptr())) });
        }
    }
}

/// What `make_room` needs.
struct Grower<'a, 'c, A: Allocator> {
    engine: &'a Engine<A>,
    queue: &'a Call<'c>,
    nodes: Option<Buffer<u32>>,
}

unsafe extern "C" fn make_room<A: Allocator>(owner: *mut c_void, words: u64, nodes: u64) -> *const u32 {
    // SAFETY: `insert` passes its own grower, and doesn't touch it until C++ returns.
    let grower = unsafe { &mut *owner.cast::<Grower<'_, '_, A>>() };
    let grown = grower.engine.shared.state.lock().grow(words);
    match grown.and_then(|()| grower.engine.allocator.allocate_handles(nodes as usize)) {
        Ok(handles) => grower.nodes.insert(handles).as_ptr(),
        Err(error) => {
            grower.queue.fail_with(error);
            ptr::null()
        }
    }
}

/// Takes back a scope's promise, however the scope ends.
struct Promise<'a>(&'a Mutex<State>, [u64; 2]);

impl Drop for Promise<'_> {
    fn drop(&mut self) {
        self.0.lock().promised.iter_mut().zip(self.1).for_each(|(all, own)| *all -= own);
    }
}

impl<A: Allocator> Engine<A> {
    pub(crate) fn new(
        functions: &'static lw_skiplist_functions,
        allocator: A,
        arena_limit: u64,
        seed: u64,
        gives_nodes_back: bool,
    ) -> Result<Self> {
        if functions.list_bytes != size_of::<SkipListRef<A>>() as u64 {
            return Err(Error::InvalidInput("the kernels were compiled for another allocator".into()));
        }
        let device = allocator.device();
        let most_words = (arena_limit.min(device.total_memory()) / 8).min(MOST_WORDS);
        let state = State {
            arena: Region::new(device, 8 * most_words as usize)?,
            most_words,
            seed,
            promised: [0; 2],
            has_refused_claims: false,
        };
        let mut header = Region::new(device, size_of::<lw_skiplist_header>())?;
        // SAFETY: the region is this device's.
        unsafe { header.grow_zeroed(device, size_of::<lw_skiplist_header>()) }?;
        let heads = allocator.allocate_handles(ffi::LW_SKIPLIST_LEVELS as usize)?;
        let mut shared = Shared {
            functions,
            gate: Gate::new(),
            allocator: allocator.clone(),
            gives_nodes_back: false,
            header,
            state: Mutex::new(state),
        };
        // SAFETY: the header is zeroed, and the heads are ours.
        unsafe {
            Call::new(device, "skiplist")?
                .run(|queue| functions.create.unwrap()(queue, shared.device_ref().as_ptr(), heads.as_ptr()))
        }?;
        device.synchronize()?;
        shared.gives_nodes_back = gives_nodes_back;
        Ok(Self { shared: Arc::new(shared), allocator })
    }

    pub(crate) fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { shared: self.shared.clone(), allocator: self.allocator.on(device)? })
    }

    pub(crate) fn device(&self) -> &Device {
        self.allocator.device()
    }

    pub(crate) fn functions(&self) -> &'static lw_skiplist_functions {
        self.shared.functions
    }

    pub(crate) fn read<T, E: From<Error>>(
        &self,
        work: impl FnOnce(SkipListRef<A>) -> Result<T, E>,
    ) -> Result<T, E> {
        let _pass = self.shared.gate.enter(self.device(), Phase::Read)?;
        work(self.shared.device_ref())
    }

    /// Calls `prepare` and `finish` in the exclusive phase, before and after a batch that succeeds.
    ///
    /// # Safety
    /// The batch's columns are as `abi.h` asks for this list, and are resident on this stream.
    pub(crate) unsafe fn insert<T>(
        &self,
        mut batch: lw_skiplist_batch,
        prepare: impl FnOnce(&mut lw_skiplist_batch),
        finish: impl FnOnce() -> T,
    ) -> Result<T> {
        let count = check_count(batch.keys.strings.count)?;
        let (_pass, queue) =
            (self.shared.gate.enter(self.device(), Phase::Exclusive)?, Call::new(self.device(), "skiplist")?);
        prepare(&mut batch);
        if count == 0 {
            return Ok(finish());
        }
        {
            // Each batch needs its own phase for its towers.
            let seed = &mut self.shared.state.lock().seed;
            *seed = Mixer::default().hash(*seed);
        }
        let (list, mut grower) =
            (self.shared.device_ref(), Grower { engine: self, queue: &queue, nodes: None });
        batch.make_room = Some(make_room::<A>);
        batch.owner = (&raw mut grower).cast();
        // SAFETY: this is the exclusive phase, and the caller vouches for the columns.
        unsafe { queue.run(|queue| self.functions().insert.unwrap()(queue, list.as_ptr(), &mut batch)) }?;
        if batch.too_long < count {
            return Err(Error::InvalidInput(format!(
                "entry {} is too long: a key has at most {MAX_KEY_BYTES} bytes, and a value at most {MAX_VALUE_BYTES}",
                batch.too_long
            )));
        }
        Ok(finish())
    }

    pub(crate) fn reserve(&self, entries: u64, words: u64) -> Result<()> {
        let used = self.read(|list| self.header().map(|header| header.used.min(list.raw.capacity)))?;
        self.shared.state.lock().grow(used.saturating_add(words))?;
        self.allocator.reserve(nodes_for(entries))
    }

    /// Makes as much of the room as the limits allow.
    pub(crate) fn write_scope<T, E: From<Error>>(
        &self,
        inserts: u64,
        words: u64,
        launch: impl FnOnce(SkipListRef<A>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut refusals = Buffer::<u64>::zeroed(self.device(), 1)?;
        let _pass = self.shared.gate.enter(self.device(), Phase::Concurrent)?;
        let own = [words.min(MOST_WORDS), nodes_for(inserts)];
        let mut state = self.shared.state.lock();
        state.promised = [state.promised[0] + own[0], state.promised[1] + own[1]];
        let [words, nodes] = state.promised;
        let grown = self.header().and_then(|header| {
            let wanted = (header.used + words).min(state.most_words);
            state.grow(wanted)
        });
        drop(state);
        let _promise = Promise(&self.shared.state, own);
        grown.and_then(|()| self.allocator.make_room(nodes))?;

        let mut list = self.shared.device_ref();
        list.raw.refusals = refusals.as_mut_ptr()? as u64;
        let launched = launch(list);
        let calls = refusals.to_vec()?[0];
        self.settle_claims(own, calls > 0)?;
        if calls == 0 { launched } else { launched.and(Err(Error::Full { calls }.into())) }
    }

    /// Refused claims leave the arena's count past its end, and growth would turn that into dead space. The last scope to
    /// end takes them back. The caller's kernels are done, and `own` is its promise.
    fn settle_claims(&self, own: [u64; 2], was_refused: bool) -> Result<()> {
        let mut state = self.shared.state.lock();
        state.has_refused_claims |= was_refused;
        if state.has_refused_claims && state.promised == own {
            let used = self.header()?.used.min(state.arena.usable() as u64 / 8);
            let address = self.shared.header.address() + offset_of!(lw_skiplist_header, used) as u64;
            // SAFETY: the word is the header's. No other scope is open, and the lock keeps one from opening.
            unsafe { raw::upload(self.device(), address, &[used]) }?;
            self.device().synchronize()?;
            state.has_refused_claims = false;
        }
        Ok(())
    }

    pub(crate) fn len(&self) -> Result<u64> {
        self.read(|_| Ok(self.header()?.len))
    }

    pub(crate) fn stats(&self) -> Result<Stats> {
        self.read(|list| {
            let (header, block_bytes) = (self.header()?, self.allocator.block_bytes() as u64);
            let node_bytes = (header.nodes + u64::from(ffi::LW_SKIPLIST_LEVELS)) * block_bytes;
            let device_bytes = self.allocator.stats()?.capacity * block_bytes + 8 * list.raw.capacity;
            Ok(Stats {
                len: header.len,
                node_bytes,
                arena_bytes: 8 * header.used.min(list.raw.capacity),
                device_bytes,
            })
        })
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let mut fault = ptr::null();
        // SAFETY: no writer runs.
        self.read(|list| unsafe {
            Call::new(self.device(), "skiplist")?
                .run(|queue| self.functions().validate.unwrap()(queue, list.as_ptr(), &mut fault))
        })?;
        // SAFETY: a fault is a static string.
        let fault = (!fault.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(fault) });
        fault.map_or(Ok(()), |fault| Err(Error::Corrupt(fault.to_string_lossy().into())))
    }

    fn header(&self) -> Result<lw_skiplist_header> {
        // SAFETY: the header is mapped, and beside a pass that isn't exclusive it changes only by atomics.
        Ok(unsafe { raw::sample(self.device(), self.shared.header.address(), 1) }?[0])
    }
}

impl<A: Allocator> Clone for Engine<A> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), allocator: self.allocator.clone() }
    }
}

/// A tower has 4/3 nodes on average. The rest is for chance.
fn nodes_for(entries: u64) -> u64 {
    entries.min(1 << 32) * 11 / 8 + 128
}

/// Positions in a batch have 32 bits.
pub(crate) fn check_count(count: u64) -> Result<u64> {
    if count < 1 << 32 {
        Ok(count)
    } else {
        Err(Error::InvalidInput(format!("a batch has fewer than 2^32 keys, not {count}")))
    }
}
