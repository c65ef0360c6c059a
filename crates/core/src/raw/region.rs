use crate::backend::Reservation;
use crate::{Device, Error, Result};

/// Device memory that grows at its end and never moves, so that kernels can go on using it meanwhile.
///
/// Dropping it waits for all of the device's streams.
pub struct Region {
    reservation: Box<dyn Reservation>,
    limit: usize,
    len: usize,
}

impl Region {
    /// Sets aside addresses for up to `limit` bytes, and takes no memory yet.
    pub fn new(device: &Device, limit: usize) -> Result<Self> {
        if limit > isize::MAX as usize {
            return Err(Error::OutOfMemory { bytes: limit as u64 });
        }
        Ok(Self { reservation: device.backend().reserve(limit.max(1))?, limit, len: 0 })
    }

    /// The device address of the first byte.
    pub fn address(&self) -> u64 {
        self.reservation.address()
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
            self.reservation.commit(len)?;
            self.len = len;
        }
        Ok(())
    }

    /// The bytes that are usable.
    pub fn usable(&self) -> usize {
        self.len
    }

    /// Gives back what memory it can past the first `len` bytes. If there are any such, it waits for all of the device's
    /// streams.
    ///
    /// # Safety
    /// No work that is yet to be queued uses those bytes, unless the region has grown again.
    pub unsafe fn shrink(&mut self, len: usize) -> Result<()> {
        if len >= self.len {
            return Ok(());
        }
        self.len = len;
        // SAFETY: the caller gives up the bytes.
        unsafe { self.reservation.release(len) }
    }

    /// Like [`Region::grow`], and zeroes the new bytes on `device`'s stream.
    ///
    /// # Safety
    /// `device` is a stream of the region's own device.
    pub unsafe fn grow_zeroed(&mut self, device: &Device, len: usize) -> Result<()> {
        let old_len = self.len;
        self.grow(len)?;
        // SAFETY: these bytes were just committed, so nothing else uses them.
        unsafe { device.backend().zero(self.address() + old_len as u64, self.len - old_len) }
    }
}
