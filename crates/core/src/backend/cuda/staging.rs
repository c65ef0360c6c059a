//! Copies between a GPU and pageable host memory.
//!
//! A GPU reads and writes only pinned memory. The driver copies through a small pinned buffer on the caller's thread,
//! which reaches a fraction of the bus's speed, and has an upload wait for the stream. Here several threads copy pieces
//! through pinned slots, and an upload returns as soon as its last piece is in one.

use std::num::NonZero;
use std::sync::LazyLock;
use std::{ptr, thread};

use cudarc::driver::{CudaStream, result, sys};
use parking_lot::Mutex;

use super::binding::Binding;
use crate::Result;

const SLOT_BYTES: usize = 2 << 20;
const MOST_SLOTS: usize = 32;
const MOST_THREADS: usize = 12;
/// Less would not repay starting a thread.
const BYTES_PER_THREAD: usize = 2 * SLOT_BYTES;

/// The driver puts a smaller upload in the stream itself, and doesn't wait.
pub(super) const LEAST_UPLOAD: usize = (64 << 10) + 1;
/// A download always waits, so it gains only from a second thread.
pub(super) const LEAST_DOWNLOAD: usize = 2 * BYTES_PER_THREAD;

/// The slots of one context, which is bound for each call.
#[derive(Default)]
pub(super) struct Staging(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    /// Those that no thread holds, in the order of their last use.
    returned: Vec<Slot>,
    count: usize,
}

struct Slot {
    memory: *mut u8,
    /// Follows the last copy that used it, on that copy's stream.
    event: sys::CUevent,
    stream: sys::CUstream,
}

// SAFETY: the memory is the slot's own, and the driver's handles may be used from any thread.
unsafe impl Send for Slot {}

impl Slot {
    fn new() -> Option<Self> {
        let event = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING).ok()?;
        let mut slot = Self { memory: ptr::null_mut(), event, stream: ptr::null_mut() };
        // SAFETY: each byte is written before it is read.
        slot.memory = unsafe { result::malloc_host(SLOT_BYTES, 0) }.ok()?.cast();
        Some(slot)
    }

    fn is_idle(&self) -> bool {
        // SAFETY: the event is live.
        unsafe { result::event::query(self.event) }.is_ok()
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        Ok(unsafe { result::event::synchronize(self.event) }?)
    }

    fn mark_use(&mut self, stream: &CudaStream) -> Result<()> {
        self.stream = stream.cu_stream();
        // SAFETY: the event and the stream are live.
        Ok(unsafe { result::event::record(self.event, self.stream) }?)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // The wait fails only if the context has, and then nothing runs.
        let _ = self.wait();
        // SAFETY: both are the slot's own, and its last copy is done.
        unsafe {
            if !self.memory.is_null() {
                let _ = result::free_host(self.memory.cast());
            }
            let _ = result::event::destroy(self.event);
        }
    }
}

impl Staging {
    /// Waits for the stream only once its own earlier pieces fill all slots.
    ///
    /// # Safety
    /// The stream may write this many bytes at `to`.
    pub(super) unsafe fn upload(&self, stream: &CudaStream, to: u64, from: &[u8]) -> Result<()> {
        in_parallel(
            stream,
            from.len(),
            (to..).step_by(SLOT_BYTES).zip(from.chunks(SLOT_BYTES)),
            |(to, piece)| {
                // SAFETY: the caller vouches for the device range. A slot is idle, and holds a piece. With none, the driver
                // has copied the pageable piece when it returns.
                self.with_slot(stream, |slot| unsafe {
                    let Some(slot) = slot else {
                        return Ok(result::memcpy_htod_async(to, piece, stream.cu_stream())?);
                    };
                    ptr::copy_nonoverlapping(piece.as_ptr(), slot.memory, piece.len());
                    sys::cuMemcpyHtoDAsync_v2(to, slot.memory.cast(), piece.len(), stream.cu_stream())
                        .result()?;
                    slot.mark_use(stream)
                })
            },
        )
    }

    /// # Safety
    /// The stream may read this many bytes at `from`.
    pub(super) unsafe fn download(&self, stream: &CudaStream, to: &mut [u8], from: u64) -> Result<()> {
        // Otherwise every thread would spin for as long as the earlier work takes.
        stream.synchronize()?;
        in_parallel(
            stream,
            to.len(),
            (from..).step_by(SLOT_BYTES).zip(to.chunks_mut(SLOT_BYTES)),
            |(from, piece)| {
                // SAFETY: as for an upload. The slot is read only once its copy is done.
                self.with_slot(stream, |slot| unsafe {
                    let Some(slot) = slot else {
                        result::memcpy_dtoh_async(piece, from, stream.cu_stream())?;
                        return Ok(stream.synchronize()?);
                    };
                    sys::cuMemcpyDtoHAsync_v2(slot.memory.cast(), from, piece.len(), stream.cu_stream())
                        .result()?;
                    slot.mark_use(stream).and_then(|()| slot.wait())?;
                    ptr::copy_nonoverlapping(slot.memory, piece.as_mut_ptr(), piece.len());
                    Ok(())
                })
            },
        )
    }

