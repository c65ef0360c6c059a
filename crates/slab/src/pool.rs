//! The host's side of a pool: its memory, and its growth.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lanework_core::raw::{self, Call, Extent, PerBackend, Storage};
use lanework_core::sync::Mutex;
use lanework_core::{Buffer, Device, Error, Result, View};

use crate::Stats;
use crate::ffi::{LW_POOL_GROUP_BLOCKS, lw_pool, lw_pool_functions, lw_pool_group, lw_pool_header};

/// The last few handles are markers, and device code rounds a capacity up in 32 bits.
const MOST_BLOCKS: u64 = (1 << 32) - 256;
const LARGEST_BLOCK: usize = 1 << 30;
const SMALLEST_GROWTH: u64 = if cfg!(loom) { 1 } else { 256 };

pub(crate) struct Kind {
    pub(crate) functions: PerBackend<raw::TableFn<lw_pool_functions>>,
    /// Whether a freed block can be allocated again.
    pub(crate) recycles: bool,
}

/// A handle to a pool's memory, on one stream.
#[derive(Clone)]
pub struct Pool {
    shared: Arc<Shared>,
    device: Device,
}

struct Shared {
    id: u64,
    functions: &'static lw_pool_functions,
    recycles: bool,
    block_bytes: u64,
    /// Of the blocks and of the header. Only a private pool's change.
    addresses: [AtomicU64; 2],
    /// In blocks, and as its user gave it.
    limit: u64,
    limit_bytes: u64,
    is_private: bool,
    /// Held from counting the free blocks until growth is complete, so that one shortage causes one growth.
    memory: Mutex<Memory>,
}

struct Memory {
    blocks: Storage,
    header: Storage,
    capacity: u64,
}

fn header_bytes(blocks: u64) -> usize {
    size_of::<lw_pool_header>()
        + blocks.div_ceil(LW_POOL_GROUP_BLOCKS.into()) as usize * size_of::<lw_pool_group>()
}

impl Pool {
    /// A pool is private if it is given `private_limit`, the limit in bytes that its errors report.
    pub(crate) fn new(
        device: &Device,
        kind: Kind,
        block_bytes: usize,
        limit: u64,
        private_limit: Option<u64>,
    ) -> Result<Self> {
        static IDS: AtomicU64 = AtomicU64::new(0);
        if !(16..=LARGEST_BLOCK).contains(&block_bytes) || !block_bytes.is_multiple_of(16) {
            return Err(Error::InvalidInput(format!(
                "a block's size must be a multiple of 16, from 16 bytes to 1 GiB, and {block_bytes} is not"
            )));
        }
        let limit = limit.min(MOST_BLOCKS).min(device.total_memory() / block_bytes as u64);
        let mut memory = Memory {
            blocks: Storage::new(limit as usize * block_bytes),
            header: Storage::new(header_bytes(limit)),
            capacity: 0,
        };
        if private_limit.is_none() {
            // SAFETY: nothing uses them yet.
            unsafe { memory.blocks.pin(device).and_then(|()| memory.header.pin(device)) }?;
        }
        let shared = Shared {
            id: IDS.fetch_add(1, Ordering::Relaxed),
            // SAFETY: the C++ function returns the address of a constant.
            functions: unsafe { raw::table_for(device, kind.functions) },
            recycles: kind.recycles,
            block_bytes: block_bytes as u64,
            addresses: Default::default(),
            limit,
            limit_bytes: private_limit
                .filter(|&bytes| bytes != u64::MAX)
                .unwrap_or(limit * block_bytes as u64),
            is_private: private_limit.is_some(),
            memory: Mutex::new(memory),
        };
        let pool = Self { shared: Arc::new(shared), device: device.clone() };
        pool.grow(&mut pool.shared.memory.lock(), 0)?;
        Ok(pool)
    }

