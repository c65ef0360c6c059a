//! Stream capture, and tying our memory to the life of a graph.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::{CudaStream, result, sys};
use parking_lot::Mutex;

use super::binding::{Binding, ContextRestoring};
use crate::backend::Executable;
use crate::raw::ffi;
use crate::{Error, Result, deferred};

type Held = Arc<dyn Any + Send + Sync>;

pub(super) fn capture_of(stream: &CudaStream) -> Result<Option<u64>> {
    // SAFETY: the stream is live. One that isn't a default stream needs no current context.
    let status = unsafe { result::stream::is_capturing(stream.cu_stream()) }?;
    if status == sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
        return Ok(None);
    }
    let _bound = Binding::to(stream.context())?;
    // SAFETY: likewise.
    Ok(Some(unsafe { ffi::lw_capture_id(stream.cu_stream().cast()) }))
}

pub(super) fn hold(stream: &CudaStream, held: Held) -> Result<()> {
    unsafe extern "C" fn release(held: *mut c_void) {
        // SAFETY: `hold` made this box, and the driver calls this once.
        let held = unsafe { Box::from_raw(held.cast::<Held>()) };
        deferred::later(move || drop(held));
    }

    let _bound = Binding::to(stream.context())?;
    let held = Box::into_raw(Box::new(held)).cast();
    // SAFETY: the stream is live, and the function takes over the box.
    match unsafe { ffi::lw_hold_for_graph(stream.cu_stream().cast(), held, Some(release)) } {
        0 => Err(Error::Device("the capture has been spoiled".into())),
        _ => Ok(()),
    }
}

struct CudaExecutable {
    /// The driver's graph calls are not safe from several threads at once.
    handle: Mutex<usize>,
    stream: ContextRestoring<Arc<CudaStream>>,
}

pub(super) fn end_capture(stream: &Arc<CudaStream>) -> Result<Box<dyn Executable>> {
    let (_bound, mut executable) = (Binding::to(stream.context())?, std::ptr::null_mut());
    // SAFETY: the stream is being captured. The executable graph needs nothing of the other.
    unsafe {
        let graph = result::stream::end_capture(stream.cu_stream())?;
        let instantiated = sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0);
        result::graph::destroy(graph)?;
        instantiated.result()?;
    }
    Ok(Box::new(CudaExecutable {
        handle: Mutex::new(executable as usize),
        stream: ContextRestoring::new(stream.clone()),
    }))
}

impl Executable for CudaExecutable {
    fn launch(&self) -> Result<()> {
        let (_bound, handle) = (Binding::to(self.stream.context())?, self.handle.lock());
        // SAFETY: both are live, and the `Graph` that owns this holds what the kernels use.
        Ok(unsafe { result::graph::launch(*handle as sys::CUgraphExec, self.stream.cu_stream()) }?)
    }
}

impl Drop for CudaExecutable {
    fn drop(&mut self) {
        if let Ok(_bound) = Binding::to(self.stream.context()) {
            // SAFETY: it is ours, and the driver lets launches that are queued end.
            let _ = unsafe { result::graph::exec_destroy(*self.handle.get_mut() as sys::CUgraphExec) };
        }
    }
}
