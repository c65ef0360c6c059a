use std::any::Any;
use std::cell::RefCell;
use std::fmt;

use crate::Device;

/// A structure, lent to the kernels that are queued on one stream.
pub struct Scope<T> {
    device: Device,
    lent: T,
    borrowed: RefCell<Vec<Box<dyn Any>>>,
}

impl<T: Copy> Scope<T> {
    #[doc(hidden)]
    pub fn new(device: &Device, lent: T) -> Self {
        Self { device: device.clone(), lent, borrowed: RefCell::default() }
    }

    /// The stream on which the kernels must be queued.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The kernels' argument. Kernels that are queued after the scope ends must not use it.
    pub fn device_ref(&self) -> T {
        self.lent
    }

    #[doc(hidden)]
    pub fn device_ref_mut(&mut self) -> &mut T {
        &mut self.lent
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
