//! Merging the shards' answers to each query.

use lanework_core::raw::{Call, check_length};
use lanework_core::{Device, Output, Result, View};

use crate::{ffi, functions};

/// Runs of rows. Each query's follow those of the query before.
#[derive(Debug, Clone, Copy)]
pub struct Runs<'a> {
    /// How many each query has.
    pub of_query: View<'a, u64>,
    /// Each one's first row.
    pub starts: View<'a, u64>,
    /// Each one's number of rows.
    pub lengths: View<'a, u64>,
    /// One for each row, which ascend in each run and aren't NaN. Without them, a query's runs are joined end to end.
    pub distances: Option<View<'a, f64>>,
}

/// Lists the first `limit` rows of each query, which start at its offset. Ties go to the earlier run.
///
/// `merged` has room for every row, and what lies after the last offset is left as it was.
pub fn merge(
    device: &Device,
    runs: Runs<'_>,
    limit: u64,
    offsets: Output<'_, u64>,
    merged: Output<'_, u64>,
) -> Result<()> {
    let (queries, rows) = (runs.of_query.len(), merged.len());
    check_length("lengths", Some(runs.lengths.len()), runs.starts.len())?;
    check_length("distances", runs.distances.map(|distances| distances.len()), rows)?;
    let call = Call::new(device, "merge")?;
    let raw = ffi::lw_merge {
        queries: queries as u64,
        runs_of_query: call.input(runs.of_query)? as u64,
        runs: runs.starts.len() as u64,
        starts: call.input(runs.starts)? as u64,
        lengths: call.input(runs.lengths)? as u64,
        rows: rows as u64,
        distances: runs
            .distances
            .map_or(Ok(0), |distances| call.input(distances).map(|address| address as u64))?,
        limit,
        offsets: call.output("the offsets", offsets, queries + 1)? as u64,
        merged: call.output("the rows", merged, rows)? as u64,
    };
    // SAFETY: the columns are this call's, and the kernels clamp all that they read to those lengths.
    unsafe { call.run(|queue| functions(device).merge.unwrap()(queue, &raw)) }?;
    call.finish()
}
