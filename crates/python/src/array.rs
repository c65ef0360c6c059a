//! Arrays that go out through DLPack.

use std::sync::Arc;

use bytemuck::Pod;
use dlpark::ffi::{DLDevice, DLManagedTensor, DLManagedTensorVersioned};
use dlpark::metadata::Dynamic;
use dlpark::python::{CudaStreamRequest, DlpackExporter, ExportRequest, export_dlpack};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use lanework_core::raw::{OwnedColumn, Scalar, StreamEvent, expand_bits};
use lanework_core::{Buffer, Device};
use pyo3::exceptions::{PyBufferError, PyMemoryError};
use pyo3::prelude::*;

use crate::dtype::Dtype;
use crate::errors::Outcome;
use crate::interpreter::{self, ForkSafe};
use crate::returns::{Loan, Returns};
use crate::stream::{Stream, identify, place_of, sibling_of};
use crate::tensor::Tensor;

/// A result, which nothing else refers to.
#[pyclass(frozen, module = "lanework._native")]
pub struct Array {
    bytes: Arc<ForkSafe<Buffer<u8>>>,
    dtype: Dtype,
    #[pyo3(get)]
    shape: Vec<usize>,
    /// Where its memory goes when a consumer has done with it.
    returns: Option<Py<Returns>>,
}

impl From<OwnedColumn> for Array {
    fn from(column: OwnedColumn) -> Self {
        let (scalar, bytes) = column.into_parts();
        Self::over(bytes, Dtype::Number(scalar))
    }
}

impl Array {
    fn over(bytes: Buffer<u8>, dtype: Dtype) -> Self {
        let (shape, is_on_gpu) = (vec![bytes.len() / dtype.bytes()], bytes.device().is_gpu());
        Self { bytes: Arc::new(ForkSafe::new(bytes, is_on_gpu)), dtype, shape, returns: None }
    }

    pub fn rows(bytes: Buffer<u8>, dtype: Dtype, width: usize) -> Self {
        Self { shape: vec![bytes.len() / dtype.bytes() / width, width], ..Self::over(bytes, dtype) }
    }

    /// Its first elements, in this shape.
    pub fn shaped(self, shape: Vec<usize>) -> Self {
        assert!(shape.iter().product::<usize>() * self.dtype.bytes() <= self.bytes.len());
        Self { shape, ..self }
    }

    /// Takes over part of a result, which the caller then drops.
    pub fn taking<T: Pod>(buffer: &Buffer<T>, dtype: Dtype) -> Self {
        assert!([1, dtype.bytes()].contains(&size_of::<T>()));
        // SAFETY: the other alias is dropped before Python gets this one.
        Self::over(unsafe { buffer.alias_bytes() }, dtype)
    }

    /// Likewise for offsets and counts, which Python's libraries want signed.
    pub fn counts(buffer: &Buffer<u64>) -> Self {
        Self::taking(buffer, Dtype::Number(Scalar::I64))
    }

    pub fn bools(bits: &Buffer<u8>, len: usize) -> Outcome<Self> {
        // SAFETY: the expansion fills it.
        let mut bools = unsafe { Buffer::uninitialized(bits.device(), len) }?;
        expand_bits(bits.device(), bits.view(), len, (&mut bools).into())?;
        Ok(Self::over(bools, Dtype::Bool))
    }

    /// A copy of some bytes, as this type.
    pub fn on_host<T: Pod>(elements: &[T], dtype: Dtype) -> Outcome<Self> {
        Ok(Self::over(Buffer::from_slice(&Device::cpu(), bytemuck::cast_slice(elements))?, dtype))
    }

