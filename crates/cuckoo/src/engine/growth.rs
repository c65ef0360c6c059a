//! When a table changes its size or its seed. The old storage stays until the new one holds every key.

use std::ffi::c_void;
use std::sync::Arc;

use lanework_core::raw::Call;
use lanework_core::{Buffer, Device, Error, Result};
use lanework_hash::{Hasher, Mixer};

use super::edit::run_edit;
use super::storage::Storage;
use super::table::Books;
use super::{Batch, Rule, Table};
use crate::ffi::{LW_CUCKOO_SKETCH_REGISTERS, lw_cuckoo_editor};

#[derive(Clone, Copy)]
struct Layout {
    buckets: u64,
    seed: u64,
}

extern "C" fn make_no_room(_: *mut c_void) -> u32 {
    0
}

/// HyperLogLog's estimate, within about 3%. A register has a bit for each rank that it saw.
fn distinct_keys(registers: &[u32]) -> f64 {
    let count = registers.len() as f64;
    let sum: f64 = registers.iter().map(|&ranks| (f64::from(ranks.leading_zeros()) - 32.0).exp2()).sum();
    let (estimate, unused) =
        (0.72 * count * count / sum, registers.iter().filter(|&&ranks| ranks == 0).count());
    if estimate < 2.5 * count && unused > 0 { count * (count / unused as f64).ln() } else { estimate }
}

impl<H: Hasher> Table<H> {
    pub(super) fn can_grow(&self) -> bool {
        self.storage.bucket_count < self.sizes.most
    }

    /// Whether this many more keys could pass the maximum load.
    pub(super) fn may_outgrow(&self, additional: u64) -> bool {
        self.can_grow() && self.books.most_len.saturating_add(additional) > self.capacity()
    }

    /// Grows for a batch's new keys. Its length would be far too many for updates and for a group-by.
    pub(super) fn grow_for(&mut self, device: &Device, batch: Batch<'_>) -> Result<()> {
        let count = batch.raw.count;
        // A small batch can pass the maximum load for a moment. The table grows afterwards.
        if count <= self.capacity() / 64 || !self.may_outgrow(count) {
            return Ok(());
        }
        self.recount(device)?;
        if !self.may_outgrow(count) {
            return Ok(());
        }
        let mut registers = Buffer::<u32>::zeroed(device, LW_CUCKOO_SKETCH_REGISTERS as usize)?;
        let (table, out, sketch) =
            (self.storage.device_ref(), registers.as_mut_ptr()?, self.functions.sketch_absent.unwrap());
        // SAFETY: no writer runs, the batch is readable, and the registers are zeroed.
        unsafe { Call::new(device, "cuckoo")?.run(|queue| sketch(queue, table.as_ptr(), &batch.raw, out)) }?;
        let estimate = (1.15 * distinct_keys(&registers.to_vec()?)).ceil() as u64;
        self.grow_to_hold(device, estimate.min(count))
    }

    /// Grows as far as memory allows. The keys may well fit without that.
    pub(super) fn grow_to_hold(&mut self, device: &Device, additional: u64) -> Result<()> {
        if self.may_outgrow(additional) {
            self.recount(device)?;
        }
        if !self.may_outgrow(additional) {
            return Ok(());
        }
        let buckets =
            self.sizes.grown(self.storage.bucket_count, self.books.most_len.saturating_add(additional));
        self.resize(device, buckets).or_else(unless_for_room)
    }

    pub(crate) fn reserve(&mut self, device: &Device, additional: u64) -> Result<()> {
        let len = self.recount(device)?;
        let (wanted, buckets) = (len.saturating_add(additional), self.storage.bucket_count);
        match self.sizes.buckets_for(wanted) {
            needed if needed <= buckets => Ok(()),
            needed if needed > self.sizes.most => Err(self.sizes.limit_error()),
            needed if len == 0 => self.resize(device, needed),
            needed => self.resize(device, self.sizes.grown(buckets, wanted)).or_else(|error| match error {
                Error::OutOfMemory { .. } => self.resize(device, needed),
                _ => Err(error),
            }),
        }
    }

