use std::fmt;

use bytemuck::{Pod, Zeroable};

/// A structure that kernels can use. Only Lanework's own implement it.
pub trait Lend: 'static {
    #[doc(hidden)]
    type Raw: Pod;
}

/// The structure `S`, as a kernel takes it, by value. It is valid for kernels that are queued in the
/// [`Scope`](super::Scope) that it came from.
#[repr(transparent)]
pub struct DeviceRef<S: Lend, const WRITES: bool>(S::Raw);

/// A ref for kernels that only read. `ReadRef<BTree<u32, f32>>` is C++'s `BTreeReadRef<u32, float>`, and so on.
pub type ReadRef<S> = DeviceRef<S, false>;

/// A ref for kernels that read and write. `WriteRef<BTree<u32, f32>>` is C++'s `BTreeWriteRef<u32, float>`, and so on.
pub type WriteRef<S> = DeviceRef<S, true>;

impl<S: Lend, const WRITES: bool> DeviceRef<S, WRITES> {
    pub(super) fn new(raw: S::Raw) -> Self {
        Self(raw)
    }

    #[doc(hidden)]
    pub fn raw(self) -> S::Raw {
        self.0
    }
}

impl<S: Lend, const WRITES: bool> Clone for DeviceRef<S, WRITES> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Lend, const WRITES: bool> Copy for DeviceRef<S, WRITES> {}

// SAFETY: its only field is plain data.
unsafe impl<S: Lend, const WRITES: bool> Zeroable for DeviceRef<S, WRITES> {}
// SAFETY: as for `Zeroable`.
unsafe impl<S: Lend, const WRITES: bool> Pod for DeviceRef<S, WRITES> {}
#[cfg(feature = "cuda")]
// SAFETY: as for `Zeroable`.
unsafe impl<S: Lend, const WRITES: bool> cudarc::driver::DeviceRepr for DeviceRef<S, WRITES> {}

impl<S: Lend, const WRITES: bool> fmt::Debug for DeviceRef<S, WRITES> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct(if WRITES { "WriteRef" } else { "ReadRef" }).finish_non_exhaustive()
    }
}
