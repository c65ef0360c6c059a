//! Transactions. One can't leave its thread, but Python may drop an object on any.
//!
//! So each thread keeps its own, and Python gets only a handle. A transaction that has lost its handle is undone: at once
//! if its own thread dropped that, and otherwise by that thread's next call, which then fails, lest it be taken for part of
//! the transaction.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use lanework_mvbtree::raw::{RawStore, RawTransaction};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::Outcome;
use crate::interpreter::{self, ForkSafe};
use crate::stream::Stream;

struct Open {
    handle: Weak<()>,
    /// The destructors of a thread's locals run too late to call a device.
    transaction: ManuallyDrop<ForkSafe<RawTransaction>>,
}

thread_local! {
    static OPEN: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

/// Removes one of this thread's. Dropping it undoes it.
fn take_open(is_wanted: impl Fn(&Weak<()>) -> bool) -> Option<RawTransaction> {
    let open = OPEN.with_borrow_mut(|open| {
        open.iter().position(|open| is_wanted(&open.handle)).map(|position| open.swap_remove(position))
    })?;
    ManuallyDrop::into_inner(open.transaction).into_inner()
}

/// For the start of a call on a tree or a store, without the GIL.
pub fn report_abandoned() -> Outcome<()> {
    let Some(abandoned) = take_open(|handle| handle.strong_count() == 0) else { return Ok(()) };
    abandoned.undo()?;
    let cause = "this thread's transaction was collected before its end: it has been undone, and this call wasn't made";
    Err(PyRuntimeError::new_err(cause).into())
}

#[pyclass(frozen, module = "lanework._native")]
pub struct Transaction(Arc<()>);

impl Transaction {
    /// Waits for other writers.
    pub fn begin(store: &RawStore) -> Outcome<Self> {
        let transaction = ManuallyDrop::new(ForkSafe::new(store.begin()?, store.device().is_gpu()));
        let handle = Arc::new(());
        OPEN.with_borrow_mut(|open| open.push(Open { handle: Arc::downgrade(&handle), transaction }));
        Ok(Self(handle))
    }

    fn take(&self) -> Option<RawTransaction> {
        take_open(|handle| handle.as_ptr() == Arc::as_ptr(&self.0))
    }
}

#[pymethods]
impl Transaction {
    fn end(&self, py: Python<'_>, stream: &Stream, commits: bool) -> PyResult<()> {
        stream.run(py, |_| match self.take() {
            Some(transaction) if commits => {
                transaction.commit();
                Ok(())
            }
            Some(transaction) => Ok(transaction.undo()?),
            None => Err(PyRuntimeError::new_err("the transaction isn't open on this thread").into()),
        })
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // A callback's thread may hold the locks that an undo takes.
        if !interpreter::is_in_callback() && OPEN.with_borrow(|open| !open.is_empty()) {
            Python::try_attach(|py| py.detach(|| drop(self.take())));
        }
    }
}