    fn export<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let shape: Vec<i64> = self.shape.iter().map(|&len| len as i64).collect();
        let strides: Vec<i64> = (1..=shape.len()).map(|next| shape[next..].iter().product()).collect();
        let prepared = Dynamic::new(shape.as_slice(), strides.as_slice()).prepare_as::<M>();
        let mut tensor = prepared
            .map_err(|error| PyBufferError::new_err(error.to_string()))?
            .initialize(Box::new(Loan::new(self.bytes.clone(), self.returns.as_ref().map(Py::get))));
        tensor.set_device(self.device()).set_dtype(self.dtype.dlpack()).set_data(self.bytes.as_ptr() as _);
        // SAFETY: the tensor holds the buffer, which has these elements.
        Ok(unsafe { tensor.finish() })
    }
}

#[pymethods]
impl Array {
    /// An array for a call to fill.
    #[new]
    fn uninitialized(py: Python<'_>, stream: &Stream, shape: Vec<usize>, dtype: &str) -> PyResult<Self> {
        let dtype = Dtype::named(dtype)?;
        let bytes = shape.iter().try_fold(dtype.bytes(), |bytes, &len| bytes.checked_mul(len));
        let bytes = bytes.ok_or_else(|| PyMemoryError::new_err("the result is too large"))?;
        // SAFETY: the package hands it out only once a call has filled it.
        let buffer = stream.run(py, |device| Ok(unsafe { Buffer::uninitialized(device, bytes) }?))?;
        Ok(Self { shape, ..Self::over(buffer, dtype) })
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.dtype.name()
    }

    /// The framework's own object for this memory, if it came from that stream's framework.
    fn block(&self, py: Python<'_>, stream: &Stream) -> Option<Py<PyAny>> {
        stream.memory.as_ref()?.block(py, self.bytes.as_ptr() as usize)
    }

    /// Fills an array of its size. For one on the host, it waits.
    fn copy_to(&self, py: Python<'_>, stream: &Stream, output: &Bound<'_, PyAny>) -> PyResult<()> {
        let output = Tensor::for_output(stream, output)?;
        let bytes = self.shape.iter().product::<usize>() * self.dtype.bytes();
        stream.run(py, |device| output.fill_from(device, self.bytes.slice(..bytes)))
    }

    /// The same array, for a consumer that may end its hold before its kernels have ended.
    fn returning_to(&self, returns: Py<Returns>) -> Self {
        Self {
            bytes: self.bytes.clone(),
            dtype: self.dtype,
            shape: self.shape.clone(),
            returns: Some(returns),
        }
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        self.device().into()
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        export_dlpack(self, py, ExportRequest::parse(stream, max_version, dl_device, copy)?)
    }
}

impl DlpackExporter for Array {
    fn device(&self) -> DLDevice {
        place_of(identify(self.bytes.device()).0)
    }

    fn flags(&self) -> DlpackFlags {
        DlpackFlags::empty()
    }

    fn prepare_export(&self, py: Python<'_>, request: &ExportRequest<'_>) -> PyResult<()> {
        let own = self.bytes.device();
        if !own.is_gpu() {
            return Ok(());
        }
        let consumer = match request.cuda_stream()? {
            CudaStreamRequest::NoSync => return Ok(()),
            CudaStreamRequest::Omitted | CudaStreamRequest::LegacyDefault => 0,
            CudaStreamRequest::PerThreadDefault => return interpreter::run(py, || Ok(own.synchronize()?)),
            CudaStreamRequest::Pointer(handle) => handle,
        };
        if consumer == identify(own).1 {
            return Ok(());
        }
        interpreter::run(py, || {
            // SAFETY: DLPack's consumer passes a stream of the array's GPU, which lasts for this call.
            Ok(StreamEvent::now(own)?.order_before(&unsafe { sibling_of(own, consumer) }?)?)
        })
    }

    fn export_legacy(&self, _: Python<'_>) -> PyResult<Managed<DLManagedTensor>> {
        self.export()
    }

    fn export_versioned(&self, _: Python<'_>) -> PyResult<Managed<DLManagedTensorVersioned>> {
        self.export()
    }
}
