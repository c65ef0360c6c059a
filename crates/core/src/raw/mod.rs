//! The call layer, on which Lanework's other crates build their structures. It is not part of the interface.

mod call;
mod column;
#[allow(missing_docs, non_camel_case_types)]
pub mod ffi;
mod keys;
mod meter;
mod page;
mod region;
mod status;
mod storage;
mod stream_event;
mod validity;
mod workspace;

pub use crate::view::Resident;
use bytemuck::Pod;
pub use call::Call;
pub(crate) use call::{RecordedLaunch, failed_calls};
pub use column::{Column, ColumnMut, OwnedColumn, Scalar};
pub use keys::{ColumnOf, Fields, HostRows, KeyType, MOST_FIELDS, OneKey, OwnedKeys, RawKeys, RawKeysMut};
pub use meter::Meter;
pub use page::Page;
pub use region::Region;
pub use status::Status;
pub use storage::{Extent, Storage};
pub use stream_event::StreamEvent;
pub(crate) use validity::core_functions;
pub use validity::{Validity, expand_bits, pack_bools};
pub(crate) use workspace::Kept;

use crate::{Device, Error, Result};

/// What every one of our crates re-exports, so that users need no other.
pub mod libraries {
    pub use bytemuck;
    #[cfg(feature = "cuda")]
    pub use cudarc;

    pub use crate::{Graph, MemorySource, Output};
}

/// A function that one of C++'s `LW_EXPORT_…` macros for a structure defines.
pub type KernelsFn = unsafe extern "C" fn(key_bytes: u32, value_bytes: u32) -> *const std::ffi::c_void;

/// Something that is compiled for each back end, such as a table of C++ functions.
#[derive(Debug, Clone, Copy)]
pub struct PerBackend<T> {
    /// For the CPU.
    pub cpu: T,
    /// For a GPU.
    #[cfg(feature = "cuda")]
    pub cuda: T,
}

impl<T> PerBackend<T> {
    /// The one for this device.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn choose(self, device: &Device) -> T {
        #[cfg(feature = "cuda")]
        if device.is_gpu() {
            return self.cuda;
        }
        self.cpu
    }
}

/// A C++ function that gives the address of a constant table of functions.
pub type TableFn<T> = unsafe extern "C" fn() -> *const T;

/// The table for this device.
///
/// # Safety
/// The functions are as [`TableFn`] says.
pub unsafe fn table_for<T>(device: &Device, functions: PerBackend<TableFn<T>>) -> &'static T {
    // SAFETY: the caller vouches for the function.
    unsafe { &*functions.choose(device)() }
}

/// A [`PerBackend`]. This crate's `cuda` feature decides for every crate, as it does in `lanework-build`.
#[cfg(feature = "cuda")]
#[doc(hidden)]
#[macro_export]
macro_rules! per_backend {
    ($cpu:expr, $cuda:expr) => {
        $crate::raw::PerBackend { cpu: $cpu as _, cuda: $cuda as _ }
    };
}

#[cfg(not(feature = "cuda"))]
#[doc(hidden)]
#[macro_export]
macro_rules! per_backend {
    ($cpu:expr, $cuda:expr) => {
        $crate::raw::PerBackend { cpu: $cpu as _ }
    };
}

/// The [`PerBackend`] of a function that C++ named with `LW_EXPORT`.
#[doc(hidden)]
#[macro_export]
macro_rules! __exported {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {{
        #[allow(dead_code)]
        unsafe extern "C" {
            #[link_name = concat!(env!("LANEWORK_SYMBOL_PREFIX", "this crate's build script must build a `lanework_build::Library`"), stringify!($name), "_cpu")]
            fn cpu($($argument: $type),*) -> $result;
            #[link_name = concat!(env!("LANEWORK_SYMBOL_PREFIX", "this crate's build script must build a `lanework_build::Library`"), stringify!($name), "_cuda")]
            fn cuda($($argument: $type),*) -> $result;
        }
        $crate::per_backend!(cpu, cuda)
    }};
}

