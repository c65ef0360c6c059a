use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use crate::memory::Memory;
use crate::raw::Validity;
use crate::{Buffer, Device, Error, Result};

/// Whatever must live until the work that reads a view has been queued.
pub(crate) trait Guard {}

impl Guard for () {}
impl<T> Guard for Buffer<T> {}
impl Guard for parking_lot::RwLockReadGuard<'_, ()> {}

/// Another library's device memory.
pub(crate) trait Foreign: Sync {
    fn read<'a>(&'a self, device: &'a Device) -> Result<(u64, Box<dyn Guard + 'a>)>;
}

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Host(&'a [u8]),
    Own(&'a Arc<Memory>),
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    Foreign(&'a dyn Foreign),
    Raw(u64),
}

/// An input column. Calls take `impl Into<View>`, which covers host slices, arrays and vectors, [`Buffer`]s, and
/// cudarc's slices. Only host memory is ever copied.
///
/// A view can have [nulls](Self::with_validity), as one of a lookup's [`Values`](crate::Values) does.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    source: Source<'a>,
    start: usize,
    len: usize,
    /// With the bytes of a row, as those of an element change when a view's type is erased.
    validity: Option<(Validity<'a>, usize)>,
    elements: PhantomData<&'a [T]>,
}

impl<'a, T: Pod> View<'a, T> {
    pub(crate) fn new(source: Source<'a>, len: usize) -> Self {
        Self { source, start: 0, len, validity: None, elements: PhantomData }
    }

    /// A view of memory that Lanework doesn't manage.
    ///
    /// # Safety
    /// `elements` is an aligned address of `len` elements on the device that will read them. The writes to them are
    /// ordered before the reading stream's work, and they stay unchanged and allocated until that work is done.
    pub unsafe fn from_raw_parts(elements: *const T, len: usize) -> Self {
        Self::new(Source::Raw(elements as u64), len)
    }

    /// The same elements, which are null where Arrow's validity bitmap has a clear bit. A null key is never found. Any other
    /// null is an error, so a call that takes none waits to check a bitmap that is on a GPU.
    ///
    /// # Errors
    /// If there are too few bits.
    pub fn with_validity(self, bits: impl Into<View<'a, u8>>) -> Result<Self> {
        Ok(Self { validity: Some((Validity::new(bits.into(), self.len)?, size_of::<T>())), ..self })
    }

    #[doc(hidden)]
    pub fn validity(&self) -> Option<Validity<'a>> {
        self.validity.map(|(validity, _)| validity)
    }

    /// Whatever the null rows hold, as if they weren't.
    #[doc(hidden)]
    pub fn without_validity(self) -> Self {
        Self { validity: None, ..self }
    }

    pub(crate) fn place(&self) -> (Source<'a>, usize) {
        (self.source, self.start)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Part of the view.
    ///
    /// # Panics
    /// If the range is out of bounds.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        assert!(
            start <= end && end <= self.len,
            "{start}..{end} is not within a view of {} elements",
            self.len
        );
        let validity = self.validity.map(|(validity, row_bytes)| {
            let [first, len] = [start, end - start].map(|elements| elements * size_of::<T>() / row_bytes);
            (validity.slice(first, len), row_bytes)
        });
        Self { start: self.start + start, len: end - start, validity, ..self }
    }

    /// The elements, if they are in host memory and have no validity.
    #[doc(hidden)]
    pub fn as_host_slice(self) -> Option<&'a [T]> {
        match self.source {
            _ if self.validity.is_some() => None,
            Source::Host(_) if self.is_empty() => Some(&[]),
            Source::Host(bytes) => {
                Some(bytemuck::cast_slice(&bytes[self.start * size_of::<T>()..][..self.len * size_of::<T>()]))
            }
            _ => None,
        }
    }

    /// Whether a replay can change it while it is borrowed.
    pub(crate) fn is_written_by_graph(&self) -> bool {
        matches!(self.source, Source::Own(memory) if memory.is_written_by_graph())
    }

    #[doc(hidden)]
    pub fn into_bytes(self) -> View<'a, u8> {
        let Self { source, start, len, validity, .. } = self;
        View {
            source,
            start: start * size_of::<T>(),
            len: len * size_of::<T>(),
            validity,
            elements: PhantomData,
        }
    }

    /// Waits for `device`'s stream, and copies the elements to the host.
    pub fn to_vec(self, device: &Device) -> Result<Vec<T>> {
        let out_of_memory = Error::OutOfMemory { bytes: (self.len * size_of::<T>()) as u64 };
        let mut elements = bytemuck::try_zeroed_vec(self.len).map_err(|()| out_of_memory)?;
        self.copy_to_host(device, &mut elements)?;
        Ok(elements)
    }

    /// Likewise, into a slice of the same length.
    #[doc(hidden)]
    pub fn copy_to_host(self, device: &Device, host: &mut [T]) -> Result<()> {
        assert_eq!(host.len(), self.len);
        let resident = self.resident_on(device)?;
        if self.is_empty() {
            return Ok(());
        }
        // SAFETY: `resident_on` made these elements readable on this stream.
        unsafe { device.stream().download(bytemuck::cast_slice_mut(host), resident.as_ptr() as u64) }
    }

    /// The elements on the host. Only device memory is copied, as by [`View::to_vec`].
    pub fn on_host(self, device: &Device) -> Result<Cow<'a, [T]>> {
        self.as_host_slice()
            .map_or_else(|| self.to_vec(device).map(Cow::Owned), |host| Ok(Cow::Borrowed(host)))
    }

    /// A copy on `device`'s stream.
    pub fn to_buffer(self, device: &Device) -> Result<Buffer<T>> {
        // SAFETY: the elements fill the new buffer.
        unsafe {
            let copy = Buffer::uninitialized(device, self.len)?;
            self.copy_to(device, copy.memory.address)?;
            Ok(copy)
        }
    }

    /// # Safety
    /// `device`'s stream may write as many elements at `address`.
    pub(crate) unsafe fn copy_to(self, device: &Device, address: u64) -> Result<()> {
        device.stream().refuse_capture("a copy")?;
        if let Some(host) = self.as_host_slice() {
            // SAFETY: the caller vouches for the address.
            return unsafe { crate::raw::upload(device, address, host) };
        }
        let resident = self.resident_on(device)?;
        if self.is_empty() {
            return Ok(());
        }
        // SAFETY: likewise, and `resident_on` made these elements readable on this stream.
        unsafe { device.stream().copy(address, resident.as_ptr() as u64, self.len * size_of::<T>()) }
    }

    /// Makes the elements readable by work on `device`'s stream.
    ///
    /// # Errors
    /// If one is null.
    pub fn resident_on<'b>(self, device: &'b Device) -> Result<Resident<'b, T>>
    where
        'a: 'b,
    {
        self.validity().map_or(Ok(()), |validity| validity.refuse_nulls(device))?;
        let offset = self.start * size_of::<T>();
        let is_captured = device.stream().capture()?.is_some();
        let (address, guard): (u64, Option<Box<dyn Guard>>) = match self.source {
            Source::Host(_) if is_captured => {
                return Err(Error::NotCapturable("an input in host memory".into()));
            }
            Source::Host(bytes) if device.is_gpu() => {
                let copy = Buffer::from_slice(device, &bytes[offset..][..self.len * size_of::<T>()])?;
                return Ok(Resident::new(copy.as_ptr().cast(), self.len, Some(Box::new(copy))));
            }
            Source::Host(bytes) => (bytes.as_ptr() as u64, None),
            Source::Own(memory) => {
                let no_replays = memory.is_written_by_graph().then(|| memory.replaying.read());
                memory.share_with(device)?;
                if is_captured {
                    device.read_in_graph(memory)?;
                }
                (memory.address, no_replays.map(|guard| Box::new(guard) as _))
            }
            Source::Foreign(slice) => slice.read(device).map(|(address, guard)| (address, Some(guard)))?,
            Source::Raw(address) => (address, None),
        };
        Ok(Resident::new((address + offset as u64) as *const T, self.len, guard))
    }
}

/// An input that one stream can read. Keep it until the work that reads it has been queued.
pub struct Resident<'a, T> {
    elements: *const T,
    len: usize,
    pub(crate) guard: Option<Box<dyn Guard + 'a>>,
}

impl<'a, T> Resident<'a, T> {
    fn new(elements: *const T, len: usize, guard: Option<Box<dyn Guard + 'a>>) -> Self {
        Self { elements, len, guard }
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

impl<'a, T: Pod> From<&'a [T]> for View<'a, T> {
    fn from(elements: &'a [T]) -> Self {
        Self::new(Source::Host(bytemuck::cast_slice(elements)), elements.len())
    }
}

impl<'a, T: Pod, const N: usize> From<&'a [T; N]> for View<'a, T> {
    fn from(elements: &'a [T; N]) -> Self {
        elements.as_slice().into()
    }
}

impl<'a, T: Pod> From<&'a Vec<T>> for View<'a, T> {
    fn from(elements: &'a Vec<T>) -> Self {
        elements.as_slice().into()
    }
}

impl<'a, T: Pod> From<&'a Buffer<T>> for View<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::new(Source::Own(&buffer.memory), buffer.len())
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("View").field("len", &self.len).finish()
    }
}
