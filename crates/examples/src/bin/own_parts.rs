//! A hasher and an allocator of your own, each written in C++ and in Rust, inside shipped structures.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::ensure;
use lanework_cuckoo::kernel::{WriteRef, import_functions, import_kernels};
use lanework_cuckoo::{Buffer, CuckooMap, Device, Hasher, Result, Value, View};
use lanework_examples::{device, report, timed, timed_once};
use lanework_skiplist::bytemuck::{Pod, Zeroable};
use lanework_skiplist::slab::{Allocator, Slab, SlabRef, Stats};
use lanework_skiplist::{Ascending, SkipList};

/// MurmurHash3's 64-bit finaliser, with a seed.
struct Finaliser(u64);

// SAFETY: the C++ type is one word, its seed, and gives the same hashes.
unsafe impl Hasher for Finaliser {
    type Ref = u64;
    type Hash = u64;

    fn with_seed(seed: u64) -> Self {
        Self(seed)
    }

    fn hash<K: Value>(&self, key: K) -> u64 {
        let mix = |bits: u64, factor: u64| (bits ^ bits >> 33).wrapping_mul(factor);
        [0xff51_afd7_ed55_8ccd, 0xc4ce_b9fe_1a85_ec53, 1].into_iter().fold(key.bits() ^ self.0, mix)
    }

    fn device_ref(&self) -> u64 {
        self.0
    }
}

/// A slab that counts the blocks that kernels take.
#[derive(Clone)]
struct Metered {
    // Dropping the slab waits for the device, so it comes first.
    slab: Slab,
    taken: Arc<Buffer<u64>>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "lanework_skiplist::bytemuck")]
#[repr(C)]
struct MeteredRef {
    slab: SlabRef,
    taken: u64,
}

// SAFETY: the ref has the C++ type's fields, the counter outlives the slab, and the slab keeps the other promises.
unsafe impl Allocator for Metered {
    type Ref = MeteredRef;

    fn with_limit(device: &Device, block_bytes: usize, limit: u64) -> Result<Self> {
        let taken = Arc::new(Buffer::zeroed(device, 1)?);
        device.synchronize()?;
        Ok(Self { slab: Slab::with_limit(device, block_bytes, limit)?, taken })
    }

    fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { slab: self.slab.on(device)?, taken: self.taken.clone() })
    }

    fn device_ref(&self) -> MeteredRef {
        MeteredRef { slab: self.slab.device_ref(), taken: self.taken.as_ptr() as u64 }
    }

    fn device(&self) -> &Device {
        self.slab.device()
    }

    fn id(&self) -> u64 {
        self.slab.id()
    }

    fn block_bytes(&self) -> usize {
        self.slab.block_bytes()
    }

    fn limit(&self) -> u64 {
        self.slab.limit()
    }

    fn stats(&self) -> Result<Stats> {
        self.slab.stats()
    }

    fn make_room(&self, blocks: u64) -> Result<u64> {
        self.slab.make_room(blocks)
    }

    fn allocate_handles(&self, count: usize) -> Result<Buffer<u32>> {
        self.slab.allocate_handles(count)
    }

    unsafe fn free_handles(&self, handles: View<'_, u32>) -> Result<()> {
        // SAFETY: the caller owns the blocks.
        unsafe { self.slab.free_handles(handles) }
    }
}

type MeteredList = SkipList<u32, u32, Ascending, Metered>;

import_functions! {
    fn insert_each(list: WriteRef<MeteredList>, keys: View<u32>);
}

fn use_the_hasher(device: &Device, keys: &[u32]) -> anyhow::Result<()> {
    let on_device = Buffer::from_slice(device, keys)?;
    let (map, ours) = timed(device, || {
        // SAFETY: `own_parts.cu` exports these for a map over this hasher.
        let kernels = unsafe { import_kernels!(finaliser_map) };
        let map = CuckooMap::<u32, u32, Finaliser>::builder().build_with_kernels(kernels, device)?;
        map.insert(&on_device, &on_device)?;
        Ok(map)
    })?;
    let (expected, simple) = timed_once(|| keys.iter().map(|&key| (key, key)).collect::<HashMap<_, _>>());
    map.validate()?;
    ensure!(HashMap::from_iter(map.export()?.to_vec()?) == expected, "the map is wrong");
    report(&format!("{} inserts with our hasher", keys.len()), ours, simple);
    Ok(())
}

fn use_the_allocator(device: &Device, keys: &[u32]) -> anyhow::Result<()> {
    let on_device = Buffer::from_slice(device, keys)?;
    let ((list, allocator), ours) = timed(device, || {
        let allocator = Metered::new(device, 16)?;
        // SAFETY: `own_parts.cu` exports these for a list over this allocator.
        let list = MeteredList::builder()
            .build_with_kernels(unsafe { import_kernels!(metered_list) }, allocator.clone())?;
        // Threads that insert into one gap take turns, so a batch first spreads the list out.
        let (some, rest) = (on_device.slice(..keys.len() / 8), on_device.slice(keys.len() / 8..));
        list.insert(some, some)?;
        // SAFETY: the declaration matches the C++ function.
        list.write_scope(rest.len() as u64, |scope| unsafe {
            insert_each(scope.device(), scope.device_ref(), rest)
        })?;
        Ok((list, allocator))
    })?;
    let (expected, simple) = timed_once(|| keys.iter().map(|&key| (key, key)).collect::<BTreeMap<_, _>>());
    let taken = allocator.taken.to_vec()?[0];
    ensure!(list.export()?.to_vec()?.into_iter().eq(expected), "the list is wrong");
    ensure!(taken >= keys.len() as u64 * 7 / 8, "the kernel's blocks weren't all counted");
    drop(list);
    ensure!(allocator.stats()?.in_use == 0, "the list kept some blocks");
    report(
        &format!("{} inserts with our allocator, from which the kernel took {taken} blocks", keys.len()),
        ours,
        simple,
    );
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let device = device()?;
    let mut keys: Vec<u32> = (0..if device.is_gpu() { 1 << 23 } else { 1 << 17 }).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut keys);
    use_the_hasher(&device, &keys)?;
    use_the_allocator(&device, &keys)
}
