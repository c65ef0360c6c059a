//! Arrays that come in through DLPack.

use std::ffi::c_void;
use std::sync::OnceLock;

use bytemuck::Pod;
use dlpark::DlpackFlags;
use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::consumer::stream as dlpack_stream;
use dlpark::python::{DlpackStream, ImportRequest, ImportedDlpack, StreamArg};
use lanework_core::raw::{Column, ColumnMut, Scalar, pack_bools};
use lanework_core::{Buffer, Device, Output, Value, View};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::dtype::Dtype;
use crate::errors::{Outcome, invalid};
use crate::in_flight::Hold;
use crate::interpreter::ForkSafe;
use crate::stream::Stream;

/// An array that one stream may use, as one run of elements. That includes any gaps between its rows.
#[pyclass(frozen, module = "lanework._native")]
pub struct Tensor {
    address: usize,
    len: usize,
    /// Along the last axis.
    pub row_len: usize,
    pub row_stride: usize,
    dtype: Dtype,
    /// Whether it must be copied to or from the stream's device.
    is_on_host: bool,
    is_writable: bool,
    imported: Option<ImportedDlpack>,
    hold: Option<Hold>,
    /// Stands in for a misaligned array.
    aligned: Option<ForkSafe<Buffer<u8>>>,
    /// Arrow's bitmap, and the rows that it is for. Those of strings go with their offsets.
    validity: OnceLock<(ForkSafe<Buffer<u8>>, usize)>,
}

// SAFETY: a `Stream`'s handle lives as long as it does.
unsafe impl DlpackStream for Stream {
    fn as_python_arg(&self, _: Python<'_>, _: DLDevice) -> PyResult<StreamArg> {
        Ok(dlpack_stream::cuda(self.handle as *mut c_void))
    }

    unsafe fn wait_for_producer(&self, _: DLDevice, producer: *mut c_void) -> PyResult<bool> {
        Ok(producer.addr() == self.handle)
    }
}

/// The number of the array's GPU, which must be the stream's, or `None` for the host.
fn check_place(place: DLDevice, stream: &Stream) -> PyResult<Option<usize>> {
    let ordinal = match place.device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST => return Ok(None),
        DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => place.device_id as usize,
        other => return Err(PyValueError::new_err(format!("DLPack's device {} is not supported", other.0))),
    };
    if stream.ordinal == Some(ordinal) {
        return Ok(Some(ordinal));
    }
    let own = stream.ordinal.map_or("cpu".into(), |own| format!("cuda:{own}"));
    Err(PyValueError::new_err(format!("an array on cuda:{ordinal} was given to a structure on {own}")))
}

/// The stride of an axis of one element doesn't matter.
fn is_contiguous(shape: &[i64], strides: &[i64]) -> bool {
    let mut axes = shape.iter().zip(strides).rev();
    shape.contains(&0)
        || axes
            .try_fold(1, |step, (&len, &stride)| (len == 1 || stride == step).then(|| step * len))
            .is_some()
}

