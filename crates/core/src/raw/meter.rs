//! Counting a device's memory, allocations and waits, and refusing it memory, for tests.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::Reservation;
use crate::{Device, Error, Result};

/// Watches a device, and the streams that are made from it.
#[derive(Default)]
pub struct Meter(Mutex<Readings>);

#[derive(Default)]
struct Readings {
    bytes: u64,
    idle_bytes: u64,
    peak_bytes: u64,
    allocations: u64,
    waits: u64,
    /// `allocations` at the last `refuse`.
    first_request: u64,
    refused: Range<u64>,
    most_bytes: Option<u64>,
    has_failed: bool,
}

impl Meter {
    /// A new stream of the device, and its meter.
    pub fn attach(device: &Device) -> Result<(Device, Arc<Self>)> {
        let (meter, mut stream) = (Arc::new(Self::default()), device.stream().fork()?);
        stream.meter = Some(meter.clone());
        Ok((Device::over(stream), meter))
    }

    /// The bytes that are taken now, without the workspaces that streams keep between calls.
    pub fn bytes(&self) -> u64 {
        let readings = self.0.lock();
        readings.bytes - readings.idle_bytes
    }

    /// The most bytes that were ever taken, workspaces included.
    pub fn peak_bytes(&self) -> u64 {
        self.0.lock().peak_bytes
    }

    /// The requests for memory so far.
    pub fn allocations(&self) -> u64 {
        self.0.lock().allocations
    }

    /// How often the host has waited for a stream, or on the CPU would have.
    pub fn waits(&self) -> u64 {
        self.0.lock().waits
    }

    /// Numbers the requests for memory from 0 again, and refuses these. Returns how many there were since the last call.
    pub fn refuse(&self, requests: Range<u64>) -> u64 {
        let mut readings = self.0.lock();
        readings.refused = requests;
        let now = readings.allocations;
        now - std::mem::replace(&mut readings.first_request, now)
    }

    /// Makes the device full once it has given this many more bytes.
    pub fn leave_only(&self, bytes: u64) {
        let mut readings = self.0.lock();
        readings.most_bytes = Some(readings.bytes.saturating_add(bytes));
    }

    /// Makes every later allocation, wait and [`Device::check`] fail, as after a kernel's illegal access.
    pub fn fail_for_good(&self) {
        self.0.lock().has_failed = true;
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.lock().has_failed {
            Err(Error::Device("its meter was told to fail".into()))
        } else {
            Ok(())
        }
    }

    pub(crate) fn take<T>(&self, bytes: usize, obtain: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check()?;
        let mut readings = self.0.lock();
        let request = readings.allocations - readings.first_request;
        readings.allocations += 1;
        let is_full =
            readings.most_bytes.is_some_and(|most| readings.bytes.saturating_add(bytes as u64) > most);
        if is_full || readings.refused.contains(&request) {
            return Err(Error::OutOfMemory { bytes: bytes as u64 });
        }
        drop(readings);
        obtain().inspect(|_| {
            let mut readings = self.0.lock();
            readings.bytes += bytes as u64;
            readings.peak_bytes = readings.peak_bytes.max(readings.bytes);
        })
    }

    pub(crate) fn refund(&self, bytes: usize) {
        self.0.lock().bytes -= bytes as u64;
    }

    pub(crate) fn count_idle(&self, change: i64) {
        let mut readings = self.0.lock();
        readings.idle_bytes = readings.idle_bytes.wrapping_add_signed(change);
    }

    pub(crate) fn count_wait(&self) {
        self.0.lock().waits += 1;
    }

    pub(crate) fn watch(
        self: &Arc<Self>,
        reserve: impl FnOnce() -> Result<Box<dyn Reservation>>,
    ) -> Result<Box<dyn Reservation>> {
        Ok(Box::new(MeteredRange { inner: self.take(0, reserve)?, meter: self.clone(), committed: 0 }))
    }
}

struct MeteredRange {
    inner: Box<dyn Reservation>,
    meter: Arc<Meter>,
    committed: usize,
}

impl Reservation for MeteredRange {
    fn address(&self) -> u64 {
        self.inner.address()
    }

    fn commit(&mut self, bytes: usize) -> Result<()> {
        self.meter.take(bytes - self.committed, || self.inner.commit(bytes))?;
        self.committed = bytes;
        Ok(())
    }

    unsafe fn release(&mut self, bytes: usize) -> Result<()> {
        self.meter.refund(std::mem::replace(&mut self.committed, bytes) - bytes);
        // SAFETY: the caller's promise is passed on.
        unsafe { self.inner.release(bytes) }
    }
}

impl Drop for MeteredRange {
    fn drop(&mut self) {
        self.meter.refund(self.committed);
    }
}
