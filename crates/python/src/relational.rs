//! Factorize, isin and joins.

use lanework_core::Device;
use lanework_core::raw::Scalar;
use lanework_relational::{self as relational, Column, Element, Join, Keys, OwnedColumn, RowPairs, Shape};
use pyo3::prelude::*;

use crate::array::Array;
use crate::dtype::Dtype;
use crate::errors::{Outcome, invalid};
use crate::interpreter::Owned;
use crate::stream::{Bitmap, Stream};
use crate::strings::Strings;
use crate::tensor::Tensor;

const ROWS: Dtype = Dtype::Number(Scalar::I64);

#[derive(FromPyObject)]
pub enum ColumnIn {
    /// With the numbers in each row.
    Numbers(Py<Tensor>, usize),
    Strings(Strings),
}

impl ColumnIn {
    fn column(&self, device: &Device) -> Outcome<Column<'_>> {
        fn of<T: Element>(numbers: &Tensor, width: usize) -> Outcome<Column<'_>> {
            let column = Column::matrix(numbers.elements::<T>()?, width)?;
            Ok(numbers.validity(column.len())?.map_or(Ok(column), |bits| column.with_validity(bits))?)
        }
        let (numbers, width) = match self {
            Self::Strings(strings) => return Ok(strings.checked(device)?.into()),
            Self::Numbers(numbers, width) => (numbers.get(), *width),
        };
        match numbers.dtype() {
            Dtype::Bool | Dtype::Byte => of::<u8>(numbers, width),
            Dtype::I8 => of::<i8>(numbers, width),
            Dtype::U16 => of::<u16>(numbers, width),
            Dtype::I16 => of::<i16>(numbers, width),
            half @ (Dtype::F16 | Dtype::Bf16) => Err(crate::dtype::unsupported(half.name()).into()),
            Dtype::Number(Scalar::U32) => of::<u32>(numbers, width),
            Dtype::Number(Scalar::I32) => of::<i32>(numbers, width),
            Dtype::Number(Scalar::F32) => of::<f32>(numbers, width),
            Dtype::Number(Scalar::U64) => of::<u64>(numbers, width),
            Dtype::Number(Scalar::I64) => of::<i64>(numbers, width),
            Dtype::Number(Scalar::F64) => of::<f64>(numbers, width),
        }
    }
}

fn keys_of<'a>(device: &Device, columns: &'a [ColumnIn]) -> Outcome<Keys<'a>> {
    Ok(columns.iter().map(|column| column.column(device)).collect::<Outcome<Vec<_>>>()?.into())
}

/// The numbers end to end, or the offsets and the bytes. It takes over a result, which the caller then drops.
fn arrays_of(column: &OwnedColumn) -> Outcome<Vec<Array>> {
    let (bytes, offsets) = column.buffers();
    let dtype = if let Shape::Numbers(element, _) = column.shape() {
        Dtype::named(element.name())?
    } else {
        Dtype::Byte
    };
    Ok(offsets.map(Array::counts).into_iter().chain([Array::taking(bytes, dtype)]).collect())
}

fn rows_of(pairs: RowPairs) -> (Array, Array) {
    (Array::taking(pairs.left(), ROWS), Array::taking(pairs.right(), ROWS))
}

fn join_named(how: &str) -> Outcome<Join> {
    match how {
        "inner" => Ok(Join::Inner),
        "left" => Ok(Join::Left),
        _ => invalid(format!("{how:?} is not a kind of join: give inner or left")),
    }
}

/// The codes, the uniques, the first rows, and the counts if they are wanted.
#[pyfunction]
pub fn factorize(
    py: Python<'_>,
    stream: &Stream,
    keys: Vec<ColumnIn>,
    wants_counts: bool,
) -> PyResult<(Array, Vec<Vec<Array>>, Array, Option<Array>)> {
    stream.run(py, |device| {
        let found = relational::factorize(device, keys_of(device, &keys)?)?;
        let counts = wants_counts.then(|| found.counts()).transpose()?.as_ref().map(Array::counts);
        let uniques = found.uniques().iter().map(arrays_of).collect::<Outcome<_>>()?;
        Ok((Array::taking(found.codes(), ROWS), uniques, Array::taking(found.first_rows(), ROWS), counts))
    })
}

