use std::any::Any;
use std::cell::RefCell;
use std::fmt;

use super::{DeviceRef, Lend};
use crate::Device;

/// A structure, lent to the kernels that are queued on one stream. `T` is a [`ReadRef`](super::ReadRef) or a
/// [`WriteRef`](super::WriteRef).
pub struct Scope<T> {
    device: Device,
    lent: T,
    borrowed: RefCell<Vec<Box<dyn Any>>>,
}

impl<S: Lend, const WRITES: bool> Scope<DeviceRef<S, WRITES>> {
    /// # Safety
    /// `raw` is a ref of an `S`, and the caller holds a pass of its gate on this stream for the scope's life.
    #[doc(hidden)]
    pub unsafe fn new(device: &Device, raw: S::Raw) -> Self {
        Self { device: device.clone(), lent: DeviceRef::new(raw), borrowed: RefCell::default() }
    }

    /// The stream on which the kernels must be queued.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The kernels' argument. Kernels that are queued after the scope ends must not use it.
    pub fn device_ref(&self) -> DeviceRef<S, WRITES> {
        self.lent
    }

    /// Keeps something alive for the scope's kernels.
    #[doc(hidden)]
    pub fn hold(&self, borrowed: impl Any) {
        self.borrowed.borrow_mut().push(Box::new(borrowed));
    }
}

impl<T> fmt::Debug for Scope<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Scope").field("device", &self.device).finish_non_exhaustive()
    }
}
