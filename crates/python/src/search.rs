//! What searches take and give, and `knn`.

use lanework_core::raw::Scalar;
use lanework_core::{Buffer, Device};
use lanework_vector::half::{bf16, f16};
use lanework_vector::{Id, Matches, Metric, Number, Pairs, Search, Vectors, knn_into};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::array::Array;
use crate::dtype::{Dtype, unsupported};
use crate::errors::Outcome;
use crate::interpreter::Owned;
use crate::stream::Stream;
use crate::tensor::Tensor;

#[derive(FromPyObject)]
pub enum IdsIn {
    Numbers(Py<Tensor>),
    Texts(Vec<String>),
}

#[derive(IntoPyObject)]
pub enum IdsOut {
    Numbers(Array),
    Texts(Vec<String>),
}

impl IdsIn {
    pub fn read(self, device: &Device) -> Outcome<Vec<Id>> {
        Ok(match self {
            Self::Numbers(numbers) => {
                numbers.get().to_vec::<u64>(device)?.into_iter().map(Id::from).collect()
            }
            Self::Texts(texts) => texts.into_iter().map(Id::from).collect(),
        })
    }
}

impl IdsOut {
    pub fn of(ids: &[Id]) -> Outcome<Self> {
        let numbers: Option<Vec<i64>> = ids.iter().map(|id| id.as_number()?.try_into().ok()).collect();
        Ok(match numbers {
            Some(numbers) => Self::Numbers(Array::on_host(&numbers, Dtype::Number(Scalar::I64))?),
            None => Self::Texts(ids.iter().map(Id::to_string).collect()),
        })
    }

    fn of_numbers(numbers: &Buffer<u64>) -> Self {
        Self::Numbers(Array::counts(numbers))
    }
}

fn distances_of(distances: &Buffer<f64>) -> Array {
    Array::taking(distances, Dtype::Number(Scalar::F64))
}

/// The offsets, the distances and the ids. Only text goes to the host.
pub fn arrays_of(found: Matches) -> Outcome<(Array, Array, IdsOut)> {
    let ids = match found.numbers()? {
        Some(numbers) => IdsOut::of_numbers(&numbers),
        None => IdsOut::Texts(found.to_vec()?.iter().flatten().map(|found| found.id.to_string()).collect()),
    };
    Ok((Array::counts(found.offsets()), distances_of(found.distances()), ids))
}

/// What a search looks for. It has a radius, a similarity or neither.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Wanted {
    k: Option<usize>,
    radius: Option<f64>,
    similarity: Option<f64>,
    tversky: Option<(f64, f64)>,
    among: Option<IdsIn>,
    /// Some lists, and the one of each query.
    among_each: Option<(Vec<IdsIn>, Vec<usize>)>,
}

impl Wanted {
    pub fn into_search(self, device: &Device) -> Outcome<Search<'static>> {
        let mut search = match self.similarity {
            Some(least) => Search::min_similarity(least),
            None => Search::within(self.radius.unwrap_or(f64::INFINITY)),
        };
        if let Some(k) = self.k {
            search = search.at_most(k);
        }
        if let Some((alpha, beta)) = self.tversky {
            search = search.tversky(alpha, beta);
        }
        if let Some(among) = self.among {
            search = search.among_ids(among.read(device)?);
        }
        if let Some((lists, list_of_query)) = self.among_each {
            let lists = lists.into_iter().map(|list| list.read(device)).collect::<Outcome<Vec<_>>>()?;
            search = search.among_shared(lists, list_of_query);
        }
        Ok(search)
    }
}

/// A matrix of `width` numbers to a row.
pub fn numbers_in(tensor: &Tensor, width: usize) -> Outcome<Vectors<'_>> {
    fn of<T: Number>(tensor: &Tensor, width: usize) -> Outcome<Vectors<'_>> {
        Ok(Vectors::strided::<T>(width, tensor.row_stride.max(width), tensor.view()?))
    }
    match tensor.dtype() {
        Dtype::Number(Scalar::F32) => of::<f32>(tensor, width),
        Dtype::F16 => of::<f16>(tensor, width),
        Dtype::Bf16 => of::<bf16>(tensor, width),
        Dtype::I8 => of::<i8>(tensor, width),
        Dtype::Byte => of::<u8>(tensor, width),
        other => Err(unsupported(other.name()).into()),
    }
}

/// Fills `distances` and `rows` with each query's nearest, as many as they have room for.
#[pyfunction]
pub fn knn(
    stream: &Stream,
    queries: &Tensor,
    data: &Tensor,
    metric: &str,
    distances: &Bound<'_, PyAny>,
    rows: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let py = distances.py();
    let (distances, rows) = (Tensor::for_output(stream, distances)?, Tensor::for_output(stream, rows)?);
    stream.run(py, |device| {
        let metric: Metric = metric.parse()?;
        let [queries, data] = [queries, data].map(|tensor| match metric {
            Metric::Hamming | Metric::Tanimoto | Metric::Dice => {
                Ok(Vectors::bits(8 * data.row_len, tensor.view::<u8>()?))
            }
            _ => numbers_in(tensor, data.row_len),
        });
        Ok(knn_into(device, queries?, data?, rows.row_len, metric, distances.output()?, rows.output()?)?)
    })
}

/// An index's pairs, a piece at a time.
#[pyclass(frozen, module = "lanework._native")]
pub struct PairPieces {
    pub pieces: Owned<Mutex<Pairs>>,
    pub stream: Py<Stream>,
}

#[pymethods]
impl PairPieces {
    /// The first ids, the second ids and the distances.
    fn next(&self, py: Python<'_>) -> PyResult<Option<(IdsOut, IdsOut, Array)>> {
        self.stream.get().run(py, |_| {
            let Some(piece) = self.pieces.lock().next().transpose()? else { return Ok(None) };
            let (first, second) = match piece.numbers()? {
                Some((first, second)) => (IdsOut::of_numbers(&first), IdsOut::of_numbers(&second)),
                None => {
                    let texts = piece
                        .to_vec()?
                        .into_iter()
                        .map(|pair| (pair.first.to_string(), pair.second.to_string()));
                    let (first, second) = texts.unzip();
                    (IdsOut::Texts(first), IdsOut::Texts(second))
                }
            };
            Ok(Some((first, second, distances_of(piece.distances()))))
        })
    }
}
