use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use lanework_core::raw::{self, Call, table_for};
use lanework_core::{Buffer, Device, Error, Result, per_backend};
use lanework_slab::ffi::lw_pool;
use lanework_slab::{Allocator, Blocks, Slab};

use crate::Reclaimer;
use crate::ffi::{self, lw_epoch, lw_epoch_functions, lw_epoch_header, lw_epoch_limbo};

/// An epoch-based reclaimer. Kernels free blocks as they go, and what is left when one ends waits for the next, or
/// for [`Epoch::collect`]. Clones share the state.
#[derive(Debug, Clone)]
pub struct Epoch {
    state: Arc<Buffer<u8>>,
    raw: lw_epoch,
    allocator_id: u64,
}

/// What a kernel needs of an [`Epoch`].
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct EpochRef(lw_epoch);

lanework_core::kernel_argument!(EpochRef);

/// What an [`Epoch`] has done so far.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// How often the epoch has advanced.
    pub epoch: u64,
    /// The blocks retired.
    pub retired: u64,
    /// Those of them that have been freed.
    pub freed: u64,
}

// SAFETY: the ref is the C++ class's only field, and `new` waits until the state is ready for every stream.
unsafe impl Reclaimer for Epoch {
    type Ref = EpochRef;

    fn new(allocator: &impl Allocator) -> Result<Self> {
        let device = allocator.device();
        // One thread frees a chain, so a GPU needs many short ones to keep up.
        let (limbos, advance_period) = if device.is_gpu() { (1024, 16) } else { (16, 32) };
        let state =
            Buffer::zeroed(device, size_of::<lw_epoch_header>() + limbos * size_of::<lw_epoch_limbo>())?;
        device.synchronize()?;
        let raw = lw_epoch { header: state.as_ptr() as u64, limbos: limbos as u32, advance_period };
        Ok(Self { state: Arc::new(state), raw, allocator_id: allocator.id() })
    }

    fn serves(&self, allocator: &impl Allocator) -> bool {
        allocator.id() == self.allocator_id
    }

    fn device_ref(&self) -> EpochRef {
        EpochRef(self.raw)
    }
}

impl Epoch {
    /// Retires blocks that running kernels may still be reading under a pin.
    pub fn retire(&self, blocks: Blocks<Slab>) -> Result<()> {
        let slab = blocks.allocator().clone();
        let (functions, pool) = self.prepare(&slab)?;
        let handles = blocks.into_handles();
        // SAFETY: the blocks were ours, and come from the allocator that this serves.
        unsafe {
            Call::new(slab.device(), "Epoch")?.run(|queue| {
                functions.retire.unwrap()(queue, &self.raw, &pool, handles.as_ptr(), handles.len() as u64)
            })
        }
    }

    /// Frees every retired block that no pin protects, on the slab's stream.
    pub fn collect(&self, slab: &Slab) -> Result<()> {
        let (functions, pool) = self.prepare(slab)?;
        // SAFETY: this is the allocator that the retired blocks came from.
        unsafe {
            Call::new(slab.device(), "Epoch")?
                .run(|queue| functions.collect.unwrap()(queue, &self.raw, &pool))
        }
    }

    /// Waits for `device`'s stream, and reads the counters.
    pub fn stats(&self, device: &Device) -> Result<Stats> {
        self.state.device().check_same_memory(device)?;
        let limbos_at = self.raw.header + size_of::<lw_epoch_header>() as u64;
        // SAFETY: the state is a header that starts with the epoch, then the limbos. Kernels use atomics on both.
        let (epoch, limbos) = unsafe {
            let epoch = raw::sample::<u64>(device, self.raw.header, 1)?[0];
            (epoch, raw::sample::<lw_epoch_limbo>(device, limbos_at, self.raw.limbos as usize)?)
        };
        let (retired, freed) =
            limbos.iter().fold((0, 0), |sums, limbo| (sums.0 + limbo.retired, sums.1 + limbo.freed));
        Ok(Stats { epoch, retired, freed })
    }

    fn prepare(&self, slab: &Slab) -> Result<(&'static lw_epoch_functions, lw_pool)> {
        if !self.serves(slab) {
            return Err(Error::InvalidInput("this reclaimer was made for another allocator".into()));
        }
        // Keeps the state until this stream is done with it.
        self.state.view().resident_on(slab.device())?;
        // SAFETY: the C++ function returns the address of a constant.
        let functions =
            unsafe { table_for(slab.device(), per_backend!(ffi::lw_epoch_cpu, ffi::lw_epoch_cuda)) };
        Ok((functions, bytemuck::cast(slab.device_ref())))
    }
}
