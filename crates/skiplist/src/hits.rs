//! A read finds entries, and then takes the columns that it wants from them.

use std::ptr;

use bytemuck::Pod;
use lanework_core::raw::ffi::{lw_byte_strings, lw_failure, lw_key_order, lw_queue};
use lanework_core::raw::{Call, PerBackend, check_length};
use lanework_core::{
    Buffer, ByteStringBuffer, ByteStrings, Device, Key, Mask, Result, Value, Values, View, per_backend,
};
use lanework_slab::Allocator;

use crate::engine::{Engine, check_count};
use crate::ffi::{self, lw_skiplist_column_batch, lw_skiplist_hit, lw_skiplist_keys, lw_skiplist_scan_batch};

/// Above every sequence number.
pub(crate) const NOW: u64 = u64::MAX >> 1;

/// A column of keys, of the kind that its list has.
pub(crate) trait Keys {
    fn lend<T>(&self, device: &Device, launch: impl FnOnce(lw_skiplist_keys) -> Result<T>) -> Result<T>;
}

impl<K: Key> Keys for View<'_, K> {
    fn lend<T>(&self, device: &Device, launch: impl FnOnce(lw_skiplist_keys) -> Result<T>) -> Result<T> {
        let keys = self.resident_on(device)?;
        let strings = lw_byte_strings {
            bytes: keys.as_ptr() as u64,
            offsets: 0,
            width: size_of::<K>() as u64,
            count: keys.len() as u64,
        };
        launch(lw_skiplist_keys { strings, order: K::ORDER })
    }
}

impl Keys for ByteStrings<'_> {
    fn lend<T>(&self, device: &Device, launch: impl FnOnce(lw_skiplist_keys) -> Result<T>) -> Result<T> {
        ByteStrings::lend(self, device, |strings| {
            launch(lw_skiplist_keys { strings: bytemuck::cast(strings), order: lw_key_order::default() })
        })
    }
}

/// They exist only in the read phase. The caller of `seek` or `scan` vouches that it asks only for columns that the list has.
pub(crate) struct Hits<'a> {
    hits: Buffer<lw_skiplist_hit>,
    device: &'a Device,
    arena: u64,
}

