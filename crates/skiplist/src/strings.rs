//! A skip list's batches, with byte strings as keys.

use lanework_core::kernel::{Scope, WriteRef};
use lanework_core::{Buffer, ByteStringBuffer, ByteStrings, Error, Mask, Result, Value, Values, View};
use lanework_slab::Allocator;

use crate::ffi::{LW_SEEK_CEIL, LW_SEEK_EQUAL, LW_SEEK_FLOOR, LW_VERSIONS_ALL};
use crate::hits::{Hits, NOW};
use crate::{Bytes, SkipList};

/// A pair or nothing, for each query.
#[derive(Debug)]
pub struct ByteStringEntries<V> {
    keys: ByteStringBuffer,
    values: Values<V>,
}

/// Pairs, as two columns.
#[derive(Debug)]
pub struct ByteStringPairs<V> {
    keys: ByteStringBuffer,
    values: Buffer<V>,
}

/// A list of pairs, for each query.
#[derive(Debug)]
pub struct ByteStringRows<V> {
    offsets: Buffer<u64>,
    pairs: ByteStringPairs<V>,
}

impl<V: Value> ByteStringEntries<V> {
    /// Each query's key, or an empty one where it has none.
    pub fn keys(&self) -> &ByteStringBuffer {
        &self.keys
    }

    /// Each query's value, and whether it has a pair.
    pub fn values(&self) -> &Values<V> {
        &self.values
    }

    /// Copies the answers to the host.
    pub fn to_vec(&self) -> Result<Vec<Option<(Vec<u8>, V)>>> {
        Ok(self
            .keys
            .to_vec()?
            .into_iter()
            .zip(self.values.to_vec()?)
            .map(|(key, value)| Some((key, value?)))
            .collect())
    }
}

impl<V: Value> ByteStringPairs<V> {
    /// The keys.
    pub fn keys(&self) -> &ByteStringBuffer {
        &self.keys
    }

    /// The values.
    pub fn values(&self) -> &Buffer<V> {
        &self.values
    }

    /// Copies the pairs to the host.
    pub fn to_vec(&self) -> Result<Vec<(Vec<u8>, V)>> {
        Ok(self.keys.to_vec()?.into_iter().zip(self.values.to_vec()?).collect())
    }
}

impl<V: Value> ByteStringRows<V> {
    /// Query `i`'s list is the pairs from `offsets[i]` to before `offsets[i + 1]`.
    pub fn offsets(&self) -> &Buffer<u64> {
        &self.offsets
    }

    /// All the lists, end to end.
    pub fn pairs(&self) -> &ByteStringPairs<V> {
        &self.pairs
    }

    /// Copies the lists to the host.
    pub fn to_vec(&self) -> Result<Lists<V>> {
        split(&self.offsets, self.pairs.to_vec()?)
    }
}

pub(crate) type Lists<V> = Vec<Vec<(Vec<u8>, V)>>;

pub(crate) fn split<V>(offsets: &Buffer<u64>, all: Vec<(Vec<u8>, V)>) -> Result<Lists<V>> {
    let mut all = all.into_iter();
    Ok(offsets
        .to_vec()?
        .windows(2)
        .map(|ends| all.by_ref().take((ends[1] - ends[0]) as usize).collect())
        .collect())
}

fn entries<V: Value>(hits: Hits<'_>) -> Result<ByteStringEntries<V>> {
    Ok(ByteStringEntries { keys: hits.key_strings()?, values: hits.optional_values()? })
}

fn pairs<V: Value>(hits: Hits<'_>) -> Result<ByteStringPairs<V>> {
    Ok(ByteStringPairs { keys: hits.key_strings()?, values: hits.values()? })
}

impl<V: Value, C, A: Allocator> SkipList<Bytes, V, C, A> {
    /// Adds pairs, or replaces their values. Of equal keys in the batch, the last wins. Waits for the stream.
    ///
    /// # Errors
    /// If the batch doesn't all fit, or a key is too long. It then changes nothing.
    pub fn insert<'a>(&self, keys: &ByteStrings<'_>, values: impl Into<View<'a, V>>) -> Result<()> {
        // SAFETY: the keys are the list's kind.
        unsafe { self.insert_any(keys, values.into()) }
    }

    /// Each key's value.
    pub fn get(&self, keys: &ByteStrings<'_>) -> Result<Values<V>> {
        // SAFETY: the keys and the column are the list's kind.
        unsafe { self.engine.seek(keys, LW_SEEK_EQUAL, NOW, |hits| hits.optional_values()) }
    }

    /// Whether each key is present.
    pub fn contains(&self, keys: &ByteStrings<'_>) -> Result<Mask> {
        // SAFETY: the keys are the list's kind.
        unsafe { self.engine.seek(keys, LW_SEEK_EQUAL, NOW, |hits| hits.found()) }
    }

    /// For each key, the first pair that doesn't come before it.
    pub fn ceil(&self, keys: &ByteStrings<'_>) -> Result<ByteStringEntries<V>> {
        // SAFETY: the keys and the columns are the list's kind.
        unsafe { self.engine.seek(keys, LW_SEEK_CEIL, NOW, entries) }
    }

    /// For each key, the last pair that doesn't come after it.
    pub fn floor(&self, keys: &ByteStrings<'_>) -> Result<ByteStringEntries<V>> {
        // SAFETY: the keys and the columns are the list's kind.
        unsafe { self.engine.seek(keys, LW_SEEK_FLOOR, NOW, entries) }
    }

    /// The pairs of each range, in order, with both ends included. Waits for the stream.
    pub fn range<'a>(&self, from: &ByteStrings<'a>, to: &ByteStrings<'a>) -> Result<ByteStringRows<V>> {
        // SAFETY: the keys and the columns are the list's kind.
        unsafe {
            self.engine.scan_ranges(from, to, (LW_VERSIONS_ALL, NOW), |offsets, hits| {
                Ok(ByteStringRows { offsets, pairs: pairs(hits)? })
            })
        }
    }

    /// All pairs, in order. Waits for the stream.
    pub fn export(&self) -> Result<ByteStringPairs<V>> {
        // SAFETY: the columns are the list's kind.
        unsafe { self.engine.scan([None, None], (LW_VERSIONS_ALL, NOW), |_, hits| pairs(hits)) }
    }

    /// Grows now, so that `inserts` more keys of `key_bytes` in all fit.
    pub fn reserve(&self, inserts: u64, key_bytes: u64) -> Result<()> {
        self.engine.reserve(inserts, words_for(inserts, key_bytes))
    }

    /// Makes room for `inserts` keys of `key_bytes` in all, lets `launch` queue kernels that use the list, as
    /// `lanework::SkipListWriteRef`, on the scope's stream, and waits for them. Calls that race to add one key
    /// may each take room, so count every call that may find its key absent.
    ///
    /// # Errors
    /// [`Error::Full`] if some of their calls found no room.
    pub fn write_scope<T, E: From<Error>>(
        &self,
        inserts: u64,
        key_bytes: u64,
        launch: impl FnOnce(&Scope<WriteRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E>
    where
        C: 'static,
    {
        self.engine.write_scope(inserts, words_for(inserts, key_bytes), |list| {
            launch(&unsafe { Scope::new(self.device(), list) })
        })
    }
}

/// A string's record has two words before its key, which is padded to a whole one.
fn words_for(inserts: u64, key_bytes: u64) -> u64 {
    inserts.saturating_mul(3).saturating_add(key_bytes / 8)
}
