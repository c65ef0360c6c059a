use super::Region;
use crate::{Buffer, Device, Error, Result};

/// From here on, memory is mapped in place. That takes addresses for the whole limit, and memory in steps of 2 MiB, so
/// thousands of small structures can't have it.
const LEAST_IN_PLACE: usize = 128 << 20;

/// A structure's array, which grows. It moves as it does so, until it is large or has been pinned.
///
/// The owner changes it only in its exclusive phase, and waits for all its streams before it drops it.
pub struct Storage {
    place: Place,
    limit: usize,
    is_pinned: bool,
}

enum Place {
    Nowhere,
    Moving(Buffer<u8>),
    Mapped(Region),
}

impl Storage {
    /// An empty array of up to `limit` bytes. It takes nothing yet.
    pub fn new(limit: usize) -> Self {
        Self { place: Place::Nowhere, limit, is_pinned: false }
    }

    /// The device address of the first byte.
    pub fn address(&self) -> u64 {
        match &self.place {
            Place::Nowhere => 0,
            Place::Moving(buffer) => buffer.as_ptr() as u64,
            Place::Mapped(region) => region.address(),
        }
    }

    /// The bytes that are usable.
    pub fn usable(&self) -> usize {
        match &self.place {
            Place::Nowhere => 0,
            Place::Moving(buffer) => buffer.len(),
            Place::Mapped(region) => region.usable(),
        }
    }

    /// Whether it grows in place.
    pub fn is_mapped(&self) -> bool {
        matches!(self.place, Place::Mapped(_))
    }

    /// Makes the first `len` bytes usable. The new ones have unspecified contents.
    ///
    /// # Safety
    /// `device`'s stream is of the array's device. Unless the array is pinned, that stream follows all work that uses it.
    pub unsafe fn grow(&mut self, device: &Device, len: usize) -> Result<()> {
        if len > self.limit {
            return Err(Error::OutOfMemory { bytes: len as u64 });
        }
        if len <= self.usable() {
            return Ok(());
        }
        match &mut self.place {
            Place::Mapped(region) => region.grow(len),
            // SAFETY: the caller's promise is passed on.
            _ => unsafe { self.relocate(device, len, len >= LEAST_IN_PLACE) },
        }
    }

    /// Like [`grow`](Self::grow), and zeroes the new bytes on `device`'s stream.
    ///
    /// # Safety
    /// As for `grow`.
    pub unsafe fn grow_zeroed(&mut self, device: &Device, len: usize) -> Result<()> {
        let old_len = self.usable();
        // SAFETY: the caller's promise is passed on, and nothing else uses the new bytes yet.
        unsafe {
            self.grow(device, len)?;
            if len > old_len {
                device.stream().zero(self.address() + old_len as u64, len - old_len)?;
            }
        }
        Ok(())
    }

    /// Fixes the address for good, as a graph needs.
    ///
    /// # Safety
    /// As for `grow`. Under capture, `device` is [`Device::outside_capture`].
    pub unsafe fn pin(&mut self, device: &Device) -> Result<()> {
        if !self.is_mapped() {
            // SAFETY: the caller's promise is passed on.
            unsafe { self.relocate(device, self.usable(), true) }?;
        }
        self.is_pinned = true;
        Ok(())
    }

    /// For a pinned array: has its drop wait for this stream too.
    pub fn used_on(&self, device: &Device) {
        if let Place::Mapped(region) = &self.place {
            region.used_on(device);
        }
    }

    /// Lets it move again, once no graph uses it.
    pub fn unpin(&mut self) {
        self.is_pinned = false;
    }

