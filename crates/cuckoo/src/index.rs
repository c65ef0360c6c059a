use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{self, null_mut};

use bytemuck::{Pod, Zeroable};
use lanework_core::kernel::Lend;
use lanework_core::raw::{Call, KernelsFn, PerBackend};
use lanework_core::{Buffer, ByteStrings, ByteStringsRef, Device, Error, Mask, Result, Values, per_backend};
use lanework_hash::Mixer;

use crate::builder::{Assemble, Options, Shipped};
use crate::engine::{Batch, CuckooRef, Engine, Rule};
use crate::ffi::{self, lw_cuckoo_functions};
use crate::inserted::Inserted;
use crate::methods::{table_methods, table_scopes};

/// Rows of keys, of any size: the counterpart of the C++ concept `lanework::KeyColumn`, which hashes and compares them.
///
/// # Safety
/// `Ref` has the layout of a C++ type that satisfies the concept. A ref from `lend` has `rows()` keys, and kernels that
/// `launch` queues on the device's stream can read them all.
pub unsafe trait KeyColumn {
    /// What a kernel takes by value.
    type Ref: Pod;

    /// The number of keys.
    fn rows(&self) -> usize;

    /// Calls `launch` with a ref for the kernels that it queues on `device`'s stream.
    fn lend<T>(&self, device: &Device, launch: impl FnOnce(Self::Ref) -> Result<T>) -> Result<T>;
}

