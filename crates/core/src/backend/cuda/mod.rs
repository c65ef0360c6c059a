//! The GPU back end, over cudarc's driver bindings.

mod binding;
mod gpu;
mod graph;
mod pool;
mod range;
mod slices;
mod staging;
mod support;

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};

pub(crate) use self::binding::Binding;
use self::binding::ContextRestoring;
use self::gpu::{Gpu, GpuEvent};
use self::range::VirtualRange;
use self::support::{check_driver, unusable};
use super::{Backend, Event, Executable, Mirror, Reservation};
use crate::{Error, Result};

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Device(format!("{:?}", error.0))
    }
}

pub(crate) struct Cuda {
    stream: ContextRestoring<Arc<CudaStream>>,
    gpu: Arc<Gpu>,
}

impl Cuda {
    pub(crate) fn open(ordinal: usize) -> Result<Self> {
        check_driver()?;
        let count = CudaContext::device_count().map_err(unusable)?;
        if ordinal >= count as usize {
            return Err(Error::NoDevice(format!("there is no GPU {ordinal}: the driver sees {count}")));
        }
        let _restored = Binding::save();
        let context = CudaContext::new(ordinal)?;
        // SAFETY: it has no slices yet. With tracking on, its first stream would wait for the whole GPU.
        let stream = unsafe {
            context.disable_event_tracking();
            let stream = context.new_stream();
            context.enable_event_tracking();
            stream
        };
        Self::on_stream(stream?)
    }

    pub(crate) fn on_stream(stream: Arc<CudaStream>) -> Result<Self> {
        if stream.cu_stream() == stream.context().per_thread_stream().cu_stream() {
            return Err(Error::InvalidInput(
                "the per-thread default stream is a different stream on each thread: give another stream"
                    .into(),
            ));
        }
        let stream = ContextRestoring::new(stream);
        let _bound = Binding::to(stream.context())?;
        Ok(Self { gpu: Gpu::of(stream.context())?, stream })
    }

    /// Binds the context for work that a graph must not record.
    fn bind_outside_capture(&self, what: &str) -> Result<super::Binding> {
        let bound = self.bind()?;
        self.capture()?.map_or(Ok(bound), |_| Err(Error::NotCapturable(what.into())))
    }

    fn handle_of(event: &Event) -> sys::CUevent {
        event.downcast_ref::<GpuEvent>().expect("a GPU records its own events").handle()
    }

    fn is_pageable(memory: &[u8]) -> bool {
        let mut kind = 0u32;
        let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
        // SAFETY: this attribute is one unsigned integer. The call fails for memory that the driver doesn't know.
        unsafe { sys::cuPointerGetAttribute((&raw mut kind).cast(), attribute, memory.as_ptr() as u64) }
            .result()
            .is_err()
    }
}

impl Backend for Cuda {
    fn name(&self) -> &str {
        &self.gpu.name
    }

    fn context(&self) -> usize {
        self.stream.context().cu_ctx() as usize
    }

    fn handle(&self) -> *mut c_void {
        self.stream.cu_stream().cast()
    }

    fn cuda_stream(&self) -> Option<&Arc<CudaStream>> {
        Some(&self.stream)
    }

    fn total_memory(&self) -> u64 {
        self.gpu.total_memory
    }

    fn fork(&self) -> Result<Box<dyn Backend>> {
        let _bound = self.bind()?;
        Ok(Box::new(Self {
            stream: ContextRestoring::new(self.stream.context().new_stream()?),
            gpu: self.gpu.clone(),
        }))
    }

    fn bind(&self) -> Result<super::Binding> {
        Binding::to(self.stream.context()).map(Some)
    }

    fn capture(&self) -> Result<Option<u64>> {
        // The default stream is never captured, and to ask would spoil a capture on a stream that it waits for.
        if self.stream.cu_stream().addr() <= 1 {
            return Ok(None);
        }
        graph::capture_of(&self.stream)
    }

    fn begin_capture(&self) -> Result<()> {
        let _bound = self.bind()?;
        Ok(self.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?)
    }

    fn end_capture(&self) -> Result<Option<Box<dyn Executable>>> {
        graph::end_capture(&self.stream).map(Some)
    }

    fn hold_for_graph(&self, held: Arc<dyn Any + Send + Sync>) -> Result<()> {
        graph::hold(&self.stream, held)
    }

    fn trim(&self) -> Result<()> {
        let _bound = self.bind()?;
        self.gpu.staging.trim();
        self.gpu.pool.trim()
    }