    /// Keeps the first `len` bytes, and gives back what memory it can. It waits for the stream.
    ///
    /// # Safety
    /// As for `grow`, whether pinned or not. No later work uses the other bytes, unless the array has grown again.
    pub unsafe fn shrink(&mut self, device: &Device, len: usize) -> Result<()> {
        if len >= self.usable() {
            return Ok(());
        }
        // SAFETY: the caller's promise is passed on.
        unsafe {
            // With no room for a smaller copy, a mapped array can still give back its end.
            let moved = (!self.is_pinned && len < LEAST_IN_PLACE).then(|| self.relocate(device, len, false));
            match (moved, &mut self.place) {
                (None | Some(Err(Error::OutOfMemory { .. })), Place::Mapped(region)) => {
                    device.stream().synchronize()?;
                    region.shrink(len)
                }
                (Some(Err(Error::OutOfMemory { .. })) | None, _) => Ok(()),
                (Some(outcome), _) => outcome,
            }
        }
    }

    /// What a copy is made from, unless it is mapped already.
    pub fn movable(&self) -> Option<Extent> {
        (!self.is_mapped()).then(|| self.extent())
    }

    /// Trades places with a copy of itself. Dropping `copy` then frees the old place.
    ///
    /// # Safety
    /// As for `grow`. The array hasn't changed since it was copied, on this stream.
    pub unsafe fn move_to(&mut self, device: &Device, copy: &mut Self) -> Result<()> {
        // The old place is released on the stream that made it.
        match &self.place {
            Place::Moving(old) if old.device().is_same_stream(device) => {}
            Place::Nowhere => {}
            _ => device.stream().synchronize()?,
        }
        std::mem::swap(&mut self.place, &mut copy.place);
        Ok(())
    }

    fn extent(&self) -> Extent {
        Extent { address: self.address(), len: self.usable(), limit: self.limit }
    }

    unsafe fn relocate(&mut self, device: &Device, len: usize, in_place: bool) -> Result<()> {
        // SAFETY: the caller keeps other work away.
        unsafe { self.move_to(device, &mut self.extent().copy(device, len, in_place)?) }
    }
}

/// Where a [`Storage`]'s bytes are. Copying from it needs no lock on the array, so reads can go on meanwhile.
pub struct Extent {
    address: u64,
    len: usize,
    limit: usize,
}

impl Extent {
    /// A copy that grows in place.
    ///
    /// # Safety
    /// The array is still there, and `device`'s stream follows all work that writes it.
    pub unsafe fn mapped_copy(self, device: &Device) -> Result<Storage> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.copy(device, self.len, true) }
    }

    unsafe fn copy(&self, device: &Device, len: usize, in_place: bool) -> Result<Storage> {
        let place = if in_place {
            let mut region = Region::new(device, self.limit)?;
            region.grow(len)?;
            Place::Mapped(region)
        } else {
            // SAFETY: its contents are unspecified.
            Place::Moving(unsafe { Buffer::uninitialized(device, len) }?)
        };
        let (copy, kept) = (Storage { place, ..Storage::new(self.limit) }, self.len.min(len));
        if kept > 0 {
            // SAFETY: both places have these bytes, and the caller keeps writers away.
            unsafe { device.stream().copy(copy.address(), self.address, kept) }?;
        }
        Ok(copy)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::raw::{Meter, sample, upload};

    #[test]
    fn contents_survive_moves_and_a_pinned_array_stays_put() -> Result<()> {
        let (device, meter) = Meter::attach(&Device::cpu())?;
        let mut storage = Storage::new(1 << 30);
        // SAFETY: nothing else uses the array, and each access is within it.
        unsafe {
            storage.grow_zeroed(&device, 16)?;
            upload(&device, storage.address(), &[7u64])?;
            storage.grow_zeroed(&device, 4096)?;
            storage.pin(&device)?;
            let pinned_at = storage.address();
            storage.grow(&device, 1 << 20)?;
            storage.shrink(&device, 64)?;
            assert_eq!((storage.address(), meter.bytes()), (pinned_at, 64));
            storage.unpin();
            storage.shrink(&device, 24)?;
            assert_eq!((sample::<u64>(&device, storage.address(), 3)?, meter.bytes()), (vec![7, 0, 0], 24));
        }
        Ok(())
    }
}
