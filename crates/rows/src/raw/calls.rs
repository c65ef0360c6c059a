//! The batched calls.

use std::ptr::null_mut;

use lanework_core::raw::ffi::lw_validity;
use lanework_core::raw::{Call, Column, ColumnMut, OwnedColumn};
use lanework_core::{Buffer, Error, Output, Reduction, Result};
use lanework_cuckoo::raw::{Editor, Target};

use super::room::Room;
use super::{Options, Table};
use crate::ffi::{self, lw_rows_write};

const MOST_KEYS: usize = (1 << 31) - 1;

/// What a write does with a key that is present.
pub enum Write<'r, 'f> {
    Insert,
    Add,
    /// With the outputs for each key's row, and for whether it was found.
    GetOrInsert(ColumnMut<'r>, Output<'f, u8>),
}

#[derive(Debug)]
pub struct EvictedColumns<'o> {
    pub keys: ColumnMut<'o>,
    pub rows: ColumnMut<'o>,
    pub count: Output<'o, u64>,
}

impl Table {
    /// With no output for rows, it is not a use of the keys.
    pub fn look_up_into(
        &self,
        keys: Column<'_>,
        rows: Option<ColumnMut<'_>>,
        found: Output<'_, u8>,
    ) -> Result<()> {
        let (Options { key, value, width, evicts, .. }, len) = (*self.options(), keys.len());
        let call = Call::capturable(&self.device, "RowTable::get")?;
        let rows = rows.map_or(Ok(null_mut()), |rows| {
            call.column_output("the rows", rows, value, len.saturating_mul(width))
        })?;
        let (found, keys) = (call.output("the found bits", found, len.div_ceil(8))?, keys.holding(key)?);
        let validity =
            keys.validity().map_or(Ok(lw_validity::default()), |validity| validity.input_of(&call))?;
        let keys = call.input(keys.without_validity())?.cast();
        let (table, get) = (self.shared.raw(), self.shared.functions.get.unwrap());
        // SAFETY: the columns came from the call, a graph holds the table, and a lookup that stamps its keys is alone.
        let launch = |index: Target| unsafe {
            call.launch(move |queue| {
                get(queue, table, index.as_ptr().cast(), keys, validity, len as u64, rows, found)
            })
        };
        if evicts && !rows.is_null() {
            self.edit(&call, |index, _| launch(index.target()))?;
        } else {
            call.hold_for_graph(&self.shared)?;
            self.index.read_with(&call, launch)?;
        }
        call.finish()
    }

    pub fn write(
        &self,
        keys: Column<'_>,
        rows: Column<'_>,
        write: Write<'_, '_>,
        evicted: Option<EvictedColumns<'_>>,
    ) -> Result<()> {
        let call = Call::capturable(&self.device, "RowTable::write")?;
        let batch = self.describe(&call, keys, rows, write, evicted)?;
        self.edit(&call, |index, room| {
            let is_sure = index.most_len().is_some_and(|len| len + batch.count <= room.capacity());
            // A replay that finds no room is refused on the device.
            if is_sure || self.options().evicts || call.is_captured() {
                return self.launch_write(&call, index, batch);
            }
            self.write_and_grow(&call, index, room, batch)
        })?;
        call.finish()
    }

    pub fn erase(&self, keys: Column<'_>) -> Result<()> {
        let (call, len) = (Call::capturable(&self.device, "RowTable::erase")?, keys.len() as u64);
        let keys = call.input(keys.holding(self.options().key)?)?.cast();
        let (table, erase) = (self.shared.raw(), self.shared.functions.erase.unwrap());
        self.edit(&call, |index, _| {
            let index = index.begin_change(0)?;
            // SAFETY: the phase is exclusive, the keys came from the call, and a graph holds the table.
            unsafe { call.launch(move |queue| erase(queue, table, index.as_ptr().cast(), keys, len)) }
        })
    }

    /// The keys, and their rows.
    pub fn export(&self) -> Result<[OwnedColumn; 2]> {
        let (Options { key, value, width, .. }, call) =
            (*self.options(), Call::new(&self.device, "RowTable::export")?);
        self.edit(&call, |index, _| {
            let (len, index, export) =
                (index.recount()?, index.target(), self.shared.functions.export_pairs.unwrap());
            // SAFETY: the export fills both, and on failure they are dropped unread. The phase is exclusive.
            unsafe {
                let mut keys = Buffer::<u8>::uninitialized(&self.device, len as usize * key.bytes())?;
                let mut rows =
                    Buffer::<u8>::uninitialized(&self.device, len as usize * width * value.bytes())?;
                let (keys_out, rows_out) = (keys.as_mut_ptr()?.cast(), rows.as_mut_ptr()?.cast());
                call.run(|queue| {
                    export(queue, self.shared.raw(), index.as_ptr().cast(), len, keys_out, rows_out)
                })?;
                Ok([OwnedColumn::from_parts(key, keys), OwnedColumn::from_parts(value, rows)])
            }
        })
    }

