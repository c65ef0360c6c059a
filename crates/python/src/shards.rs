//! The kernels of `lanework.distributed`. Each fills arrays that the package has just made.

use lanework_shards::{self as shards, Keys, Moved, Owners, Partitioned, Runs};
use pyo3::prelude::*;

use crate::errors::Outcome;
use crate::stream::Stream;
use crate::tensor::Tensor;

fn keys_of(keys: &Tensor) -> Outcome<Keys<'_>> {
    Ok(if keys.dtype().bytes() == 4 { Keys::Narrow(keys.view()?) } else { Keys::Wide(keys.view()?) })
}

/// With room for the `grouped` keys, it hashes them. Otherwise they are numbers of shards.
#[pyfunction]
pub fn partition(
    py: Python<'_>,
    stream: &Stream,
    keys: &Tensor,
    last: u32,
    counts: &Tensor,
    places: &Tensor,
    grouped: Option<&Tensor>,
) -> PyResult<()> {
    stream.run(py, |device| {
        let owners =
            if grouped.is_some() { Owners::HashOf(keys_of(keys)?) } else { Owners::Given(keys.view()?) };
        let grouped = grouped.map(Tensor::bytes_output).transpose()?;
        Ok(shards::partition(
            device,
            owners,
            last,
            Partitioned { counts: counts.output()?, places: places.output()?, grouped },
        )?)
    })
}

#[pyfunction]
pub fn count_repeats(py: Python<'_>, stream: &Stream, keys: &Tensor, repeats: &Tensor) -> PyResult<()> {
    stream.run(py, |device| Ok(shards::count_repeats(device, keys_of(keys)?, repeats.output()?)?))
}

/// A column is one or two sources, end to end, and then the output.
#[pyfunction]
pub fn move_rows(
    py: Python<'_>,
    stream: &Stream,
    columns: Vec<(Py<Tensor>, Option<Py<Tensor>>, Py<Tensor>)>,
    indices: &Tensor,
    scatters: bool,
) -> PyResult<()> {
    stream.run(py, |device| {
        let moved = columns.iter().map(|(first, second, to)| {
            let first = first.get().bytes();
            let second = second.as_ref().map_or(first.slice(..0), |second| second.get().bytes());
            Ok(Moved { from: [first, second], to: to.get().bytes_output()? })
        });
        let move_rows = if scatters { shards::scatter } else { shards::gather };
        Ok(move_rows(device, moved.collect::<Outcome<_>>()?, indices.view()?)?)
    })
}

/// `runs` has the number that each query has, their starts, and their lengths.
#[pyfunction]
pub fn merge(
    py: Python<'_>,
    stream: &Stream,
    runs: [Py<Tensor>; 3],
    distances: Option<&Tensor>,
    limit: u64,
    offsets: &Tensor,
    merged: &Tensor,
) -> PyResult<()> {
    stream.run(py, |device| {
        let [of_query, starts, lengths] = runs.each_ref().map(|column| column.get().view());
        let distances = distances.map(Tensor::typed_view).transpose()?;
        let runs = Runs { of_query: of_query?, starts: starts?, lengths: lengths?, distances };
        Ok(shards::merge(device, runs, limit, offsets.output()?, merged.output()?)?)
    })
}
