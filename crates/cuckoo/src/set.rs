use std::fmt;
use std::marker::PhantomData;

use lanework_core::kernel::{Lend, ReadRef, Scope, WriteRef};
use lanework_core::raw::{KernelsFn, PerBackend};
use lanework_core::{Buffer, Device, Error, Key, Mask, Output, Result, View, per_backend};
use lanework_hash::{Hasher, Mixer};

use crate::builder::{Shipped, TableType};
use crate::table::{CuckooRef, Keys, Parts, Rule, SeededHasher, Table};
use crate::{Builder, Stats, ffi};

/// A hash set on a device. It behaves as a [`CuckooMap`](crate::CuckooMap) does, and takes no memory for values.
pub struct CuckooSet<K: Key, H: Hasher = Mixer> {
    table: Table,
    types: PhantomData<(K, H)>,
}

impl<K: Key> CuckooSet<K> {
    /// An empty set that may grow until the device is full.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder().build(device)
    }
}

impl<K: Key, H: Hasher> CuckooSet<K, H> {
    /// Options for a new set.
    pub fn builder() -> Builder<Self> {
        Builder::default()
    }

    /// The same set, with its work on another stream of its device. Work on all streams takes effect in the order of the calls.
    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { table: self.table.on(device)?, types: PhantomData })
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        self.table.device()
    }

    /// Inserts the keys.
    pub fn insert<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<()> {
        self.table.insert(Keys::of(keys), None, Rule::Keep)
    }

    /// Like [`insert`](Self::insert), and says which elements added their keys. Of equal keys in the batch, at most one did.
    /// If the keys don't all fit, it inserts none.
    pub fn insert_if_absent<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Mask> {
        Ok(self.table.insert_if_absent(Keys::of(keys), None)?.0)
    }

    /// Whether each key is present.
    pub fn contains<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Mask> {
        self.table.contains(Keys::of(keys))
    }

    /// Like [`contains`](Self::contains), into your own bitmap. It gets a bit for each key, lowest first.
    pub fn contains_into<'a>(
        &'a self,
        keys: impl Into<View<'a, K>>,
        found_out: impl Into<Output<'a, u8>>,
    ) -> Result<()> {
        self.table.look_up_into(Keys::of(keys), None, found_out.into())
    }

    /// Erases the keys that are present. Their slots are free at once.
    pub fn erase<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<()> {
        self.table.erase(Keys::of(keys))
    }

    /// All keys, in no particular order. Waits for their number.
    pub fn export(&self) -> Result<Buffer<K>> {
        let [keys, _] = self.table.export()?;
        Ok(keys.expect("a set has keys").typed())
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

    /// Lets `launch` queue kernels that read the set, as `lanework::CuckooSetReadRef`, on the scope's stream.
    pub fn read_scope<T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: the table is this set's.
        unsafe { self.table.read_scope(launch) }
    }

    /// Makes room for `inserts` new keys, lets `launch` queue kernels that use the set, as `lanework::CuckooSetWriteRef`, on the
    /// scope's stream, and waits for them.
    ///
    /// # Errors
    /// [`Error::Full`] if some of their calls found no room. The next scope then makes more.
    pub fn write_scope<T, E: From<Error>>(
        &self,
        inserts: u64,
        launch: impl FnOnce(&Scope<WriteRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: the table is this set's.
        unsafe { self.table.write_scope(inserts, launch) }
    }
}

impl<K: Key, H: Hasher> Lend for CuckooSet<K, H> {
    type Raw = CuckooRef<H>;
}

// SAFETY: the parts follow from the type's parameters, as its kernels do.
unsafe impl<K: Key, H: Hasher> TableType for CuckooSet<K, H> {
    const PARTS: Parts =
        Parts { key: K::SCALAR, value: None, hasher: SeededHasher::new::<H>, column_bytes: 0 };

    unsafe fn over(table: Table) -> Self {
        Self { table, types: PhantomData }
    }
}

// SAFETY: `cuckoo.cu` exports these for the default parts.
unsafe impl<K: Key> Shipped for CuckooSet<K> {
    const KERNELS: PerBackend<KernelsFn> = per_backend!(ffi::lw_cuckoo_cpu, ffi::lw_cuckoo_cuda);
}

impl<K: Key, H: Hasher> Clone for CuckooSet<K, H> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), types: PhantomData }
    }
}

impl<K: Key, H: Hasher> fmt::Debug for CuckooSet<K, H> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CuckooSet").field("device", self.device()).finish_non_exhaustive()
    }
}
