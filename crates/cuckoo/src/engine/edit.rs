//! A table's batched writes. The caller holds an exclusive pass.

use std::ffi::c_void;
use std::ptr::null_mut;

use lanework_core::raw::Call;
use lanework_core::raw::ffi::{lw_failure, lw_queue};
use lanework_core::{Buffer, Device, Error, Mask, Result, Value};
use lanework_hash::Hasher;

use super::{Batch, CuckooRef, Rule, Table};
use crate::ffi::{lw_cuckoo_batch, lw_cuckoo_editor};
use crate::inserted::Inserted;

type EditFn =
    unsafe extern "C" fn(*const lw_queue, *mut lw_cuckoo_editor, *const lw_cuckoo_batch) -> lw_failure;

/// What C++'s `make_room` callback works on.
struct Edit<'a, H: Hasher> {
    table: &'a mut Table<H>,
    device: &'a Device,
    current: CuckooRef<H>,
    reseeds: u32,
    cause: Option<Error>,
}

unsafe extern "C" fn make_room<H: Hasher>(owner: *mut c_void) -> u32 {
    // SAFETY: `apply` passes its own `Edit`, and leaves it alone until C++ returns.
    let edit = unsafe { &mut *owner.cast::<Edit<'_, H>>() };
    let len = edit.table.recount(edit.device);
    edit.cause = len.and_then(|len| edit.table.relieve(edit.device, len, &mut edit.reseeds)).err();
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
        match unsafe { Call::new(device, "cuckoo")?.run(|queue| function(queue, editor, &batch.raw)) } {
            Err(Error::OutOfMemory { .. }) if (editor.has_begun, editor.may_partition) == (0, 1) => {
                editor.may_partition = 0
            }
            outcome => return outcome,
        }
    }
}

impl<H: Hasher> Table<H> {
    pub(crate) fn write(&mut self, device: &Device, batch: Batch<'_>, rule: Rule) -> Result<()> {
        // A write that runs out of memory needs this to say what it skipped.
        // SAFETY: it is read only after the lookup below has filled it.
        let mut held = unsafe { Buffer::<u32>::uninitialized(device, batch.len().div_ceil(32)) }?;
        let Some(cause) = self.apply(device, batch, rule, null_mut())? else { return Ok(()) };

        // A key is either there with all of its elements applied, or absent with none.
        let (table, mut bits) = (self.storage.device_ref(), held.as_mut_ptr()?.cast());
        // SAFETY: the batch is readable, and `held` has a bit for each element.
        unsafe {
            Call::new(device, "cuckoo")?.run(|queue| {
                self.functions.get.unwrap()(queue, table.as_ptr(), &batch.raw, null_mut(), &mut bits)
            })
        }?;
        let held = held.to_vec()?;
        let skipped = (0..batch.raw.count).filter(|i| held[*i as usize / 32] >> (i % 32) & 1 == 0).collect();
        Err(Error::PartlyApplied { skipped, cause: Box::new(cause) })
    }

    /// Adds the absent keys, and has `report` make the result from the elements that did so. On any failure it takes them
    /// out again, as the caller could never learn which ones they were.
    pub(crate) fn add_absent<T>(
        &mut self,
        device: &Device,
        batch: Batch<'_>,
        report: impl FnOnce(&Self, Mask) -> Result<T>,
    ) -> Result<T> {
        let mut flags = Buffer::<u8>::zeroed(device, batch.len())?;
        let is_new = flags.as_mut_ptr()?;
        let outcome = self
            .apply(device, batch, Rule::KEEP, is_new)
            .and_then(|cause| cause.map_or_else(|| report(self, self.mask_of(device, &flags)?), Err));
        if outcome.is_err() {
            self.erase_chosen(device, batch, is_new)?;
        }
        outcome
    }

    /// `add_absent`, which also reports the value that each key then has.
    ///
    /// # Safety
    /// `V` has the width of the table's values.
    pub(crate) unsafe fn add_absent_pairs<V: Value>(
        &mut self,
        device: &Device,
        batch: Batch<'_>,
    ) -> Result<Inserted<V>> {
        self.add_absent(device, batch, |table, is_new| {
            // SAFETY: the caller vouches for the width.
            Ok(Inserted { is_new, held: unsafe { table.get(device, batch) }? })
        })
    }

    pub(crate) fn erase(&mut self, device: &Device, batch: Batch<'_>) -> Result<()> {
        self.erase_chosen(device, batch, null_mut())
    }

    /// Returns why some keys found no room, if so. `is_new` is null, or a zero for each element.
    fn apply(
        &mut self,
        device: &Device,
        batch: Batch<'_>,
        rule: Rule,
        is_new: *mut u8,
    ) -> Result<Option<Error>> {
        if batch.len() == 0 {
            return Ok(None);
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
            is_new,
            is_empty,
            ..Default::default()
        };
        // SAFETY: the pass is exclusive, and `edit` outlives the call.
        let outcome = unsafe { run_edit(device, write, &mut editor, batch) };
        let cause = edit.cause.filter(|_| editor.is_partial != 0);
        self.books.most_len += batch.raw.count;
        outcome?;
        if cause.is_none() {
            self.grow_to_hold(device, 0)?;
        }
        Ok(cause)
    }

    /// `chosen` is null for all elements, or a flag for each.
    fn erase_chosen(&mut self, device: &Device, batch: Batch<'_>, chosen: *mut u8) -> Result<()> {
        let table = self.storage.device_ref();
        let mut editor = lw_cuckoo_editor { table: table.as_ptr(), is_new: chosen, ..Default::default() };
        // SAFETY: the pass is exclusive, and an erase makes no room.
        unsafe { run_edit(device, self.functions.erase.unwrap(), &mut editor, batch) }?;
        self.books.most_removed += batch.raw.count;
        self.tidy_if_due(device)
    }

    fn mask_of(&self, device: &Device, flags: &Buffer<u8>) -> Result<Mask> {
        let (queue, mut bitmap) = (Call::new(device, "cuckoo")?, null_mut());
        // SAFETY: the call reads each flag, and writes a bit for it.
        unsafe {
            queue.run(|raw| {
                self.functions.pack_flags.unwrap()(raw, flags.as_ptr(), flags.len() as u64, &mut bitmap)
            })?;
            Ok(Mask::new(queue.adopt(bitmap, flags.len().div_ceil(8)), flags.len()))
        }
    }
}