impl<A: Allocator> Engine<A> {
    /// # Safety
    /// The keys, and the columns that `take` asks for, are of this list's kind.
    pub(crate) unsafe fn seek<T>(
        &self,
        keys: &impl Keys,
        how: u32,
        sequence: u64,
        take: impl FnOnce(Hits<'_>) -> Result<T>,
    ) -> Result<T> {
        let (device, seek) = (self.device(), self.functions().seek.unwrap());
        keys.lend(device, |keys| {
            // SAFETY: no writer runs, and the call writes a hit for each key.
            self.read(|list| unsafe {
                let mut hits = Buffer::uninitialized(device, keys.strings.count as usize)?;
                let out = hits.as_mut_ptr()?;
                Call::new(device, "skiplist")?
                    .run(|queue| seek(queue, list.as_ptr(), &keys, how, sequence.min(NOW), out))?;
                take(Hits { hits, device, arena: list.arena() })
            })
        })
    }

    /// `take` also gets each scan's offset.
    ///
    /// # Safety
    /// As for `seek`. Only a memtable has prefixes.
    pub(crate) unsafe fn scan<T>(
        &self,
        [from, to]: [Option<&lw_skiplist_keys>; 2],
        (versions, sequence): (u32, u64),
        take: impl FnOnce(Buffer<u64>, Hits<'_>) -> Result<T>,
    ) -> Result<T> {
        let (device, scan) = (self.device(), self.functions().scan.unwrap());
        let count = check_count(from.map_or(1, |from| from.strings.count))? as usize;
        check_length("ends", to.map(|to| to.strings.count as usize), count)?;
        let [from, to] = [from, to].map(|keys| keys.map_or(ptr::null(), ptr::from_ref));
        let (queue, mut batch) = (
            Call::new(device, "skiplist")?,
            lw_skiplist_scan_batch { from, to, versions, sequence, ..Default::default() },
        );
        // SAFETY: no writer runs, and the call fills the offsets and the hits.
        self.read(|list| unsafe {
            queue.run(|queue| scan(queue, list.as_ptr(), &mut batch))?;
            let hits =
                Hits { hits: queue.adopt(batch.hits, batch.count as usize), device, arena: list.arena() };
            take(queue.adopt(batch.offsets, count + 1), hits)
        })
    }

    /// # Safety
    /// As for `seek`.
    pub(crate) unsafe fn scan_ranges<K: Keys, T>(
        &self,
        from: &K,
        to: &K,
        view: (u32, u64),
        take: impl FnOnce(Buffer<u64>, Hits<'_>) -> Result<T>,
    ) -> Result<T> {
        from.lend(self.device(), |from| {
            // SAFETY: the caller vouches for the kinds.
            to.lend(self.device(), |to| unsafe { self.scan([Some(&from), Some(&to)], view, take) })
        })
    }
}

impl Hits<'_> {
    pub(crate) fn found(&self) -> Result<Mask> {
        Ok(Mask::new(self.validity()?, self.hits.len()))
    }

    pub(crate) fn keys<K: Key>(&self) -> Result<Buffer<K>> {
        self.array(ffi::LW_COLUMN_KEYS, K::ORDER, self.hits.len())
    }

    pub(crate) fn values<V: Value>(&self) -> Result<Buffer<V>> {
        self.array(ffi::LW_COLUMN_VALUES, V::ORDER, self.hits.len())
    }

    pub(crate) fn optional_values<V: Value>(&self) -> Result<Values<V>> {
        Ok(Values::new(self.values()?, self.validity()?))
    }

    pub(crate) fn key_strings(&self) -> Result<ByteStringBuffer> {
        self.strings(ffi::LW_COLUMN_KEY_STRINGS)
    }

    pub(crate) fn payloads(&self) -> Result<ByteStringBuffer> {
        self.strings(ffi::LW_COLUMN_PAYLOADS)
    }

    fn validity(&self) -> Result<Buffer<u8>> {
        self.array(ffi::LW_COLUMN_FOUND, lw_key_order::default(), self.hits.len().div_ceil(8))
    }

    fn array<T: Pod>(&self, column: u32, order: lw_key_order, len: usize) -> Result<Buffer<T>> {
        let (queue, batch) = self.column(column, order, size_of::<T>())?;
        // SAFETY: the call filled this many.
        Ok(unsafe { queue.adopt(batch.data, len) })
    }

    fn strings(&self, column: u32) -> Result<ByteStringBuffer> {
        let (queue, batch) = self.column(column, lw_key_order::default(), 0)?;
        // SAFETY: the call filled the bytes, and their offsets.
        Ok(unsafe {
            ByteStringBuffer::from_parts(
                queue.adopt(batch.offsets, self.hits.len() + 1),
                queue.adopt(batch.data, batch.bytes as usize),
            )
        })
    }

    fn column(
        &self,
        column: u32,
        order: lw_key_order,
        width: usize,
    ) -> Result<(Call<'_>, lw_skiplist_column_batch)> {
        let read: PerBackend<
            unsafe extern "C" fn(*const lw_queue, *mut lw_skiplist_column_batch) -> lw_failure,
        > = per_backend!(ffi::lw_skiplist_column_cpu, ffi::lw_skiplist_column_cuda);
        let (read, queue, count) =
            (read.choose(self.device), Call::new(self.device, "skiplist")?, self.hits.len() as u64);
        let mut batch = lw_skiplist_column_batch {
            hits: self.hits.as_ptr(),
            count,
            arena: self.arena,
            order,
            column,
            width: width as u32,
            ..Default::default()
        };
        // SAFETY: the hits are records of this arena, which have this column, and no writer runs.
        unsafe { queue.run(|queue| read(queue, &mut batch)) }?;
        Ok((queue, batch))
    }
}