    /// Frees the slots that no copy is using.
    pub(super) fn trim(&self) {
        let mut slots = self.0.lock();
        let idle: Vec<_> = slots.returned.extract_if(.., |slot| slot.is_idle()).collect();
        slots.count -= idle.len();
        // Freeing is slow, and comes after this.
        drop(slots);
    }

    fn with_slot(
        &self,
        stream: &CudaStream,
        copy: impl FnOnce(Option<&mut Slot>) -> Result<()>,
    ) -> Result<()> {
        let Some(mut slot) = self.take(stream) else { return copy(None) };
        let outcome = slot.wait().and_then(|()| copy(Some(&mut slot)));
        let mut slots = self.0.lock();
        match outcome {
            Ok(()) => slots.returned.push(slot),
            // Its event may not follow its last copy.
            Err(_) => slots.count -= 1,
        }
        outcome
    }

    /// An idle slot, or a new one, or one that this stream will be done with. Waiting for another stream's would let
    /// that stream's long kernel hold up this one.
    fn take(&self, stream: &CudaStream) -> Option<Slot> {
        let mut slots = self.0.lock();
        let own = slots.returned.iter().position(|slot| slot.stream == stream.cu_stream());
        // A stream's later slots are idle only if its first is.
        let mut candidates = (0..slots.returned.len())
            .filter(|&i| Some(i) == own || slots.returned[i].stream != stream.cu_stream());
        if let Some(idle) = candidates.find(|&i| slots.returned[i].is_idle()) {
            return Some(slots.returned.remove(idle));
        }
        if slots.count == MOST_SLOTS {
            return own.map(|own| slots.returned.remove(own));
        }
        slots.count += 1;
        drop(slots);
        let slot = Slot::new();
        self.0.lock().count -= usize::from(slot.is_none());
        slot
    }
}

/// Copies the pieces on this thread, and on as many others as their bytes repay.
fn in_parallel<P>(
    stream: &CudaStream,
    bytes: usize,
    pieces: impl Iterator<Item = P> + Send,
    copy: impl Fn(P) -> Result<()> + Sync,
) -> Result<()> {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    let pieces = Mutex::new(pieces);
    let work = || {
        let _bound = Binding::to(stream.context())?;
        std::iter::from_fn(|| pieces.lock().next()).try_for_each(&copy)
    };
    thread::scope(|scope| {
        let threads = (bytes / BYTES_PER_THREAD).min(MOST_THREADS).min(*CORES);
        // The threads that do start share all the work.
        let helpers: Vec<_> =
            (1..threads).map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let own = work();
        helpers.into_iter().map(|helper| helper.join().expect("a copy doesn't panic")).fold(own, Result::and)
    })
}

#[cfg(test)]
mod tests {
    use cudarc::driver::{CudaContext, DevicePtr};

    use super::*;

    #[test]
    #[ignore = "needs a GPU"]
    fn pinned_memory_is_bounded_and_goes_back() -> Result<()> {
        let stream = CudaContext::new(0)?.new_stream()?;
        let (staging, host) = (Staging::default(), vec![7u8; 4 * MOST_SLOTS * SLOT_BYTES]);
        let buffer = stream.alloc_zeros::<u8>(host.len())?;
        let address = buffer.device_ptr(&stream).0;
        // SAFETY: the buffer is as long as the vector.
        unsafe { staging.upload(&stream, address, &host) }?;
        assert!((1..=MOST_SLOTS).contains(&staging.0.lock().count));
        stream.synchronize()?;
        staging.trim();
        assert_eq!(staging.0.lock().count, 0);

        // As when other threads hold every slot.
        staging.0.lock().count = MOST_SLOTS;
        let mut back = vec![0; host.len()];
        // SAFETY: likewise.
        unsafe {
            staging
                .upload(&stream, address, &[9; 5])
                .and_then(|()| staging.download(&stream, &mut back, address))
        }?;
        assert!(back[..5] == [9; 5] && back[5..] == host[5..]);
        Ok(())
    }
}
