use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use lanework_core::kernel::{Lend, ReadRef, Scope, WriteRef};
use lanework_core::raw::ffi::lw_byte_strings;
use lanework_core::raw::{Call, ColumnMut, KernelsFn, PerBackend, Scalar, Validity};
use lanework_core::{
    Buffer, ByteStrings, ByteStringsRef, Device, Error, Mask, Output, Result, Values, per_backend,
};
use lanework_hash::Mixer;

use crate::builder::{Shipped, TableType};
use crate::table::{CuckooRef, Keys, Parts, Rule, SeededHasher, Table};
use crate::{Builder, Inserted, Reduction, Stats, ffi};

/// Rows of keys, of any size: the counterpart of the C++ concept `lanework::KeyColumn`, which hashes and compares them.
///
/// # Safety
/// `Ref` has the layout of a C++ type that satisfies the concept. A ref from `lend` has `rows()` keys, and kernels that
/// `launch` queues on the device's stream can read them all. Under capture that holds for every replay, as it does for
/// what [`View::resident_on`](crate::View::resident_on) gives, or else `lend` fails.
pub unsafe trait KeyColumn {
    /// What a kernel takes by value.
    type Ref: Pod;

    /// The number of keys.
    fn rows(&self) -> usize;

    /// Calls `launch` with a ref for the kernels that it queues on `device`'s stream.
    fn lend<T>(&self, device: &Device, launch: impl FnOnce(Self::Ref) -> Result<T>) -> Result<T>;

    /// Likewise for keys that may be null, with a bit for each if they can be.
    #[doc(hidden)]
    fn lend_nullable<T>(
        &self,
        device: &Device,
        launch: impl FnOnce(Self::Ref, Option<Validity<'_>>) -> Result<T>,
    ) -> Result<T> {
        self.lend(device, |keys| launch(keys, None))
    }
}

// SAFETY: the strings' own `lend` promises this. Offsets could be changed between replays, so a graph gets none.
unsafe impl KeyColumn for ByteStrings<'_> {
    type Ref = ByteStringsRef;

    fn rows(&self) -> usize {
        self.len()
    }

    fn lend<T>(&self, device: &Device, launch: impl FnOnce(ByteStringsRef) -> Result<T>) -> Result<T> {
        ByteStrings::lend(self, device, |strings| {
            if bytemuck::cast::<_, lw_byte_strings>(strings).offsets != 0 {
                Call::new(device, "a column of strings with offsets")?;
            }
            launch(strings)
        })
    }

    fn lend_nullable<T>(
        &self,
        device: &Device,
        launch: impl FnOnce(ByteStringsRef, Option<Validity<'_>>) -> Result<T>,
    ) -> Result<T> {
        let (strings, validity) = self.split_validity();
        KeyColumn::lend(&strings, device, |keys| launch(keys, validity))
    }
}

/// A hash index over keys that you keep in a column of your own. It maps a key to its row, in 8 bytes for each slot.
///
/// Each call takes the column of `stored` keys. It may have grown or moved since the last call, but a row that is in the
/// index must keep its key, or it won't be found. Whole keys are always compared. Otherwise the index behaves as a
/// [`CuckooMap`](crate::CuckooMap) does.
///
/// `C` is the [`KeyColumn::Ref`] of the columns that it takes.
///
/// ```
/// use lanework_cuckoo::{ByteStringBuffer, CuckooIndex, Device};
///
/// let device = Device::best()?;
/// let names = ByteStringBuffer::from_strings(&device, ["ash", "birch", "cedar"])?;
/// let index = CuckooIndex::new(&device)?;
/// index.insert(&names.view(), 0..3)?;
/// let asked = ByteStringBuffer::from_strings(&device, ["cedar", "elm"])?;
/// assert_eq!(index.get(&names.view(), &asked.view())?.to_vec()?, [Some(2), None]);
/// # Ok::<(), lanework_cuckoo::Error>(())
/// ```
pub struct CuckooIndex<C: Pod = ByteStringsRef> {
    table: Table,
    types: PhantomData<fn() -> C>,
}

/// An index, as C++ sees it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct CuckooIndexRef {
    table: CuckooRef,
    seed: u64,
}

