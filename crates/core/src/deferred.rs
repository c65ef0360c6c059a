//! Releases that can't be made at once: the stream is being captured, or the driver's own thread, which may not call
//! the driver, reports that a graph has gone. Later calls make them.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

static PENDING: Mutex<Vec<Box<dyn FnOnce() + Send>>> = Mutex::new(Vec::new());
static HAS_PENDING: AtomicBool = AtomicBool::new(false);

pub(crate) fn later(release: impl FnOnce() + Send + 'static) {
    let mut pending = PENDING.lock();
    pending.push(Box::new(release));
    HAS_PENDING.store(true, Ordering::Relaxed);
}

/// A release that still can't be made defers itself again. The caller holds no lock that a drop could need.
pub(crate) fn run() {
    if HAS_PENDING.load(Ordering::Relaxed) {
        let releases = {
            let mut pending = PENDING.lock();
            HAS_PENDING.store(false, Ordering::Relaxed);
            std::mem::take(&mut *pending)
        };
        releases.into_iter().for_each(|release| release());
    }
}
