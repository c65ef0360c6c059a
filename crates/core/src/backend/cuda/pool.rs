//! A stream-ordered pool for buffers and scratch. It is our own, so that its settings don't touch the application's.
//!
//! Mapping memory costs about as much as a large call does with it. So the pool keeps as much as was in use in the last
//! second or two, which lets a loop of large calls run at full speed, and then gives back all but [`KEPT_BYTES`].

use std::mem::zeroed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use cudarc::driver::{CudaContext, result, sys};
use parking_lot::Mutex;

use super::binding::{Binding, ContextRestoring};
use super::range::location;
use crate::{Error, Result};

const KEPT_BYTES: u64 = 64 << 20;
/// The driver's threshold moves in such steps, so that most calls leave it alone.
const STEP_BYTES: u64 = KEPT_BYTES / 4;
/// The driver maps memory in pieces this large. With no room for a partly used one, it would unmap that at every wait.
const SLACK_BYTES: u64 = KEPT_BYTES / 2;
const PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    handle: usize,
    usage: Mutex<Usage>,
    context: ContextRestoring<Arc<CudaContext>>,
}

#[derive(Default)]
struct Usage {
    now: u64,
    /// The most in use during this period, and during the one before.
    peaks: [u64; 2],
    threshold: u64,
    is_decaying: bool,
}

impl Usage {
    fn peak(&self) -> u64 {
        self.peaks[0].max(self.peaks[1])
    }
}

impl Pool {
    /// The context is bound, here and below.
    pub(super) fn new(context: &Arc<CudaContext>) -> Result<Arc<Self>> {
        // SAFETY: zeroes are the defaults of these properties, and the driver only reads them.
        let handle = unsafe {
            let mut properties: sys::CUmemPoolProps = zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location = location(context);
            result::mem_pool::create(&properties)? as usize
        };
        Ok(Arc::new(Self {
            handle,
            usage: Mutex::default(),
            context: ContextRestoring::new(context.clone()),
        }))
    }

    fn handle(&self) -> sys::CUmemoryPool {
        self.handle as sys::CUmemoryPool
    }

    pub(super) fn allocate(&self, stream: sys::CUstream, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the pool and the stream are live.
        self.obtain(Some(stream), bytes, || unsafe {
            sys::cuMemAllocFromPoolAsync(&mut address, bytes, self.handle(), stream)
        })?;
        let mut usage = self.usage.lock();
        usage.now += bytes as u64;
        usage.peaks[0] = usage.peaks[0].max(usage.now);
        self.follow_peak(&mut usage);
        Ok(address)
    }

    /// # Safety
    /// `allocate` gave these bytes, and only work that is already on `stream` still uses them.
    pub(super) unsafe fn free(
        self: &Arc<Self>,
        stream: sys::CUstream,
        address: u64,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller gives up the memory, and the driver frees it after the queued work.
        unsafe { result::free_async(address, stream) }?;
        let mut usage = self.usage.lock();
        usage.now -= bytes as u64;
        if !usage.is_decaying && usage.peak() - usage.now > STEP_BYTES {
            let pool = Arc::downgrade(self);
            let thread = std::thread::Builder::new().name("lanework-trim".into());
            usage.is_decaying = thread.spawn(move || decay(&pool)).is_ok();
        }
        Ok(())
    }

    /// Runs a driver call that takes memory. If there is none, gives back what the pool keeps and tries again.
    pub(super) fn obtain(
        &self,
        stream: Option<sys::CUstream>,
        bytes: usize,
        mut call: impl FnMut() -> sys::CUresult,
    ) -> Result<()> {
        let mut status = call();
        if status == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            // SAFETY: the stream is live. The pool gives back only memory whose last use the host has seen end.
            stream.into_iter().try_for_each(|stream| unsafe { result::stream::synchronize(stream) })?;
            self.trim()?;
            status = call();
        }
        match status {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory { bytes: bytes as u64 }),
            status => Ok(status.result()?),
        }
    }

    /// Gives back all that is unused.
    pub(super) fn trim(&self) -> Result<()> {
        let mut usage = self.usage.lock();
        usage.peaks = [usage.now; 2];
        self.follow_peak(&mut usage);
        // SAFETY: the pool is live, and only its unused memory goes.
        Ok(unsafe { result::mem_pool::trim_to(self.handle(), 0) }?)
    }

    /// At every wait, the driver gives back what the pool holds beyond a threshold, which counts memory in use too.
    fn follow_peak(&self, usage: &mut Usage) {
        let mut threshold = usage.peak().next_multiple_of(STEP_BYTES) + SLACK_BYTES;
        if std::mem::replace(&mut usage.threshold, threshold) != threshold {
            let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            // SAFETY: the pool is live, and this attribute is one 64-bit integer. A stale one costs only time.
            let _ = unsafe {
                result::mem_pool::set_attribute(self.handle(), attribute, (&raw mut threshold).cast())
            };
        }
    }
}

/// Runs on a thread of its own, until the pool keeps little that is unused.
fn decay(pool: &Weak<Pool>) {
    loop {
        std::thread::sleep(PERIOD);
        let Some(pool) = pool.upgrade() else { return };
        let Ok(_bound) = Binding::to(&pool.context) else { return };
        let mut usage = pool.usage.lock();
        usage.peaks = [usage.now, usage.peaks[0]];
        pool.follow_peak(&mut usage);
        usage.is_decaying = usage.peak() - usage.now > STEP_BYTES;
        let (threshold, goes_on) = (usage.threshold, usage.is_decaying);
        drop(usage);
        // SAFETY: the pool is live, and only its unused memory goes.
        let _ = unsafe { result::mem_pool::trim_to(pool.handle(), threshold as usize) };
        if !goes_on {
            return;
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Ok(_bound) = Binding::to(&self.context) {
            // SAFETY: every buffer keeps this alive, and the driver waits for frees that are still queued.
            let _ = unsafe { result::mem_pool::destroy(self.handle()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a GPU"]
    fn the_pool_keeps_what_was_just_used_and_then_little() -> Result<()> {
        const LARGE: usize = 1 << 30;
        let context = CudaContext::new(0)?;
        let (stream, pool) = (context.new_stream()?, Pool::new(&context)?);
        let held = || -> Result<u64> {
            let (attribute, mut held) =
                (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, 0u64);
            // SAFETY: the pool is live, and this attribute is one 64-bit integer.
            unsafe { result::mem_pool::get_attribute(pool.handle(), attribute, (&raw mut held).cast()) }?;
            Ok(held)
        };
        // SAFETY: nothing uses the memory.
        unsafe { pool.free(stream.cu_stream(), pool.allocate(stream.cu_stream(), LARGE)?, LARGE) }?;
        stream.synchronize()?;
        assert!(held()? >= LARGE as u64);
        while pool.usage.lock().is_decaying {
            std::thread::sleep(PERIOD / 10);
        }
        stream.synchronize()?;
        pool.allocate(stream.cu_stream(), 1)?;
        stream.synchronize()?;
        assert!(held()? <= KEPT_BYTES);
        Ok(())
    }
}