#[pymethods]
impl Tensor {
    /// If it `is_held`, the array's memory stays allocated until the stream's work has passed this object's end.
    /// It is contiguous, unless it is a matrix for a call that allows for gaps between the rows.
    #[new]
    #[pyo3(signature = (stream, array, is_held, may_have_gaps=false))]
    pub fn import(
        stream: &Stream,
        array: &Bound<'_, PyAny>,
        is_held: bool,
        may_have_gaps: bool,
    ) -> PyResult<Self> {
        stream.refuse_fork()?;
        let request = ImportRequest::new(array.as_borrowed())?;
        let is_on_gpu = check_place(request.device()?, stream)?.is_some();
        let imported = request.import(is_on_gpu.then_some(stream as _), None)?;
        let described = imported.validate().map_err(|error| PyValueError::new_err(error.to_string()))?;
        let (dtype, shape) = (Dtype::of(described.dtype())?, described.shape());
        let row_len = shape.last().map_or(1, |&len| len as usize);
        let (len, row_stride) =
            match (shape, described.strides().filter(|strides| !is_contiguous(shape, strides))) {
                (_, None) => (described.num_elements(), row_len),
                (&[rows, columns], Some(&[stride, step]))
                    if may_have_gaps && (step == 1 || columns == 1) && stride >= columns =>
                {
                    (((rows - 1) * stride + columns) as usize, stride as usize)
                }
                _ => return Err(PyValueError::new_err("the array must be contiguous")),
            };
        let address = described.data_ptr() as usize + described.byte_offset() as usize;
        let mut tensor = Self {
            address: if len == 0 { dtype.bytes() } else { address },
            len,
            row_len,
            row_stride,
            dtype,
            is_on_host: !is_on_gpu,
            is_writable: !imported.flags().contains(DlpackFlags::READ_ONLY),
            imported: Some(imported),
            hold: (is_held && is_on_gpu).then(|| Hold::new(stream.device())),
            aligned: None,
            validity: OnceLock::new(),
        };
        if !tensor.address.is_multiple_of(dtype.bytes()) {
            let copy = stream.run(array.py(), |device| Ok(tensor.bytes().to_buffer(device)?))?;
            (tensor.address, tensor.is_on_host) = (copy.as_ptr() as usize, stream.ordinal.is_none());
            (tensor.aligned, tensor.is_writable) =
                (Some(ForkSafe::new(copy, stream.ordinal.is_some())), false);
        }
        Ok(tensor)
    }

    /// Makes its rows null where an array of bool is false.
    fn set_validity(&self, py: Python<'_>, stream: &Stream, valid: &Self) -> PyResult<()> {
        stream.run(py, |device| {
            // SAFETY: packing fills it.
            let mut bits = unsafe { Buffer::uninitialized(device, valid.len.div_ceil(8)) }?;
            pack_bools(device, valid.view()?, (&mut bits).into())?;
            let validity = (ForkSafe::new(bits, device.is_gpu()), valid.len);
            self.validity.set(validity).or_else(|_| invalid("a column that has nulls can't be given more"))
        })
    }

    /// Fills an array of its size. For one on the host, it waits.
    fn copy_to(&self, py: Python<'_>, stream: &Stream, output: &Bound<'_, PyAny>) -> PyResult<()> {
        let output = Self::for_output(stream, output)?;
        stream.run(py, |device| output.fill_from(device, self.bytes()))
    }

    fn __len__(&self) -> usize {
        self.len
    }
}

impl Tensor {
    /// An array that the package has just made on this stream, for a call to fill.
    pub fn for_output(stream: &Stream, array: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::import(stream, array, false, false)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// Its bitmap, if it has one, which must be for so many rows.
    pub fn validity(&self, rows: usize) -> Outcome<Option<View<'_, u8>>> {
        match self.validity.get() {
            Some((_, len)) if *len != rows => {
                invalid(format!("a column of {rows} rows has validity for {len}"))
            }
            validity => Ok(validity.map(|(bits, _)| bits.view())),
        }
    }

    fn with_nulls<'a, T: Pod>(&'a self, rows: View<'a, T>) -> Outcome<View<'a, T>> {
        Ok(self.validity(rows.len())?.map_or(Ok(rows), |bits| rows.with_validity(bits))?)
    }

