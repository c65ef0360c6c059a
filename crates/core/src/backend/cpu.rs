//! The CPU back end. Each call finishes its work before it returns, so there is nothing to order.

use std::alloc::Layout;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Backend, Event, Executable, Mirror, MirrorWords, Reservation};
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Cpu {
    /// Twice the captures that have ended, and one more during a capture.
    captures: AtomicU64,
}

impl Mirror for MirrorWords {
    fn words(&self) -> &[AtomicU64] {
        self
    }
}

fn layout(bytes: usize) -> Result<Layout> {
    Layout::from_size_align(bytes, 128).map_err(|_| out_of_memory(bytes))
}

fn out_of_memory(bytes: usize) -> Error {
    Error::OutOfMemory { bytes: bytes as u64 }
}

impl Backend for Cpu {
    fn name(&self) -> &str {
        "CPU"
    }

    fn context(&self) -> usize {
        0
    }

    fn handle(&self) -> *mut c_void {
        ptr::null_mut()
    }

    fn total_memory(&self) -> u64 {
        // SAFETY: `sysconf` has no preconditions.
        let [pages, page_bytes] =
            [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
        pages.max(0) as u64 * page_bytes.max(0) as u64
    }

    fn fork(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(Self::default()))
    }

    fn capture(&self) -> Result<Option<u64>> {
        Ok(Some(self.captures.load(Ordering::Relaxed)).filter(|captures| captures % 2 == 1))
    }

    fn begin_capture(&self) -> Result<()> {
        let was_capturing = self.captures.fetch_or(1, Ordering::Relaxed) % 2 == 1;
        if was_capturing { Err(Error::NotCapturable("another capture".into())) } else { Ok(()) }
    }

    fn end_capture(&self) -> Result<Option<Box<dyn Executable>>> {
        self.captures.fetch_add(1, Ordering::Relaxed);
        Ok(None)
    }

    fn mirror(&self) -> Result<Box<dyn Mirror>> {
        Ok(Box::<MirrorWords>::default())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn record_event(&self) -> Result<Option<Event>> {
        Ok(None)
    }

    fn wait(&self, _: &Event) -> Result<()> {
        Ok(())
    }

    fn has_passed(&self, _: &Event) -> bool {
        true
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: the size is not zero.
        let memory = unsafe { std::alloc::alloc(layout(bytes)?) };
        if memory.is_null() { Err(out_of_memory(bytes)) } else { Ok(memory as u64) }
    }

    fn reserve(&self, bytes: usize) -> Result<Box<dyn Reservation>> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: a new anonymous mapping, at an address of the system's choice, disturbs nothing.
        let address = unsafe { libc::mmap(ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0) };
        if address == libc::MAP_FAILED {
            return Err(out_of_memory(bytes));
        }
        Ok(Box::new(Mapping { address: address as u64, bytes }))
    }

    unsafe fn free(&self, address: u64, bytes: usize) {
        if let Ok(layout) = layout(bytes) {
            // SAFETY: `allocate` made this memory with the same layout.
            unsafe { std::alloc::dealloc(address as *mut u8, layout) }
        }
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { ptr::write_bytes(address as *mut u8, 0, bytes) };
        Ok(())
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) };
        Ok(())
    }

    unsafe fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the slice is valid, and the caller vouches for the other range.
        unsafe { self.copy(to, from.as_ptr() as u64, from.len()) }
    }

    unsafe fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        // SAFETY: the slice is valid, and the caller vouches for the other range.
        unsafe { self.copy(to.as_mut_ptr() as u64, from, to.len()) }
    }

    unsafe fn sample(&self, to: &mut [u64], from: u64) -> Result<()> {
        // SAFETY: the caller vouches for the range, which others change only with atomics.
        let words = unsafe { std::slice::from_raw_parts(from as *const AtomicU64, to.len()) };
        for (copy, word) in to.iter_mut().zip(words) {
            *copy = word.load(Ordering::Relaxed);
        }
        Ok(())
    }
}

struct Mapping {
    address: u64,
    bytes: usize,
}

impl Reservation for Mapping {
    fn address(&self) -> u64 {
        self.address
    }

    fn commit(&mut self, bytes: usize) -> Result<()> {
        // SAFETY: the range lies within this mapping, and allowing access to it again disturbs no user.
        let status =
            unsafe { libc::mprotect(self.address as *mut c_void, bytes, libc::PROT_READ | libc::PROT_WRITE) };
        if status == 0 { Ok(()) } else { Err(out_of_memory(bytes)) }
    }

    unsafe fn release(&mut self, bytes: usize) -> Result<()> {
        // A multiple of every system's page size.
        let kept = bytes.next_multiple_of(1 << 16);
        if kept < self.bytes {
            let (rest, rest_bytes) = ((self.address as usize + kept) as *mut c_void, self.bytes - kept);
            // SAFETY: the pages lie within this mapping, and the caller gives up their contents.
            unsafe {
                libc::madvise(rest, rest_bytes, libc::MADV_DONTNEED);
                // A stray access then faults, as it would on a GPU.
                libc::mprotect(rest, rest_bytes, libc::PROT_NONE);
            }
        }
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this owns the mapping, and CPU work doesn't outlive the call that borrowed it.
        unsafe { libc::munmap(self.address as *mut c_void, self.bytes) };
    }
}
