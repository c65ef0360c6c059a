//! Living in a Python process: its GIL, its collector, and its forks.
//!
//! A call may hold a structure's locks while it takes the GIL, to allocate from a framework. So whatever can wait for those
//! locks, drops included, gives up the GIL first. And a drop that the collector makes in such a callback is put off.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::Outcome;

/// Whether this process was forked from one that had used a GPU. CUDA doesn't work then.
static HAS_LOST_GPU: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
    static PUT_OFF: RefCell<Vec<Box<dyn Any + Send>>> = const { RefCell::new(Vec::new()) };
    static CALLBACK_ERROR: Cell<Option<PyErr>> = const { Cell::new(None) };
}

pub fn note_gpu_use() {
    extern "C" fn in_child() {
        HAS_LOST_GPU.store(true, Ordering::Relaxed);
    }
    static WATCH: Once = Once::new();
    // SAFETY: the handler only stores a flag, and Python never unloads a module.
    WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

pub fn has_lost_gpu() -> bool {
    HAS_LOST_GPU.load(Ordering::Relaxed)
}

pub fn refuse_fork() -> PyResult<()> {
    if !has_lost_gpu() {
        return Ok(());
    }
    Err(PyRuntimeError::new_err(
        "the GPU can't be used after a fork: start processes with the 'spawn' method, or use device=\"cpu\"",
    ))
}

/// Runs `work` without the GIL. A panic becomes an exception.
pub fn run<T: Send>(py: Python<'_>, work: impl FnOnce() -> Outcome<T> + Send) -> PyResult<T> {
    let outcome = py.detach(|| {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        if !IS_IN_CALLBACK.get() {
            drop(PUT_OFF.take());
        }
        outcome
    });
    if let Some(error) = CALLBACK_ERROR.take() {
        return Err(error);
    }
    outcome.map(|ended| Ok(ended?)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(PyRuntimeError::new_err(format!("a fault in Lanework: {}", cause.unwrap_or("of no known cause"))))
    })
}

pub fn is_in_callback() -> bool {
    IS_IN_CALLBACK.get()
}

/// Calls Python from inside [`run`], which then raises any exception.
pub fn call_back<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Option<T> {
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    let outcome = Python::try_attach(work);
    IS_IN_CALLBACK.set(was_in_callback);
    outcome?.map_err(|error| CALLBACK_ERROR.set(Some(error))).ok()
}

/// A value that leaks in a forked process if it is of a GPU, as its drop would wait there for ever.
pub struct ForkSafe<T> {
    value: Option<T>,
    is_on_gpu: bool,
}

impl<T> ForkSafe<T> {
    pub fn new(value: T, is_on_gpu: bool) -> Self {
        Self { value: Some(value), is_on_gpu }
    }

    /// Nothing, if it has leaked.
    pub fn into_inner(mut self) -> Option<T> {
        self.take()
    }

    /// It may then only be dropped.
    fn take(&mut self) -> Option<T> {
        if self.is_on_gpu && has_lost_gpu() {
            std::mem::forget(self.value.take());
        }
        self.value.take()
    }
}

impl<T> Deref for ForkSafe<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only a drop takes it")
    }
}

impl<T> Drop for ForkSafe<T> {
    fn drop(&mut self) {
        self.take();
    }
}

/// A structure that a Python object owns.
pub struct Owned<T: Send + 'static>(ForkSafe<T>);

impl<T: Send + 'static> Owned<T> {
    pub fn new(value: T, is_on_gpu: bool) -> Self {
        Self(ForkSafe::new(value, is_on_gpu))
    }
}

impl<T: Send + 'static> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send + 'static> Drop for Owned<T> {
    fn drop(&mut self) {
        let mut value = self.0.take();
        if IS_IN_CALLBACK.get() {
            return PUT_OFF.with_borrow_mut(|put_off| put_off.push(Box::new(value)));
        }
        Python::try_attach(|py| py.detach(|| drop(value.take())));
    }
}
