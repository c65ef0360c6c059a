//! Allocators of equal blocks, for kernels. Blocks have 32-bit handles and never move, and a pool grows while
//! kernels use it.
//!
//! ```
//! use lanework_slab::{Allocator, Device, Slab};
//!
//! let slab = Slab::new(&Device::best()?, 128)?;
//! let blocks = slab.allocate(1000)?;
//! assert_eq!(slab.stats()?.in_use, 1000);
//! drop(blocks);
//! assert_eq!(slab.stats()?.in_use, 0);
//! # Ok::<(), lanework_slab::Error>(())
//! ```
//!
//! A kernel takes [`Allocator::device_ref`] by value, as `lanework::SlabRef` from `lanework/slab/slab.hpp` or
//! `lanework::BumpRef` from `lanework/slab/bump.hpp`.

mod allocator;
#[doc(hidden)]
#[allow(missing_docs, non_camel_case_types)]
pub mod ffi;
mod pool;

pub use allocator::{Allocator, Blocks, Stats};
use bytemuck::{Pod, Zeroable};
use lanework_core::per_backend;
pub use lanework_core::{Buffer, Device, Error, Result, View};
use pool::Kind;
#[doc(hidden)]
pub use pool::Pool;

lanework_core::offer_to_kernels!();

macro_rules! allocator {
    ($(#[$docs:meta])* $name:ident, $device_ref:ident, $kind:expr) => {
        $(#[$docs])*
        #[derive(Debug, Clone)]
        pub struct $name(Pool);

        #[doc = concat!("What a kernel needs of a [`", stringify!($name), "`]. It is valid while a clone of that lives.")]
        #[derive(Debug, Clone, Copy, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $device_ref(ffi::lw_pool);

        lanework_core::kernel_argument!($device_ref);

        impl $name {
            /// A pool that one structure has to itself. It starts small, takes no addresses ahead, and moves as it grows.
            /// Its errors report `limit_bytes`, unless that is `u64::MAX`.
            ///
            /// # Safety
            /// The structure lets it grow only on a stream that follows all work that uses it, takes a new ref afterwards,
            /// and waits for that work before it drops the pool.
            #[doc(hidden)]
            pub unsafe fn private(device: &Device, block_bytes: usize, limit: u64, limit_bytes: u64) -> Result<Self> {
                Pool::new(device, $kind, block_bytes, limit, Some(limit_bytes)).map(Self)
            }

            /// Its memory, for the structure that has it to itself.
            #[doc(hidden)]
            pub fn pool(&self) -> &Pool {
                &self.0
            }
        }

        // SAFETY: the ref is the C++ class's only field, and `Pool` keeps the memory mapped and in place.
        unsafe impl Allocator for $name {
            type Ref = $device_ref;

            fn with_limit(device: &Device, block_bytes: usize, limit: u64) -> Result<Self> {
                Pool::new(device, $kind, block_bytes, limit, None).map(Self)
            }

            fn on(&self, device: &Device) -> Result<Self> {
                self.0.on(device).map(Self)
            }

            fn device(&self) -> &Device {
                self.0.device()
            }

            fn id(&self) -> u64 {
                self.0.id()
            }

            fn block_bytes(&self) -> usize {
                self.0.raw().block_bytes as usize
            }

            fn limit(&self) -> u64 {
                self.0.limit()
            }

            fn device_ref(&self) -> Self::Ref {
                $device_ref(self.0.raw())
            }

            fn stats(&self) -> Result<Stats> {
                self.0.stats()
            }

            fn make_room(&self, blocks: u64) -> Result<u64> {
                self.0.make_room(blocks)
            }

            fn allocate_handles(&self, count: usize) -> Result<Buffer<u32>> {
                self.0.allocate(count)
            }

            unsafe fn allocate_unchecked(&self, count: usize) -> Result<Blocks<Self>> {
                Ok(Blocks::new(self, self.0.try_allocate(count, None)?))
            }

            unsafe fn free_handles(&self, handles: View<'_, u32>) -> Result<()> {
                // SAFETY: the caller owns the blocks.
                unsafe { self.0.free(handles) }
            }
        }
    };
}

allocator!(
    /// An allocator whose blocks can be freed and used again. Clones share the pool.
    Slab,
    SlabRef,
    Kind { functions: per_backend!(ffi::lw_slab_cpu, ffi::lw_slab_cuda), recycles: true }
);

allocator!(
    /// An allocator that hands out blocks in order. Freeing one does nothing. Clones share the pool.
    Bump,
    BumpRef,
    Kind { functions: per_backend!(ffi::lw_bump_cpu, ffi::lw_bump_cuda), recycles: false }
);
