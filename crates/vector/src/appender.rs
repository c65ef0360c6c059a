//! The writer's end of the store: how much of each column is taken, and making room for more.

use std::sync::Arc;

use lanework_core::{Device, View};

use crate::column::{Column, Demand};
use crate::id_columns::{IdColumns, UPPER_UUID, bytes_in_file};
use crate::store::{COLUMNS, Store};
use crate::{DeviceError, Element, Error, Result, Schema, VectorIndex, ffi, id_table};

const VECTORS: usize = 0;
const UUIDS: usize = 3;
const TEXT: usize = 4;

#[derive(Clone, Copy, Default)]
struct Extent {
    rows: u64,
    /// Up to the last that has a UUID.
    uuid_rows: u64,
    text_bytes: u64,
    /// What the ids take in a file.
    id_bytes: u64,
}

impl Extent {
    /// In the order of the store's columns.
    fn bytes(self, schema: Schema) -> [u64; COLUMNS] {
        let rows = self.rows.next_multiple_of(ffi::LW_VECTOR_GROUP_ROWS.into());
        let vectors = rows * schema.stride() as u64;
        [vectors, rows, 8 * rows, 8 * self.uuid_rows, self.text_bytes]
    }
}

/// A clone is a point to [roll back to](Self::roll_back_to).
#[derive(Clone)]
pub(crate) struct Appender {
    /// It is replaced when a column moves.
    pub(crate) store: Arc<Store>,
    pub(crate) memory_limit: u64,
    pub(crate) has_upper_uuids: bool,
    extent: Extent,
    /// The bytes that each column has room for.
    room: [usize; COLUMNS],
}

impl Appender {
    pub(crate) fn new(device: &Device, schema: Schema, memory_limit: u64) -> Self {
        let store = Arc::new(Store::over(device, schema, std::array::from_fn(|_| Arc::new(Column::Empty))));
        Self { store, memory_limit, has_upper_uuids: false, extent: Extent::default(), room: [0; COLUMNS] }
    }

    pub(crate) fn rows(&self) -> u64 {
        self.extent.rows
    }

    /// What a row takes on the device, if its id is a number.
    pub(crate) fn fixed_row_bytes(&self) -> u64 {
        let rows = ffi::LW_VECTOR_GROUP_ROWS.into();
        Extent { rows, ..Extent::default() }.bytes(self.store.schema).iter().sum::<u64>() / rows
            + id_table::BYTES_PER_ROW
    }

    /// What all the ids take in a file.
    pub(crate) fn id_bytes(&self) -> u64 {
        self.extent.id_bytes
    }

    /// What each takes, if all are numbers or all are UUIDs.
    pub(crate) fn uniform_id_bytes(&self) -> Option<u64> {
        let Extent { rows, text_bytes, id_bytes, .. } = self.extent;
        [8, 16].into_iter().find(|each| text_bytes == 0 && id_bytes == each * rows)
    }

    /// What some rows' ids take.
    ///
    /// # Safety
    /// The rows are written.
    pub(crate) unsafe fn id_bytes_of(&self, rows: &[u32]) -> Result<u64> {
        if let Some(each) = self.uniform_id_bytes() {
            return Ok(each * rows.len() as u64);
        }
        rows.chunks(1 << 18).try_fold(0, |sum, rows| {
            // SAFETY: the caller's promise is passed on.
            let ids = unsafe { self.store.read_id_words(rows.into()) }?;
            Ok(sum + ids.iter().map(|id| bytes_in_file(id.kind as u8, id.low)).sum::<u64>())
        })
    }

    /// The bytes that each column could ever need.
    fn most_bytes(&self) -> [usize; COLUMNS] {
        let (limit, schema) = (self.store.device.total_memory().min(self.memory_limit), self.store.schema);
        let row_bytes = schema.stride() as u64 + id_table::BYTES_PER_ROW;
        let rows = VectorIndex::MAX_ROWS.min(limit / row_bytes);
        Extent { rows, uuid_rows: rows, text_bytes: limit, id_bytes: 0 }
            .bytes(schema)
            .map(|bytes| bytes as usize)
    }

    fn use_columns(&mut self, columns: [Arc<Column>; COLUMNS]) {
        self.room = columns.each_ref().map(|column| column.usable());
        if !columns.iter().zip(&self.store.columns).all(|(new, old)| Arc::ptr_eq(new, old)) {
            self.store = Arc::new(Store::over(&self.store.device, self.store.schema, columns));
        }
    }