#[pyfunction]
pub fn isin(py: Python<'_>, stream: &Stream, keys: Vec<ColumnIn>, among: Vec<ColumnIn>) -> PyResult<Bitmap> {
    stream.run(py, |device| {
        let (keys, among) = (keys_of(device, &keys)?, keys_of(device, &among)?);
        stream.fill_bitmap(keys.len(), |found| Ok(relational::isin_into(device, keys, among, found)?))
    })
}

#[pyfunction]
pub fn join(
    py: Python<'_>,
    stream: &Stream,
    left: Vec<ColumnIn>,
    right: Vec<ColumnIn>,
    how: &str,
) -> PyResult<(Array, Array)> {
    stream.run(py, |device| {
        Ok(rows_of(relational::join(
            device,
            keys_of(device, &left)?,
            keys_of(device, &right)?,
            join_named(how)?,
        )?))
    })
}

/// The cells, and whether each is valid.
#[pyfunction]
pub fn take(
    py: Python<'_>,
    stream: &Stream,
    column: ColumnIn,
    rows: &Tensor,
) -> PyResult<(Vec<Array>, Array)> {
    stream.run(py, |device| {
        let taken = relational::take(device, column.column(device)?, rows.typed_view::<i64>()?)?;
        let valid = match taken.validity() {
            Some(bits) => Array::bools(bits, taken.len()),
            None => Array::bools(
                &lanework_core::Buffer::from_slice(device, &vec![u8::MAX; taken.len().div_ceil(8)])?,
                taken.len(),
            ),
        };
        Ok((arrays_of(&taken)?, valid?))
    })
}

#[pyclass(frozen, module = "lanework._native")]
pub struct Factorizer(Owned<relational::Factorizer>);

#[pymethods]
impl Factorizer {
    #[new]
    fn new(stream: &Stream, limit: u64) -> Self {
        Self(stream.own(relational::Factorizer::with_memory_limit(stream.device(), limit)))
    }

    fn codes(
        &self,
        py: Python<'_>,
        stream: &Stream,
        keys: Vec<ColumnIn>,
        adds_keys: bool,
    ) -> PyResult<Array> {
        stream.run(py, |device| {
            let (own, keys) = (self.0.on(device)?, keys_of(device, &keys)?);
            Ok(Array::taking(&if adds_keys { own.factorize(keys) } else { own.get(keys) }?, ROWS))
        })
    }

    fn uniques(&self, py: Python<'_>, stream: &Stream) -> PyResult<Vec<Vec<Array>>> {
        stream.run(py, |device| self.0.on(device)?.uniques()?.iter().map(arrays_of).collect())
    }

    fn len(&self, py: Python<'_>, stream: &Stream) -> PyResult<u64> {
        stream.run(py, |_| Ok(self.0.len()))
    }
}

#[pyclass(frozen, module = "lanework._native")]
pub struct MultiMap(Owned<relational::MultiMap>);

#[pymethods]
impl MultiMap {
    #[new]
    fn new(py: Python<'_>, stream: &Stream, keys: Vec<ColumnIn>) -> PyResult<Self> {
        stream.run(py, |device| {
            Ok(Self(stream.own(relational::MultiMap::new(device, keys_of(device, &keys)?)?)))
        })
    }

    fn probe(&self, py: Python<'_>, stream: &Stream, keys: Vec<ColumnIn>, how: &str) -> PyResult<Matches> {
        stream.run(py, |device| {
            Ok(Matches(stream.own(self.0.on(device)?.probe(keys_of(device, &keys)?, join_named(how)?)?)))
        })
    }

    fn uniques(&self, py: Python<'_>, stream: &Stream) -> PyResult<Vec<Vec<Array>>> {
        stream.run(py, |device| {
            self.0.uniques().iter().map(|column| arrays_of(&column.copy(device)?)).collect()
        })
    }

    fn len(&self, py: Python<'_>, stream: &Stream) -> PyResult<u64> {
        stream.run(py, |_| Ok(self.0.len()))
    }
}

#[pyclass(frozen, module = "lanework._native")]
pub struct Matches(Owned<relational::Matches>);

#[pymethods]
impl Matches {
    fn len(&self) -> u64 {
        self.0.len()
    }

    fn offsets(&self, py: Python<'_>, stream: &Stream) -> PyResult<Array> {
        stream.run(py, |device| Ok(Array::counts(&self.0.offsets().view().to_buffer(device)?)))
    }

    fn piece(&self, py: Python<'_>, stream: &Stream, start: u64, stop: u64) -> PyResult<(Array, Array)> {
        stream.run(py, |device| Ok(rows_of(self.0.on(device)?.piece(start..stop)?)))
    }
}