    fn mirror(&self) -> Result<Box<dyn Mirror>> {
        let _bound = self.bind()?;
        self.gpu.mirror()
    }

    fn synchronize(&self) -> Result<()> {
        let _bound = self.bind()?;
        Ok(self.stream.synchronize()?)
    }

    fn check(&self) -> Result<()> {
        let _bound = self.bind()?;
        // A query would spoil a capture.
        if self.capture()?.is_some() {
            return Ok(());
        }
        // SAFETY: the stream is live. After a sticky error, every call in the context returns that error.
        match unsafe { sys::cuStreamQuery(self.stream.cu_stream()) } {
            sys::CUresult::CUDA_ERROR_NOT_READY => Ok(()),
            outcome => Ok(outcome.result()?),
        }
    }

    fn record_event(&self) -> Result<Option<Event>> {
        let _bound = self.bind_outside_capture("work that another stream waits for")?;
        let event = self.gpu.event()?;
        // SAFETY: the event and the stream are live.
        unsafe { result::event::record(event.handle(), self.stream.cu_stream()) }?;
        Ok(Some(Box::new(event)))
    }

    fn wait(&self, event: &Event) -> Result<()> {
        if self.capture()?.is_some() {
            return self.wait_on_host(event);
        }
        let (_bound, flags) = (self.bind()?, sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT);
        // SAFETY: the event and the stream are live.
        Ok(unsafe { result::stream::wait_event(self.stream.cu_stream(), Self::handle_of(event), flags) }?)
    }

    fn wait_on_host(&self, event: &Event) -> Result<()> {
        let _bound = self.bind()?;
        // SAFETY: the event is live.
        Ok(unsafe { result::event::synchronize(Self::handle_of(event)) }?)
    }

    fn has_passed(&self, event: &Event) -> bool {
        // SAFETY: the event is live.
        self.bind().is_ok_and(|_bound| unsafe { result::event::query(Self::handle_of(event)) }.is_ok())
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        if bytes as u64 > self.gpu.total_memory {
            return Err(Error::OutOfMemory { bytes: bytes as u64 });
        }
        let _bound = self.bind_outside_capture("an allocation")?;
        self.gpu.pool.allocate(self.stream.cu_stream(), bytes)
    }

    fn reserve(&self, bytes: usize) -> Result<Box<dyn Reservation>> {
        Ok(Box::new(VirtualRange::new(self.gpu.clone(), bytes)?))
    }

    unsafe fn free(&self, address: u64, bytes: usize) {
        // SAFETY: the caller gives up the memory.
        let _ = self
            .bind()
            .and_then(|_bound| unsafe { self.gpu.pool.free(self.stream.cu_stream(), address, bytes) });
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        let _bound = self.bind_outside_capture("a copy")?;
        // SAFETY: the caller vouches for the range.
        Ok(unsafe { result::memset_d8_async(address, 0, bytes, self.stream.cu_stream()) }?)
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        let _bound = self.bind_outside_capture("a copy")?;
        // SAFETY: the caller vouches for both ranges.
        Ok(unsafe { result::memcpy_dtod_async(to, from, bytes, self.stream.cu_stream()) }?)
    }

    unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        let _bound = self.bind_outside_capture("a copy")?;
        if from.len() >= staging::LEAST_UPLOAD && Self::is_pageable(from) {
            // SAFETY: the caller vouches for the device range.
            return unsafe { self.gpu.staging.upload(&self.stream, to, from) };
        }
        // SAFETY: the caller vouches for the device range. The driver has copied pageable memory when the call
        // returns. It reads pinned memory later, so for that we wait.
        unsafe { result::memcpy_htod_async(to, from, self.stream.cu_stream()) }?;
        if Self::is_pageable(from) { Ok(()) } else { self.synchronize() }
    }

    unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        let _bound = self.bind_outside_capture("a copy")?;
        if to.len() >= staging::LEAST_DOWNLOAD && Self::is_pageable(to) {
            // SAFETY: the caller vouches for the device range.
            return unsafe { self.gpu.staging.download(&self.stream, to, from) };
        }
        // SAFETY: the caller vouches for the device range, and we wait for the copy while `to` is borrowed.
        unsafe { result::memcpy_dtoh_async(to, from, self.stream.cu_stream()) }?;
        self.synchronize()
    }

    unsafe fn sample(&self, to: &mut [u64], from: u64) -> Result<()> {
        // SAFETY: the caller vouches for the range. A copy that races with kernels gets old or new bytes.
        unsafe { self.download(bytemuck::cast_slice_mut(to), from) }
    }
}
