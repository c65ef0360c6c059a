//! A range of a GPU's addresses, for what must grow without moving.

use std::mem::zeroed;
use std::sync::Arc;

use cudarc::driver::{CudaContext, sys};

use super::binding::Binding;
use super::gpu::Gpu;
use crate::backend::Reservation;
use crate::{Error, Result};

/// Memory is mapped in pieces of at most this size, as only whole pieces can be given back.
const LARGEST_PIECE: usize = 256 << 20;

pub(super) fn location(context: &CudaContext) -> sys::CUmemLocation {
    let words = [sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as i32, context.cu_device()];
    // SAFETY: a location is its kind and then its number. Only the second field's name differs between toolkits.
    unsafe { std::mem::transmute::<[i32; 2], sys::CUmemLocation>(words) }
}

pub(super) struct VirtualRange {
    gpu: Arc<Gpu>,
    address: u64,
    bytes: usize,
    granule: usize,
    /// The size of each piece that is mapped, from the start.
    pieces: Vec<usize>,
}

impl VirtualRange {
    pub(super) fn new(gpu: Arc<Gpu>, bytes: usize) -> Result<Self> {
        let _bound = Binding::to(&gpu.context)?;
        let (mut granule, mut address) = (0, 0);
        let minimum = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        // SAFETY: the driver writes one size.
        unsafe { sys::cuMemGetAllocationGranularity(&mut granule, &Self::properties(&gpu), minimum) }
            .result()?;
        let bytes = bytes.next_multiple_of(granule);
        // SAFETY: the driver writes one address.
        let status = unsafe { sys::cuMemAddressReserve(&mut address, bytes, 0, 0, 0) };
        if status == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            return Err(Error::OutOfMemory { bytes: bytes as u64 });
        }
        status.result()?;
        Ok(Self { gpu, address, bytes, granule, pieces: Vec::new() })
    }

    fn properties(gpu: &Gpu) -> sys::CUmemAllocationProp {
        // SAFETY: zeroes are the defaults of these properties.
        let mut properties: sys::CUmemAllocationProp = unsafe { zeroed() };
        properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location = location(&gpu.context);
        properties
    }

    fn map_piece(&mut self, mapped: usize, piece: usize) -> Result<()> {
        let (properties, start, mut memory) = (Self::properties(&self.gpu), self.address + mapped as u64, 0);
        // SAFETY: the driver writes one handle.
        let create = || unsafe { sys::cuMemCreate(&mut memory, piece, &properties, 0) };
        self.gpu.pool.obtain(None, piece, create)?;
        let access = sys::CUmemAccessDesc {
            location: properties.location,
            flags: sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        // SAFETY: the piece is the unmapped part of our own range. A mapping keeps its memory alive by itself, so the
        // handle can go at once.
        unsafe {
            let mapping = sys::cuMemMap(start, piece, 0, memory, 0);
            sys::cuMemRelease(memory);
            mapping.result()?;
            self.gpu.pool.obtain(None, piece, || sys::cuMemSetAccess(start, piece, &access, 1)).inspect_err(
                |_| {
                    sys::cuMemUnmap(start, piece);
                },
            )?;
        }
        self.pieces.push(piece);
        Ok(())
    }
}

impl Reservation for VirtualRange {
    fn address(&self) -> u64 {
        self.address
    }

    fn commit(&mut self, bytes: usize) -> Result<()> {
        let _bound = Binding::to(&self.gpu.context)?;
        let (before, end) = (self.pieces.iter().sum(), bytes.next_multiple_of(self.granule));
        let mut starts = (before..end).step_by(LARGEST_PIECE);
        starts.try_for_each(|mapped| self.map_piece(mapped, LARGEST_PIECE.min(end - mapped))).inspect_err(
            |_| {
                // SAFETY: nothing has used the new pieces.
                let _ = unsafe { self.release(before) };
            },
        )
    }

    unsafe fn release(&mut self, bytes: usize) -> Result<()> {
        let _bound = Binding::to(&self.gpu.context)?;
        let mut mapped: usize = self.pieces.iter().sum();
        while let Some(piece) = self.pieces.pop_if(|piece| mapped - *piece >= bytes) {
            mapped -= piece;
            // SAFETY: `commit` mapped exactly this piece, and the work that used it is done.
            unsafe { sys::cuMemUnmap(self.address + mapped as u64, piece) };
        }
        Ok(())
    }
}

impl Drop for VirtualRange {
    fn drop(&mut self) {
        let Ok(_bound) = Binding::to(&self.gpu.context) else { return };
        // SAFETY: the owner has waited for the work that used the range, which `new` reserved.
        unsafe {
            if self.release(0).is_ok() {
                sys::cuMemAddressFree(self.address, self.bytes);
            }
        }
    }
}
