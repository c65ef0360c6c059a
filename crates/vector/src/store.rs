//! The rows on the device. A store's addresses never change, and a row is written once, before any search can see it. So
//! searches need no lock. When a column has to move, the [`Appender`](crate::appender::Appender) makes a new store.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;
use lanework_core::raw::{self, Call, table_for};
use lanework_core::{Buffer, Device, View, per_backend};

use crate::column::Column;
use crate::ffi::{self, lw_vector_functions, lw_vector_id, lw_vector_ids, lw_vector_matrix, lw_vector_run};
use crate::id_columns::{IdColumns, TEXT, place_of_text};
use crate::{DeviceError, Element, Result, Schema};

pub(crate) const COLUMNS: usize = 5;

/// About how much goes to the device or the file in one piece.
pub(crate) const PIECE_BYTES: usize = 4 << 20;

/// Rows on the host, with their vectors end to end.
#[derive(Default)]
pub(crate) struct Piece {
    pub(crate) ids: IdColumns,
    pub(crate) vectors: Vec<u8>,
}

pub(crate) fn functions_of(device: &Device) -> &'static lw_vector_functions {
    // SAFETY: the function gives the address of a constant.
    unsafe { table_for(device, per_backend!(ffi::lw_vector_cpu, ffi::lw_vector_cuda)) }
}

pub(crate) struct Store {
    pub(crate) device: Device,
    pub(crate) schema: Schema,
    pub(crate) functions: &'static lw_vector_functions,
    pub(crate) matrix: lw_vector_matrix,
    ids: lw_vector_ids,
    /// The vectors, and the ids' four columns.
    pub(crate) columns: [Arc<Column>; COLUMNS],
}

impl Store {
    pub(crate) fn over(device: &Device, schema: Schema, columns: [Arc<Column>; COLUMNS]) -> Self {
        let [vectors, kinds, low, high, text] = columns.each_ref().map(|column| column.address());
        let matrix = lw_vector_matrix {
            stride: schema.stride() as u64,
            is_interleaved: (schema.element() == Element::Bit).into(),
            ..schema.matrix_at(vectors)
        };
        let ids = lw_vector_ids { kinds, low, high, text, count: 0 };
        Self { device: device.clone(), schema, functions: functions_of(device), matrix, ids, columns }
    }

    /// The rows in a piece, if their ids are short.
    pub(crate) fn piece_rows(&self) -> usize {
        PIECE_BYTES / (self.schema.row_bytes() + 17)
    }

    pub(crate) fn device_bytes(&self) -> u64 {
        self.columns.iter().map(|column| column.usable() as u64).sum()
    }

    /// Some rows' ids, numbered from 0.
    pub(crate) fn ids(&self, rows: Range<u64>) -> lw_vector_ids {
        let lw_vector_ids { kinds, low, high, text, .. } = self.ids;
        lw_vector_ids {
            kinds: kinds + rows.start,
            low: low + 8 * rows.start,
            high: high + 8 * rows.start,
            text,
            count: rows.end - rows.start,
        }
    }

    /// Writes rows from `first` on, on any stream of the device.
    ///
    /// # Safety
    /// The rows and their text are reserved, and nothing else uses them until that stream's work is done.
    pub(crate) unsafe fn write(
        &self,
        stream: &Device,
        first: u64,
        text_offset: u64,
        ids: &IdColumns,
        vectors: View<'_, u8>,
    ) -> Result<()> {
        assert_eq!(vectors.len(), ids.len() * self.schema.row_bytes());
        let count = ids.len() as u64;
        let to = self.ids(first..first + count);
        let vectors = vectors.resident_on(stream)?;
        // SAFETY: each column that is written has room, and the caller has the rows to itself.
        unsafe {
            raw::upload(stream, to.kinds, ids.kinds())?;
            if ids.text().is_empty() {
                raw::upload(stream, to.low, ids.low())?;
            } else {
                raw::upload(stream, to.low, &ids.low_with_text_at(text_offset))?;
                raw::upload(stream, to.text + text_offset, ids.text())?;
            }
            raw::upload(stream, to.high, if ids.has_uuids() { ids.high() } else { &[] })?;
            let (copy, given) =
                (self.functions.copy_rows.unwrap(), self.schema.matrix_at(vectors.as_ptr() as u64));
            Ok(Call::new(stream, "VectorIndex: write rows")?
                .run(|queue| copy(queue, &given, ptr::null(), count, &self.matrix, first))?)
        }
    }

    /// Gives rows their automatic ids.
    ///
    /// # Safety
    /// The runs ascend, and their rows are written. Nothing else uses them yet.
    pub(crate) unsafe fn number(&self, runs: &[lw_vector_run]) -> Result<()> {
        let (Some(first), Some(last)) = (runs.first(), runs.last()) else { return Ok(()) };
        let (rows, runs) =
            (last.first_row + last.count - first.first_row, View::from(runs).resident_on(&self.device)?);
        let number = self.functions.number_rows.unwrap();
        // SAFETY: the caller vouches for the runs.
        unsafe {
            Ok(Call::new(&self.device, "VectorIndex: number rows")?.run(|queue| {
                number(queue, &self.ids, runs.as_ptr(), runs.len() as u64, first.first_row, rows)
            })?)
        }
    }

