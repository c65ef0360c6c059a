//! Inputs that queued kernels may still read, from libraries that can't be told so.

use std::sync::atomic::{AtomicUsize, Ordering};

use dlpark::python::ImportedDlpack;
use lanework_core::Device;
use lanework_core::raw::StreamEvent;
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::interpreter::{ForkSafe, has_lost_gpu};

static HOLDS: AtomicUsize = AtomicUsize::new(0);
static WAITING: Mutex<Vec<(StreamEvent, ImportedDlpack, Hold)>> = Mutex::new(Vec::new());

/// Counts an input from before its call until its release.
pub struct Hold(ForkSafe<Device>);

impl Hold {
    pub fn new(device: &Device) -> Self {
        HOLDS.fetch_add(1, Ordering::Relaxed);
        Self(ForkSafe::new(device.clone(), true))
    }

    /// Under capture there is no such end. A graph's inputs are for its owner to keep, as in any framework.
    pub fn until_work_ends(self, input: ImportedDlpack) {
        if has_lost_gpu() {
            return;
        }
        release_inputs();
        if let Ok(stream_event) = StreamEvent::now(&self.0) {
            WAITING.lock().push((stream_event, input, self));
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        HOLDS.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Releases the inputs whose kernels have ended, and says whether any are left.
#[pyfunction]
pub fn release_inputs() -> bool {
    let mut waiting = WAITING.lock();
    // To look past one that is still in use would make a long queue of calls take quadratic time.
    let ended = waiting.iter().take_while(|(stream_event, ..)| stream_event.has_passed()).count();
    let released: Vec<_> = waiting.drain(..ended).collect();
    // A release can run Python code.
    drop(waiting);
    drop(released);
    HOLDS.load(Ordering::Relaxed) > 0
}
