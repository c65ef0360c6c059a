//! Support for the suite in `tests/`: its kernels, and a way to run each test on both back ends.

#[allow(missing_docs, non_camel_case_types)]
pub mod ffi;
pub mod hashing;
pub mod lists;

use std::ptr;

use bytemuck::Pod;
use ffi::{lw_test_functions, lw_test_kernel, lw_verdict};
use lanework_core::raw::{PerBackend, Queue};
use lanework_core::{Buffer, Device, Result, per_backend};
use lanework_mvbtree::{Bump, Kernels, KernelsFn, NeverFree, VersionedBTree};

/// Makes each `fn(&Device) -> Result<()>` two tests. The GPU's is ignored unless asked for, and then needs a GPU.
#[macro_export]
macro_rules! on_both_back_ends {
    ($($test:ident),* $(,)?) => {
        mod cpu {
            $(#[test]
            fn $test() -> impl std::process::Termination {
                super::$test(&lanework_core::Device::cpu())
            })*
        }

        mod gpu {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $test() -> impl std::process::Termination {
                super::$test(&lanework_core::Device::cuda(0).unwrap())
            })*
        }
    };
}

/// Whether `LANEWORK_SANITIZER` is set, as it should be under `compute-sanitizer`. Tests are then small. They also map
/// a pool's memory before its kernels start, because memcheck takes memory that is mapped later for out of bounds.
pub fn is_under_sanitizer() -> bool {
    std::env::var_os("LANEWORK_SANITIZER").is_some()
}

/// The larger size on a GPU, except under a sanitizer.
pub fn sized(device: &Device, small: usize, large: usize) -> usize {
    if device.is_gpu() && !is_under_sanitizer() { large } else { small }
}

/// Runs a test kernel, and returns how much it did.
///
/// # Safety
/// `first` and `second` are the refs that the kernel's comment asks for, and are valid on this stream.
///
/// # Panics
/// If the kernel saw a wrong answer.
pub unsafe fn run_kernel(
    device: &Device,
    choose: impl FnOnce(&lw_test_functions) -> lw_test_kernel,
    refs: (impl Pod, impl Pod),
    tiles: usize,
) -> Result<u64> {
    let table: PerBackend<unsafe extern "C" fn() -> *const lw_test_functions> =
        per_backend!(ffi::lw_testing_cpu, ffi::lw_testing_cuda);
    // SAFETY: the table is a constant, and the caller vouches for the refs.
    unsafe { judge(device, choose(&*table.choose(device)?()), refs, tiles) }
}

/// # Safety
/// As for [`run_kernel`].
unsafe fn judge(
    device: &Device,
    kernel: lw_test_kernel,
    (first, second): (impl Pod, impl Pod),
    tiles: usize,
) -> Result<u64> {
    let mut verdict = Buffer::<lw_verdict>::zeroed(device, 1)?;
    let (out, first, second) =
        (verdict.as_mut_ptr()?, ptr::from_ref(&first).cast(), ptr::from_ref(&second).cast());
    // SAFETY: the caller vouches for the refs.
    unsafe { Queue::new(device).call(|queue| kernel.unwrap()(queue, first, second, tiles as u64, out)) }?;
    let lw_verdict { wrong, done } = verdict.to_vec()?[0];
    assert_eq!(wrong, 0, "the kernel saw wrong answers");
    Ok(done)
}

/// The kernels of a tree over other parts than the shipped ones.
pub fn bump_tree_kernels() -> Kernels<VersionedBTree<u32, u32, Bump, NeverFree>> {
    let functions: PerBackend<KernelsFn> = per_backend!(ffi::lw_bump_tree_cpu, ffi::lw_bump_tree_cuda);
    // SAFETY: `testing.cu` exports these for a versioned tree over those parts.
    unsafe { Kernels::new(functions.cpu, functions.cuda) }
}

/// The positions that a top-k of one array samples, for building input that misleads it.
pub fn sampled_positions(device: &Device, len: usize, k: usize) -> Result<Vec<usize>> {
    let position: PerBackend<unsafe extern "C" fn(u64, u64, u64) -> u64> =
        per_backend!(ffi::lw_sampled_position_cpu, ffi::lw_sampled_position_cuda);
    let position = position.choose(device)?;
    // SAFETY: the function is only arithmetic.
    let positions = (0..).map(|draw| unsafe { position(len as u64, k as u64, draw) } as usize);
    Ok(positions.take_while(|&position| position < len).collect())
}