    /// # Safety
    /// The rows are written.
    pub(crate) unsafe fn read_vectors(&self, rows: View<'_, u32>) -> Result<Vec<u8>> {
        let copy = self.functions.copy_rows.unwrap();
        // SAFETY: the kernel fills a vector's bytes for each row.
        unsafe {
            self.gather(rows, rows.len() * self.schema.row_bytes(), |queue, from, out| {
                copy(queue, &self.matrix, from, rows.len() as u64, &self.schema.matrix_at(out as u64), 0)
            })
        }
    }

    /// The ids, if all are numbers below 2^63.
    ///
    /// # Safety
    /// The rows are written, and on the store's stream.
    pub(crate) unsafe fn numbers_of(&self, rows: &Buffer<u32>) -> Result<Option<Buffer<u64>>> {
        let (gather, count, mut are_numbers) = (self.functions.gather_numbers.unwrap(), rows.len() as u64, 0);
        // SAFETY: the kernel fills a number for each row.
        unsafe {
            let mut numbers = Buffer::uninitialized(&self.device, rows.len())?;
            let out = numbers.as_mut_ptr()?;
            Call::new(&self.device, "VectorIndex: read ids")?.run(|queue| {
                gather(queue, &self.ids, rows.as_ptr(), count, i64::MAX as u64, out, &mut are_numbers)
            })?;
            Ok((are_numbers != 0).then_some(numbers))
        }
    }

    /// The ids without their text.
    ///
    /// # Safety
    /// The rows are written.
    pub(crate) unsafe fn read_id_words(&self, rows: View<'_, u32>) -> Result<Vec<lw_vector_id>> {
        let gather = self.functions.gather_ids.unwrap();
        // SAFETY: the kernel fills an id for each row.
        unsafe {
            self.gather(rows, rows.len(), |queue, from, out| {
                gather(queue, &self.ids, from, rows.len() as u64, out)
            })
        }
    }

    /// Stops early, after the id that takes their text past `most_text` bytes.
    ///
    /// # Safety
    /// The rows are written.
    pub(crate) unsafe fn read_ids(&self, rows: View<'_, u32>, most_text: usize) -> Result<IdColumns> {
        // SAFETY: the caller's promise is passed on.
        let (mut ids, gather_text) =
            (unsafe { self.read_id_words(rows) }?, self.functions.gather_text.unwrap());
        let (mut pieces, mut text_bytes) = (Vec::new(), 0);
        ids.retain(|id| {
            let has_room = text_bytes <= most_text;
            if has_room && id.kind == u64::from(TEXT) {
                pieces.extend([id.low, text_bytes as u64]);
                text_bytes += place_of_text(id.low).1;
            }
            has_room
        });
        let count = pieces.len() as u64 / 2;
        // SAFETY: the pieces are stored ids' own, and together fill the output.
        let text = unsafe {
            self.gather((&pieces).into(), text_bytes, |queue, from, out| {
                gather_text(queue, &self.ids, from, count, out)
            })
        }?;
        let corrupt = |cause: String| DeviceError::Corrupt(format!("a stored id has changed: {cause}"));
        let (mut columns, mut text) =
            (IdColumns::default(), str::from_utf8(&text).map_err(|error| corrupt(error.to_string()))?);
        for id in ids {
            if id.kind == u64::from(TEXT) {
                let (own, rest) = text.split_at(place_of_text(id.low).1);
                columns.push_text(own).map_err(corrupt)?;
                text = rest;
            } else {
                columns.push_words(id.kind as u8, [id.low, id.high]);
            }
        }
        Ok(columns)
    }

    /// # Safety
    /// `call` is a kernel that reads the input, and fills `len` elements.
    unsafe fn gather<I: Pod, T: Pod>(
        &self,
        input: View<'_, I>,
        len: usize,
        call: impl FnOnce(*const raw::ffi::lw_queue, *const I, *mut T) -> raw::ffi::lw_failure,
    ) -> Result<Vec<T>> {
        if len == 0 {
            return Ok(Vec::new());
        }
        let input = input.resident_on(&self.device)?;
        // SAFETY: the caller vouches for the kernel.
        unsafe {
            let mut gathered = Buffer::<T>::uninitialized(&self.device, len)?;
            let out = gathered.as_mut_ptr()?;
            Call::new(&self.device, "VectorIndex: read rows")?
                .run(|queue| call(queue, input.as_ptr(), out))?;
            Ok(gathered.to_vec()?)
        }
    }

    /// Runs one of the functions that give a result of their own, and a count.
    ///
    /// # Safety
    /// `call` is such a function, with valid arguments, and writes `len(count)` elements.
    pub(crate) unsafe fn find<T: Pod>(
        &self,
        len: impl FnOnce(u64) -> u64,
        call: impl FnOnce(*const raw::ffi::lw_queue, *mut *mut std::ffi::c_void, *mut u64) -> raw::ffi::lw_failure,
    ) -> Result<(Buffer<T>, u64)> {
        let (queue, mut array, mut found) =
            (Call::new(&self.device, "VectorIndex: find rows")?, ptr::null_mut(), 0);
        // SAFETY: the caller vouches for the function.
        unsafe {
            queue.run(|queue| call(queue, &mut array, &mut found))?;
            Ok((queue.adopt(array, len(found) as usize), found))
        }
    }
}
