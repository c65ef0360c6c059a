//! The vector index.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use lanework_core::Device;
use lanework_core::raw::Scalar;
use lanework_vector::{Batch, Element, Receipt, Schema, Vector, VectorIndex, Vectors};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::dtype::Dtype;
use crate::errors::{Outcome, invalid};
use crate::interpreter::{self, Owned};
use crate::search::{IdsIn, IdsOut, PairPieces, Wanted, arrays_of, numbers_in};
use crate::stream::Stream;
use crate::tensor::Tensor;

const ELEMENTS: [(Element, &str); 6] = [
    (Element::Bit, "bit"),
    (Element::F32, "float32"),
    (Element::F16, "float16"),
    (Element::Bf16, "bfloat16"),
    (Element::I8, "int8"),
    (Element::U8, "uint8"),
];

/// What is fixed when an index is made.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct Definition {
    element: String,
    width: usize,
    metric: String,
    metadata: BTreeMap<String, String>,
}

fn vectors_in(schema: Schema, tensor: &Tensor) -> Outcome<Vectors<'_>> {
    Ok(match schema.element() {
        Element::Bit => Vectors::bits(schema.width(), tensor.view::<u8>()?),
        _ => numbers_in(tensor, schema.width())?,
    })
}

/// Vectors, end to end.
struct Rows {
    is_bits: bool,
    row_bytes: usize,
    bytes: Vec<u8>,
}

impl Rows {
    fn new(schema: Schema) -> Self {
        let is_bits = schema.element() == Element::Bit;
        let row_bytes = if is_bits { schema.width().div_ceil(8) } else { schema.width() * size_of::<f32>() };
        Self { is_bits, row_bytes, bytes: Vec::new() }
    }

    /// A missing one is zeroes.
    fn push(&mut self, vector: Option<&Vector>) {
        match vector {
            Some(Vector::Bits(code)) => self.bytes.extend(code),
            Some(Vector::Floats(floats)) => self.bytes.extend(bytemuck::cast_slice::<_, u8>(floats)),
            None => self.bytes.resize(self.bytes.len() + self.row_bytes, 0),
        }
    }

    fn finish(self) -> Outcome<Array> {
        Array::on_host(&self.bytes, if self.is_bits { Dtype::Byte } else { Dtype::Number(Scalar::F32) })
    }
}

#[pyclass(frozen, module = "lanework._native")]
pub struct Index {
    /// Empty once it is closed.
    index: Owned<Mutex<Option<Arc<VectorIndex>>>>,
    stream: Py<Stream>,
}

impl Index {
    fn made_by(
        stream: &Bound<'_, Stream>,
        make: impl FnOnce(&Device) -> Outcome<VectorIndex> + Send,
    ) -> PyResult<Self> {
        let index = stream.get().run(stream.py(), make)?;
        Ok(Self {
            index: stream.get().own(Mutex::new(Some(Arc::new(index)))),
            stream: stream.clone().unbind(),
        })
    }

    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&VectorIndex) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        self.stream.get().run(py, |_| {
            let index = self.index.lock().clone();
            index.map_or_else(|| invalid("the index is closed"), |index| work(&index))
        })
    }
}

fn failure_of(receipt: &Receipt) -> Option<String> {
    receipt.compaction_failure().map(str::to_owned)
}

/// `approve` undoes the batch by raising.
fn commit(batch: Batch<'_>, approve: Option<Py<PyAny>>) -> Outcome<Receipt> {
    let is_approved =
        |approve: &Py<PyAny>| interpreter::call_back(|py| approve.call0(py).map(drop)).is_some();
    Ok(batch.commit_if(|| approve.as_ref().is_none_or(is_approved))?)
}

#[pymethods]
impl Index {
    /// In memory, its automatic ids start at `first_id`.
    #[new]
    fn create(
        stream: &Bound<'_, Stream>,
        path: Option<PathBuf>,
        definition: Definition,
        limit: u64,
        first_id: u64,
    ) -> PyResult<Self> {
        Self::made_by(stream, |device| {
            let Some((element, _)) = ELEMENTS.into_iter().find(|(_, name)| *name == definition.element)
            else {
                return invalid(format!(
                    "an index stores float32, float16, bfloat16, int8 or uint8, not {}",
                    definition.element
                ));
            };
            let schema = Schema::new(element, definition.width, definition.metric.parse()?)?;
            let builder = VectorIndex::builder().memory_limit(limit);
            let builder = definition
                .metadata
                .into_iter()
                .fold(builder, |builder, (key, value)| builder.metadata(key, value));
            Ok(match path {
                Some(path) => builder.create(device, path, schema),
                None => builder.build_numbering_from(device, schema, first_id),
            }?)
        })
    }

    #[staticmethod]
    fn open(stream: &Bound<'_, Stream>, path: PathBuf, is_read_only: bool, limit: u64) -> PyResult<Self> {
        Self::made_by(stream, |device| {
            let builder = VectorIndex::builder().memory_limit(limit);
            Ok(if is_read_only { builder.open_read_only(device, path) } else { builder.open(device, path) }?)
        })
    }

