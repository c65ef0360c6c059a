//! A skip list's batches, with byte strings as keys.

use lanework_core::{Buffer, ByteStringBuffer, ByteStrings, Mask, Result, Value, Values, View};
use lanework_slab::Allocator;

use crate::ffi::{LW_SEEK_CEIL, LW_SEEK_EQUAL, LW_SEEK_FLOOR, LW_VERSIONS_ALL};
use crate::hits::{Hits, NOW};
use crate::{Bytes, SkipList};

/// A pair or nothing, for each query.
#[derive(Debug)]
#[non_exhaustive]
pub struct StringEntries<V> {
    /// Each query's key, or an empty one where it has none.
    pub keys: ByteStringBuffer,
    /// Each query's value, and whether it has a pair.
    pub values: Values<V>,
}

/// Pairs, as two columns.
#[derive(Debug)]
#[non_exhaustive]
pub struct StringPairs<V> {
    /// The keys.
    pub keys: ByteStringBuffer,
    /// The values.
    pub values: Buffer<V>,
}

/// A list of pairs, for each query.
#[derive(Debug)]
#[non_exhaustive]
pub struct StringRows<V> {
    /// Query `i`'s list is the pairs from `offsets[i]` to before `offsets[i + 1]`.
    pub offsets: Buffer<u64>,
    /// All the lists, end to end.
    pub pairs: StringPairs<V>,
}

impl<V: Value> StringEntries<V> {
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

impl<V: Value> StringPairs<V> {
    /// Copies the pairs to the host.
    pub fn to_vec(&self) -> Result<Vec<(Vec<u8>, V)>> {
        Ok(self.keys.to_vec()?.into_iter().zip(self.values.to_vec()?).collect())
    }
}

impl<V: Value> StringRows<V> {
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

fn entries<V: Value>(hits: Hits<'_>) -> Result<StringEntries<V>> {
    Ok(StringEntries { keys: hits.key_strings()?, values: hits.optional_values()? })
}

fn pairs<V: Value>(hits: Hits<'_>) -> Result<StringPairs<V>> {
    Ok(StringPairs { keys: hits.key_strings()?, values: hits.values()? })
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
    pub fn ceil(&self, keys: &ByteStrings<'_>) -> Result<StringEntries<V>> {
        // SAFETY: the keys and the columns are the list's kind.
        unsafe { self.engine.seek(keys, LW_SEEK_CEIL, NOW, entries) }
    }

    /// For each key, the last pair that doesn't come after it.
    pub fn floor(&self, keys: &ByteStrings<'_>) -> Result<StringEntries<V>> {
        // SAFETY: the keys and the columns are the list's kind.
        unsafe { self.engine.seek(keys, LW_SEEK_FLOOR, NOW, entries) }
    }

    /// The pairs of each range, in order, with both ends included. Waits for the stream.
    pub fn range<'a>(&self, from: &ByteStrings<'a>, to: &ByteStrings<'a>) -> Result<StringRows<V>> {
        // SAFETY: the keys and the columns are the list's kind.
        unsafe {
            self.engine.scan_ranges(from, to, (LW_VERSIONS_ALL, NOW), |offsets, hits| {
                Ok(StringRows { offsets, pairs: pairs(hits)? })
            })
        }
    }

    /// All pairs, in order. Waits for the stream.
    pub fn export(&self) -> Result<StringPairs<V>> {
        // SAFETY: the columns are the list's kind.
        unsafe { self.engine.scan([None, None], (LW_VERSIONS_ALL, NOW), |_, hits| pairs(hits)) }
    }
}
