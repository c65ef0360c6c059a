use std::fmt;
use std::marker::PhantomData;

use lanework_core::kernel::{Lend, ReadRef, Scope, WriteRef};
use lanework_core::raw::{Column, ColumnMut, KernelsFn, PerBackend};
use lanework_core::{Device, Error, Key, Mask, Output, Pairs, Result, Value, Values, View, per_backend};
use lanework_hash::{Hasher, Mixer};

use crate::builder::{Shipped, TableType};
use crate::table::{CuckooRef, Keys, Parts, Rule, SeededHasher, Table};
use crate::{Builder, Inserted, Reduction, Stats, ffi};

/// A hash map on a device. Clones are handles to the same map, and all methods may be called from any thread.
///
/// Keys are equal if their bits are, so `0.0` and `-0.0` differ. Calls queue their work on the handle's stream, and results
/// stay on the device until they are asked for. A write waits only if its batch could take the map past its capacity.
///
/// If memory runs out after they have begun, `insert` and `insert_or_reduce` return [`Error::PartlyApplied`]. It lists all
/// the elements of the keys that found no room, and every other element was applied.
///
/// Lookups, inserts and erases can be captured in a [`Graph`](lanework_core::Graph).
pub struct CuckooMap<K: Key, V: Value, H: Hasher = Mixer> {
    table: Table,
    types: PhantomData<(K, V, H)>,
}

impl<K: Key, V: Value> CuckooMap<K, V> {
    /// An empty map that may grow until the device is full.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder().build(device)
    }
}

impl<K: Key, V: Value, H: Hasher> CuckooMap<K, V, H> {
    /// Options for a new map.
    pub fn builder() -> Builder<Self> {
        Builder::default()
    }

    /// The same map, with its work on another stream of its device. Work on all streams takes effect in the order of the calls.
    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { table: self.table.on(device)?, types: PhantomData })
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        self.table.device()
    }

    /// Inserts pairs, replacing the values of keys that are present. Of equal keys in the batch, any one wins.
    pub fn insert<'a>(&self, keys: impl Into<View<'a, K>>, values: impl Into<View<'a, V>>) -> Result<()> {
        self.table.insert(Keys::of(keys), Some(Column::of(values)), Rule::Replace)
    }

    /// Inserts the pairs whose keys are absent. If they don't all fit, it inserts none.
    pub fn insert_if_absent<'a>(
        &self,
        keys: impl Into<View<'a, K>>,
        values: impl Into<View<'a, V>>,
    ) -> Result<Inserted<V>> {
        self.table.insert_if_absent(Keys::of(keys), Some(Column::of(values))).map(Inserted::new)
    }

    /// Inserts pairs, and combines the values of equal keys, in the map and in the batch.
    pub fn insert_or_reduce<'a>(
        &self,
        keys: impl Into<View<'a, K>>,
        values: impl Into<View<'a, V>>,
        reduction: Reduction,
    ) -> Result<()> {
        self.table.insert(Keys::of(keys), Some(Column::of(values)), Rule::Reduce(reduction))
    }

    /// Each key's value.
    pub fn get<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Values<V>> {
        self.table.get(Keys::of(keys)).map(|(values, found)| Values::new(values.typed(), found))
    }

    /// Like [`get`](Self::get), into your own outputs. `found_out` gets a bit for each key, lowest first, and the value of an
    /// absent key is zero.
    pub fn get_into<'a>(
        &'a self,
        keys: impl Into<View<'a, K>>,
        values_out: impl Into<Output<'a, V>>,
        found_out: impl Into<Output<'a, u8>>,
    ) -> Result<()> {
        self.table.look_up_into(Keys::of(keys), Some(ColumnMut::of(values_out)), found_out.into())
    }

    /// Whether each key is present.
    pub fn contains<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Mask> {
        self.table.contains(Keys::of(keys))
    }

    /// Like [`contains`](Self::contains), into your own bitmap.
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

    /// All pairs, in no particular order. Waits for their number.
    pub fn export(&self) -> Result<Pairs<K, V>> {
        let [keys, values] = self.table.export()?.map(|column| column.expect("a map has both columns"));
        Ok(Pairs::new(keys.typed(), values.typed()))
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

    /// Lets `launch` queue kernels that read the map, as `lanework::CuckooMapReadRef`, on the scope's stream.
    pub fn read_scope<T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: the table is this map's.
        unsafe { self.table.read_scope(launch) }
    }

    /// Makes room for `inserts` new keys, lets `launch` queue kernels that use the map, as `lanework::CuckooMapWriteRef`, on the
    /// scope's stream, and waits for them.
    ///
    /// # Errors
    /// [`Error::Full`] if some of their calls found no room. The next scope then makes more.
    pub fn write_scope<T, E: From<Error>>(
        &self,
        inserts: u64,
        launch: impl FnOnce(&Scope<WriteRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: the table is this map's.
        unsafe { self.table.write_scope(inserts, launch) }
    }
}

impl<K: Key, V: Value, H: Hasher> Lend for CuckooMap<K, V, H> {
    type Raw = CuckooRef<H>;
}

// SAFETY: the parts follow from the type's parameters, as its kernels do.
unsafe impl<K: Key, V: Value, H: Hasher> TableType for CuckooMap<K, V, H> {
    const PARTS: Parts =
        Parts { key: K::SCALAR, value: Some(V::SCALAR), hasher: SeededHasher::new::<H>, column_bytes: 0 };

    unsafe fn over(table: Table) -> Self {
        Self { table, types: PhantomData }
    }
}

// SAFETY: `cuckoo.cu` exports these for the default parts.
unsafe impl<K: Key, V: Value> Shipped for CuckooMap<K, V> {
    const KERNELS: PerBackend<KernelsFn> = per_backend!(ffi::lw_cuckoo_cpu, ffi::lw_cuckoo_cuda);
}

impl<K: Key, V: Value, H: Hasher> Clone for CuckooMap<K, V, H> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), types: PhantomData }
    }
}

impl<K: Key, V: Value, H: Hasher> fmt::Debug for CuckooMap<K, V, H> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CuckooMap").field("device", self.device()).finish_non_exhaustive()
    }
}
