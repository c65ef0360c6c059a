//! A table's batched calls. The caller holds a pass: a read one for `&self`, and an exclusive one for `&mut self`.

use std::ffi::c_void;
use std::ptr::{self, null_mut};
use std::sync::Arc;

use bytemuck::Pod;
use lanework_core::raw::Queue;
use lanework_core::raw::ffi::{lw_failure, lw_queue};
use lanework_core::{Buffer, Device, Error, Mask, Result, Value, Values};
use lanework_hash::Hasher;

use super::sizes::Sizes;
use super::storage::Storage;
use super::{Batch, CuckooRef, Rule};
use crate::builder::Options;
use crate::ffi::{lw_cuckoo_batch, lw_cuckoo_editor, lw_cuckoo_functions};

pub(super) type EditFn =
    unsafe extern "C" fn(*const lw_queue, *mut lw_cuckoo_editor, *const lw_cuckoo_batch) -> lw_failure;

pub(crate) struct Table<H> {
    pub(super) functions: &'static lw_cuckoo_functions,
    pub(crate) storage: Arc<Storage<H>>,
    pub(super) sizes: Sizes,
    pub(super) eviction_bound: u32,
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
    /// Whether a kernel has found no room since the last rehash.
    pub(super) is_crowded: bool,
}

impl<H> Clone for Table<H> {
    fn clone(&self) -> Self {
        Self { storage: self.storage.clone(), ..*self }
    }
}

/// What C++'s `make_room` callback works on.
struct Edit<'a, H: Hasher> {
    table: &'a mut Table<H>,
    device: &'a Device,
    current: CuckooRef<H>,
    reseeds: u32,
    cause: Option<Error>,
}

