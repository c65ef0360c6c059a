use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use bytemuck::Pod;
use parking_lot::Mutex;

use crate::backend::Mark;
use crate::device::Reader;
use crate::{Device, Error, Result, View};

/// Device memory that belongs to one stream, and that other streams may read.
pub(crate) struct Memory {
    pub(crate) device: Device,
    pub(crate) address: u64,
    pub(crate) bytes: usize,
    sharing: Mutex<Sharing>,
}

#[derive(Default)]
struct Sharing {
    /// After the last write. It is made when another stream first reads, so one stream alone pays nothing.
    written: Option<Mark>,
    readers: Vec<Reader>,
}

impl Memory {
    pub(crate) fn new(device: &Device, bytes: usize) -> Result<Self> {
        let address = device.backend().allocate(bytes.max(1))?;
        Ok(Self { device: device.clone(), address, bytes, sharing: Mutex::default() })
    }

    /// Orders `reader`'s later work after the writes, and later writes and the release after `reader`'s work.
    pub(crate) fn share_with(&self, reader: &Device) -> Result<()> {
        self.device.check_same_memory(reader)?;
        if reader.is_same_stream(&self.device) {
            return Ok(());
        }
        let mut sharing = self.sharing.lock();
        if sharing.readers.iter().any(|known| known.is(reader)) {
            return Ok(());
        }
        if sharing.written.is_none() {
            sharing.written = self.device.backend().mark()?;
        }
        if let Some(written) = &sharing.written {
            reader.backend().wait(written)?;
        }
        // Otherwise a stream for each request would pile up here.
        sharing.readers.retain(|old| !(old.is_abandoned() && self.device.follow(old).is_ok()));
        sharing.readers.push(Reader::new(reader));
        Ok(())
    }

    fn end_sharing(&mut self) -> Result<()> {
        let sharing = self.sharing.get_mut();
        sharing.readers.iter().try_for_each(|reader| self.device.follow(reader))?;
        *sharing = Sharing::default();
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // Memory that a reader may still be using has to leak.
        if self.end_sharing().is_ok() {
            // SAFETY: `new` allocated this size, and the stream now follows every reader.
            unsafe { self.device.backend().free(self.address, self.bytes.max(1)) }
        }
    }
}

/// An array in a device's memory. Any stream of that device can read it, and it may be dropped while they do.
pub struct Buffer<T> {
    pub(crate) memory: Memory,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// The memory holds at least `len` initialised elements.
    pub(crate) fn over(memory: Memory, len: usize) -> Self {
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
        // SAFETY: the buffer is ours alone, and all of it is written at once.
        unsafe {
            let buffer = Self::uninitialized(device, len)?;
            device.backend().zero(buffer.memory.address, buffer.memory.bytes)?;
            Ok(buffer)
        }
    }

    /// A copy of a host slice.
    pub fn from_slice(device: &Device, elements: &[T]) -> Result<Self> {
        // SAFETY: the buffer is ours alone, and all of it is written at once.
        unsafe {
            let buffer = Self::uninitialized(device, elements.len())?;
            if !elements.is_empty() {
                device.backend().upload(buffer.memory.address, bytemuck::cast_slice(elements))?;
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
            device.backend().copy(
                resized.memory.address,
                self.memory.address,
                len.min(self.len) * size_of::<T>(),
            )
        }?;
        Ok(resized)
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
