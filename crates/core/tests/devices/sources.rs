//! Memory from the caller's allocator.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use lanework_core::{Buffer, Device, Error, MemorySource, Result};
use lanework_testing::{counting, on_both_back_ends};

on_both_back_ends!(buffers_come_from_the_source_and_go_back);

/// Hands out whole buffers of a plain device, up to a megabyte each.
struct Lender {
    device: Device,
    lent: Mutex<HashMap<usize, Buffer<u8>>>,
}

// SAFETY: buffers are aligned, and are made and freed in order on the one stream that the test uses.
unsafe impl MemorySource for Lender {
    fn allocate(&self, bytes: usize, _: *mut c_void) -> Option<NonNull<u8>> {
        let buffer = Buffer::zeroed(&self.device, (bytes <= 1 << 20).then_some(bytes)?).ok()?;
        let address = buffer.as_ptr();
        self.lent.lock().unwrap().insert(address as usize, buffer);
        NonNull::new(address.cast_mut())
    }

    unsafe fn free(&self, memory: NonNull<u8>, bytes: usize, _: *mut c_void) {
        let buffer = self.lent.lock().unwrap().remove(&(memory.as_ptr() as usize));
        assert_eq!(buffer.map(|buffer| buffer.len()), Some(bytes));
    }
}

fn buffers_come_from_the_source_and_go_back(device: &Device) -> Result<()> {
    let lender = Arc::new(Lender { device: device.clone(), lent: Mutex::default() });
    let borrowing = device.with_memory(lender.clone());
    let buffer = Buffer::from_slice(&borrowing, &counting(0..1000))?;
    assert!(lender.lent.lock().unwrap().contains_key(&(buffer.as_ptr() as usize)));
    assert_eq!(buffer.to_vec()?, counting(0..1000));
    assert_eq!(Buffer::<u8>::zeroed(&borrowing, 2 << 20).err(), Some(Error::OutOfMemory { bytes: 2 << 20 }));
    drop((buffer, borrowing));
    assert!(lender.lent.lock().unwrap().is_empty());
    Ok(())
}
