//! Using a context without leaving a trace on the calling thread.

use std::mem::ManuallyDrop;
use std::ops::Deref;

use cudarc::driver::{CudaContext, sys};

use crate::Result;

/// Until it is dropped, this thread's driver calls can't spoil another thread's capture, as its allocations and waits
/// would in CUDA's global mode. Then the thread gets back its mode, and whatever context it had.
pub(crate) struct Binding {
    context: sys::CUcontext,
    mode: sys::CUstreamCaptureMode,
}

impl Binding {
    /// The driver is initialised.
    pub(crate) fn save() -> Self {
        let mut saved = Self {
            context: std::ptr::null_mut(),
            mode: sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
        };
        // SAFETY: each call writes one value. They fail only while the process is ending.
        unsafe {
            sys::cuCtxGetCurrent(&mut saved.context);
            sys::cuThreadExchangeStreamCaptureMode(&mut saved.mode);
        }
        saved
    }

    /// Also makes `context` the current one.
    pub(crate) fn to(context: &CudaContext) -> Result<Self> {
        let saved = Self::save();
        if saved.context != context.cu_ctx() {
            // SAFETY: the context is live.
            unsafe { sys::cuCtxSetCurrent(context.cu_ctx()) }.result()?;
        }
        Ok(saved)
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        let mut current = std::ptr::null_mut();
        // SAFETY: these are the thread's own earlier values.
        unsafe {
            sys::cuThreadExchangeStreamCaptureMode(&mut self.mode);
            sys::cuCtxGetCurrent(&mut current);
            if current != self.context {
                sys::cuCtxSetCurrent(self.context);
            }
        }
    }
}

/// One of cudarc's values, whose drop would leave its context current.
pub(super) struct ContextRestoring<T>(ManuallyDrop<T>);

impl<T> ContextRestoring<T> {
    pub(super) fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for ContextRestoring<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Drop for ContextRestoring<T> {
    fn drop(&mut self) {
        let _restored = Binding::save();
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) }
    }
}
