//! Results. Rows lie end to end, and stay on the device until `to_vec`, which waits for them.

use std::marker::PhantomData;

use lanework_core::raw::ColumnMut;
use lanework_core::{Buffer, Device, Key, Mask, Output, Result, Value, View};

use crate::raw::EvictedColumns;

/// A row for each query, and whether its key was there.
#[derive(Debug)]
pub struct FoundRows<V> {
    pub(crate) rows: Buffer<V>,
    pub(crate) found: Mask,
    pub(crate) width: usize,
}

impl<V: Value> FoundRows<V> {
    /// The rows. After a `get`, an absent key has zeroes.
    pub fn rows(&self) -> &Buffer<V> {
        &self.rows
    }

    /// Whether each key was in the table before the call.
    pub fn found(&self) -> &Mask {
        &self.found
    }

    /// Copies the rows of the keys that were found to the host.
    pub fn to_vec(&self) -> Result<Vec<Option<Vec<V>>>> {
        let (rows, found) = (self.rows.to_vec()?, self.found.to_vec()?);
        Ok(rows.chunks(self.width).zip(found).map(|(row, found)| found.then(|| row.to_vec())).collect())
    }
}

/// Keys and their rows, in no particular order.
#[derive(Debug)]
pub struct KeyedRows<K, V> {
    pub(crate) keys: Buffer<K>,
    pub(crate) rows: Buffer<V>,
    pub(crate) width: usize,
}

impl<K: Key, V: Value> KeyedRows<K, V> {
    /// The keys.
    pub fn keys(&self) -> &Buffer<K> {
        &self.keys
    }

    /// Their rows.
    pub fn rows(&self) -> &Buffer<V> {
        &self.rows
    }

    /// Copies both to the host.
    pub fn to_vec(&self) -> Result<Vec<(K, Vec<V>)>> {
        self.first_to_vec(self.keys.len())
    }

    /// # Safety
    /// Nothing reads an element that a call hasn't written.
    pub(crate) unsafe fn uninitialized(device: &Device, len: usize, width: usize) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            Ok(Self {
                keys: Buffer::uninitialized(device, len)?,
                rows: Buffer::uninitialized(device, len.saturating_mul(width))?,
                width,
            })
        }
    }

    fn first_to_vec(&self, len: usize) -> Result<Vec<(K, Vec<V>)>> {
        let device = self.keys.device();
        let (keys, rows) =
            (self.keys.slice(..len).to_vec(device)?, self.rows.slice(..len * self.width).to_vec(device)?);
        Ok(keys.into_iter().zip(rows.chunks(self.width).map(<[V]>::to_vec)).collect())
    }
}

/// The keys that a write evicted, with their rows as they were. Only the device knows how many there are, so each method waits for
/// the stream, unless the table doesn't evict.
#[derive(Debug)]
pub struct Evicted<K, V> {
    /// With room for the whole batch, and the count of those that are written.
    pub(crate) room: Option<(KeyedRows<K, V>, Buffer<u64>)>,
}

impl<K: Key, V: Value> Evicted<K, V> {
    /// How many.
    pub fn len(&self) -> Result<usize> {
        self.room.as_ref().map_or(Ok(0), |(_, count)| Ok(count.to_vec()?[0] as usize))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// The keys and their rows, on the device, as the inputs of another call.
    pub fn views(&self) -> Result<(View<'_, K>, View<'_, V>)> {
        let Some((all, _)) = &self.room else { return Ok(((&[]).into(), (&[]).into())) };
        self.len().map(|len| (all.keys.slice(..len), all.rows.slice(..len * all.width)))
    }

    /// Copies them to the host.
    pub fn to_vec(&self) -> Result<Vec<(K, Vec<V>)>> {
        self.room.as_ref().map_or(Ok(Vec::new()), |(all, _)| all.first_to_vec(self.len()?))
    }

    pub(crate) fn columns(&mut self) -> Option<EvictedColumns<'_>> {
        let (all, count) = self.room.as_mut()?;
        Some(EvictedOutput::new(&mut all.keys, &mut all.rows, count).0)
    }
}

/// Your own memory for what a write evicts.
#[derive(Debug)]
pub struct EvictedOutput<'a, K, V>(pub(crate) EvictedColumns<'a>, PhantomData<(K, V)>);

impl<'a, K: Key, V: Value> EvictedOutput<'a, K, V> {
    /// `keys` and `rows` have room for as many as the batch has. `count` gets one number, which says how many are written.
    pub fn new(
        keys: impl Into<Output<'a, K>>,
        rows: impl Into<Output<'a, V>>,
        count: impl Into<Output<'a, u64>>,
    ) -> Self {
        Self(
            EvictedColumns { keys: ColumnMut::of(keys), rows: ColumnMut::of(rows), count: count.into() },
            PhantomData,
        )
    }
}
