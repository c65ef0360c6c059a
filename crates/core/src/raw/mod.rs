//! For code that calls C++: the crates of this project, and users' own kernels and parts.

#[allow(missing_docs, non_camel_case_types)]
pub mod ffi;
mod queue;
mod region;

use std::fmt::Debug;

use bytemuck::Pod;
pub use queue::Queue;
pub use region::Region;

use crate::view::Guard;
use crate::{Device, Error, Result};

mod sealed {
    pub trait Sealed {}
    impl Sealed for u32 {}
    impl Sealed for u64 {}
}

/// The unsigned integers that structures store keys and values as.
pub trait Word: Pod + Ord + Debug + Send + Sync + sealed::Sealed {
    /// All ones.
    const MAX: Self;

    /// The low 64 bits.
    fn widen(self) -> u64;

    /// As many low bits as fit.
    fn narrow(bits: u64) -> Self;
}

macro_rules! words {
    ($($word:ty),*) => {$(
        impl Word for $word {
            const MAX: Self = <$word>::MAX;

            fn widen(self) -> u64 {
                self.into()
            }

            fn narrow(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}

words!(u32, u64);

/// An input that one stream can read. Keep it until the work that reads it has been queued.
pub struct Resident<'a, T> {
    elements: *const T,
    len: usize,
    _guard: Option<Box<dyn Guard + 'a>>,
}

impl<'a, T> Resident<'a, T> {
    pub(crate) fn new(elements: *const T, len: usize, guard: Option<Box<dyn Guard + 'a>>) -> Self {
        Self { elements, len, _guard: guard }
    }

    /// The device address.
    pub fn as_ptr(&self) -> *const T {
        self.elements
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

/// Something that is compiled for each back end, such as a table of C++ functions.
#[derive(Debug, Clone, Copy)]
pub struct PerBackend<T> {
    /// For the CPU.
    pub cpu: T,
    /// For a GPU, if the crate was built with its `cuda` feature.
    pub cuda: Option<T>,
}

impl<T> PerBackend<T> {
    /// The one for this device.
    pub fn choose(self, device: &Device) -> Result<T> {
        let missing =
            || Error::NoDevice(format!("this crate needs its own `cuda` feature to run on {device}"));
        if device.is_gpu() { self.cuda.ok_or_else(missing) } else { Ok(self.cpu) }
    }
}

/// A [`PerBackend`] whose second item exists only under the calling crate's `cuda` feature.
#[macro_export]
macro_rules! per_backend {
    ($cpu:expr, $cuda:expr) => {
        $crate::raw::PerBackend {
            cpu: $cpu as _,
            #[cfg(feature = "cuda")]
            cuda: Some($cuda as _),
            #[cfg(not(feature = "cuda"))]
            cuda: None,
        }
    };
}

/// Waits for `device`'s stream, and copies 64-bit words that other streams' kernels may be changing. The words are
/// not from one instant.
///
/// # Safety
/// `address` is an aligned address of `len` elements on the device, which others change only with atomics.
pub unsafe fn sample<T: Pod>(device: &Device, address: u64, len: usize) -> Result<Vec<T>> {
    let mut words = vec![0; len * size_of::<T>() / 8];
    // SAFETY: the caller vouches for the range.
    unsafe { device.backend().sample(&mut words, address) }?;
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
    unsafe { device.backend().upload(address, bytemuck::cast_slice(elements)) }
}

/// Zeroes a buffer on any stream of its device.
///
/// # Safety
/// The caller orders this with all other use of the buffer, and with its release.
pub unsafe fn zero<T: Pod>(device: &Device, buffer: &crate::Buffer<T>) -> Result<()> {
    // SAFETY: the range is the buffer's own, and the caller vouches for the order.
    unsafe { device.backend().zero(buffer.as_ptr() as u64, buffer.len() * size_of::<T>()) }
}

/// The scratch memory beyond which a call does its work in turns, if it can.
#[doc(hidden)]
pub fn scratch_budget(device: &Device) -> u64 {
    device.total_memory() / 32
}

/// Checks that a batch's optional column is as long as its keys.
#[doc(hidden)]
pub fn check_length(column: &str, len: Option<usize>, keys: usize) -> Result<()> {
    match len {
        Some(len) if len != keys => {
            Err(Error::InvalidInput(format!("the batch has {keys} keys but {len} {column}")))
        }
        _ => Ok(()),
    }
}

/// Under the calling crate's `cuda` feature, lets cudarc pass a plain type to kernels by value.
#[doc(hidden)]
#[macro_export]
macro_rules! kernel_argument {
    ($(<$($parameter:ident: $bound:path),+>)? $name:ident) => {
        #[cfg(feature = "cuda")]
        // SAFETY: it is plain data.
        unsafe impl$(<$($parameter: $bound),+>)? $crate::cudarc::driver::DeviceRepr for $name$(<$($parameter),+>)?
        where
            Self: ::bytemuck::Pod,
        {
        }
    };
}
