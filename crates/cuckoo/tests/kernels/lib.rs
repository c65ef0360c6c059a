//! The C++ that the tests of `lanework-cuckoo` call. It is a crate apart, so that users don't compile it.

use lanework_core::kernel::{Kernels, ReadRef, WriteRef, import_kernels};
use lanework_core::{Device, Result, Value, View};
use lanework_cuckoo::{CuckooIndex, CuckooMap, CuckooSet, Hasher, KeyColumn};
use lanework_hash::Murmur3;
use lanework_testing::judged_functions;

judged_functions! {
    /// Runs of 500 tiles insert-or-get one key, and count it if it was new.
    fn share_keys(map: WriteRef<CuckooMap<u64, u64>>, tiles: usize);
    /// Keys below `steady` hold their negatives, and must always be found while tiles and single threads insert and erase
    /// others. Every 64th also adds 1 to key `steady`.
    fn churn_keys(map: WriteRef<CuckooMap<u32, i32>>, steady: u32, callers: usize);
    /// Thread i, and then tile i, adds 1 to key i % 3, adds that key's old value to key 3 + i % 3, and raises key 6 to i.
    fn add_to_hot_keys(map: WriteRef<CuckooMap<u64, u64>>, callers: usize);
    /// Thread i inserts key i with its negative, and counts it unless the map is full.
    fn fill(map: WriteRef<CuckooMap<u32, i32>>, threads: usize);
    /// Tile i counts key i if it is there.
    fn count_present(map: ReadRef<CuckooMap<u32, i32>>, tiles: usize);
    /// Tile i inserts i / 2, and counts it if it was new. Then thread i erases i if it is even.
    fn use_set(set: WriteRef<CuckooSet<f64>>, tiles: usize);
    /// Row r has the key r / 2, and four keys share a hash. Thread r adds its row, and counts it if it was new.
    fn use_index(index: WriteRef<CuckooIndex>, threads: usize);
}

/// A poor hasher. It is constant under seed 0, and for the middle half of the 32-bit keys under any.
#[derive(Debug)]
pub struct Clumping(u64);

// SAFETY: the C++ type is one word, its seed.
unsafe impl Hasher for Clumping {
    type Ref = u64;
    type Hash = u32;

    fn with_seed(seed: u64) -> Self {
        Self(seed)
    }

    fn hash<K: Value>(&self, key: K) -> u32 {
        let key = key.bits();
        if self.0 == 0 || matches!(key >> 30, 1 | 2) { 7 } else { Murmur3::new(self.0 as u32).hash(key) }
    }

    fn device_ref(&self) -> u64 {
        self.0
    }
}

/// The kernels of a map over that hasher.
pub fn clumping_kernels() -> Kernels<CuckooMap<u32, u32, Clumping>> {
    // SAFETY: `kernels.cu` exports these for a map over that hasher.
    unsafe { import_kernels!(lw_clumping_map) }
}

/// 128-bit keys, of which only the first half is hashed.
#[derive(Debug)]
pub struct Uuids<'a>(pub View<'a, [u64; 2]>);

// SAFETY: the C++ type is an address and a count, and the keys are resident until `launch` returns.
unsafe impl KeyColumn for Uuids<'_> {
    type Ref = [u64; 2];

    fn rows(&self) -> usize {
        self.0.len()
    }

    fn lend<T>(&self, device: &Device, launch: impl FnOnce([u64; 2]) -> Result<T>) -> Result<T> {
        let keys = self.0.resident_on(device)?;
        launch([keys.as_ptr() as u64, keys.len() as u64])
    }
}

/// The kernels of an index over those keys.
pub fn uuid_kernels() -> Kernels<CuckooIndex<[u64; 2]>> {
    // SAFETY: `kernels.cu` exports these for an index over that column.
    unsafe { import_kernels!(lw_uuid_index) }
}