/// Waits for `device`'s stream, and copies 64-bit words that other streams' kernels may be changing. The words are
/// not from one instant.
///
/// # Safety
/// `address` is an aligned address of `len` elements on the device, which others change only with atomics.
pub unsafe fn sample<T: Pod>(device: &Device, address: u64, len: usize) -> Result<Vec<T>> {
    let mut words = vec![0; len * size_of::<T>() / 8];
    // SAFETY: the caller vouches for the range.
    unsafe { device.stream().sample(&mut words, address) }?;
    Ok(bytemuck::cast_slice(&words).to_vec())
}

/// Copies host memory to `address`, on `device`'s stream.
///
/// # Safety
/// The range is on the device, and the caller orders this with all other use of it.
pub unsafe fn upload<T: Pod>(device: &Device, address: u64, elements: &[T]) -> Result<()> {
    if elements.is_empty() {
        return Ok(());
    }
    // SAFETY: the caller vouches for the range.
    unsafe { device.stream().upload(address, bytemuck::cast_slice(elements)) }
}

/// Copies bytes within the device, on `device`'s stream.
///
/// # Safety
/// As for [`upload`], for both ranges, which don't overlap.
pub unsafe fn copy(device: &Device, to: u64, from: u64, bytes: usize) -> Result<()> {
    if bytes == 0 {
        return Ok(());
    }
    // SAFETY: the caller vouches for the ranges.
    unsafe { device.stream().copy(to, from, bytes) }
}

/// Zeroes bytes at `address`, on `device`'s stream.
///
/// # Safety
/// As for [`upload`].
pub unsafe fn zero_at(device: &Device, address: u64, bytes: usize) -> Result<()> {
    // SAFETY: the caller vouches for the range.
    unsafe { device.stream().zero(address, bytes) }
}

/// Zeroes a buffer on any stream of its device.
///
/// # Safety
/// The caller orders this with all other use of the buffer, and with its release.
pub unsafe fn zero<T: Pod>(device: &Device, buffer: &crate::Buffer<T>) -> Result<()> {
    // SAFETY: the range is the buffer's own, and the caller vouches for the order.
    unsafe { device.stream().zero(buffer.as_ptr() as u64, buffer.len() * size_of::<T>()) }
}

/// For a buffer of a structure that threads share. Other streams can then read it even while its own is being captured.
pub fn mark_written<T>(buffer: &crate::Buffer<T>) -> Result<()> {
    buffer.memory.mark_written()
}

/// Runs `release` now or, if `device`'s stream is being captured, in a later call. It is for a drop that has to launch.
pub fn release_outside_capture(device: &Device, release: impl FnOnce(&Device) + Send + 'static) {
    if matches!(device.stream().capture(), Ok(Some(_))) {
        let device = device.clone();
        crate::deferred::later(move || release_outside_capture(&device, release));
    } else {
        release(device);
    }
}

/// The scratch memory beyond which a call does its work in turns, if it can.
pub fn scratch_budget(device: &Device) -> u64 {
    device.total_memory() / 32
}

/// Checks that a batch's optional column is as long as its keys.
pub fn check_length(column: &str, len: Option<usize>, keys: usize) -> Result<()> {
    match len {
        Some(len) if len != keys => {
            Err(Error::InvalidInput(format!("the batch has {keys} keys but {len} {column}")))
        }
        _ => Ok(()),
    }
}

/// Lets cudarc pass a plain type to kernels by value.
#[cfg(feature = "cuda")]
#[doc(hidden)]
#[macro_export]
macro_rules! kernel_argument {
    ($name:ident) => {
        // SAFETY: it is plain data.
        unsafe impl $crate::cudarc::driver::DeviceRepr for $name where Self: $crate::bytemuck::Pod {}
    };
}

#[cfg(not(feature = "cuda"))]
#[doc(hidden)]
#[macro_export]
macro_rules! kernel_argument {
    ($name:ident) => {};
}
