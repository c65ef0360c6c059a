//! One generation of a table's device memory. A rehash fills another.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use lanework_core::raw::ffi::lw_status;
use lanework_core::raw::{Call, sample, zero};
use lanework_core::{Buffer, Device, Result};
use lanework_hash::Hasher;

use crate::ffi::{
    LW_CUCKOO_BUCKET_BYTES, LW_CUCKOO_HOME_STRIPES, lw_cuckoo, lw_cuckoo_homes, lw_cuckoo_root,
    lw_cuckoo_state, lw_cuckoo_target,
};

/// A table, as C++ sees it.
#[repr(C)]
pub struct CuckooRef<H: Hasher = lanework_hash::Mixer> {
    raw: lw_cuckoo,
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

/// A hasher of any type, and the words of its ref.
pub(crate) struct SeededHasher {
    pub(super) words: Vec<u64>,
    _owner: Box<dyn Any + Send + Sync>,
}

pub(crate) type MakeHasher = fn(seed: u64) -> SeededHasher;

impl SeededHasher {
    pub(crate) fn new<H: Hasher>(seed: u64) -> Self {
        let hasher = H::with_seed(seed);
        let words = bytemuck::pod_collect_to_vec(bytemuck::bytes_of(&hasher.device_ref()));
        Self { words, _owner: Box::new(hasher) }
    }
}

/// What tells one generation from another.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) buckets: u64,
    pub(super) seed: u64,
    pub(super) eviction_bound: u32,
}

/// The memory is freed on the stream that made it, so all other streams' work must be done when this is dropped.
pub(super) struct Storage {
    pub(super) layout: Layout,
    raw: lw_cuckoo,
    /// A `CuckooRef`, which has no count of refusals.
    words: Arc<[u64]>,
    /// The table's, which is the same in every generation.
    root: u64,
    memory: Buffer<u8>,
    hasher: SeededHasher,
}

/// The table of a call that can be captured. It doesn't keep the storage alive, as a graph doesn't use that.
pub struct Target {
    raw: lw_cuckoo_target,
    _words: Arc<[u64]>,
}

impl Target {
    pub fn as_ptr(&self) -> *const lw_cuckoo_target {
        &self.raw
    }
}

pub(super) struct Counts {
    /// The keys that were ever added to this storage, and removed from it.
    pub(super) added: u64,
    pub(super) removed: u64,
    pub(super) removed_at_tidy: u64,
    pub(super) spills: u64,
    pub(super) unplaced: u64,
}

impl Counts {
    pub(super) fn len(&self) -> u64 {
        self.added.saturating_sub(self.removed)
    }
}

impl Storage {
    pub(super) fn new(device: &Device, layout: Layout, hasher: SeededHasher, root: u64) -> Result<Self> {
        let buckets = layout.buckets + 1;
        let state = buckets * u64::from(LW_CUCKOO_BUCKET_BYTES);
        let homes = state + size_of::<lw_cuckoo_state>() as u64;
        let stripes = buckets.min(LW_CUCKOO_HOME_STRIPES.into());
        // A region's flags are read as one piece, so they start on a line.
        let flags = (homes + stripes * size_of::<lw_cuckoo_homes>() as u64).next_multiple_of(128);
        let memory = Buffer::zeroed(device, (flags + buckets.next_multiple_of(4)) as usize)?;
        let start = memory.as_ptr() as u64;
        let raw = lw_cuckoo {
            buckets: start,
            flags: start + flags,
            state: start + state,
            homes: start + homes,
            refusals: 0,
            bucket_count: layout.buckets as u32,
            eviction_bound: layout.eviction_bound,
        };
        let words = [bytemuck::cast_slice(&[raw]), &hasher.words[..]].concat().into();
        Ok(Self { layout, raw, words, root, memory, hasher })
    }

    pub(super) fn as_ptr(&self) -> *const c_void {
        self.words.as_ptr().cast()
    }

    pub(super) fn target(&self, call: &Call<'_>, status: lw_status) -> Target {
        let root = if call.is_captured() { self.root as *mut lw_cuckoo_root } else { null_mut() };
        Target { raw: lw_cuckoo_target { table: self.as_ptr(), root, status }, _words: self.words.clone() }
    }

    /// A `CuckooRef` that counts its refusals at this address.
    pub(super) fn ref_words(&self, refusals: u64) -> Vec<u64> {
        [bytemuck::cast_slice(&[lw_cuckoo { refusals, ..self.raw }]), &self.hasher.words[..]].concat()
    }

    /// Waits for the stream. The counts are exact unless other streams are writing.
    pub(super) fn counts(&self, device: &Device) -> Result<Counts> {
        // SAFETY: the state is in our own memory, and other streams' kernels change it only with atomics.
        let state = unsafe { sample::<lw_cuckoo_state>(device, self.raw.state, 1) }?[0];
        Ok(Counts {
            added: state.stripes.iter().map(|stripe| stripe.added).sum(),
            removed: state.stripes.iter().map(|stripe| stripe.removed).sum(),
            removed_at_tidy: state.removed_at_tidy,
            spills: state.spills,
            unplaced: state.unplaced,
        })
    }

    /// # Safety
    /// The caller holds an exclusive pass on this stream.
    pub(super) unsafe fn clear(&self, device: &Device) -> Result<()> {
        // SAFETY: the pass keeps all other work away from the memory.
        unsafe { zero(device, &self.memory) }
    }
}