impl CuckooIndex {
    /// An empty index over byte strings, that may grow until the device is full.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder().build(device)
    }
}

impl<C: Pod> CuckooIndex<C> {
    /// Options for a new index.
    pub fn builder() -> Builder<Self> {
        Builder::default()
    }

    /// The same index, with its work on another stream of its device. Work on all streams takes effect in the order of the calls.
    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { table: self.table.on(device)?, types: PhantomData })
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        self.table.device()
    }

    /// Adds some rows of `stored`. Of rows with equal keys, in the index or in the batch, the highest stays.
    ///
    /// # Errors
    /// If the rows are not all in `stored`, or reach 2^32. The positions in an [`Error::PartlyApplied`] count from
    /// `rows.start`.
    pub fn insert(&self, stored: &impl KeyColumn<Ref = C>, rows: Range<usize>) -> Result<()> {
        self.with_rows(stored, rows, |keys| self.table.insert(keys, None, Rule::Reduce(Reduction::Max)))
    }

    /// Adds the rows whose keys are absent, and says which those were. If they don't all fit, it adds none.
    pub fn insert_if_absent(
        &self,
        stored: &impl KeyColumn<Ref = C>,
        rows: Range<usize>,
    ) -> Result<Inserted<u32>> {
        self.with_rows(stored, rows, |keys| self.table.insert_if_absent(keys, None)).map(Inserted::new)
    }

    /// The row of `stored` that has each of `keys`.
    pub fn get(
        &self,
        stored: &impl KeyColumn<Ref = C>,
        keys: &impl KeyColumn<Ref = C>,
    ) -> Result<Values<u32>> {
        let (rows, found) = self.with_keys(stored, keys, |keys| self.table.get(keys))?;
        Ok(Values::new(rows.typed(), found))
    }

    /// Like [`get`](Self::get), into your own outputs. `found_out` gets a bit for each key, lowest first, and the row of an
    /// absent key is zero.
    pub fn get_into<'a>(
        &'a self,
        stored: &impl KeyColumn<Ref = C>,
        keys: &impl KeyColumn<Ref = C>,
        rows_out: impl Into<Output<'a, u32>>,
        found_out: impl Into<Output<'a, u8>>,
    ) -> Result<()> {
        self.with_keys(stored, keys, |keys| {
            self.table.look_up_into(keys, Some(ColumnMut::of(rows_out)), found_out.into())
        })
    }

    /// Whether each of `keys` is present.
    pub fn contains(&self, stored: &impl KeyColumn<Ref = C>, keys: &impl KeyColumn<Ref = C>) -> Result<Mask> {
        self.with_keys(stored, keys, |keys| self.table.contains(keys))
    }

    /// Like [`contains`](Self::contains), into your own bitmap.
    pub fn contains_into<'a>(
        &'a self,
        stored: &impl KeyColumn<Ref = C>,
        keys: &impl KeyColumn<Ref = C>,
        found_out: impl Into<Output<'a, u8>>,
    ) -> Result<()> {
        self.with_keys(stored, keys, |keys| self.table.look_up_into(keys, None, found_out.into()))
    }

    /// Erases those of `keys` that are present. Their rows may then be given other keys.
    pub fn erase(&self, stored: &impl KeyColumn<Ref = C>, keys: &impl KeyColumn<Ref = C>) -> Result<()> {
        self.with_keys(stored, keys, |keys| self.table.erase(keys))
    }

    /// All rows, in no particular order. Waits for their number.
    pub fn export(&self) -> Result<Buffer<u32>> {
        let [_, rows] = self.table.export()?;
        Ok(rows.expect("an index has rows").typed())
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

    /// Grows now, if it must, so that `additional` more keys fit within the maximum load.
    ///
    /// # Errors
    /// [`Error::MemoryLimit`] if they don't fit a limit or a fixed capacity.
    pub fn reserve(&self, additional: u64) -> Result<()> {
        self.table.reserve(additional)
    }

    /// Rehashes into the smallest table that holds the keys within the maximum load.
    pub fn compact(&self) -> Result<()> {
        self.table.compact()
    }

    /// Waits for the stream.
    ///
    /// # Errors
    /// [`Error::ReplayRefused`] if a graph's writes have found no room since the last check.
    pub fn check(&self) -> Result<()> {
        self.table.check()
    }

    /// Reads the whole table, and waits for that.
    pub fn stats(&self) -> Result<Stats> {
        self.table.stats()
    }

    /// Checks that every key is stored once, where a lookup finds it, and is counted.
    ///
    /// # Errors
    /// [`Error::Corrupt`], naming the first invariant that is broken.
    pub fn validate(&self) -> Result<()> {
        self.table.validate()
    }

    /// Lets `launch` queue kernels that read the index, as `lanework::CuckooIndexReadRef`, on the scope's stream.
    pub fn read_scope<T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: the table is this index's.
        unsafe { self.table.read_scope(launch) }
    }

    /// Makes room for `inserts` new keys, lets `launch` queue kernels that use the index, as `lanework::CuckooIndexWriteRef`, on the
    /// scope's stream, and waits for them.
    ///
    /// # Errors
    /// [`Error::Full`] if some of their calls found no room. The next scope then makes more.
    pub fn write_scope<T, E: From<Error>>(
        &self,
        inserts: u64,
        launch: impl FnOnce(&Scope<WriteRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: the table is this index's.
        unsafe { self.table.write_scope(inserts, launch) }
    }

    fn with_rows<T>(
        &self,
        stored: &impl KeyColumn<Ref = C>,
        rows: Range<usize>,
        work: impl FnOnce(Keys<'static>) -> Result<T>,
    ) -> Result<T> {
        if rows.start > rows.end || rows.end > stored.rows() {
            return Err(Error::InvalidInput(format!(
                "the rows {rows:?} are not within a column of {}",
                stored.rows()
            )));
        }
        if rows.end as u64 > 1 << 32 {
            return Err(Error::InvalidInput(format!(
                "an index holds rows below 2^32, and not {}",
                rows.end - 1
            )));
        }
        stored.lend(self.device(), |stored| {
            // SAFETY: the ref is of this index's kind, is lent during `work`, and has these rows.
            work(unsafe { Keys::outside(stored, stored, rows, None) })
        })
    }

    fn with_keys<T>(
        &self,
        stored: &impl KeyColumn<Ref = C>,
        keys: &impl KeyColumn<Ref = C>,
        work: impl FnOnce(Keys<'_>) -> Result<T>,
    ) -> Result<T> {
        stored.lend(self.device(), |stored| {
            keys.lend_nullable(self.device(), |asked, validity| {
                // SAFETY: both refs are of this index's kind, and are lent during `work`.
                work(unsafe { Keys::outside(stored, asked, 0..keys.rows(), validity) })
            })
        })
    }
}

impl<C: Pod> Lend for CuckooIndex<C> {
    type Raw = CuckooIndexRef;
}

// SAFETY: the parts follow from the type's parameters, as its kernels do.
unsafe impl<C: Pod> TableType for CuckooIndex<C> {
    const PARTS: Parts = Parts {
        key: Scalar::U32,
        value: Some(Scalar::U32),
        hasher: SeededHasher::new::<Mixer>,
        column_bytes: size_of::<C>(),
    };

    unsafe fn over(table: Table) -> Self {
        Self { table, types: PhantomData }
    }
}

// SAFETY: `cuckoo.cu` exports these for the default parts.
unsafe impl Shipped for CuckooIndex {
    const KERNELS: PerBackend<KernelsFn> = per_backend!(ffi::lw_cuckoo_index_cpu, ffi::lw_cuckoo_index_cuda);
}

impl<C: Pod> Clone for CuckooIndex<C> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), types: PhantomData }
    }
}

impl<C: Pod> fmt::Debug for CuckooIndex<C> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CuckooIndex").field("device", self.device()).finish_non_exhaustive()
    }
}
