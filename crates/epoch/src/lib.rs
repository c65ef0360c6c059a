//! Memory reclamation for kernels: a block that is retired is freed once no tile can still be reading it.
//!
//! ```
//! use lanework_epoch::{Allocator, Device, Epoch, Reclaimer, Slab};
//!
//! let slab = Slab::new(&Device::best()?, 128)?;
//! let epoch = Epoch::new(&slab)?;
//! epoch.retire(slab.allocate(100)?)?;
//! epoch.collect(&slab)?;
//! assert_eq!(slab.stats()?.in_use, 0);
//! # Ok::<(), lanework_epoch::Error>(())
//! ```
//!
//! A kernel takes [`Reclaimer::device_ref`] by value, as `lanework::EpochRef` from `lanework/epoch/epoch.hpp` or
//! `lanework::NeverFreeRef` from `lanework/epoch/reclaimer.hpp`.

mod epoch;
#[allow(missing_docs, non_camel_case_types, dead_code)]
mod ffi;

use bytemuck::{Pod, Zeroable};
pub use epoch::{Epoch, EpochRef, Stats};
pub use lanework_core::{Buffer, Device, Error, Result, View};
pub use lanework_slab::{self as slab, Allocator, Blocks, Slab, SlabRef};

lanework_core::offer_to_kernels!();

/// Decides when retired blocks are freed: the counterpart of the C++ concept `lanework::Reclaimer`.
///
/// Several structures may share one, if they also share its allocator.
///
/// # Safety
/// - `Ref` has the layout of a C++ type that satisfies the concept. Its size is a multiple of 8, and its alignment 8.
/// - A ref is valid on every stream of the device, from `new` until the last clone is dropped.
/// - `serves` is true only for allocators whose blocks may be retired through the ref.
pub unsafe trait Reclaimer: Clone + Send + Sync + 'static {
    /// What a kernel takes by value.
    type Ref: Pod + Send + Sync;

    /// A reclaimer for one allocator's blocks.
    fn new(allocator: &impl Allocator) -> Result<Self>;

    /// Whether this was made for that allocator.
    fn serves(&self, allocator: &impl Allocator) -> bool;

    /// The ref for kernels. Keep a clone of the reclaimer until they have finished.
    fn device_ref(&self) -> Self::Ref;
}

/// A reclaimer that never frees, so that pins cost nothing. It suits short-lived structures.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct NeverFree;

/// What a kernel needs of [`NeverFree`].
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct NeverFreeRef(u64);

lanework_core::kernel_argument!(NeverFreeRef);

// SAFETY: the C++ class is one unused word, and touches no memory.
unsafe impl Reclaimer for NeverFree {
    type Ref = NeverFreeRef;

    fn new(_: &impl Allocator) -> Result<Self> {
        Ok(Self)
    }

    fn serves(&self, _: &impl Allocator) -> bool {
        true
    }

    fn device_ref(&self) -> NeverFreeRef {
        NeverFreeRef(0)
    }
}