    fn describe<'c, 'r: 'c, 'f: 'c, 'e: 'c>(
        &self,
        call: &Call<'c>,
        keys: Column<'c>,
        rows: Column<'c>,
        write: Write<'r, 'f>,
        evicted: Option<EvictedColumns<'e>>,
    ) -> Result<lw_rows_write> {
        let (Options { key, value, width, evicts, .. }, len) = (*self.options(), keys.len());
        if len > MOST_KEYS {
            return Err(Error::InvalidInput(format!("a write has at most {MOST_KEYS} keys, not {len}")));
        }
        if rows.len() != len * width && rows.len() != width {
            let given = rows.len();
            return Err(Error::InvalidInput(format!(
                "{len} keys need rows of {width} values each, or one row for all, and there are {given} values"
            )));
        }
        let mut batch = lw_rows_write {
            count: len as u64,
            has_one_row: (rows.len() == width).into(),
            rule: Reduction::Add.rule(value),
            value_bytes: value.bytes() as u64,
            ..Default::default()
        };
        batch.kind = match write {
            Write::Insert => ffi::LW_ROWS_INSERT,
            Write::Add => ffi::LW_ROWS_ADD,
            Write::GetOrInsert(held, found) => {
                batch.held = call.column_output("the rows", held, value, len * width)?;
                batch.found = call.output("the found bits", found, len.div_ceil(8))?;
                ffi::LW_ROWS_GET_OR_INSERT
            }
        };
        if let Some(EvictedColumns { keys, rows, count }) = evicted {
            let room = if evicts { len } else { 0 };
            batch.evicted_keys = call.column_output("the evicted keys", keys, key, room)?;
            batch.evicted_rows = call.column_output("the evicted rows", rows, value, room * width)?;
            batch.evicted_count = call.output("the evicted count", count, 1)?;
        } else if evicts {
            return Err(Error::InvalidInput("a table that evicts needs an output for that".into()));
        }
        batch.keys = call.input(keys.holding(key)?)?.cast();
        batch.rows = call.input(rows.holding(value)?)?.cast();
        Ok(batch)
    }

    fn launch_write(&self, call: &Call<'_>, index: &mut Editor<'_, '_>, batch: lw_rows_write) -> Result<()> {
        let (table, write) = (self.shared.raw(), self.shared.functions.write.unwrap());
        // An empty batch reports no counts.
        let index = if batch.count == 0 { index.target() } else { index.begin_change(batch.count)? };
        // SAFETY: the phase is exclusive, the columns came from the call, and a graph holds the table.
        unsafe { call.launch(move |queue| write(queue, table, index.as_ptr().cast(), &batch)) }
    }

    /// The write itself counts its new keys, if they don't fit. So a batch of updates or repeats takes no room.
    fn write_and_grow(
        &self,
        call: &Call<'_>,
        index: &mut Editor<'_, '_>,
        room: &mut Room,
        batch: lw_rows_write,
    ) -> Result<()> {
        let len = index.recount()?;
        if len + batch.count <= room.capacity() {
            return self.launch_write(call, index, batch);
        }
        let refused_before = self.shared.read_state(&self.device)?.refused_writes;
        // SAFETY: the second attempt has scratch of its own.
        unsafe { call.with_temporary_scratch(|| self.launch_write(call, index, batch)) }?;
        let state = self.shared.read_state(&self.device)?;
        let is_refused = state.refused_writes > refused_before;
        room.explained_refusals += u64::from(is_refused);
        let least = if is_refused { len + state.refused_keys } else { index.recount()? };
        // With that margin, the next such batch needn't wait.
        let roomy = least + batch.count.min(least);
        if is_refused {
            room.grow_with_margin(call, &self.shared, index, least, roomy)?;
            self.launch_write(call, index, batch)
        } else if roomy > room.capacity() {
            room.grow_with_margin(call, &self.shared, index, least, roomy)
        } else {
            Ok(())
        }
    }
}