    /// Calls that are under way end first.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.stream.get().run(py, |_| {
            let _closed = self.index.lock().take();
            Ok(())
        })
    }

    fn definition(&self, py: Python<'_>) -> PyResult<Definition> {
        self.with(py, |index| {
            let schema = index.schema();
            let name =
                ELEMENTS.into_iter().find(|(element, _)| *element == schema.element()).map(|(_, name)| name);
            Ok(Definition {
                element: name.map_or_else(|| schema.element().to_string(), str::to_owned),
                width: schema.width(),
                metric: schema.metric().to_string(),
                metadata: index.metadata().clone(),
            })
        })
    }

    fn warnings(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.with(py, |index| Ok(index.warnings().iter().map(ToString::to_string).collect()))
    }

    fn next_id(&self, py: Python<'_>) -> PyResult<u64> {
        self.with(py, |index| Ok(index.next_automatic_id()))
    }

    /// Each write also gives the reason why a compaction failed, if one did.
    fn add(&self, py: Python<'_>, vectors: &Tensor) -> PyResult<(Array, Option<String>)> {
        self.with(py, |index| {
            let receipt = index.add(vectors_in(index.schema(), vectors)?)?;
            let ids: Vec<u64> = receipt.automatic_ids().collect();
            Ok((Array::on_host(&ids, Dtype::Number(Scalar::I64))?, failure_of(&receipt)))
        })
    }

    fn upsert(
        &self,
        py: Python<'_>,
        ids: IdsIn,
        vectors: &Tensor,
        approve: Option<Py<PyAny>>,
    ) -> PyResult<(u64, Option<String>)> {
        self.with(py, |index| {
            let mut batch = index.batch()?;
            batch.upsert(ids.read(index.device())?, vectors_in(index.schema(), vectors)?)?;
            let receipt = commit(batch, approve)?;
            Ok((receipt.replaced(), failure_of(&receipt)))
        })
    }

    fn delete(
        &self,
        py: Python<'_>,
        ids: IdsIn,
        approve: Option<Py<PyAny>>,
    ) -> PyResult<(Array, Option<String>)> {
        self.with(py, |index| {
            let mut batch = index.batch()?;
            batch.delete(ids.read(index.device())?)?;
            let receipt = commit(batch, approve)?;
            let bools: &[u8] = bytemuck::cast_slice(receipt.was_deleted());
            Ok((Array::on_host(bools, Dtype::Bool)?, failure_of(&receipt)))
        })
    }

    /// The offsets, the distances and the ids.
    fn search(&self, py: Python<'_>, queries: &Tensor, wanted: Wanted) -> PyResult<(Array, Array, IdsOut)> {
        self.with(py, |index| {
            arrays_of(
                index.search(vectors_in(index.schema(), queries)?, &wanted.into_search(index.device())?)?,
            )
        })
    }

    fn pairs(&self, py: Python<'_>, wanted: Wanted) -> PyResult<PairPieces> {
        let pieces = self.with(py, |index| Ok(index.pairs(&wanted.into_search(index.device())?)?))?;
        Ok(PairPieces {
            pieces: self.stream.get().own(Mutex::new(pieces)),
            stream: self.stream.clone_ref(py),
        })
    }

    fn contains(&self, py: Python<'_>, ids: IdsIn) -> PyResult<Array> {
        self.with(py, |index| {
            let is_found = index.contains(ids.read(index.device())?)?;
            Array::on_host(bytemuck::cast_slice::<_, u8>(&is_found), Dtype::Bool)
        })
    }

    /// The vectors, and whether each was found.
    fn get(&self, py: Python<'_>, ids: IdsIn) -> PyResult<(Array, Array)> {
        self.with(py, |index| {
            let (vectors, mut rows) = (index.get(ids.read(index.device())?)?, Rows::new(index.schema()));
            vectors.iter().for_each(|vector| rows.push(vector.as_ref()));
            let found: Vec<u8> = vectors.iter().map(|vector| vector.is_some().into()).collect();
            Ok((rows.finish()?, Array::on_host(&found, Dtype::Bool)?))
        })
    }

    fn export(&self, py: Python<'_>) -> PyResult<(IdsOut, Array)> {
        self.with(py, |index| {
            let (mut ids, mut rows) = (Vec::new(), Rows::new(index.schema()));
            for row in index.export()? {
                let (id, vector) = row?;
                ids.push(id);
                rows.push(Some(&vector));
            }
            Ok((IdsOut::of(&ids)?, rows.finish()?))
        })
    }

    fn len(&self, py: Python<'_>) -> PyResult<u64> {
        self.with(py, |index| Ok(index.len()))
    }

    fn compact(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |index| Ok(index.compact()?))
    }

    fn check(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |index| Ok(index.check()?))
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        crate::fields!(py, self.with(py, |index| Ok(index.stats()))?; len, dead_rows, device_bytes, file_bytes)
    }
}

#[pyfunction]
pub fn repair(py: Python<'_>, path: PathBuf) -> PyResult<Option<Bound<'_, PyDict>>> {
    let repaired = interpreter::run(py, || Ok(lanework_vector::repair(path)?))?;
    repaired.map(|cut| crate::fields!(py, cut; offset, cause, kept_bytes, cut_bytes, saved_as)).transpose()
}
