use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use crate::memory::Memory;
use crate::view::Guard;
use crate::{Buffer, Device, Result};

/// Another library's device memory.
pub(crate) trait ForeignMut: Send + Sync {
    /// `None` if it belongs to another stream.
    fn write<'a>(&'a mut self, device: &'a Device) -> Result<Option<(u64, Box<dyn Guard + 'a>)>>;
}

pub(crate) enum Target<'a> {
    Host(&'a mut [u8]),
    Own(&'a Arc<Memory>),
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    Foreign(&'a mut dyn ForeignMut),
    Raw(u64),
}

/// An array of yours that a call writes. Calls take `impl Into<Output>`, which covers a `&mut` of a [`Buffer`], a cudarc
/// slice, or a host slice, array or vector.
///
/// Device memory must belong to the call's stream. Host memory makes a GPU's call wait.
pub struct Output<'a, T> {
    pub(crate) target: Target<'a>,
    len: usize,
    elements: PhantomData<&'a mut [T]>,
}

impl<'a, T> Output<'a, T> {
    pub(crate) fn new(target: Target<'a>, len: usize) -> Self {
        Self { target, len, elements: PhantomData }
    }

    /// An output in memory that Lanework doesn't manage.
    ///
    /// # Safety
    /// `elements` is an aligned address of `len` elements on the device that will write them. They stay allocated, and
    /// nothing else uses them, until that work is done.
    pub unsafe fn from_raw_parts(elements: *mut T, len: usize) -> Self {
        Self::new(Target::Raw(elements as u64), len)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The borrow of a `dyn` doesn't shorten by itself.
    pub(crate) fn shorten<'b>(self) -> Target<'b>
    where
        'a: 'b,
    {
        match self.target {
            Target::Host(bytes) => Target::Host(bytes),
            Target::Own(memory) => Target::Own(memory),
            Target::Foreign(slice) => Target::Foreign(slice),
            Target::Raw(address) => Target::Raw(address),
        }
    }

    #[doc(hidden)]
    pub fn into_bytes(self) -> Output<'a, u8> {
        Output::new(self.target, self.len * size_of::<T>())
    }
}

impl<'a, T> From<&'a mut Buffer<T>> for Output<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self::new(Target::Own(&buffer.memory), buffer.len())
    }
}

impl<'a, T: Pod> From<&'a mut [T]> for Output<'a, T> {
    fn from(elements: &'a mut [T]) -> Self {
        let len = elements.len();
        Self::new(Target::Host(bytemuck::cast_slice_mut(elements)), len)
    }
}

impl<'a, T: Pod, const N: usize> From<&'a mut [T; N]> for Output<'a, T> {
    fn from(elements: &'a mut [T; N]) -> Self {
        elements.as_mut_slice().into()
    }
}

impl<'a, T: Pod> From<&'a mut Vec<T>> for Output<'a, T> {
    fn from(elements: &'a mut Vec<T>) -> Self {
        elements.as_mut_slice().into()
    }
}

impl<T> fmt::Debug for Output<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Output").field("len", &self.len).finish()
    }
}
