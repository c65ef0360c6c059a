//! A table's state, reads and upkeep. The caller holds a pass: a read one for `&self`, and an exclusive one for `&mut self`.

use std::ffi::c_void;
use std::ptr::{self, null_mut};
use std::sync::Arc;

use bytemuck::Pod;
use lanework_core::raw::Call;
use lanework_core::{Buffer, Device, Mask, Result, Value, Values};
use lanework_hash::Hasher;

use super::Batch;
use super::sizes::Sizes;
use super::storage::Storage;
use crate::builder::Options;
use crate::ffi::{lw_cuckoo_batch, lw_cuckoo_functions};

pub(crate) struct Table<H> {
    pub(super) functions: &'static lw_cuckoo_functions,
    pub(crate) storage: Arc<Storage<H>>,
    pub(super) sizes: Sizes,
    pub(super) books: Books,
}

/// What the host knows without waiting for the device.
#[derive(Clone, Copy, Default)]
pub(super) struct Books {
    /// An upper bound on the keys held.
    pub(super) most_len: u64,
    /// An upper bound on the storage's count of removed keys, and that count when the hints were last exact.
    pub(super) most_removed: u64,
    pub(super) removed_at_tidy: u64,
    pub(super) rehashes: u64,
    pub(super) reseeds: u64,
    /// If a kernel has found no room since the last rehash: an upper bound on the keys held then.
    pub(super) crowded_len: Option<u64>,
    /// The new seeds that were tried at this size, since a scope last found room for everything.
    pub(super) scope_reseeds: u32,
}

impl<H> Clone for Table<H> {
    fn clone(&self) -> Self {
        Self { storage: self.storage.clone(), ..*self }
    }
}

impl<H: Hasher> Table<H> {
    pub(super) fn new(
        device: &Device,
        functions: &'static lw_cuckoo_functions,
        options: Options,
    ) -> Result<Self> {
        let sizes = Sizes::new(functions.bucket_slots, &options)?;
        let storage =
            Storage::new(device, sizes.buckets_for(options.capacity), options.seed, options.eviction_bound)?;
        Ok(Self { functions, storage: Arc::new(storage), sizes, books: Books::default() })
    }

    /// # Safety
    /// `V` has the width of the table's values.
    pub(crate) unsafe fn get<V: Value>(&self, device: &Device, batch: Batch<'_>) -> Result<Values<V>> {
        let (queue, mut values) = (Call::new(device, "cuckoo")?, null_mut());
        let validity = self.look_up(&queue, batch, Some(&mut values))?;
        // SAFETY: the lookup writes a value of this width for each key.
        Ok(Values::new(unsafe { queue.adopt(values, batch.len()) }, validity))
    }

    pub(crate) fn contains(&self, device: &Device, batch: Batch<'_>) -> Result<Mask> {
        Ok(Mask::new(self.look_up(&Call::new(device, "cuckoo")?, batch, None)?, batch.len()))
    }

    fn look_up(
        &self,
        queue: &Call<'_>,
        batch: Batch<'_>,
        values: Option<&mut *mut c_void>,
    ) -> Result<Buffer<u8>> {
        let (table, values, mut validity) =
            (self.storage.device_ref(), values.map_or(null_mut(), ptr::from_mut), null_mut());
        // SAFETY: no writer runs, the batch is readable, and the call writes a bit for each key.
        unsafe {
            queue.run(|raw| {
                self.functions.get.unwrap()(raw, table.as_ptr(), &batch.raw, values, &mut validity)
            })?;
            Ok(queue.adopt(validity, batch.len().div_ceil(8)))
        }
    }

    /// The keys and values, in `queue`'s scratch memory. Waits for their number.
    pub(super) fn export_raw(&self, queue: &Call<'_>) -> Result<lw_cuckoo_batch> {
        let (table, count) = (self.storage.device_ref(), self.storage.len(queue.device())?);
        let (mut keys, mut values) = (null_mut(), null_mut());
        // SAFETY: no writer runs.
        unsafe {
            queue.run(|raw| {
                self.functions.export_pairs.unwrap()(raw, table.as_ptr(), count, &mut keys, &mut values)
            })
        }?;
        Ok(lw_cuckoo_batch { keys, values, count, ..Default::default() })
    }

    /// The keys, and the values unless this is a set.
    ///
    /// # Safety
    /// The types have the table's widths.
    pub(crate) unsafe fn export<K: Pod, V: Pod>(
        &self,
        device: &Device,
    ) -> Result<(Buffer<K>, Option<Buffer<V>>)> {
        let queue = Call::new(device, "cuckoo")?;
        let lw_cuckoo_batch { keys, values, count, .. } = self.export_raw(&queue)?;
        // SAFETY: the export fills both columns.
        unsafe {
            Ok((
                queue.adopt(keys, count as usize),
                (!values.is_null()).then(|| queue.adopt(values, count as usize)),
            ))
        }
    }

    /// Erases leave hints that no key needs, and keys away from homes that have room.
    pub(super) fn may_need_tidying(&self) -> bool {
        self.books.most_removed.saturating_sub(self.books.removed_at_tidy) > (self.slots() / 4).max(64)
    }

    pub(super) fn tidy_if_due(&mut self, device: &Device) -> Result<()> {
        if self.may_need_tidying() {
            self.recount(device)?;
        }
        if self.may_need_tidying() {
            let table = self.storage.device_ref();
            // SAFETY: the pass is exclusive.
            unsafe {
                Call::new(device, "cuckoo")?.run(|queue| self.functions.tidy.unwrap()(queue, table.as_ptr()))
            }?;
            self.books.removed_at_tidy = self.books.most_removed;
        }
        Ok(())
    }

    pub(crate) fn clear(&mut self, device: &Device) -> Result<()> {
        // SAFETY: the pass is exclusive.
        unsafe { self.storage.clear(device) }?;
        self.books = Books { most_len: 0, most_removed: 0, removed_at_tidy: 0, ..self.books };
        Ok(())
    }

    /// Makes the books' bounds exact, and returns the number of keys.
    pub(super) fn recount(&mut self, device: &Device) -> Result<u64> {
        let counts = self.storage.counts(device)?;
        (self.books.most_len, self.books.most_removed) = (counts.added - counts.removed, counts.removed);
        Ok(self.books.most_len)
    }

    pub(super) fn slots(&self) -> u64 {
        self.sizes.slots(self.storage.bucket_count)
    }

    pub(super) fn capacity(&self) -> u64 {
        self.sizes.capacity(self.storage.bucket_count)
    }
}
