use std::marker::PhantomData;

use lanework_core::{Device, Key, Result, Value};

use crate::RowTable;
use crate::raw::{Options, Table};

/// Options for a new [`RowTable`].
#[derive(Debug)]
#[must_use]
pub struct Builder<K, V> {
    options: Options,
    types: PhantomData<fn() -> (K, V)>,
}

impl<K: Key, V: Value> Builder<K, V> {
    pub(crate) fn new(width: usize) -> Self {
        Self { options: Options::new(K::SCALAR, V::SCALAR, width), types: PhantomData }
    }

    /// Takes memory at once for this many rows. The table still grows.
    pub fn capacity(mut self, rows: u64) -> Self {
        (self.options.capacity, self.options.evicts) = (rows, false);
        self
    }

    /// Likewise, for a table that never holds more. Once it is full, each new key evicts an old one.
    pub fn evicting(mut self, rows: u64) -> Self {
        (self.options.capacity, self.options.evicts) = (rows, true);
        self
    }

    /// Limits the memory of the rows and their index. Results, scratch, and the old copy while it grows don't count.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.options.memory_limit = bytes;
        self
    }

    /// The index's seed. The default is random.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = Some(seed);
        self
    }

    /// Builds the table.
    ///
    /// # Errors
    /// If the width is not from 1 to 2^24, or the capacity is past the memory limit or 2^31, or is 0 for a table that evicts.
    pub fn build(self, device: &Device) -> Result<RowTable<K, V>> {
        Table::new(device, self.options).map(RowTable::over)
    }
}