    pub(crate) fn shrink(&mut self, device: &Device) -> Result<()> {
        let (len, buckets) = (self.recount(device)?, self.storage.bucket_count);
        match self.sizes.buckets_for(len) {
            needed if needed >= buckets => Ok(()),
            needed => {
                // If the keys can't be placed, the table must not end up larger than it was.
                let most = std::mem::replace(&mut self.sizes.most, buckets);
                let outcome = self.resize(device, needed);
                self.sizes.most = most;
                outcome
            }
        }
    }

    /// After a placement failed among `len` keys. `reseeds` counts the new seeds that the caller has tried at this size.
    pub(super) fn relieve(&mut self, device: &Device, len: u64, reseeds: &mut u32) -> Result<()> {
        let layout = self.next_layout(
            Layout { buckets: self.storage.bucket_count, seed: self.storage.seed },
            len,
            reseeds,
        )?;
        self.rehash(device, layout, reseeds)
    }

    fn resize(&mut self, device: &Device, buckets: u64) -> Result<()> {
        self.rehash(device, Layout { buckets, seed: self.storage.seed }, &mut 0)
    }

    /// What to try when `len` keys and some more don't fit a layout.
    fn next_layout(&self, failed: Layout, len: u64, reseeds: &mut u32) -> Result<Layout> {
        let (slots, can_grow) = (self.sizes.slots(failed.buckets), failed.buckets < self.sizes.most);
        let load = len as f64 / slots as f64;
        // Well-hashed keys always find room below this load, so growing would only waste memory.
        let is_roomy =
            slots >= 1 << 12 && load < if self.storage.eviction_bound >= 16 { 0.5 } else { 1.0 / 64.0 };
        // Near its maximum load a table would soon grow anyway. Past 0.96, no seed is likely to help.
        let (most_reseeds, worthwhile_below) =
            if can_grow { (2, 0.9 * self.sizes.max_load) } else { (4, 0.96) };
        if *reseeds < most_reseeds && (is_roomy || load < worthwhile_below) {
            *reseeds += 1;
            Ok(Layout { seed: Mixer::default().hash(failed.seed), ..failed })
        } else if is_roomy {
            Err(Error::InvalidInput(
                "too many keys have the same hash, and new seeds don't tell them apart".into(),
            ))
        } else if can_grow {
            *reseeds = 0;
            Ok(Layout { buckets: self.sizes.grown(failed.buckets, 0), ..failed })
        } else {
            Err(self.sizes.limit_error())
        }
    }

    fn rehash(&mut self, device: &Device, mut layout: Layout, reseeds: &mut u32) -> Result<()> {
        // This is likelier to fail than the export, and fails sooner.
        let mut storage =
            Storage::<H>::new(device, layout.buckets, layout.seed, self.storage.eviction_bound)?;
        let queue = Call::new(device, "cuckoo")?;
        // SAFETY: the columns are the table's own, and the queue keeps them. With no outside keys, rows all differ.
        let pairs = unsafe { Batch::from_raw(self.export_raw(&queue)?) };
        loop {
            let table = storage.device_ref();
            let mut editor = lw_cuckoo_editor {
                table: table.as_ptr(),
                make_room: Some(make_no_room),
                rule: Rule::KEEP.0,
                is_empty: 1,
                ..Default::default()
            };
            // SAFETY: nobody else knows this storage.
            unsafe { run_edit(device, self.functions.write.unwrap(), &mut editor, pairs) }?;
            if editor.is_partial == 0 {
                break;
            }
            layout = self.next_layout(layout, pairs.raw.count, reseeds)?;
            drop(storage);
            storage = Storage::new(device, layout.buckets, layout.seed, self.storage.eviction_bound)?;
        }
        // The old storage may belong to another stream, which would free it at once.
        device.synchronize()?;
        let reseeds = self.books.reseeds + u64::from(storage.seed != self.storage.seed);
        self.books = Books {
            most_len: pairs.raw.count,
            rehashes: self.books.rehashes + 1,
            reseeds,
            ..Books::default()
        };
        self.storage = Arc::new(storage);
        Ok(())
    }
}

/// Passes on an error, unless it only means that the table must stay as it is.
pub(super) fn unless_for_room(error: Error) -> Result<()> {
    if error.is_lack_of_room() || matches!(error, Error::InvalidInput(_)) { Ok(()) } else { Err(error) }
}
