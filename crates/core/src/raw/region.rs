use parking_lot::Mutex;

use crate::backend::Reservation;
use crate::memory::Users;
use crate::{Device, Error, Result};

/// Device memory that grows at its end and never moves, so that kernels can go on using it meanwhile.
///
/// Dropping it waits for the stream that made it, and for those that [`used_on`](Self::used_on) has named. A wait for
/// the whole device would spoil any thread's capture.
pub struct Region {
    /// Taken only by `drop`.
    reservation: Option<Box<dyn Reservation>>,
    device: Device,
    users: Mutex<Users>,
    address: u64,
    limit: usize,
    len: usize,
}

impl Region {
    /// Sets aside addresses for up to `limit` bytes, and takes no memory yet.
    pub fn new(device: &Device, limit: usize) -> Result<Self> {
        if limit > isize::MAX as usize {
            return Err(Error::OutOfMemory { bytes: limit as u64 });
        }
        let reservation = device.stream().reserve(limit.max(1))?;
        let (address, device, users) = (reservation.address(), device.clone(), Mutex::default());
        Ok(Self { reservation: Some(reservation), device, users, address, limit, len: 0 })
    }

    /// The device address of the first byte.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Notes that work on another stream uses it.
    pub fn used_on(&self, device: &Device) {
        let mut users = self.users.lock();
        if !device.is_same_stream(&self.device) && !users.has(device) {
            users.add(self.device.stream(), device);
        }
    }

    /// Makes the first `len` bytes usable. The new ones have unspecified contents. A GPU takes memory in steps of
    /// about 2 MiB.
    pub fn grow(&mut self, len: usize) -> Result<()> {
        if len > self.limit {
            return Err(Error::InvalidInput(format!(
                "a region of at most {} bytes can't hold {len}",
                self.limit
            )));
        }
        if len > self.len {
            self.reservation.iter_mut().try_for_each(|reservation| reservation.commit(len))?;
            self.len = len;
        }
        Ok(())
    }

    /// Like [`Region::grow`], and zeroes the new bytes on `device`'s stream.
    ///
    /// # Safety
    /// `device` is a stream of the region's own device.
    pub unsafe fn grow_zeroed(&mut self, device: &Device, len: usize) -> Result<()> {
        let old_len = self.len;
        self.grow(len)?;
        // SAFETY: these bytes were just committed, so nothing else uses them.
        unsafe { device.stream().zero(self.address + old_len as u64, self.len - old_len) }
    }

    /// The bytes that are usable.
    pub fn usable(&self) -> usize {
        self.len
    }

    /// Gives back what memory it can past the first `len` bytes.
    ///
    /// # Safety
    /// The work that used those bytes is done, and no later work uses them unless the region has grown again.
    pub unsafe fn shrink(&mut self, len: usize) -> Result<()> {
        if len >= self.len {
            return Ok(());
        }
        self.len = len;
        // SAFETY: the caller gives up the bytes.
        self.reservation.iter_mut().try_for_each(|reservation| unsafe { reservation.release(len) })
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let reservation = self.reservation.take();
        std::mem::take(self.users.get_mut()).release(self.device.stream().clone(), move |stream| {
            if stream.synchronize().is_err() {
                std::mem::forget(reservation);
            }
        });
    }
}
