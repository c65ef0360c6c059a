//! A skip list's batches, with numbers as keys.

use lanework_core::kernel::{Scope, WriteRef};
use lanework_core::{Entries, Error, Key, Mask, Pairs, Result, Rows, Value, Values, View};
use lanework_slab::Allocator;

use crate::SkipList;
use crate::ffi::{LW_SEEK_CEIL, LW_SEEK_EQUAL, LW_SEEK_FLOOR, LW_VERSIONS_ALL};
use crate::hits::{Hits, NOW};

fn entries<K: Key, V: Value>(hits: Hits<'_>) -> Result<Entries<K, V>> {
    Ok(Entries::new(hits.keys()?, hits.optional_values()?))
}

fn pairs<K: Key, V: Value>(hits: Hits<'_>) -> Result<Pairs<K, V>> {
    Ok(Pairs::new(hits.keys()?, hits.values()?))
}

impl<K: Key, V: Value, C, A: Allocator> SkipList<K, V, C, A> {
    /// Adds pairs, or replaces their values. Of equal keys in the batch, the last wins. Waits for the stream.
    ///
    /// # Errors
    /// If the batch doesn't all fit. It then changes nothing.
    pub fn insert<'a>(&self, keys: impl Into<View<'a, K>>, values: impl Into<View<'a, V>>) -> Result<()> {
        // SAFETY: the keys are the list's kind.
        unsafe { self.insert_any(&keys.into(), values.into()) }
    }

    /// Each key's value.
    pub fn get<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Values<V>> {
        // SAFETY: the keys and the column are the list's kind.
        unsafe { self.engine.seek(&keys.into(), LW_SEEK_EQUAL, NOW, |hits| hits.optional_values()) }
    }

    /// Whether each key is present.
    pub fn contains<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Mask> {
        // SAFETY: the keys are the list's kind.
        unsafe { self.engine.seek(&keys.into(), LW_SEEK_EQUAL, NOW, |hits| hits.found()) }
    }

    /// For each key, the first pair that doesn't come before it.
    pub fn ceil<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Entries<K, V>> {
        // SAFETY: the keys and the columns are the list's kind.
        unsafe { self.engine.seek(&keys.into(), LW_SEEK_CEIL, NOW, entries) }
    }

    /// For each key, the last pair that doesn't come after it.
    pub fn floor<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Entries<K, V>> {
        // SAFETY: the keys and the columns are the list's kind.
        unsafe { self.engine.seek(&keys.into(), LW_SEEK_FLOOR, NOW, entries) }
    }

    /// The pairs of each range, in order, with both ends included. Waits for the stream.
    pub fn range<'a>(&self, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) -> Result<Rows<K, V>> {
        // SAFETY: the keys and the columns are the list's kind.
        unsafe {
            self.engine.scan_ranges(&from.into(), &to.into(), (LW_VERSIONS_ALL, NOW), |offsets, hits| {
                Ok(Rows::new(offsets, pairs(hits)?))
            })
        }
    }

    /// All pairs, in order. Waits for the stream.
    pub fn export(&self) -> Result<Pairs<K, V>> {
        // SAFETY: the columns are the list's kind.
        unsafe { self.engine.scan([None, None], (LW_VERSIONS_ALL, NOW), |_, hits| pairs(hits)) }
    }

    /// Grows now, so that `inserts` more keys fit.
    pub fn reserve(&self, inserts: u64) -> Result<()> {
        self.engine.reserve(inserts, inserts)
    }

    /// Makes room for `inserts` keys, lets `launch` queue kernels that use the list, as
    /// `lanework::SkipListWriteRef`, on the scope's stream, and waits for them. Calls that race to add one key
    /// may each take room, so count every call that may find its key absent.
    ///
    /// # Errors
    /// [`Error::Full`] if some of their calls found no room.
    pub fn write_scope<T, E: From<Error>>(
        &self,
        inserts: u64,
        launch: impl FnOnce(&Scope<WriteRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E>
    where
        C: 'static,
    {
        self.engine.write_scope(inserts, inserts, |list| launch(&unsafe { Scope::new(self.device(), list) }))
    }
}
