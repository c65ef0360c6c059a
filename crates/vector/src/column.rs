//! One column's memory. A small one is a plain buffer, and a larger one grows in place, within addresses that it has set
//! aside. A column that outgrows either is copied. Searches that began before keep the old one, and so need no lock.

use std::sync::Arc;

use lanework_core::raw::{self, Region};
use lanework_core::{Buffer, Device, Result};
use parking_lot::Mutex;

/// A GPU maps memory in steps of 2 MiB, which thousands of small indexes can't afford.
const MOST_BUFFER_BYTES: usize = 512 << 10;
/// A column sets aside addresses for growing this much. A process has only about 2^47 of them.
const GROWTH_IN_PLACE: usize = 256;

pub(crate) enum Column {
    Empty,
    Small(Buffer<u8>),
    Mapped { region: Mutex<Region>, addresses: usize },
}

/// What a column needs.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    /// The bytes that are written, which a copy must keep.
    pub(crate) written: usize,
    pub(crate) bytes: usize,
    /// The most that it could ever need.
    pub(crate) most: usize,
    pub(crate) must_be_zeroed: bool,
}

/// A mapped column grows by at least this, so that it does so seldom.
fn with_slack(bytes: usize) -> usize {
    bytes + bytes / 64
}

impl Column {
    /// One with no memory yet, that can grow to `bytes` in place.
    pub(crate) fn mapped(device: &Device, bytes: usize, most: usize) -> Result<Self> {
        // A late move would need room for two copies of much of the device's memory.
        let ample = Some(bytes.saturating_mul(GROWTH_IN_PLACE)).filter(|&ample| ample <= most / 8);
        let addresses = with_slack(ample.unwrap_or(most));
        Ok(Self::Mapped { region: Mutex::new(Region::new(device, addresses)?), addresses })
    }

    pub(crate) fn address(&self) -> u64 {
        match self {
            Self::Empty => 0,
            Self::Small(buffer) => buffer.as_ptr() as u64,
            Self::Mapped { region, .. } => region.lock().address(),
        }
    }

    pub(crate) fn usable(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Small(buffer) => buffer.len(),
            Self::Mapped { region, .. } => region.lock().usable(),
        }
    }

    /// This column or a copy, with room for the demand.
    ///
    /// # Safety
    /// `device` made the column, which has the written bytes. If it has to move, that stream follows all writes to it.
    pub(crate) unsafe fn with_room(self: &Arc<Self>, device: &Device, demand: Demand) -> Result<Arc<Self>> {
        // SAFETY: the caller vouches for the device.
        if demand.bytes <= self.usable() || unsafe { self.grow_in_place(device, demand) }? {
            return Ok(self.clone());
        }
        let larger = if demand.bytes <= MOST_BUFFER_BYTES {
            Self::Small(Buffer::zeroed(
                device,
                (self.usable() * 3 / 2).clamp(demand.bytes, MOST_BUFFER_BYTES),
            )?)
        } else {
            Self::mapped(device, demand.bytes, demand.most.max(demand.bytes))?
        };
        // SAFETY: the new column is ours alone, and then both have the written bytes.
        unsafe {
            larger.grow_in_place(device, demand)?;
            raw::copy(device, larger.address(), self.address(), demand.written)?;
        }
        Ok(Arc::new(larger))
    }

    /// Returns whether it could.
    ///
    /// # Safety
    /// `device` made the column.
    unsafe fn grow_in_place(&self, device: &Device, demand: Demand) -> Result<bool> {
        let Self::Mapped { region, addresses } = self else { return Ok(false) };
        if demand.bytes > *addresses {
            return Ok(false);
        }
        let bytes = with_slack(demand.bytes).min(*addresses);
        // The host's fresh pages are zeroes already.
        if demand.must_be_zeroed && device.is_gpu() {
            // SAFETY: the caller vouches for the device.
            unsafe { region.lock().grow_zeroed(device, bytes) }?;
        } else {
            region.lock().grow(bytes)?;
        }
        Ok(true)
    }

    /// Gives back what memory it can past the first `bytes`.
    ///
    /// # Safety
    /// Only work that is already on `device`'s stream uses that memory.
    pub(crate) unsafe fn shrink(&self, device: &Device, bytes: usize) -> Result<()> {
        match self {
            Self::Mapped { region, .. } if bytes < self.usable() => {
                device.synchronize()?;
                // SAFETY: that work is now done.
                unsafe { region.lock().shrink(bytes) }
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_moves_only_when_it_outgrows_its_addresses() -> Result<()> {
        let device = Device::cpu();
        let demand = |written, bytes| Demand { written, bytes, most: 1 << 32, must_be_zeroed: false };
        // SAFETY: nothing else uses the columns, and each access is within them.
        unsafe {
            let first = Arc::new(Column::mapped(&device, 4096, 1 << 32)?).with_room(&device, demand(0, 8))?;
            raw::upload(&device, first.address(), &[7u64])?;
            assert!(Arc::ptr_eq(&first, &first.with_room(&device, demand(8, 1 << 20))?));
            let moved = first.with_room(&device, demand(8, 2 << 20))?;
            assert!(moved.address() != first.address() && moved.usable() >= 2 << 20);
            for column in [first, moved] {
                assert_eq!(raw::sample::<u64>(&device, column.address(), 1)?, [7]);
            }
        }
        Ok(())
    }
}
