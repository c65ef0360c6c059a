use std::fmt;
use std::marker::PhantomData;

use lanework_core::raw::{Column, ColumnMut};
use lanework_core::{Buffer, Device, Key, Mask, Output, Result, Value, View};

use crate::raw::{Table, Write};
use crate::{Builder, Evicted, EvictedOutput, FoundRows, KeyedRows};

/// A hash table from keys to rows of one width. Clones are handles to the same table, and all methods may be called from any thread.
///
/// A batch's rows lie end to end. Keys are equal if their bits are. In a table that evicts, `get` and every write count as a use of
/// their keys, and a write never evicts one of its own unless they are more than the capacity.
///
/// Lookups and writes don't wait for the stream unless the table may have to grow, and can be captured in a
/// [`Graph`](lanework_core::Graph). A write that finds no room changes nothing.
pub struct RowTable<K: Key, V: Value> {
    table: Table,
    types: PhantomData<(K, V)>,
}

/// A table's size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The keys held.
    pub len: u64,
    /// The rows that there is memory for.
    pub capacity: u64,
    /// Of the rows and their index.
    pub device_bytes: u64,
}

impl<K: Key, V: Value> RowTable<K, V> {
    /// An empty table of rows of `width` values, which may grow until the device is full.
    pub fn new(device: &Device, width: usize) -> Result<Self> {
        Self::builder(width).build(device)
    }

    /// Options for a new table.
    pub fn builder(width: usize) -> Builder<K, V> {
        Builder::new(width)
    }

    pub(crate) fn over(table: Table) -> Self {
        Self { table, types: PhantomData }
    }

    /// The same table, with its work on another stream of its device. Work on all streams takes effect in the order of the calls.
    pub fn on(&self, device: &Device) -> Result<Self> {
        self.table.on(device).map(Self::over)
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        self.table.device()
    }

    /// The values in a row.
    pub fn width(&self) -> usize {
        self.table.options().width
    }

    /// Each key's row.
    pub fn get<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<FoundRows<V>> {
        let keys = keys.into();
        self.found_rows(keys.len(), |rows, found| self.get_into(keys, rows, found)).map(|(found, ())| found)
    }

    /// Likewise, into your own outputs. `found_out` gets a bit for each key, lowest first.
    pub fn get_into<'a, 'o>(
        &self,
        keys: impl Into<View<'a, K>>,
        rows_out: impl Into<Output<'o, V>>,
        found_out: impl Into<Output<'o, u8>>,
    ) -> Result<()> {
        self.table.look_up_into(Column::of(keys), Some(ColumnMut::of(rows_out)), found_out.into())
    }

    /// Whether each key is present. This is not a use of it.
    pub fn contains<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Mask> {
        let keys = keys.into();
        // SAFETY: the lookup fills it, and on failure it is dropped unread.
        let mut found = unsafe { Buffer::uninitialized(self.device(), keys.len().div_ceil(8)) }?;
        self.contains_into(keys, &mut found)?;
        Ok(Mask::new(found, keys.len()))
    }

    /// Likewise, into your own bitmap.
    pub fn contains_into<'a, 'o>(
        &self,
        keys: impl Into<View<'a, K>>,
        found_out: impl Into<Output<'o, u8>>,
    ) -> Result<()> {
        self.table.look_up_into(Column::of(keys), None, found_out.into())
    }

