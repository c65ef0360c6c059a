//! No input here is large, so a large allocation means that a parser believed a size that was only claimed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Twice a row of the widest vector, as `f64`.
const MOST_BYTES: usize = 1 << 20;

thread_local! {
    /// It has no destructor, so to read it allocates nothing.
    static ALLOWED: Cell<usize> = const { Cell::new(MOST_BYTES) };
}

/// For a parser that believes claims up to some size.
pub fn allow_on_this_thread(bytes: usize) {
    ALLOWED.set(bytes);
}

/// The largest that was not allowed, of all threads, as servers and loaders have their own. So one test's fault
/// can fail the others too.
static LARGEST: AtomicUsize = AtomicUsize::new(0);

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

// SAFETY: the system's allocator does all the work. The trait's other methods go through these two.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > ALLOWED.get() {
            LARGEST.fetch_max(layout.size(), Ordering::Relaxed);
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from the system's allocator, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[track_caller]
pub fn assert_all_were_small() {
    let largest = LARGEST.load(Ordering::Relaxed);
    assert!(largest == 0, "{largest} bytes were allocated at once");
}
