//! Where a call runs.

use std::sync::Arc;

use dlpark::ffi::DLDevice;
use lanework_core::raw::expand_bits;
use lanework_core::{Buffer, Device, Output};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::errors::{Outcome, invalid};
use crate::interpreter::{self, ForkSafe, Owned};
use crate::memory::FrameworkMemory;
use crate::tensor::Tensor;

const MOST_SPARE_BYTES: usize = 1 << 20;

/// The CPU, or a stream of a GPU with the source of its memory.
#[pyclass(frozen, module = "lanework._native")]
pub struct Stream {
    device: ForkSafe<Device>,
    /// Saves a lookup an allocation.
    spare_bitmap: ForkSafe<Mutex<Option<Buffer<u8>>>>,
    /// The GPU's number.
    #[pyo3(get)]
    pub ordinal: Option<usize>,
    /// The `CUstream`, or 0.
    #[pyo3(get)]
    pub handle: usize,
    pub memory: Option<Arc<FrameworkMemory>>,
}

/// Which of a lookup's keys were found. Python makes room for the bools meanwhile, as the lookup's kernel runs.
#[pyclass(module = "lanework._native")]
pub struct Bitmap {
    bits: Option<Buffer<u8>>,
    len: usize,
    is_reusable: bool,
}

impl Bitmap {
    /// Takes over part of a result, which the caller then drops.
    pub fn taking(bits: &Buffer<u8>, len: usize) -> Self {
        // SAFETY: neither alias is written, as this one is never reused.
        Self { bits: Some(unsafe { bits.alias_bytes() }), len, is_reusable: false }
    }
}

#[pymethods]
impl Stream {
    /// A new stream on the device with this name, or else on the best.
    #[new]
    fn open(py: Python<'_>, name: Option<&str>) -> PyResult<Self> {
        if name != Some("cpu") {
            interpreter::refuse_fork()?;
        }
        interpreter::run(py, || Ok(Self::over(name.map_or_else(Device::best, str::parse)?, None)))
    }

    /// A framework's stream on the same GPU, which `allocate` keeps alive.
    fn borrow(&self, py: Python<'_>, handle: usize, allocate: Py<PyAny>) -> PyResult<Self> {
        self.run(py, |own| {
            // SAFETY: the package passes a stream of this GPU. Every use of it holds its memory source, and so `allocate`.
            let device = unsafe { sibling_of(own, handle) }?;
            let memory = Arc::new(FrameworkMemory::new(allocate));
            Ok(Self::over(device.with_memory(memory.clone()), Some(memory)))
        })
    }

    fn trim(&self, py: Python<'_>) -> PyResult<()> {
        self.run(py, |device| {
            drop(self.spare_bitmap.lock().take());
            Ok(device.trim()?)
        })
    }

    /// Fills an array of bool from the bitmap of a lookup on this stream.
    fn expand(&self, bitmap: &mut Bitmap, bools: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, bools) = (bools.py(), Tensor::for_output(self, bools)?);
        self.run(py, |device| {
            let Some(bits) = bitmap.bits.take() else { return invalid("the bitmap has been used") };
            expand_bits(device, bits.view(), bitmap.len, bools.output()?)?;
            if bitmap.is_reusable {
                let _other = self.spare_bitmap.lock().replace(bits);
            }
            Ok(())
        })
    }

    fn why_not_gpu(&self) -> Option<String> {
        self.device.why_not_gpu().map(ToString::to_string)
    }
}

impl Stream {
    fn over(device: Device, memory: Option<Arc<FrameworkMemory>>) -> Self {
        let (ordinal, handle) = identify(&device);
        if device.is_gpu() {
            interpreter::note_gpu_use();
        }
        let spare_bitmap = ForkSafe::new(Mutex::default(), device.is_gpu());
        Self { device: ForkSafe::new(device, ordinal.is_some()), spare_bitmap, ordinal, handle, memory }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn refuse_fork(&self) -> PyResult<()> {
        self.ordinal.map_or(Ok(()), |_| interpreter::refuse_fork())
    }

    /// Runs `work` without the GIL.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Device) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        self.refuse_fork()?;
        interpreter::run(py, || work(&self.device))
    }

    pub fn own<T: Send>(&self, structure: T) -> Owned<T> {
        Owned::new(structure, self.ordinal.is_some())
    }

    /// Gives `look_up` a bitmap to fill, with at least `len` bits.
    pub fn fill_bitmap(
        &self,
        len: usize,
        look_up: impl FnOnce(Output<'_, u8>) -> Outcome<()>,
    ) -> Outcome<Bitmap> {
        let bytes = len.div_ceil(8);
        // A graph keeps its bitmap.
        let is_reusable =
            bytes <= MOST_SPARE_BYTES && std::ptr::eq(self.device.outside_capture()?, self.device());
        let spare = is_reusable.then(|| self.spare_bitmap.lock().take()).flatten();
        let mut bits = match spare.filter(|spare| spare.len() >= bytes) {
            Some(spare) => spare,
            // SAFETY: only the bits that the lookup has written are read.
            None => unsafe { Buffer::uninitialized(&self.device, bytes) }?,
        };
        look_up((&mut bits).into())?;
        Ok(Bitmap { bits: Some(bits), len, is_reusable })
    }
}

pub fn place_of(ordinal: Option<usize>) -> DLDevice {
    ordinal.map_or(DLDevice::CPU, |ordinal| DLDevice::cuda(ordinal as i32))
}

/// Its GPU's number, and its `CUstream`.
#[cfg(feature = "cuda")]
pub fn identify(device: &Device) -> (Option<usize>, usize) {
    device
        .cuda_stream()
        .map_or((None, 0), |stream| (Some(stream.context().ordinal()), stream.cu_stream().addr()))
}

#[cfg(not(feature = "cuda"))]
pub fn identify(_: &Device) -> (Option<usize>, usize) {
    (None, 0)
}

/// Another library's stream.
///
/// # Safety
/// It is of `device`'s GPU, and outlives the result and all that is made with it.
#[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
pub unsafe fn sibling_of(device: &Device, handle: usize) -> Outcome<Device> {
    #[cfg(feature = "cuda")]
    if let Some(own) = device.cuda_stream() {
        // SAFETY: the caller vouches for the stream.
        return Ok(Device::try_from(unsafe { own.context().wrap_borrowed_stream(handle as _) })?);
    }
    invalid("the CPU has no streams")
}
