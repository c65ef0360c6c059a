//! Nearest neighbours among the caller's own rows, with no index.

use lanework_core::raw::Call;
use lanework_core::{Buffer, Device, Output, Pairs};

use crate::ffi::lw_vector_search_batch;
use crate::given::Given;
use crate::search::check_query_count;
use crate::store::functions_of;
use crate::version::RowSet;
use crate::{Element, Error, Metric, Result, Schema, Search, VectorIndex, Vectors};

struct Shape {
    /// Missing if nothing shows a width, as there are no vectors at all.
    schema: Option<Schema>,
    queries: usize,
    rows: usize,
    k: usize,
}

impl Shape {
    fn of(queries: &Vectors<'_>, rows: &Vectors<'_>, k: usize, metric: Metric) -> Result<Self> {
        let Some((element, width)) = rows.shape().or(queries.shape()) else {
            return Ok(Self { schema: None, queries: 0, rows: 0, k: 0 });
        };
        let schema = Schema::new(element, width, metric)?;
        if element == Element::Bit && !width.is_multiple_of(8) {
            return Err(Error::InvalidInput(format!(
                "knn takes codes of whole bytes, not of {width} bits: give the width with its padding"
            )));
        }
        let (queries, rows) = (queries.count_like(schema, "the data")?, rows.count_like(schema, "the data")?);
        if rows as u64 > VectorIndex::MAX_ROWS {
            return Err(Error::InvalidInput(format!(
                "knn takes at most {} rows, not {rows}",
                VectorIndex::MAX_ROWS
            )));
        }
        Ok(Self { schema: Some(schema), queries: check_query_count(queries)?, rows, k: k.min(rows) })
    }
}

/// The distances and the numbers of each query's `k` nearest rows, or of all if there are fewer, end to end.
///
/// ```
/// use lanework_vector::{Device, Metric, Vectors, knn};
///
/// let (queries, rows) = (Vectors::floats(2, &[3.0, 3.0]), Vectors::numbers(2, &[0u8, 0, 3, 4, 1, 0]));
/// assert_eq!(knn(&Device::best()?, queries, rows, 2, Metric::L2)?.to_vec()?, [(1.0, 1), (13.0, 2)]);
/// # Ok::<(), lanework_vector::Error>(())
/// ```
///
/// Distances and their order are those of a [`VectorIndex`]. Numbers on the device are read in place, and bits are first copied
/// to scratch memory. The call doesn't wait, and can be captured in a graph. So it refuses no value: a distance that is NaN ranks
/// last.
///
/// # Errors
/// If the widths differ, or the metric is not for such vectors.
pub fn knn<'q, 'r>(
    device: &Device,
    queries: impl Into<Vectors<'q>>,
    rows: impl Into<Vectors<'r>>,
    k: usize,
    metric: Metric,
) -> Result<Pairs<f64, u64>> {
    let (queries, rows) = (queries.into(), rows.into());
    let count = Shape::of(&queries, &rows, k, metric).map(|shape| shape.queries * shape.k)?;
    // SAFETY: the search writes `k` of each for each query.
    let (mut distances, mut numbers) =
        unsafe { (Buffer::uninitialized(device, count)?, Buffer::uninitialized(device, count)?) };
    knn_into(device, queries, rows, k, metric, &mut distances, &mut numbers)?;
    Ok(Pairs::new(distances, numbers))
}

/// Like [`knn()`], into the start of your own arrays.
///
/// # Errors
/// Also if an output has too little room.
pub fn knn_into<'q, 'r, 'o>(
    device: &Device,
    queries: impl Into<Vectors<'q>>,
    rows: impl Into<Vectors<'r>>,
    k: usize,
    metric: Metric,
    distances_out: impl Into<Output<'o, f64>>,
    rows_out: impl Into<Output<'o, u64>>,
) -> Result<()> {
    let (queries, rows) = (queries.into(), rows.into());
    let (shape, call) = (Shape::of(&queries, &rows, k, metric)?, Call::capturable(device, "knn")?);
    let count = shape.queries * shape.k;
    let distances = call.output("distances", distances_out.into(), count)?;
    let numbers = call.output("rows", rows_out.into(), count)?;
    if let Some(schema) = shape.schema.filter(|_| count != 0) {
        let (queries, rows) = (
            Given::new(device, &queries, schema, 0..shape.queries)?,
            Given::new(device, &rows, schema, 0..shape.rows)?,
        );
        let batch = lw_vector_search_batch {
            stored: rows.matrix(),
            end_row: shape.rows as u64,
            allowed: RowSet::ALL.raw(),
            allowed_count: shape.rows as u64,
            queries: queries.matrix(),
            query_count: shape.queries as u64,
            ..Search::nearest(shape.k).start_batch(device, schema)?
        };
        let nearest = functions_of(device).nearest_into.unwrap();
        // SAFETY: the matrices have these rows, and the outputs have room for `k` of each query. A graph keeps its inputs.
        unsafe { call.launch(move |queue| nearest(queue, &batch, distances, numbers)) }?;
    }
    Ok(call.finish()?)
}
