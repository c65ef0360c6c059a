//! Gathers and scatters.

use lanework_core::raw::Call;
use lanework_core::{Device, Output, Result, View};

use crate::{ffi, functions, invalid};

/// A column whose rows are to be copied, as bytes.
pub struct Moved<'a> {
    /// The source is the first followed by the second.
    pub from: [View<'a, u8>; 2],
    /// It has a row for each index.
    pub to: Output<'a, u8>,
}

/// Copies row `rows[i]` of each column to row `i`. One that the column lacks gives zeroes.
pub fn gather<'a>(device: &'a Device, columns: Vec<Moved<'a>>, rows: View<'a, u64>) -> Result<()> {
    move_rows(Call::new(device, "gather")?, columns, rows, false)
}

/// Copies row `i` of each column to row `places[i]`, if there is one.
pub fn scatter<'a>(device: &'a Device, columns: Vec<Moved<'a>>, places: View<'a, u64>) -> Result<()> {
    move_rows(Call::new(device, "scatter")?, columns, places, true)
}

fn move_rows<'a>(
    call: Call<'a>,
    columns: Vec<Moved<'a>>,
    indices: View<'a, u64>,
    scatters: bool,
) -> Result<()> {
    let count = indices.len();
    if count == 0 {
        return Ok(());
    }
    let describe = |Moved { from: [first, second], to }: Moved<'a>| {
        let row_bytes = to.len() / count;
        if row_bytes == 0 || !to.len().is_multiple_of(count) {
            return invalid(format!("an output of {} bytes can't have {count} rows", to.len()));
        }
        Ok(ffi::lw_moved_column {
            first: if first.is_empty() { 0 } else { call.input(first)? as u64 },
            first_rows: (first.len() / row_bytes) as u64,
            second: if second.is_empty() { 0 } else { call.input(second)? as u64 },
            second_rows: (second.len() / row_bytes) as u64,
            to: call.output("a column", to, count * row_bytes)? as u64,
            row_bytes: row_bytes as u64,
        })
    };
    let columns = columns.into_iter().map(describe).collect::<Result<Vec<_>>>()?;
    let mut raw = ffi::lw_move {
        count: count as u64,
        indices: call.input(indices)? as u64,
        scatters: scatters.into(),
        ..Default::default()
    };
    for some in columns.chunks(raw.columns.len()) {
        raw.columns[..some.len()].copy_from_slice(some);
        raw.column_count = some.len() as u32;
        // SAFETY: the columns are this call's, and the kernels check each index against their lengths.
        unsafe { call.run(|queue| functions(call.device()).move_rows.unwrap()(queue, &raw)) }?;
    }
    call.finish()
}
