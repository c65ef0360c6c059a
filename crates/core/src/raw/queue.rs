use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_void};
use std::ptr;

use bytemuck::Pod;

use super::ffi::{lw_failure, lw_queue};
use crate::buffer::Memory;
use crate::{Buffer, Device, Error, Result};

thread_local! {
    static FAILED_CALLS: Cell<u64> = const { Cell::new(0) };
}

/// This thread's calls into C++ that stopped at a place that they didn't choose, as when a kernel can't be launched.
pub(crate) fn failed_calls() -> u64 {
    FAILED_CALLS.get()
}

/// The Rust side of C++'s `lanework::Queue`: a stream, and scratch memory that lasts until this is dropped.
pub struct Queue<'a> {
    device: &'a Device,
    scratch: RefCell<Vec<Memory>>,
    cause: Cell<Option<Error>>,
}

impl<'a> Queue<'a> {
    /// A queue on the device's stream.
    pub fn new(device: &'a Device) -> Self {
        Self { device, scratch: RefCell::default(), cause: Cell::default() }
    }

    /// The device.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// Runs a call into C++.
    ///
    /// # Safety
    /// `call` returns null or a static C string.
    pub unsafe fn call(&self, call: impl FnOnce(*const lw_queue) -> lw_failure) -> Result<()> {
        self.device.backend().bind()?;
        let owner = ptr::from_ref(self).cast_mut().cast();
        let failure =
            call(&lw_queue { stream: self.device.backend().stream(), scratch: Some(scratch), owner });
        let cause = self.cause.take();
        if failure.is_null() {
            return Ok(());
        }
        // SAFETY: the caller vouches for the string.
        let reason = unsafe { CStr::from_ptr(failure) }.to_string_lossy();
        Err(cause.unwrap_or_else(|| {
            FAILED_CALLS.set(failed_calls() + 1);
            Error::Device(reason.into_owned())
        }))
    }

    /// For a callback that is about to make the C++ call fail: the error that `call` should then return.
    pub fn fail_with(&self, cause: Error) {
        self.cause.set(Some(cause));
    }

    /// Keeps a piece of scratch memory as a result.
    ///
    /// # Safety
    /// The queued work writes the first `len` elements.
    ///
    /// # Panics
    /// If `address` is not the start of scratch memory of at least that size.
    pub unsafe fn adopt<T: Pod>(&self, address: *const c_void, len: usize) -> Buffer<T> {
        let mut scratch = self.scratch.borrow_mut();
        let position = scratch.iter().position(|memory| memory.address == address as u64);
        Buffer::over(
            scratch.swap_remove(position.expect("the address is of this queue's scratch memory")),
            len,
        )
    }
}

unsafe extern "C" fn scratch(owner: *mut c_void, bytes: u64, is_optional: u32) -> *mut c_void {
    // SAFETY: `call` passes its own queue, which it borrows until C++ returns.
    let queue = unsafe { &*owner.cast::<Queue<'_>>() };
    match Memory::new(queue.device, bytes as usize) {
        Ok(memory) => {
            let address = memory.address;
            queue.scratch.borrow_mut().push(memory);
            address as *mut c_void
        }
        Err(error) => {
            if is_optional == 0 {
                queue.fail_with(error);
            }
            ptr::null_mut()
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::raw::Meter;

    #[test]
    fn only_needed_scratch_is_blamed_for_a_failure() -> Result<()> {
        let (device, meter) = Meter::attach(&Device::cpu())?;
        let fail_after_refusal = |is_optional| {
            meter.refuse(0..1);
            // SAFETY: the queue outlives the callback, and the string is static.
            unsafe {
                Queue::new(&device).call(|queue| {
                    assert!(scratch((*queue).owner, 8, is_optional).is_null());
                    c"no launch".as_ptr()
                })
            }
        };
        assert!(matches!(fail_after_refusal(0), Err(Error::OutOfMemory { .. })));
        assert!(matches!(fail_after_refusal(1), Err(Error::Device(reason)) if reason == "no launch"));
        Ok(())
    }
}
