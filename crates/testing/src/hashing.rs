//! The kernels for the hash tables' tests, and parts for them as a user would write them.

use bytemuck::Pod;
use lanework_core::raw::{PerBackend, Word};
use lanework_core::{Device, Kernels, KernelsFn, Result, Value, View, per_backend};
use lanework_cuckoo::{CuckooIndex, CuckooMap, Hasher, KeyColumn};
use lanework_hash::Murmur3;

use crate::ffi::{self, lw_hash_test_functions, lw_test_kernel};

/// Like [`crate::run_kernel`].
///
/// # Safety
/// As for that.
pub unsafe fn run_kernel(
    device: &Device,
    choose: impl FnOnce(&lw_hash_test_functions) -> lw_test_kernel,
    refs: (impl Pod, impl Pod),
    tiles: usize,
) -> Result<u64> {
    let table: PerBackend<unsafe extern "C" fn() -> *const lw_hash_test_functions> =
        per_backend!(ffi::lw_hash_testing_cpu, ffi::lw_hash_testing_cuda);
    // SAFETY: the table is a constant, and the caller vouches for the refs.
    unsafe { crate::judge(device, choose(&*table.choose(device)?()), refs, tiles) }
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
        let key = bytemuck::cast::<K, K::Bits>(key).widen();
        if self.0 == 0 || matches!(key >> 30, 1 | 2) { 7 } else { Murmur3::new(self.0 as u32).hash(key) }
    }

    fn device_ref(&self) -> u64 {
        self.0
    }
}

/// The kernels of a map over that hasher.
pub fn clumping_kernels() -> Kernels<CuckooMap<u32, u32, Clumping>> {
    let functions: PerBackend<KernelsFn> = per_backend!(ffi::lw_clumping_map_cpu, ffi::lw_clumping_map_cuda);
    // SAFETY: `hashing.cu` exports these for a map over that hasher.
    unsafe { Kernels::new(functions.cpu, functions.cuda) }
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
        let keys = self.0.on(device)?;
        launch([keys.as_ptr() as u64, keys.len() as u64])
    }
}

/// The kernels of an index over those keys.
pub fn uuid_kernels() -> Kernels<CuckooIndex<[u64; 2]>> {
    let functions: PerBackend<KernelsFn> = per_backend!(ffi::lw_uuid_index_cpu, ffi::lw_uuid_index_cuda);
    // SAFETY: `hashing.cu` exports these for an index over that column.
    unsafe { Kernels::new(functions.cpu, functions.cuda) }
}
