//! Stores, and their snapshots.

use std::path::PathBuf;

use lanework_mvbtree::raw::{RawStore, RawStoreSnapshot};
use pyo3::prelude::*;

use crate::dtype::scalar_named;
use crate::errors::Outcome;
use crate::interpreter::Owned;
use crate::stream::Stream;
use crate::transaction::{Transaction, report_abandoned};
use crate::tree::Tree;
use crate::tree_keys::KeyName;

#[pyclass(frozen, module = "lanework._native")]
pub struct Store(Owned<RawStore>);

#[pyclass(frozen, module = "lanework._native")]
pub struct StoreSnapshot(Owned<RawStoreSnapshot>);

impl Store {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        stream: &Stream,
        work: impl FnOnce(RawStore) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        stream.run(py, |device| {
            report_abandoned()?;
            work(self.0.on(device)?)
        })
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new(py: Python<'_>, stream: &Stream, limit: u64) -> PyResult<Self> {
        stream.run(py, |device| Ok(Self(stream.own(RawStore::new(device, limit)))))
    }

    #[staticmethod]
    fn load(py: Python<'_>, stream: &Stream, path: PathBuf, limit: u64) -> PyResult<Self> {
        stream.run(py, |device| Ok(Self(stream.own(RawStore::load(&path, device, limit)?))))
    }

    fn names(&self, py: Python<'_>, stream: &Stream) -> PyResult<Vec<String>> {
        self.with(py, stream, |store| Ok(store.names()))
    }

    fn find(&self, py: Python<'_>, stream: &Stream, name: &str) -> PyResult<Option<Tree>> {
        self.with(py, stream, |store| Ok(store.find(name)?.map(|tree| Tree::present(stream, tree))))
    }

    /// Makes the tree, or checks the types of the one that has this name.
    fn add(&self, py: Python<'_>, stream: &Stream, name: &str, key: KeyName, value: &str) -> PyResult<()> {
        let types = (key.kind()?, scalar_named(value)?);
        self.with(py, stream, |store| Ok(store.tree(name, types).map(drop)?))
    }

    fn snapshot(&self, py: Python<'_>, stream: &Stream) -> PyResult<StoreSnapshot> {
        self.with(py, stream, |store| Ok(StoreSnapshot(stream.own(store.snapshot()?))))
    }

    fn begin(&self, py: Python<'_>, stream: &Stream) -> PyResult<Transaction> {
        self.with(py, stream, |store| Transaction::begin(&store))
    }

    fn restore(&self, py: Python<'_>, stream: &Stream, snapshot: &StoreSnapshot) -> PyResult<()> {
        self.with(py, stream, |store| Ok(store.restore(&snapshot.0)?))
    }
}

#[pymethods]
impl StoreSnapshot {
    fn names(&self, py: Python<'_>, stream: &Stream) -> PyResult<Vec<String>> {
        stream.run(py, |_| Ok(self.0.trees().iter().map(|(name, _)| name.clone()).collect()))
    }

    fn find(&self, py: Python<'_>, stream: &Stream, name: &str) -> PyResult<Option<Tree>> {
        let found = self.0.trees().iter().find(|(own, _)| own == name);
        stream.run(py, |_| Ok(found.map(|(_, snapshot)| Tree::past(stream, snapshot.clone()))))
    }

    fn version(&self) -> u64 {
        self.0.version()
    }

    fn save(&self, py: Python<'_>, stream: &Stream, path: PathBuf) -> PyResult<()> {
        stream.run(py, |device| Ok(self.0.on(device)?.save(&path)?))
    }
}
