//! One allocation, and the streams that use it.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use crate::backend::Event;
use crate::device::Context;
use crate::stream::Stream;
use crate::{Device, Error, Result, deferred};

/// An allocator of your own, such as a framework's, for [`Device::with_memory`]. `stream` is a `CUstream`, or null on
/// the CPU.
///
/// # Safety
/// `allocate` gives `bytes` bytes of the device's memory, aligned to 128. They belong to the work that is queued on
/// `stream` from then until `free`, and after that only to work that is ordered after it.
pub unsafe trait MemorySource: Send + Sync + 'static {
    /// Uninitialised memory, or `None` if there is no room. `bytes` is not zero.
    fn allocate(&self, bytes: usize, stream: *mut c_void) -> Option<NonNull<u8>>;

    /// Takes memory back. The work that is already queued on `stream` may still use it.
    ///
    /// # Safety
    /// `allocate` gave it, for this size and stream.
    unsafe fn free(&self, memory: NonNull<u8>, bytes: usize, stream: *mut c_void);
}

/// The streams, beside its owner, that have used some memory.
#[derive(Default)]
pub(crate) struct Users(Vec<(Arc<Stream>, Weak<Context>)>);

impl Users {
    pub(crate) fn has(&self, device: &Device) -> bool {
        self.0.iter().any(|(_, context)| context.as_ptr() == Arc::as_ptr(&device.0))
    }

    pub(crate) fn add(&mut self, owner: &Stream, device: &Device) {
        // A stream that can get no more work is followed now. Otherwise a stream for each request would pile up here.
        if owner.capture() == Ok(None) {
            self.0.retain(|(old, context)| !(context.strong_count() == 0 && owner.follow(old).is_ok()));
        }
        self.0.push((device.stream().clone(), Arc::downgrade(&device.0)));
    }

    pub(crate) fn order_before(&self, owner: &Stream) -> Result<()> {
        self.0.iter().try_for_each(|(user, _)| owner.follow(user))
    }

    /// Runs `release` once `owner` follows them all, which has to be later if one is being captured. If the device has
    /// failed it never runs, and the memory leaks.
    pub(crate) fn release(self, owner: Arc<Stream>, release: impl FnOnce(&Arc<Stream>) + Send + 'static) {
        match owner.refuse_capture("").and_then(|()| self.order_before(&owner)) {
            Ok(()) => release(&owner),
            Err(Error::NotCapturable(_)) => deferred::later(move || self.release(owner, release)),
            Err(_) => std::mem::forget(release),
        }
    }
}

/// Device memory that belongs to one stream, and that other streams may read.
pub(crate) struct Memory {
    pub(crate) device: Device,
    /// Where it was allocated, which is another stream if its own was being captured.
    origin: Arc<Stream>,
    pub(crate) address: u64,
    pub(crate) bytes: usize,
    sharing: Mutex<Sharing>,
    /// How many of our graphs write it, through a shared reference.
    pub(crate) writing_graphs: AtomicUsize,
    /// Keeps their replays out of the middle of a call that reads it.
    pub(crate) replaying: RwLock<()>,
}

#[derive(Default)]
struct Sharing {
    /// After the last write. It is made when another stream first reads, so one stream alone pays nothing.
    written: Option<Event>,
    readers: Users,
}

impl Sharing {
    fn mark_written(&mut self, owner: &Stream) -> Result<()> {
        if self.written.is_none() {
            self.written = owner.record_event()?;
        }
        Ok(())
    }
}

impl Memory {
    pub(crate) fn new(device: &Device, bytes: usize) -> Result<Arc<Self>> {
        let origin = device.outside_capture()?.stream().clone();
        let memory = Arc::new(Self {
            device: device.clone(),
            address: origin.allocate(bytes.max(1))?,
            origin,
            bytes,
            sharing: Mutex::default(),
            writing_graphs: AtomicUsize::new(0),
            replaying: RwLock::new(()),
        });
        if !Arc::ptr_eq(&memory.origin, device.stream()) {
            // A captured call's result can be read before any replay has written it.
            // SAFETY: the memory was just allocated on that stream.
            unsafe { memory.origin.zero(memory.address, bytes) }?;
        }
        device.stream().follow(&memory.origin)?;
        Ok(memory)
    }

    pub(crate) fn is_written_by_graph(&self) -> bool {
        self.writing_graphs.load(Ordering::Relaxed) > 0
    }

    /// Orders `reader`'s later work after the writes, and later writes and the release after `reader`'s work.
    pub(crate) fn share_with(&self, reader: &Device) -> Result<()> {
        self.device.check_same_memory(reader)?;
        let (owner, stream) = (self.device.stream(), reader.stream());
        if stream.is(owner) {
            return Ok(());
        }
        let mut sharing = self.sharing.lock();
        // Whoever forks a capture orders its streams.
        let capture = owner.capture()?;
        if sharing.readers.has(reader) || (capture.is_some() && capture == stream.capture()?) {
            return Ok(());
        }
        sharing.mark_written(owner)?;
        sharing.written.iter().try_for_each(|written| stream.wait(written))?;
        sharing.readers.add(owner, reader);
        Ok(())
    }

    /// Records now what a first reader would, and couldn't while the owner was being captured.
    pub(crate) fn mark_written(&self) -> Result<()> {
        self.sharing.lock().mark_written(self.device.stream())
    }

    /// Orders the owner's later work after the reads that others have queued.
    pub(crate) fn end_sharing(&self) -> Result<()> {
        let mut sharing = self.sharing.lock();
        sharing.readers.order_before(self.device.stream())?;
        *sharing = Sharing::default();
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let (address, bytes) = (self.address, self.bytes.max(1));
        let mut users = std::mem::take(&mut self.sharing.get_mut().readers);
        if !self.origin.is(self.device.stream()) {
            users.add(&self.origin, &self.device);
        }
        // SAFETY: `new` allocated this size there, and that stream then follows every user.
        users.release(self.origin.clone(), move |origin| unsafe { origin.free(address, bytes) });
    }
}