// SAFETY: the strings' own `lend` promises this.
unsafe impl KeyColumn for ByteStrings<'_> {
    type Ref = ByteStringsRef;

    fn rows(&self) -> usize {
        self.len()
    }

    fn lend<T>(&self, device: &Device, launch: impl FnOnce(ByteStringsRef) -> Result<T>) -> Result<T> {
        ByteStrings::lend(self, device, launch)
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
    engine: Engine<Mixer>,
    functions: &'static lw_cuckoo_functions,
    /// For the fingerprints, which outlast rehashes.
    seed: u64,
    column: PhantomData<fn() -> C>,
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
    table_methods!();
    table_scopes!("CuckooIndexReadRef", "CuckooIndexWriteRef");

    /// Adds some rows of `stored`. Of rows with equal keys, in the index or in the batch, the highest stays.
    ///
    /// # Errors
    /// If the rows are not all in `stored`, or reach 2^32. The positions in an [`Error::PartlyApplied`] count from
    /// `rows.start`.
    pub fn insert(&self, stored: &impl KeyColumn<Ref = C>, rows: Range<usize>) -> Result<()> {
        let highest = Rule::new::<u32>(ffi::LW_RULE_MAX);
        self.with_rows(stored, rows, |batch| {
            self.engine.edit(|table, device| table.write(device, batch, highest))
        })
    }

    /// Adds the rows whose keys are absent, and says which those were. If they don't all fit, it adds none.
    pub fn insert_if_absent(
        &self,
        stored: &impl KeyColumn<Ref = C>,
        rows: Range<usize>,
    ) -> Result<Inserted<u32>> {
        self.with_rows(stored, rows, |batch| {
            // SAFETY: the table's values are rows.
            self.engine.edit(|table, device| unsafe { table.add_absent_pairs(device, batch) })
        })
    }

    /// The row of `stored` that has each of `keys`.
    pub fn get(
        &self,
        stored: &impl KeyColumn<Ref = C>,
        keys: &impl KeyColumn<Ref = C>,
    ) -> Result<Values<u32>> {
        self.with_keys(stored, keys, |batch| {
            // SAFETY: the table's values are rows.
            self.engine.read(|table, device| unsafe { table.get(device, batch) })
        })
    }

    /// Whether each of `keys` is present.
    pub fn contains(&self, stored: &impl KeyColumn<Ref = C>, keys: &impl KeyColumn<Ref = C>) -> Result<Mask> {
        self.with_keys(stored, keys, |batch| self.engine.read(|table, device| table.contains(device, batch)))
    }

    /// Erases those of `keys` that are present. Their rows may then be given other keys.
    pub fn erase(&self, stored: &impl KeyColumn<Ref = C>, keys: &impl KeyColumn<Ref = C>) -> Result<()> {
        self.with_keys(stored, keys, |batch| self.engine.edit(|table, device| table.erase(device, batch)))
    }

    /// All rows, in no particular order.
    pub fn export(&self) -> Result<Buffer<u32>> {
        // SAFETY: fingerprints and rows have this width.
        let (_, rows) = self.engine.read(|table, device| unsafe { table.export::<u32, u32>(device) })?;
        Ok(rows.expect("an index has rows"))
    }

    fn with_rows<T>(
        &self,
        stored: &impl KeyColumn<Ref = C>,
        rows: Range<usize>,
        work: impl FnOnce(Batch<'_>) -> Result<T>,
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
        // SAFETY: the ref is the table's kind and has these rows, and `fingerprints` writes a number for each.
        stored.lend(self.device(), |stored| unsafe {
            let mut numbers = Buffer::<u32>::uninitialized(self.device(), rows.len())?;
            let fingerprints = self.fingerprints(&stored, rows.clone(), numbers.as_mut_ptr()?)?;
            let (fingerprints, numbers) =
                (fingerprints.view().resident_on(self.device())?, numbers.view().resident_on(self.device())?);
            work(
                Batch::of_keys(&fingerprints)
                    .with_values(&numbers)
                    .with_outside_keys(&stored, &stored, rows.start),
            )
        })
    }

    fn with_keys<T>(
        &self,
        stored: &impl KeyColumn<Ref = C>,
        keys: &impl KeyColumn<Ref = C>,
        work: impl FnOnce(Batch<'_>) -> Result<T>,
    ) -> Result<T> {
        stored.lend(self.device(), |stored| {
            // SAFETY: both refs are the table's kind, and there is a fingerprint for each asked key.
            keys.lend(self.device(), |asked| unsafe {
                let fingerprints = self.fingerprints(&asked, 0..keys.rows(), null_mut())?;
                work(
                    Batch::of_keys(&fingerprints.view().resident_on(self.device())?)
                        .with_outside_keys(&stored, &asked, 0),
                )
            })
        })
    }

    /// # Safety
    /// The column is lent to this stream and has these rows. `numbers` is null, or has room for them.
    unsafe fn fingerprints(&self, column: &C, rows: Range<usize>, numbers: *mut u32) -> Result<Buffer<u32>> {
        let (compute, column) = (self.functions.fingerprint.unwrap(), ptr::from_ref(column).cast());
        // SAFETY: the kernel writes a fingerprint for each row, and the caller vouches for the rest.
        unsafe {
            let mut fingerprints = Buffer::uninitialized(self.device(), rows.len())?;
            let out = fingerprints.as_mut_ptr()?;
            Call::new(self.device(), "cuckoo")?.run(|queue| {
                compute(queue, column, self.seed, rows.start as u64, rows.len() as u64, out, numbers)
            })?;
            Ok(fingerprints)
        }
    }

    fn lend(&self, table: CuckooRef) -> CuckooIndexRef {
        CuckooIndexRef { table, seed: self.seed }
    }
}

impl<C: Pod> Lend for CuckooIndex<C> {
    type Raw = CuckooIndexRef;
}

impl<C: Pod> Assemble for CuckooIndex<C> {
    const KEY_BYTES: usize = 4;
    const VALUE_BYTES: usize = 4;

    fn assemble(device: &Device, functions: &'static lw_cuckoo_functions, options: Options) -> Result<Self> {
        let engine = Engine::new(device, functions, size_of::<C>(), options)?;
        Ok(Self { engine, functions, seed: options.seed, column: PhantomData })
    }
}

impl Shipped for CuckooIndex {
    const KERNELS: PerBackend<KernelsFn> = per_backend!(ffi::lw_cuckoo_index_cpu, ffi::lw_cuckoo_index_cuda);
}

impl<C: Pod> Clone for CuckooIndex<C> {
    fn clone(&self) -> Self {
        Self { engine: self.engine.clone(), ..*self }
    }
}

impl<C: Pod> fmt::Debug for CuckooIndex<C> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CuckooIndex").field("device", self.device()).finish_non_exhaustive()
    }
}