    /// The same pool, on another stream.
    pub fn on(&self, device: &Device) -> Result<Self> {
        self.device.check_same_memory(device)?;
        if !self.shared.is_private {
            self.shared.memory.lock().blocks.used_on(device);
        }
        Ok(Self { shared: self.shared.clone(), device: device.clone() })
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn id(&self) -> u64 {
        self.shared.id
    }

    /// The most blocks that it can have.
    pub fn limit(&self) -> u64 {
        self.shared.limit
    }

    /// What to return when more blocks are needed than that.
    pub fn limit_error(&self) -> Error {
        Error::MemoryLimit { bytes: self.shared.limit_bytes }
    }

    /// The blocks that have memory.
    pub fn capacity(&self) -> u64 {
        self.shared.memory.lock().capacity
    }

    /// Whether it grows without moving.
    pub fn is_mapped(&self) -> bool {
        let memory = self.shared.memory.lock();
        memory.blocks.is_mapped() && memory.header.is_mapped()
    }

    /// What kernels take.
    pub fn raw(&self) -> lw_pool {
        let [blocks, header] =
            self.shared.addresses.each_ref().map(|address| address.load(Ordering::Relaxed));
        lw_pool { blocks, header, block_bytes: self.shared.block_bytes }
    }

    fn note_addresses(&self, memory: &Memory) {
        for (address, storage) in self.shared.addresses.iter().zip([&memory.blocks, &memory.header]) {
            address.store(storage.address(), Ordering::Relaxed);
        }
    }

    /// Grows to this many blocks, or to the limit. It doesn't count the free ones, so a private pool need not wait.
    pub fn grow_to(&self, capacity: u64) -> Result<()> {
        let (mut memory, capacity) = (self.shared.memory.lock(), capacity.min(self.shared.limit));
        if capacity > memory.capacity { self.grow(&mut memory, capacity) } else { Ok(()) }
    }

    /// Keeps a private pool from moving, as a graph needs, or lets it again.
    ///
    /// # Safety
    /// As for growing it. No graph uses a pool that may move.
    pub unsafe fn set_pinned(&self, is_pinned: bool) -> Result<()> {
        let memory = &mut *self.shared.memory.lock();
        let outcome = [&mut memory.blocks, &mut memory.header].into_iter().try_for_each(|storage| {
            storage.unpin();
            // SAFETY: the caller's promise is passed on.
            if is_pinned { unsafe { storage.pin(&self.device) } } else { Ok(()) }
        });
        self.note_addresses(memory);
        outcome
    }

    /// As [`Storage::movable`], for its blocks.
    pub fn movable_blocks(&self) -> Option<Extent> {
        self.shared.memory.lock().blocks.movable()
    }

    /// As [`Storage::move_to`], likewise.
    ///
    /// # Safety
    /// As there, and the pool is private.
    pub unsafe fn move_blocks_to(&self, copy: &mut Storage) -> Result<()> {
        let memory = &mut *self.shared.memory.lock();
        // SAFETY: the caller's promise is passed on.
        unsafe { memory.blocks.move_to(&self.device, copy) }?;
        self.note_addresses(memory);
        Ok(())
    }

    /// Makes the first `in_use` blocks of a private pool allocated and the others free, and gives back the memory of all but
    /// `capacity`. It needs no memory.
    ///
    /// # Safety
    /// As for growing it. It has so many blocks, and the others are not used again.
    pub unsafe fn reset(&self, in_use: u64, capacity: u64) -> Result<()> {
        let memory = &mut *self.shared.memory.lock();
        memory.capacity = 0;
        // SAFETY: the caller gives up the contents.
        let shrunk = unsafe {
            let blocks = memory.blocks.shrink(&self.device, (capacity * self.shared.block_bytes) as usize);
            blocks.and(memory.header.shrink(&self.device, header_bytes(capacity)))
        };
        self.note_addresses(memory);
        shrunk?;
        // SAFETY: likewise.
        unsafe { raw::zero_at(&self.device, memory.header.address(), memory.header.usable()) }?;
        self.grow(memory, 0)?;
        memory.capacity = in_use;
        self.grow(memory, capacity)
    }

    pub(crate) fn stats(&self) -> Result<Stats> {
        let memory = self.shared.memory.lock();
        Ok(Stats { capacity: memory.capacity, in_use: memory.capacity - self.count_free(&memory)? })
    }

    fn count_free(&self, memory: &Memory) -> Result<u64> {
        // SAFETY: the header has been mapped since `new`, and kernels change it only with atomics.
        let header = unsafe { raw::sample::<lw_pool_header>(&self.device, memory.header.address(), 1) }?[0];
        let free = header.shards.iter().map(|shard| u64::from((shard.tally as u32).saturating_sub(1 << 31)));
        // A block that moves between the readings of two shards can be counted twice.
        Ok(free.sum::<u64>().min(memory.capacity))
    }

    pub(crate) fn make_room(&self, blocks: u64) -> Result<u64> {
        let mut memory = self.shared.memory.lock();
        let (free, capacity) = (self.count_free(&memory)?, memory.capacity);
        let least = capacity.saturating_add(blocks.saturating_sub(free)).min(self.shared.limit);
        if least > capacity {
            let ample = (capacity + SMALLEST_GROWTH.max(capacity / 2)).clamp(least, self.shared.limit);
            match self.grow(&mut memory, ample) {
                Err(Error::OutOfMemory { .. }) if ample > least => self.grow(&mut memory, least)?,
                grown => grown?,
            }
        }
        Ok(free + memory.capacity - capacity)
    }

    fn grow(&self, memory: &mut Memory, capacity: u64) -> Result<()> {
        let call = Call::new(&self.device, "Allocator::make_room")?;
        // SAFETY: `on` admits only streams of the pool's device, and a private pool's owner keeps other work away.
        let grown = unsafe {
            let blocks = memory.blocks.grow(&self.device, (capacity * self.shared.block_bytes) as usize);
            blocks.and_then(|()| memory.header.grow_zeroed(&self.device, header_bytes(capacity)))
        };
        self.note_addresses(memory);
        grown?;
        // Once blocks may have been offered they must never be offered again, even if the device then fails.
        let (from, extend) =
            (std::mem::replace(&mut memory.capacity, capacity) as u32, self.shared.functions.extend);
        // SAFETY: the new blocks are mapped, their groups are zeroed, and the lock keeps other growth out.
        unsafe { call.run(|queue| extend.unwrap()(queue, &self.raw(), from, capacity as u32)) }?;
        // Other streams may count on the new blocks as soon as the lock is released.
        if self.shared.is_private { Ok(()) } else { self.device.synchronize() }
    }

    pub(crate) fn allocate(&self, count: usize) -> Result<Buffer<u32>> {
        let Shared { limit, recycles, .. } = &*self.shared;
        // Trying first saves a wait for the device, but loses blocks that can't be given back.
        let mut may_fit = *recycles && count as u64 <= self.shared.memory.lock().capacity;
        loop {
            if !may_fit && (count as u64 > *limit || self.make_room(count as u64)? < count as u64) {
                return Err(self.limit_error());
            }
            let mut complete = 0;
            let handles = self.try_allocate(count, Some(&mut complete))?;
            if complete != 0 {
                return Ok(handles);
            }
            // SAFETY: the blocks that the call did get are ours.
            unsafe { self.free(handles.view()) }?;
            may_fit = false;
        }
    }

    /// Gives all ones for the handles that it couldn't get. Waits only if asked whether it got them all.
    pub(crate) fn try_allocate(&self, count: usize, complete: Option<&mut u32>) -> Result<Buffer<u32>> {
        let (functions, raw) = (self.shared.functions, &self.raw());
        let complete = complete.map_or(std::ptr::null_mut(), std::ptr::from_mut);
        // SAFETY: the call writes every handle.
        unsafe {
            let mut handles = Buffer::uninitialized(&self.device, count)?;
            let out = handles.as_mut_ptr()?;
            Call::new(&self.device, "Allocator")?
                .run(|queue| functions.allocate.unwrap()(queue, raw, out, count as u64, complete))?;
            Ok(handles)
        }
    }

    /// # Safety
    /// As for `Allocator::free_handles`.
    pub(crate) unsafe fn free(&self, handles: View<'_, u32>) -> Result<()> {
        let (functions, raw) = (self.shared.functions, &self.raw());
        let handles = handles.resident_on(&self.device)?;
        // SAFETY: the caller owns the blocks.
        unsafe {
            Call::new(&self.device, "Allocator")?
                .run(|queue| functions.free.unwrap()(queue, raw, handles.as_ptr(), handles.len() as u64))
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Pool");
        fields
            .field("device", &self.device)
            .field("block_bytes", &self.raw().block_bytes)
            .finish_non_exhaustive()
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use crate::{Allocator, Device, Error, Slab};

    fn on_two_threads<T: 'static>(slab: &Slab, work: fn(&Slab) -> T) -> [T; 2] {
        let theirs = slab.clone();
        let other = loom::thread::spawn(move || work(&theirs));
        [work(slab), other.join().unwrap()]
    }

    #[test]
    fn one_shortage_causes_one_growth() {
        loom::model(|| {
            let slab = Slab::new(&Device::cpu(), 16).unwrap();
            assert_eq!(on_two_threads(&slab, |slab| slab.make_room(100).unwrap()), [100, 100]);
            assert_eq!(slab.stats().unwrap().capacity, 100);
        });
    }

    #[test]
    fn racing_growth_offers_each_block_once() {
        loom::model(|| {
            let slab = Slab::with_limit(&Device::cpu(), 16, 140).unwrap();
            let held = on_two_threads(&slab, |slab| slab.allocate(70).unwrap());
            let mut handles = held.each_ref().map(|blocks| blocks.handles().to_vec().unwrap()).concat();
            handles.sort_unstable();
            assert!(handles.into_iter().eq(0..140));
        });
    }

    #[test]
    fn at_the_limit_one_caller_wins_and_nothing_leaks() {
        loom::model(|| {
            let slab = Slab::with_limit(&Device::cpu(), 16, 100).unwrap();
            let results = on_two_threads(&slab, |slab| slab.allocate(70));
            assert_eq!(
                results.iter().filter(|result| matches!(result, Err(Error::MemoryLimit { .. }))).count(),
                1
            );
            assert_eq!(slab.stats().unwrap().in_use, 70);
        });
    }
}
