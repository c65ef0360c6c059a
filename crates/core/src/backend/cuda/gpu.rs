//! What all streams of one context share.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use cudarc::driver::{CudaContext, result, sys};
use parking_lot::Mutex;

use super::binding::{Binding, ContextRestoring};
use super::pool::Pool;
use super::staging::Staging;
use super::support::{check_driver, check_gpu};
use crate::backend::{Mirror, MirrorWords};
use crate::{Error, Result};

const MIRRORS_PER_PAGE: usize = 512;

pub(super) struct Gpu {
    pub(super) name: String,
    pub(super) total_memory: u64,
    pub(super) pool: Arc<Pool>,
    pub(super) staging: Staging,
    spare: Mutex<Spare>,
    pub(super) context: ContextRestoring<Arc<CudaContext>>,
}

/// Handles that are reused, as each costs a call or a wait to make.
#[derive(Default)]
struct Spare {
    events: Vec<usize>,
    mirrors: Vec<usize>,
    mirror_pages: Vec<usize>,
}

impl Gpu {
    /// The context is bound.
    pub(super) fn of(context: &Arc<CudaContext>) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Weak<Gpu>>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock();
        open.retain(|gpu| gpu.strong_count() > 0);
        if let Some(gpu) = open.iter().filter_map(Weak::upgrade).find(|gpu| *gpu.context == *context) {
            return Ok(gpu);
        }
        let name = context.name()?;
        check_driver().and_then(|()| check_gpu(context, &name))?;
        let gpu = Arc::new(Self {
            name,
            total_memory: context.total_mem()? as u64,
            pool: Pool::new(context)?,
            staging: Staging::default(),
            spare: Mutex::default(),
            context: ContextRestoring::new(context.clone()),
        });
        open.push(Arc::downgrade(&gpu));
        Ok(gpu)
    }

    /// The context is bound.
    pub(super) fn event(self: &Arc<Self>) -> Result<GpuEvent> {
        let spare = self.spare.lock().events.pop();
        let create =
            || result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING).map(|new| new as usize);
        Ok(GpuEvent { handle: spare.map_or_else(create, Ok)?, gpu: self.clone() })
    }

    /// The context is bound.
    pub(super) fn mirror(self: &Arc<Self>) -> Result<Box<dyn Mirror>> {
        let mut spare = self.spare.lock();
        if spare.mirrors.is_empty() {
            let bytes = MIRRORS_PER_PAGE * size_of::<MirrorWords>();
            // SAFETY: the memory is only used as atomics. With unified addressing, kernels use the same address.
            let page = unsafe { result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP) }
                .map_err(|_| Error::OutOfMemory { bytes: bytes as u64 })? as usize;
            spare.mirror_pages.push(page);
            spare.mirrors.extend((page..page + bytes).step_by(size_of::<MirrorWords>()));
        }
        let address = spare.mirrors.pop().expect("a page was just added");
        Ok(Box::new(PinnedMirror { address, gpu: self.clone() }))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let Ok(_bound) = Binding::to(&self.context) else { return };
        // Its slots need the context too.
        drop(std::mem::take(&mut self.staging));
        let spare = self.spare.get_mut();
        // SAFETY: each event and mirror keeps this alive, so all have come back.
        unsafe {
            for &event in &spare.events {
                let _ = result::event::destroy(event as sys::CUevent);
            }
            for &page in &spare.mirror_pages {
                let _ = result::free_host(page as *mut _);
            }
        }
    }
}

pub(super) struct GpuEvent {
    handle: usize,
    gpu: Arc<Gpu>,
}

impl GpuEvent {
    pub(super) fn handle(&self) -> sys::CUevent {
        self.handle as sys::CUevent
    }
}

impl Drop for GpuEvent {
    // A stream that waits for an event keeps what it meant then, so it can be recorded again at once.
    fn drop(&mut self) {
        self.gpu.spare.lock().events.push(self.handle);
    }
}

struct PinnedMirror {
    address: usize,
    gpu: Arc<Gpu>,
}

impl Mirror for PinnedMirror {
    fn words(&self) -> &[AtomicU64] {
        // SAFETY: this part of a page is ours, and `gpu` keeps the page.
        unsafe { &*(self.address as *const MirrorWords) }
    }
}

impl Drop for PinnedMirror {
    fn drop(&mut self) {
        self.gpu.spare.lock().mirrors.push(self.address);
    }
}
