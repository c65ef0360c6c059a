//! What differs between the CPU and a GPU. Addresses are integers, as the host can't dereference a GPU's.

mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) use cpu::Cpu;

use crate::Result;
use crate::raw::ffi::LW_STATUS_WORDS;

/// Readies this thread for calls into C++, until it is dropped.
#[cfg(feature = "cuda")]
pub(crate) type Binding = Option<cuda::Binding>;
#[cfg(not(feature = "cuda"))]
pub(crate) type Binding = Option<Box<()>>;

pub(crate) type MirrorWords = [AtomicU64; LW_STATUS_WORDS as usize];

/// A few words of host memory that kernels can write.
pub(crate) trait Mirror: Send + Sync {
    fn words(&self) -> &[AtomicU64];
}

/// A graph that the driver has recorded.
pub(crate) trait Executable: Send + Sync {
    fn launch(&self) -> Result<()>;
}

/// A point in a stream's work.
pub(crate) type Event = Box<dyn Any + Send + Sync>;

/// A range of addresses that gains memory at its end and never moves. It is dropped once no work uses it.
pub(crate) trait Reservation: Send + Sync {
    fn address(&self) -> u64;

    /// Backs the first `bytes` with memory. `bytes` is within the range.
    fn commit(&mut self, bytes: usize) -> Result<()>;

    /// Gives back what memory it can past the first `bytes`.
    ///
    /// # Safety
    /// No work uses that memory any more.
    unsafe fn release(&mut self, bytes: usize) -> Result<()>;
}

/// One stream of one device. Work is ordered on that stream.
pub(crate) trait Backend: Send + Sync {
    fn name(&self) -> &str;

    /// Equal for back ends that can use each other's memory. Zero for the CPU.
    fn context(&self) -> usize;

    /// A `CUstream`, or null.
    fn handle(&self) -> *mut c_void;

    #[cfg(feature = "cuda")]
    fn cuda_stream(&self) -> Option<&Arc<cudarc::driver::CudaStream>> {
        None
    }

    fn total_memory(&self) -> u64;

    fn fork(&self) -> Result<Box<dyn Backend>>;

    fn bind(&self) -> Result<Binding> {
        Ok(None)
    }

    /// A number for the capture that the stream is in, if it is in one.
    fn capture(&self) -> Result<Option<u64>>;

    fn begin_capture(&self) -> Result<()>;

    /// The CPU has no driver to record its launches.
    fn end_capture(&self) -> Result<Option<Box<dyn Executable>>>;

    /// Keeps something alive for as long as the graph of a capture that someone else began.
    fn hold_for_graph(&self, _held: Arc<dyn Any + Send + Sync>) -> Result<()> {
        Ok(())
    }

    /// Gives back the memory that nothing uses.
    fn trim(&self) -> Result<()> {
        Ok(())
    }

    fn mirror(&self) -> Result<Box<dyn Mirror>>;

    fn synchronize(&self) -> Result<()>;

    /// Fails after an error that the device can't recover from. It doesn't wait for the queued work.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Records an event after the work queued so far, unless it is known to be done. A stream that is being captured can't.
    fn record_event(&self) -> Result<Option<Event>>;

    /// Orders later work after an event from the same context. Under capture, the host waits for it instead.
    fn wait(&self, event: &Event) -> Result<()>;

    /// Makes the host wait for an event.
    fn wait_on_host(&self, _event: &Event) -> Result<()> {
        Ok(())
    }

    /// Whether the work before an event is known to be done.
    fn has_passed(&self, event: &Event) -> bool;

    /// Uninitialised memory, aligned to 128 bytes. `bytes` is not zero.
    fn allocate(&self, bytes: usize) -> Result<u64>;

    fn reserve(&self, bytes: usize) -> Result<Box<dyn Reservation>>;

    /// # Safety
    /// The memory came from `allocate` with this size, and work that isn't yet queued here won't use it.
    unsafe fn free(&self, address: u64, bytes: usize);

    /// # Safety
    /// For this and the copies below, the device ranges are valid, don't overlap, and no other work races with them.
    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()>;

    /// # Safety
    /// As for `zero`.
    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()>;

    /// Returns once `from` is no longer needed.
    ///
    /// # Safety
    /// As for `zero`.
    unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()>;

    /// Waits for the queued work.
    ///
    /// # Safety
    /// As for `zero`.
    unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()>;

    /// Like `download`, for words that kernels may be changing with atomics.
    ///
    /// # Safety
    /// The range is valid and aligned.
    unsafe fn sample(&self, to: &mut [u64], from: u64) -> Result<()>;
}
