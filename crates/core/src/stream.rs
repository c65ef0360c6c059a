//! A back end's stream, with the source of its memory and perhaps a meter.

use std::ops::Deref;
use std::sync::Arc;

use crate::backend::{Backend, Reservation};
use crate::raw::Meter;
use crate::{Error, MemorySource, Result, deferred};

/// Every allocation and every wait goes through this type's own methods, which hide the back end's.
pub(crate) struct Stream {
    backend: Arc<dyn Backend>,
    pub(crate) source: Option<Arc<dyn MemorySource>>,
    pub(crate) meter: Option<Arc<Meter>>,
}

impl Deref for Stream {
    type Target = dyn Backend;

    fn deref(&self) -> &Self::Target {
        &*self.backend
    }
}

impl Stream {
    pub(crate) fn new(backend: Arc<dyn Backend>) -> Self {
        Self { backend, source: None, meter: None }
    }

    /// The same stream, whose source and meter can then be replaced.
    pub(crate) fn duplicate(&self) -> Self {
        Self { backend: self.backend.clone(), source: self.source.clone(), meter: self.meter.clone() }
    }

    pub(crate) fn fork(&self) -> Result<Self> {
        Ok(Self { backend: self.backend.fork()?.into(), ..self.duplicate() })
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.handle() == other.handle()
    }

    /// Orders this stream's later work after the work now queued on `other`.
    pub(crate) fn follow(&self, other: &Self) -> Result<()> {
        if self.is(other) {
            return Ok(());
        }
        other.record_event()?.map_or(Ok(()), |event| self.wait(&event))
    }

    pub(crate) fn refuse_capture(&self, what: &str) -> Result<()> {
        self.capture()?.map_or(Ok(()), |_| Err(Error::NotCapturable(what.into())))
    }

    /// `bytes` is not zero.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<u64> {
        let obtain = || match &self.source {
            None => self.backend.allocate(bytes),
            Some(source) => {
                let _bound = self.bind()?;
                let memory = source.allocate(bytes, self.handle());
                Ok(memory.ok_or(Error::OutOfMemory { bytes: bytes as u64 })?.as_ptr() as u64)
            }
        };
        self.meter.as_ref().map_or_else(obtain, |meter| meter.take(bytes, obtain))
    }

    /// Frees memory after the work that is queued here. A stream that is being captured does so later.
    ///
    /// # Safety
    /// `allocate` gave these bytes, and work that isn't yet queued here won't use them.
    pub(crate) unsafe fn free(self: &Arc<Self>, address: u64, bytes: usize) {
        let Ok((_bound, capture)) = self.bind().and_then(|bound| Ok((bound, self.capture()?))) else {
            return;
        };
        if capture.is_some() {
            let stream = self.clone();
            // SAFETY: the caller's promise still holds then.
            return deferred::later(move || unsafe { stream.free(address, bytes) });
        }
        self.meter.iter().for_each(|meter| meter.refund(bytes));
        // SAFETY: the caller's promise is passed on, to the source that the memory came from.
        unsafe {
            match &self.source {
                None => self.backend.free(address, bytes),
                Some(source) => {
                    source.free(std::ptr::NonNull::new_unchecked(address as *mut u8), bytes, self.handle())
                }
            }
        }
    }

    pub(crate) fn reserve(&self, bytes: usize) -> Result<Box<dyn Reservation>> {
        match &self.meter {
            None => self.backend.reserve(bytes),
            Some(meter) => meter.watch(|| self.backend.reserve(bytes)),
        }
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.begin_wait()?;
        self.backend.synchronize()
    }

    /// # Safety
    /// As for [`Backend::download`].
    pub(crate) unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        self.begin_wait()?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.backend.download(to, from) }
    }

    /// # Safety
    /// As for [`Backend::sample`].
    pub(crate) unsafe fn sample(&self, to: &mut [u64], from: u64) -> Result<()> {
        self.begin_wait()?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.backend.sample(to, from) }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.meter.iter().try_for_each(|meter| meter.check())?;
        self.backend.check()
    }

    fn begin_wait(&self) -> Result<()> {
        self.meter.iter().try_for_each(|meter| meter.check())?;
        self.refuse_capture("a wait for the stream")?;
        self.meter.iter().for_each(|meter| meter.count_wait());
        Ok(())
    }
}
