//! One generation of a table's device memory. A rehash fills another.

use std::ffi::c_void;

use bytemuck::{Pod, Zeroable};
use lanework_core::raw::{sample, zero};
use lanework_core::{Buffer, Device, Result};
use lanework_hash::Hasher;

use crate::ffi::{
    LW_CUCKOO_BUCKET_BYTES, LW_CUCKOO_COUNT_STRIPES, LW_CUCKOO_MOVE_STRIPES, lw_cuckoo, lw_cuckoo_stripe,
};

/// A table, as C++ sees it.
#[repr(C)]
pub struct CuckooRef<H: Hasher = lanework_hash::Mixer> {
    pub(super) raw: lw_cuckoo,
    hasher: H::Ref,
}

impl<H: Hasher> Clone for CuckooRef<H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<H: Hasher> Copy for CuckooRef<H> {}

// SAFETY: both fields are plain data.
unsafe impl<H: Hasher> Zeroable for CuckooRef<H> {}
// SAFETY: both fields are plain data whose size is a multiple of their common alignment, so there is no padding.
unsafe impl<H: Hasher> Pod for CuckooRef<H> {}

impl<H: Hasher> CuckooRef<H> {
    pub(super) fn as_ptr(&self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }
}

/// The buffers are freed on the stream that made them, so all other streams' work must be done when this is dropped.
pub(crate) struct Storage<H> {
    pub(super) bucket_count: u64,
    pub(super) seed: u64,
    hasher: H,
    pub(super) eviction_bound: u32,
    buckets: Buffer<[u8; LW_CUCKOO_BUCKET_BYTES as usize]>,
    flags: Buffer<u32>,
    stripes: Buffer<lw_cuckoo_stripe>,
    moves: Buffer<u32>,
}

/// The keys that were ever added to a storage, and removed from it.
#[derive(Clone, Copy)]
pub(super) struct Counts {
    pub(super) added: u64,
    pub(super) removed: u64,
}

impl<H: Hasher> Storage<H> {
    pub(super) fn new(device: &Device, bucket_count: u64, seed: u64, eviction_bound: u32) -> Result<Self> {
        let buckets = bucket_count as usize + 1;
        Ok(Self {
            bucket_count,
            seed,
            hasher: H::with_seed(seed),
            eviction_bound,
            buckets: Buffer::zeroed(device, buckets)?,
            flags: Buffer::zeroed(device, buckets.div_ceil(4))?,
            stripes: Buffer::zeroed(device, LW_CUCKOO_COUNT_STRIPES as usize)?,
            moves: Buffer::zeroed(device, buckets.min(LW_CUCKOO_MOVE_STRIPES as usize))?,
        })
    }

    /// Whoever inserts through it must first give it a count of refusals.
    pub(super) fn device_ref(&self) -> CuckooRef<H> {
        let raw = lw_cuckoo {
            buckets: self.buckets.as_ptr() as u64,
            flags: self.flags.as_ptr() as u64,
            stripes: self.stripes.as_ptr() as u64,
            moves: self.moves.as_ptr() as u64,
            refusals: 0,
            bucket_count: self.bucket_count as u32,
            eviction_bound: self.eviction_bound,
        };
        CuckooRef { raw, hasher: self.hasher.device_ref() }
    }

    /// Waits for the stream. The counts are exact unless other streams are writing.
    pub(super) fn counts(&self, device: &Device) -> Result<Counts> {
        // SAFETY: these are the buffer's own elements, which kernels change only with atomics.
        let stripes =
            unsafe { sample::<lw_cuckoo_stripe>(device, self.stripes.as_ptr() as u64, self.stripes.len()) }?;
        Ok(Counts {
            added: stripes.iter().map(|stripe| stripe.added).sum(),
            removed: stripes.iter().map(|stripe| stripe.removed).sum(),
        })
    }

    /// Outside the concurrent phase. Waits for the stream.
    pub(crate) fn len(&self, device: &Device) -> Result<u64> {
        self.counts(device).map(|counts| counts.added - counts.removed)
    }

    /// # Safety
    /// The caller holds an exclusive pass on this stream.
    pub(super) unsafe fn clear(&self, device: &Device) -> Result<()> {
        // SAFETY: the pass keeps all other work away from the buffers.
        unsafe {
            zero(device, &self.buckets)?;
            zero(device, &self.flags)?;
            zero(device, &self.stripes)
        }
    }
}