    /// Readies a store for other streams to fill. No column then moves for the rows that are reserved, if their ids have
    /// at most this much text.
    ///
    /// # Panics
    /// If it has UUIDs or text already.
    pub(crate) fn share_among_streams(&mut self, most_text: u64) -> Result<()> {
        assert_eq!([self.room[UUIDS], self.room[TEXT]], [0; 2]);
        let (device, mut columns, most) =
            (self.store.device.clone(), self.store.columns.clone(), self.most_bytes());
        for (i, bytes) in [(UUIDS, 8 * self.rows()), (TEXT, most_text)] {
            columns[i] = Arc::new(Column::mapped(&device, bytes as usize, most[i])?);
        }
        self.use_columns(columns);
        Ok(device.synchronize()?)
    }

    /// Makes room for the rows before `end`, with `ids` as the last of them, and returns the place for their text.
    pub(crate) fn reserve(&mut self, end: u64, ids: &IdColumns) -> Result<u64> {
        if end > VectorIndex::MAX_ROWS {
            return Err(Error::InvalidInput(format!(
                "an index holds at most {} rows, with those that a batch is about to replace",
                VectorIndex::MAX_ROWS
            )));
        }
        let (old, device, schema) = (self.extent, &self.store.device, self.store.schema);
        let new = Extent {
            rows: old.rows.max(end),
            uuid_rows: old.uuid_rows.max(if ids.has_uuids() { end } else { 0 }),
            text_bytes: old.text_bytes + ids.text().len() as u64,
            id_bytes: old.id_bytes + ids.bytes_in_file(),
        };
        let (written, needed, most) = (old.bytes(schema), new.bytes(schema), self.most_bytes());
        let total = needed.iter().sum::<u64>() + id_table::BYTES_PER_ROW * new.rows;
        if total > self.memory_limit {
            return Err(DeviceError::MemoryLimit { bytes: self.memory_limit }.into());
        }
        if total > device.total_memory() {
            return Err(DeviceError::OutOfMemory { bytes: total - device.total_memory() }.into());
        }
        let mut columns = self.store.columns.clone();
        for (i, column) in columns.iter_mut().enumerate() {
            let (written, bytes) = (written[i] as usize, needed[i] as usize);
            // A scan of bits loads all of their last group, written or not.
            let must_be_zeroed = i == VECTORS && schema.element() == Element::Bit;
            let demand = Demand { written, bytes, most: most[i], must_be_zeroed };
            // SAFETY: the column has room for the old extent. Other streams write only to columns that won't move.
            *column = unsafe { column.with_room(device, demand) }?;
        }
        self.use_columns(columns);
        self.extent = new;
        self.has_upper_uuids |= ids.kinds().contains(&UPPER_UUID);
        Ok(old.text_bytes)
    }

    /// Writes rows after the last.
    ///
    /// # Safety
    /// No clone appends too, unless this one has gone back to it.
    pub(crate) unsafe fn append(&mut self, ids: &IdColumns, vectors: View<'_, u8>) -> Result<()> {
        // SAFETY: no version has the rows after the last, and the caller lets nothing else write them.
        unsafe { self.write_at(self.rows(), ids, vectors) }
    }

    /// Writes rows from `first` on, which may have been reserved with no ids.
    ///
    /// # Safety
    /// Nothing else uses those rows, and they haven't been written.
    pub(crate) unsafe fn write_at(
        &mut self,
        first: u64,
        ids: &IdColumns,
        vectors: View<'_, u8>,
    ) -> Result<()> {
        let text_offset = self.reserve(first + ids.len() as u64, ids)?;
        // SAFETY: there is room now, and the caller has the rows to itself.
        unsafe { self.store.write(&self.store.device, first, text_offset, ids, vectors) }
    }

    /// Forgets what was written since `earlier` was cloned, and gives back its memory.
    ///
    /// # Safety
    /// Nothing reads those rows again.
    pub(crate) unsafe fn roll_back_to(&mut self, earlier: Self) {
        *self = earlier;
        for (column, bytes) in self.store.columns.iter().zip(self.room) {
            // SAFETY: the caller gives up the rows. If this fails, the memory only stays taken.
            let _ = unsafe { column.shrink(&self.store.device, bytes) };
        }
    }
}
