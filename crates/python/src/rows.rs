//! The row table.

use lanework_core::Buffer;
use lanework_core::raw::OwnedColumn;
use lanework_rows::raw::{self, EvictedColumns, Write};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::dtype::scalar_named;
use crate::errors::{Outcome, invalid};
use crate::interpreter::Owned;
use crate::stream::{Bitmap, Stream};
use crate::tensor::Tensor;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    key: String,
    value: String,
    width: usize,
    capacity: Option<u64>,
    evict: bool,
    memory_limit: Option<u64>,
    seed: Option<u64>,
}

#[pyclass(frozen, module = "lanework._native")]
pub struct RowTable(Owned<raw::Table>);

impl RowTable {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        stream: &Stream,
        work: impl FnOnce(raw::Table) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        stream.run(py, |device| work(self.0.on(device)?))
    }

    /// The first `len` keys and rows of these.
    fn arrays(&self, [keys, rows]: [OwnedColumn; 2], len: usize) -> (Array, Array) {
        (Array::from(keys).shaped(vec![len]), Array::from(rows).shaped(vec![len, self.0.options().width]))
    }
}

#[pymethods]
impl RowTable {
    #[new]
    fn new(py: Python<'_>, stream: &Stream, options: Options) -> PyResult<Self> {
        let options = raw::Options {
            capacity: options.capacity.unwrap_or(0),
            evicts: options.evict,
            memory_limit: options.memory_limit.unwrap_or(u64::MAX),
            seed: options.seed,
            ..raw::Options::new(scalar_named(&options.key)?, scalar_named(&options.value)?, options.width)
        };
        stream.run(py, |device| Ok(Self(stream.own(raw::Table::new(device, options)?))))
    }

    fn get(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keys: &Tensor,
        rows: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Bitmap> {
        let rows = rows.map(|rows| Tensor::for_output(stream, rows)).transpose()?;
        self.with(py, stream, |table| {
            let rows = rows.as_ref().map(Tensor::column_mut).transpose()?;
            stream.fill_bitmap(keys.len(), |found| Ok(table.look_up_into(keys.column()?, rows, found)?))
        })
    }

    /// A "get_or_insert" fills `held`, and gives a bitmap. What is evicted fills the three arrays of `room`. With none, a table
    /// that evicts waits, and returns it.
    fn write(
        &self,
        stream: &Bound<'_, Stream>,
        kind: &str,
        keys: &Tensor,
        rows: &Tensor,
        held: Option<&Bound<'_, PyAny>>,
        room: Vec<Bound<'_, PyAny>>,
    ) -> PyResult<(Option<Bitmap>, Option<(Array, Array)>)> {
        let (py, stream) = (stream.py(), stream.get());
        let held = held.map(|held| Tensor::for_output(stream, held)).transpose()?;
        let room =
            room.iter().map(|array| Tensor::for_output(stream, array)).collect::<PyResult<Vec<_>>>()?;
        self.with(py, stream, |table| {
            let write = |evicted: Option<EvictedColumns<'_>>| {
                let (keys, rows) = (keys.column()?, rows.column()?);
                match (kind, &held) {
                    ("insert", None) => table.write(keys, rows, Write::Insert, evicted)?,
                    ("add", None) => table.write(keys, rows, Write::Add, evicted)?,
                    ("get_or_insert", Some(held)) => {
                        let found = stream.fill_bitmap(keys.len(), |found| {
                            Ok(table.write(
                                keys,
                                rows,
                                Write::GetOrInsert(held.column_mut()?, found),
                                evicted,
                            )?)
                        });
                        return found.map(Some);
                    }
                    _ => return invalid(format!("{kind:?} is not a write that has such outputs")),
                }
                Ok(None)
            };
            if let [keys, rows, count] = &room[..] {
                let evicted = EvictedColumns {
                    keys: keys.column_mut()?,
                    rows: rows.column_mut()?,
                    count: count.output()?,
                };
                return Ok((write(Some(evicted))?, None));
            }
            let (raw::Options { key, value, width, evicts, .. }, device) = (*table.options(), table.device());
            if !evicts {
                return Ok((write(None)?, None));
            }
            let mut count = Buffer::zeroed(device, 1)?;
            // SAFETY: the arrays show only the keys and rows that are written.
            let column =
                |scalar, width| unsafe { OwnedColumn::uninitialized(device, scalar, keys.len() * width) };
            let (mut keys, mut rows) = (column(key, 1)?, column(value, width)?);
            let found = write(Some(EvictedColumns {
                keys: keys.column_mut(),
                rows: rows.column_mut(),
                count: (&mut count).into(),
            }))?;
            Ok((found, Some(self.arrays([keys, rows], count.to_vec()?[0] as usize))))
        })
    }

    fn erase(&self, py: Python<'_>, stream: &Stream, keys: &Tensor) -> PyResult<()> {
        self.with(py, stream, |table| Ok(table.erase(keys.column()?)?))
    }

    fn export(&self, py: Python<'_>, stream: &Stream) -> PyResult<(Array, Array)> {
        self.with(py, stream, |table| {
            let columns = table.export()?;
            let len = columns[0].len();
            Ok(self.arrays(columns, len))
        })
    }

    fn len(&self, py: Python<'_>, stream: &Stream) -> PyResult<u64> {
        self.with(py, stream, |table| Ok(table.len()?))
    }

    fn clear(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |table| Ok(table.clear()?))
    }

    fn compact(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |table| Ok(table.compact()?))
    }

    fn reserve(&self, py: Python<'_>, stream: &Stream, additional: u64) -> PyResult<()> {
        self.with(py, stream, |table| Ok(table.reserve(additional)?))
    }

    fn check(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |table| Ok(table.check()?))
    }

    fn validate(&self, py: Python<'_>, stream: &Stream) -> PyResult<()> {
        self.with(py, stream, |table| Ok(table.validate()?))
    }

    fn stats<'py>(&self, py: Python<'py>, stream: &Stream) -> PyResult<Bound<'py, PyDict>> {
        let stats = self.with(py, stream, |table| Ok(table.stats()?))?;
        crate::fields!(py, stats; len, capacity, device_bytes)
    }
}