    /// The bytes of keys that have 16 each.
    pub fn wide_keys(&self) -> Outcome<View<'_, u8>> {
        // SAFETY: any address is aligned for bytes.
        Ok(self
            .with_nulls(unsafe { self.view_of::<[u8; 16]>(self.len * self.dtype.bytes() / 16) })?
            .into_bytes())
    }

    pub fn bytes(&self) -> View<'_, u8> {
        // SAFETY: any address is aligned for bytes.
        unsafe { self.view_of(self.len * self.dtype.bytes()) }
    }

    /// # Safety
    /// The memory is aligned for `T`, and has so many.
    unsafe fn view_of<T: Pod>(&self, len: usize) -> View<'_, T> {
        // SAFETY: the producer has ordered its writes before the stream's work. The memory lasts as long as `self`, and
        // after that the hold or the framework's allocator keeps it for the work that was queued.
        unsafe {
            if self.is_on_host {
                return std::slice::from_raw_parts(self.address as *const T, len).into();
            }
            View::from_raw_parts(self.address as *const T, len)
        }
    }

    fn check_size<T>(&self) -> Outcome<()> {
        if size_of::<T>() == self.dtype.bytes() {
            return Ok(());
        }
        Err(PyTypeError::new_err(format!("an array of {} can't be used here", self.dtype.name())).into())
    }

    /// The elements, as any type of their size.
    pub fn view<T: Pod>(&self) -> Outcome<View<'_, T>> {
        self.with_nulls(self.elements()?)
    }

    /// Likewise, without any validity.
    pub fn elements<T: Pod>(&self) -> Outcome<View<'_, T>> {
        self.check_size::<T>()?;
        // SAFETY: the address is aligned to the elements' size.
        Ok(unsafe { self.view_of(self.len) })
    }

    /// The elements, if they have just this type.
    pub fn typed_view<T: Value>(&self) -> Outcome<View<'_, T>> {
        self.column()?.holding(T::SCALAR)?;
        self.view()
    }

    pub fn to_vec<T: Pod>(&self, device: &Device) -> Outcome<Vec<T>> {
        Ok(self.view()?.on_host(device)?.into_owned())
    }

    /// Likewise, of one that came from [`for_output`](Self::for_output).
    pub fn output<T: Pod>(&self) -> Outcome<Output<'_, T>> {
        self.check_size::<T>()?;
        // SAFETY: the address is aligned to the elements' size.
        unsafe { self.output_of(self.len) }
    }

    /// Likewise, its bytes.
    pub fn bytes_output(&self) -> Outcome<Output<'_, u8>> {
        // SAFETY: any address is aligned for bytes.
        unsafe { self.output_of(self.len * self.dtype.bytes()) }
    }

    /// # Safety
    /// As for [`view_of`](Self::view_of).
    unsafe fn output_of<T: Pod>(&self, len: usize) -> Outcome<Output<'_, T>> {
        if !self.is_writable {
            return invalid("an output must be aligned and writable");
        }
        // SAFETY: as for a view. Nothing else has the array yet, and each call asks for this once.
        Ok(unsafe {
            if self.is_on_host {
                std::slice::from_raw_parts_mut(self.address as *mut T, len).into()
            } else {
                Output::from_raw_parts(self.address as *mut T, len)
            }
        })
    }

    /// Likewise, fills one from as many bytes of any stream.
    pub fn fill_from(&self, device: &Device, bytes: View<'_, u8>) -> Outcome<()> {
        if !self.is_writable || bytes.len() != self.len * self.dtype.bytes() {
            return invalid("the output must be writable, and of the array's size");
        }
        // SAFETY: as for `output`. The bytes stay resident until the copy is queued.
        unsafe {
            if self.is_on_host {
                return Ok(bytes.copy_to_host(
                    device,
                    std::slice::from_raw_parts_mut(self.address as *mut u8, bytes.len()),
                )?);
            }
            let from = bytes.resident_on(device)?;
            Ok(lanework_core::raw::copy(device, self.address as u64, from.as_ptr() as u64, bytes.len())?)
        }
    }

    pub fn column(&self) -> Outcome<Column<'_>> {
        Ok(with_type!(self.dtype.scalar()?, T => Column::of::<T>(self.view()?)))
    }

    pub fn column_mut(&self) -> Outcome<ColumnMut<'_>> {
        Ok(with_type!(self.dtype.scalar()?, T => ColumnMut::of::<T>(self.output()?)))
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        if let Some((hold, imported)) = self.hold.take().zip(self.imported.take()) {
            hold.until_work_ends(imported);
        }
    }
}

macro_rules! with_type {
    ($scalar:expr, $name:ident => $body:expr) => {
        with_type!($scalar, $name => $body; U32 u32, I32 i32, F32 f32, U64 u64, I64 i64, F64 f64)
    };
    ($scalar:expr, $name:ident => $body:expr; $($variant:ident $type:ty),*) => {
        match $scalar {
            $(Scalar::$variant => {
                type $name = $type;
                $body
            })*
        }
    };
}
use with_type;