    /// Adds keys, or replaces their rows. Of equal keys in the batch, the last wins.
    ///
    /// In each write, `rows` has a row for each key, or one row for them all.
    pub fn insert<'a>(
        &self,
        keys: impl Into<View<'a, K>>,
        rows: impl Into<View<'a, V>>,
    ) -> Result<Evicted<K, V>> {
        self.write(keys.into(), rows.into(), Write::Insert)
    }

    /// Likewise, with what it evicts in your own memory.
    pub fn insert_into<'a>(
        &self,
        keys: impl Into<View<'a, K>>,
        rows: impl Into<View<'a, V>>,
        evicted_out: EvictedOutput<'_, K, V>,
    ) -> Result<()> {
        self.table.write(Column::of(keys), Column::of(rows), Write::Insert, Some(evicted_out.0))
    }

    /// Adds each row to its key's, which starts as zeroes if it is absent. Integers wrap around, and floats are added in no
    /// particular order.
    pub fn add<'a>(
        &self,
        keys: impl Into<View<'a, K>>,
        rows: impl Into<View<'a, V>>,
    ) -> Result<Evicted<K, V>> {
        self.write(keys.into(), rows.into(), Write::Add)
    }

    /// Likewise, with what it evicts in your own memory.
    pub fn add_into<'a>(
        &self,
        keys: impl Into<View<'a, K>>,
        rows: impl Into<View<'a, V>>,
        evicted_out: EvictedOutput<'_, K, V>,
    ) -> Result<()> {
        self.table.write(Column::of(keys), Column::of(rows), Write::Add, Some(evicted_out.0))
    }

    /// Gives the absent keys these rows, and returns each key's row. Of equal keys in the batch, the first wins.
    pub fn get_or_insert<'a>(
        &self,
        keys: impl Into<View<'a, K>>,
        rows: impl Into<View<'a, V>>,
    ) -> Result<(FoundRows<V>, Evicted<K, V>)> {
        let keys = keys.into();
        self.found_rows(keys.len(), |held, found| {
            self.write(keys, rows.into(), Write::GetOrInsert(ColumnMut::of(held), found.into()))
        })
    }

    /// Likewise, into your own outputs. A table that doesn't evict needs none for that.
    pub fn get_or_insert_into<'a, 'o>(
        &self,
        keys: impl Into<View<'a, K>>,
        rows: impl Into<View<'a, V>>,
        rows_out: impl Into<Output<'o, V>>,
        found_out: impl Into<Output<'o, u8>>,
        evicted_out: Option<EvictedOutput<'_, K, V>>,
    ) -> Result<()> {
        let write = Write::GetOrInsert(ColumnMut::of(rows_out), found_out.into());
        self.table.write(Column::of(keys), Column::of(rows), write, evicted_out.map(|output| output.0))
    }

    /// Erases the keys that are present. Their room is free at once.
    pub fn erase<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<()> {
        self.table.erase(Column::of(keys))
    }

    /// All keys and rows. Waits for their number.
    pub fn export(&self) -> Result<KeyedRows<K, V>> {
        let [keys, rows] = self.table.export()?;
        Ok(KeyedRows { keys: keys.typed(), rows: rows.typed(), width: self.width() })
    }

    /// The number of keys. Waits for the stream.
    pub fn len(&self) -> Result<u64> {
        self.table.len()
    }

    /// Whether there are no keys. Waits for the stream.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Erases all keys, and keeps the memory.
    pub fn clear(&self) -> Result<()> {
        self.table.clear()
    }

    /// Grows now, if it must, so that `additional` more keys fit. A table that evicts needs no room.
    pub fn reserve(&self, additional: u64) -> Result<()> {
        self.table.reserve(additional)
    }

    /// Gives back the memory that its keys don't need, unless it evicts.
    pub fn compact(&self) -> Result<()> {
        self.table.compact()
    }

    /// Waits for the stream.
    ///
    /// # Errors
    /// [`Error::ReplayRefused`](crate::Error::ReplayRefused) if a graph's writes have found no room since the last check.
    pub fn check(&self) -> Result<()> {
        self.table.check()
    }

    /// Waits for the stream.
    pub fn stats(&self) -> Result<Stats> {
        self.table.stats()
    }

    /// Checks the index, and that each row belongs to one key or is free.
    ///
    /// # Errors
    /// [`Error::Corrupt`](crate::Error::Corrupt), naming the first invariant that is broken.
    pub fn validate(&self) -> Result<()> {
        self.table.validate()
    }

    /// `fill` writes all of both outputs, or fails.
    fn found_rows<T>(
        &self,
        len: usize,
        fill: impl FnOnce(&mut Buffer<V>, &mut Buffer<u8>) -> Result<T>,
    ) -> Result<(FoundRows<V>, T)> {
        let (device, width) = (self.device(), self.width());
        // SAFETY: as the callers promise.
        let (mut rows, mut found) = unsafe {
            (
                Buffer::uninitialized(device, len.saturating_mul(width))?,
                Buffer::uninitialized(device, len.div_ceil(8))?,
            )
        };
        let rest = fill(&mut rows, &mut found)?;
        Ok((FoundRows { rows, found: Mask::new(found, len), width }, rest))
    }

    fn write(&self, keys: View<'_, K>, rows: View<'_, V>, write: Write<'_, '_>) -> Result<Evicted<K, V>> {
        let device = self.device();
        // SAFETY: the write sets the count, and `Evicted` reads no more rows than that.
        let room: Option<Result<_>> = self.table.options().evicts.then(|| unsafe {
            Ok((
                KeyedRows::uninitialized(device, keys.len(), self.width())?,
                Buffer::uninitialized(device, 1)?,
            ))
        });
        let mut evicted = Evicted { room: room.transpose()? };
        self.table.write(Column::of(keys), Column::of(rows), write, evicted.columns())?;
        Ok(evicted)
    }
}

impl<K: Key, V: Value> Clone for RowTable<K, V> {
    fn clone(&self) -> Self {
        Self::over(self.table.clone())
    }
}

impl<K: Key, V: Value> fmt::Debug for RowTable<K, V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("RowTable")
            .field("device", self.device())
            .field("width", &self.width())
            .finish_non_exhaustive()
    }
}