unsafe extern "C" fn make_room<H: Hasher>(owner: *mut c_void) -> u32 {
    // SAFETY: `write` passes its own `Edit`, and leaves it alone until C++ returns.
    let edit = unsafe { &mut *owner.cast::<Edit<'_, H>>() };
    edit.cause = edit.table.relieve(edit.device, &mut edit.reseeds).err();
    edit.current = edit.table.storage.device_ref();
    edit.cause.is_none().into()
}

/// Runs a write or an erase, without partitioning if there is no memory for that.
///
/// # Safety
/// The editor is complete, and the caller has its table to itself.
pub(super) unsafe fn run_edit(
    device: &Device,
    function: EditFn,
    editor: &mut lw_cuckoo_editor,
    batch: Batch<'_>,
) -> Result<()> {
    editor.may_partition = 1;
    loop {
        // SAFETY: the batch's columns are readable, and the caller vouches for the rest.
        match unsafe { Queue::new(device).call(|queue| function(queue, editor, &batch.raw)) } {
            Err(Error::OutOfMemory { .. }) if (editor.has_begun, editor.may_partition) == (0, 1) => {
                editor.may_partition = 0
            }
            outcome => return outcome,
        }
    }
}

impl<H: Hasher> Table<H> {
    pub(super) fn new(
        device: &Device,
        functions: &'static lw_cuckoo_functions,
        options: Options,
    ) -> Result<Self> {
        let (sizes, eviction_bound) = (Sizes::new(functions.bucket_slots, &options)?, options.eviction_bound);
        let storage =
            Storage::new(device, sizes.buckets_for(options.capacity), options.seed, eviction_bound)?;
        Ok(Self { functions, storage: Arc::new(storage), sizes, eviction_bound, books: Books::default() })
    }

    /// # Safety
    /// `V` has the width of the table's values.
    pub(crate) unsafe fn get<V: Value>(&self, device: &Device, batch: Batch<'_>) -> Result<Values<V>> {
        let (queue, mut values) = (Queue::new(device), null_mut());
        let validity = self.look_up(&queue, batch, Some(&mut values))?;
        // SAFETY: the lookup writes a value of this width for each key.
        Ok(Values::new(unsafe { queue.adopt(values, batch.len()) }, validity))
    }

    pub(crate) fn contains(&self, device: &Device, batch: Batch<'_>) -> Result<Mask> {
        Ok(Mask::new(self.look_up(&Queue::new(device), batch, None)?, batch.len()))
    }

    fn look_up(
        &self,
        queue: &Queue<'_>,
        batch: Batch<'_>,
        values: Option<&mut *mut c_void>,
    ) -> Result<Buffer<u8>> {
        let (table, values, mut validity) =
            (self.storage.device_ref(), values.map_or(null_mut(), ptr::from_mut), null_mut());
        // SAFETY: no writer runs, the batch is readable, and the call writes a bit for each key.
        unsafe {
            queue.call(|raw| {
                self.functions.get.unwrap()(raw, table.as_ptr(), &batch.raw, values, &mut validity)
            })?;
            Ok(queue.adopt(validity, batch.len().div_ceil(8)))
        }
    }

    /// The keys and values, in `queue`'s scratch memory. Waits for their number.
    pub(super) fn export_raw(&self, queue: &Queue<'_>) -> Result<lw_cuckoo_batch> {
        let (table, count) = (self.storage.device_ref(), self.storage.len(queue.device())?);
        let (mut keys, mut values) = (null_mut(), null_mut());
        // SAFETY: no writer runs.
        unsafe {
            queue.call(|raw| {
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
        let queue = Queue::new(device);
        let lw_cuckoo_batch { keys, values, count, .. } = self.export_raw(&queue)?;
        // SAFETY: the export fills both columns.
        unsafe {
            Ok((
                queue.adopt(keys, count as usize),
                (!values.is_null()).then(|| queue.adopt(values, count as usize)),
            ))
        }
    }

    /// Like `write`, and says which elements added their keys.
    pub(crate) fn write_reporting(&mut self, device: &Device, batch: Batch<'_>, rule: Rule) -> Result<Mask> {
        let (mut flags, queue, mut bitmap) =
            (Buffer::<u8>::zeroed(device, batch.len())?, Queue::new(device), null_mut());
        self.write_flagging(device, batch, rule, Some(&mut flags))?;
        // SAFETY: the call reads each flag, and writes a bit for it.
        unsafe {
            queue.call(|raw| {
                self.functions.pack_flags.unwrap()(raw, flags.as_ptr(), batch.raw.count, &mut bitmap)
            })?;
            Ok(Mask::new(queue.adopt(bitmap, batch.len().div_ceil(8)), batch.len()))
        }
    }

    pub(crate) fn write(&mut self, device: &Device, batch: Batch<'_>, rule: Rule) -> Result<()> {
        self.write_flagging(device, batch, rule, None)
    }

    fn write_flagging(
        &mut self,
        device: &Device,
        batch: Batch<'_>,
        rule: Rule,
        is_new: Option<&mut Buffer<u8>>,
    ) -> Result<()> {
        if batch.len() == 0 {
            return Ok(());
        }
        self.grow_for(device, batch)?;
        let (write, is_empty) = (self.functions.write.unwrap(), (self.books.most_len == 0).into());
        let mut edit =
            Edit { current: self.storage.device_ref(), table: self, device, reseeds: 0, cause: None };
        let owner = &raw mut edit;
        let mut editor = lw_cuckoo_editor {
            // SAFETY: this is only the address of a field of a live local.
            table: unsafe { &raw const (*owner).current }.cast(),
            make_room: Some(make_room::<H>),
            owner: owner.cast(),
            rule: rule.0,
            is_new: is_new.map_or(Ok(null_mut()), Buffer::as_mut_ptr)?,
            is_empty,
            ..Default::default()
        };
        // SAFETY: the pass is exclusive, and `edit` outlives the call.
        let outcome = unsafe { run_edit(device, write, &mut editor, batch) };
        let cause = edit.cause.filter(|_| editor.is_partial != 0);
        self.books.most_len += batch.raw.count;
        outcome?;
        let Some(cause) = cause else { return self.grow_to_hold(device, 0) };
        // A key is either there with all of its elements applied, or absent with none.
        let held = self.contains(device, batch)?.to_vec()?;
        let skipped =
            (0..).zip(held).filter_map(|(position, is_held)| (!is_held).then_some(position)).collect();
        Err(Error::PartlyApplied { skipped, cause: Box::new(cause) })
    }

    pub(crate) fn erase(&mut self, device: &Device, batch: Batch<'_>) -> Result<()> {
        let table = self.storage.device_ref();
        let mut editor = lw_cuckoo_editor { table: table.as_ptr(), ..Default::default() };
        // SAFETY: the pass is exclusive, and an erase makes no room.
        unsafe { run_edit(device, self.functions.erase.unwrap(), &mut editor, batch) }?;
        self.books.most_removed += batch.raw.count;
        self.tidy_if_due(device)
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
            unsafe { Queue::new(device).call(|queue| self.functions.tidy.unwrap()(queue, table.as_ptr())) }?;
            self.books.removed_at_tidy = self.books.most_removed;
        }
        Ok(())
    }

    pub(crate) fn clear(&mut self, device: &Device) -> Result<()> {
        // SAFETY: the pass is exclusive.
        unsafe { self.storage.clear(device) }?;
        self.books = Books { rehashes: self.books.rehashes, reseeds: self.books.reseeds, ..Books::default() };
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
