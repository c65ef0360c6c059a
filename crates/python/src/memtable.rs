//! The memtable.

use lanework_core::Device;
use lanework_skiplist::{Scans, Versions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::errors::Outcome;
use crate::interpreter::Owned;
use crate::stream::Stream;
use crate::strings::{StringArrays, Strings, arrays_of};
use crate::tensor::Tensor;

#[pyclass(frozen, module = "lanework._native")]
pub struct MemTable(Owned<lanework_skiplist::MemTable>);

/// The offsets, the keys and the values.
type Rows = (Array, StringArrays, StringArrays);

fn split(scans: Scans) -> Rows {
    (Array::counts(scans.offsets()), arrays_of(scans.keys()), arrays_of(scans.values()))
}

impl MemTable {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        stream: &Stream,
        work: impl FnOnce(lanework_skiplist::MemTable, &Device) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        stream.run(py, |device| work(self.0.on(device)?, device))
    }
}

#[pymethods]
impl MemTable {
    #[new]
    fn new(py: Python<'_>, stream: &Stream, limit: u64) -> PyResult<Self> {
        stream.run(py, |device| {
            Ok(Self(stream.own(lanework_skiplist::MemTable::builder().memory_limit(limit).build(device)?)))
        })
    }

    /// The first sequence number, and the one after the last. With no values, every write is a delete.
    fn write(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keys: Strings,
        values: Option<Strings>,
        is_delete: Option<&Tensor>,
    ) -> PyResult<(u64, u64)> {
        self.with(py, stream, |table, device| {
            let keys = keys.checked(device)?;
            let numbers = match (&values, is_delete) {
                (None, _) => table.delete(&keys),
                (Some(values), None) => table.put(&keys, &values.checked(device)?),
                (Some(values), Some(flags)) => {
                    table.write(&keys, &values.checked(device)?, flags.view::<u8>()?)
                }
            }?;
            Ok((numbers.start, numbers.end))
        })
    }

    /// The values, and the tags, which are 0 where a key has no write.
    fn get(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keys: Strings,
        sequence: u64,
    ) -> PyResult<(StringArrays, Array)> {
        self.with(py, stream, |table, device| {
            let found = table.get(&keys.checked(device)?, sequence)?;
            Ok((arrays_of(found.values()), Array::counts(found.tags().values())))
        })
    }

    fn range(
        &self,
        py: Python<'_>,
        stream: &Stream,
        ends: (Strings, Strings),
        limit: u64,
        sequence: u64,
    ) -> PyResult<Rows> {
        self.with(py, stream, |table, device| {
            Ok(split(table.range_limited(
                &ends.0.checked(device)?,
                &ends.1.checked(device)?,
                limit,
                sequence,
            )?))
        })
    }

    fn count(
        &self,
        py: Python<'_>,
        stream: &Stream,
        ends: (Strings, Strings),
        sequence: u64,
    ) -> PyResult<Array> {
        self.with(py, stream, |table, device| {
            Ok(Array::counts(&table.count(&ends.0.checked(device)?, &ends.1.checked(device)?, sequence)?))
        })
    }

    fn scan_prefix(
        &self,
        py: Python<'_>,
        stream: &Stream,
        prefixes: Strings,
        sequence: u64,
    ) -> PyResult<Rows> {
        self.with(py, stream, |table, device| {
            Ok(split(table.scan_prefix(&prefixes.checked(device)?, sequence)?))
        })
    }

    /// The keys, the tags and the values.
    fn flush(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keeps_all: bool,
    ) -> PyResult<(StringArrays, Array, StringArrays)> {
        self.with(py, stream, |table, _| {
            let run = table.flush(if keeps_all { Versions::All } else { Versions::Newest })?;
            Ok((arrays_of(run.keys()), Array::counts(run.tags()), arrays_of(run.values())))
        })
    }

    fn last_sequence(&self) -> u64 {
        self.0.last_sequence()
    }

    fn skip_to(&self, py: Python<'_>, stream: &Stream, sequence: u64) -> PyResult<()> {
        self.with(py, stream, |table, _| Ok(table.skip_to(sequence)?))
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, writes: u64, bytes: u64) -> PyResult<()> {
        self.with(py, stream, |table, _| Ok(table.reserve(writes, bytes)?))
    }

    fn len(&self, py: Python<'_>, stream: &Stream) -> PyResult<u64> {
        self.with(py, stream, |table, _| Ok(table.len()?))
    }

    fn validate(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |table, _| Ok(table.validate()?))
    }

    fn stats<'py>(&self, py: Python<'py>, stream: &Stream) -> PyResult<Bound<'py, PyDict>> {
        let stats = self.with(py, stream, |table, _| Ok(table.stats()?))?;
        crate::fields!(py, stats; len, node_bytes, arena_bytes, device_bytes)
    }
}
