//! The kernels for the skip list's tests, and a comparator as a user would write it.

use bytemuck::Pod;
use lanework_core::raw::PerBackend;
use lanework_core::{Device, Kernels, KernelsFn, Result, per_backend};
use lanework_skiplist::{SkipKey, SkipList, Slab};

use crate::ffi::{self, lw_list_test_functions, lw_test_kernel};

/// Like [`crate::run_kernel`].
///
/// # Safety
/// As for that.
pub unsafe fn run_kernel(
    device: &Device,
    choose: impl FnOnce(&lw_list_test_functions) -> lw_test_kernel,
    refs: (impl Pod, impl Pod),
    threads: usize,
) -> Result<u64> {
    let table: PerBackend<unsafe extern "C" fn() -> *const lw_list_test_functions> =
        per_backend!(ffi::lw_list_testing_cpu, ffi::lw_list_testing_cuda);
    // SAFETY: the table is a constant, and the caller vouches for the refs.
    unsafe { crate::judge(device, choose(&*table.choose(device)?()), refs, threads) }
}

/// Orders strings by length, and then by their bytes. It has no prefix, and takes no numbers.
#[derive(Debug)]
pub enum ShortestFirst {}

/// The kernels of a list over that comparator and the slab allocator.
pub fn shortest_first_kernels<K: SkipKey>() -> Kernels<SkipList<K, u32, ShortestFirst, Slab>> {
    let functions: PerBackend<KernelsFn> =
        per_backend!(ffi::lw_shortest_first_list_cpu, ffi::lw_shortest_first_list_cuda);
    // SAFETY: `skiplist.cu` exports these for a list over those parts.
    unsafe { Kernels::new(functions.cpu, functions.cuda) }
}
