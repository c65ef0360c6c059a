use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

use crate::memory::Memory;
use crate::view::Source;
use crate::{Device, Error, Result, View};

/// An array in a device's memory. Any stream of that device can read it, and it may be dropped while they do.
pub struct Buffer<T> {
    pub(crate) memory: Arc<Memory>,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// The memory holds at least `len` initialised elements.
    pub(crate) fn over(memory: Arc<Memory>, len: usize) -> Self {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 128) };
        assert!(len <= memory.bytes / size_of::<T>());
        Self { memory, len, elements: PhantomData }
    }

    /// A buffer for a kernel to fill.
    ///
    /// # Safety
    /// No element may be read before it is written.
    pub unsafe fn uninitialized(device: &Device, len: usize) -> Result<Self> {
        let bytes = len.checked_mul(size_of::<T>()).ok_or(Error::OutOfMemory { bytes: u64::MAX })?;
        Ok(Self::over(Memory::new(device, bytes)?, len))
    }

    /// A buffer of zeroes.
    pub fn zeroed(device: &Device, len: usize) -> Result<Self> {
        device.stream().refuse_capture("filling a buffer")?;
        // SAFETY: the buffer is ours alone, and all of it is written at once.
        unsafe {
            let buffer = Self::uninitialized(device, len)?;
            device.stream().zero(buffer.memory.address, buffer.memory.bytes)?;
            Ok(buffer)
        }
    }

    /// A copy of a host slice.
    pub fn from_slice(device: &Device, elements: &[T]) -> Result<Self> {
        device.stream().refuse_capture("filling a buffer")?;
        // SAFETY: the buffer is ours alone, and all of it is written at once.
        unsafe {
            let buffer = Self::uninitialized(device, elements.len())?;
            if !elements.is_empty() {
                device.stream().upload(buffer.memory.address, bytemuck::cast_slice(elements))?;
            }
            Ok(buffer)
        }
    }

    /// A copy on `device`'s stream, cut or extended with zeroes to `len` elements.
    pub fn resized(&self, device: &Device, len: usize) -> Result<Self> {
        self.memory.share_with(device)?;
        let resized = Self::zeroed(device, len)?;
        // SAFETY: both buffers hold this many elements, and the stream follows the writes to ours.
        unsafe {
            device.stream().copy(
                resized.memory.address,
                self.memory.address,
                len.min(self.len) * size_of::<T>(),
            )
        }?;
        Ok(resized)
    }

    /// Overwrites the elements, on the buffer's stream, as to give a [`Graph`](crate::Graph) new inputs.
    ///
    /// # Errors
    /// If the lengths differ.
    pub fn copy_from<'a>(&mut self, elements: impl Into<View<'a, T>>) -> Result<()> {
        let elements = elements.into();
        if elements.len() != self.len {
            let given = elements.len();
            return Err(Error::InvalidInput(format!("{given} elements can't fill a buffer of {}", self.len)));
        }
        let address = self.as_mut_ptr()? as u64;
        // SAFETY: the buffer is as long as the view, and is borrowed by nothing else.
        unsafe { elements.copy_to(self.device(), address) }
    }

    /// Waits for the buffer's stream, and copies the elements to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.view().to_vec(self.device())
    }

    /// All of the buffer, as an input.
    pub fn view(&self) -> View<'_, T> {
        self.into()
    }

    /// Part of the buffer, as an input.
    ///
    /// # Panics
    /// If the range is out of bounds.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> View<'_, T> {
        self.view().slice(range)
    }

    /// The same memory as bytes, which stays allocated until both are dropped.
    ///
    /// # Safety
    /// Neither is written while the other is in use.
    #[doc(hidden)]
    pub unsafe fn alias_bytes(&self) -> Buffer<u8> {
        Buffer::over(self.memory.clone(), self.len * size_of::<T>())
    }

    /// A view of its bytes as elements of another type.
    #[doc(hidden)]
    pub fn view_as<U: Pod>(&self) -> View<'_, U> {
        const { assert!(align_of::<U>() <= 128) };
        View::new(Source::Own(&self.memory), self.len * size_of::<T>() / size_of::<U>())
    }

    /// The device address, for a kernel that writes on the buffer's own stream. That stream is first ordered after
    /// the reads that others have queued.
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        self.memory.end_sharing()?;
        Ok(self.memory.address as *mut T)
    }
}

impl<T> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device and stream that the buffer belongs to.
    pub fn device(&self) -> &Device {
        &self.memory.device
    }

    /// The device address, for a kernel that reads on the buffer's own stream.
    pub fn as_ptr(&self) -> *const T {
        self.memory.address as *const T
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Buffer").field("device", self.device()).field("len", &self.len).finish()
    }
}
