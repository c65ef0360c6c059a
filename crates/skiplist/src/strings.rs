//! A skip list's batches, with byte strings as keys.

use lanework_core::kernel::{Scope, WriteRef};
use lanework_core::raw::{Column, ColumnMut, Page};
use lanework_core::{
    Buffer, ByteStringBuffer, ByteStrings, Error, Mask, Output, Result, Value, Values, View,
};
use lanework_slab::Allocator;

use crate::raw::{Keys, RawPairs};
use crate::{Ascending, Bytes, SkipList};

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
    fn new((raw, validity): (RawPairs, Buffer<u8>)) -> Self {
        Self { keys: raw.keys.strings(), values: Values::new(raw.values.typed(), validity) }
    }

    /// The number of queries.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there were no queries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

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
    fn new(raw: RawPairs) -> Self {
        Self { keys: raw.keys.strings(), values: raw.values.typed() }
    }

    /// The number of pairs.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no pairs.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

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
    fn new((offsets, pairs): (Buffer<u64>, RawPairs)) -> Self {
        Self { offsets, pairs: ByteStringPairs::new(pairs) }
    }

    /// The number of queries.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there were no queries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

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

impl<V: Value, C, A: Allocator> SkipList<Bytes, V, C, A> {
    /// Adds pairs, or replaces their values. Of equal keys in the batch, the last wins. It waits for the stream only if the
    /// list may have to grow, or shares its allocator.
    ///
    /// # Errors
    /// If the batch doesn't all fit, or a key is too long. It then changes nothing.
    pub fn insert<'a>(&self, keys: &ByteStrings<'_>, values: impl Into<View<'a, V>>) -> Result<()> {
        self.list.insert(Keys::Strings(*keys), Column::of(values))
    }

    /// Each key's value.
    pub fn get(&self, keys: &ByteStrings<'_>) -> Result<Values<V>> {
        self.get_any(Keys::Strings(*keys))
    }

    /// Likewise into the start of your own arrays. `found_out` is Arrow's bitmap, and an absent key's value is 0.
    pub fn get_into<'o>(
        &self,
        keys: &ByteStrings<'_>,
        values_out: impl Into<Output<'o, V>>,
        found_out: impl Into<Output<'o, u8>>,
    ) -> Result<()> {
        self.list.get_into(Keys::Strings(*keys), Some(ColumnMut::of(values_out)), found_out.into())
    }

    /// Whether each key is present.
    pub fn contains(&self, keys: &ByteStrings<'_>) -> Result<Mask> {
        self.contains_any(Keys::Strings(*keys))
    }

    /// Likewise into the start of your own array, as Arrow's bitmap.
    pub fn contains_into<'o>(
        &self,
        keys: &ByteStrings<'_>,
        found_out: impl Into<Output<'o, u8>>,
    ) -> Result<()> {
        self.list.get_into(Keys::Strings(*keys), None, found_out.into())
    }

    /// For each key, the first pair that doesn't come before it. Waits for the stream.
    pub fn ceil(&self, keys: &ByteStrings<'_>) -> Result<ByteStringEntries<V>> {
        self.list.ceil(Keys::Strings(*keys)).map(ByteStringEntries::new)
    }

    /// For each key, the last pair that doesn't come after it. Waits for the stream.
    pub fn floor(&self, keys: &ByteStrings<'_>) -> Result<ByteStringEntries<V>> {
        self.list.floor(Keys::Strings(*keys)).map(ByteStringEntries::new)
    }

    /// The pairs of each range, in order, with both ends included. Waits for the stream.
    pub fn range<'a>(&self, from: &ByteStrings<'a>, to: &ByteStrings<'a>) -> Result<ByteStringRows<V>> {
        self.range_limited(from, to, u64::MAX)
    }

    /// Like [`range`](Self::range), with only the first `limit` pairs of each, for paging.
    pub fn range_limited<'a>(
        &self,
        from: &ByteStrings<'a>,
        to: &ByteStrings<'a>,
        limit: u64,
    ) -> Result<ByteStringRows<V>> {
        self.list.range(Keys::Strings(*from), Keys::Strings(*to), Page::first(limit)).map(ByteStringRows::new)
    }

    /// Like [`range_limited`](Self::range_limited), from the other end: the last `limit` pairs of each range, the last first.
    /// `from` is still the earlier end. Its time follows the ranges' lengths, whatever the limit.
    pub fn range_descending<'a>(
        &self,
        from: &ByteStrings<'a>,
        to: &ByteStrings<'a>,
        limit: u64,
    ) -> Result<ByteStringRows<V>> {
        self.list.range(Keys::Strings(*from), Keys::Strings(*to), Page::last(limit)).map(ByteStringRows::new)
    }

    /// The number of pairs that [`range`](Self::range) would give for each range.
    pub fn count<'a>(&self, from: &ByteStrings<'a>, to: &ByteStrings<'a>) -> Result<Buffer<u64>> {
        self.list.count(Keys::Strings(*from), Keys::Strings(*to))
    }

    /// Likewise into the start of your own array.
    pub fn count_into<'a, 'o>(
        &self,
        from: &ByteStrings<'a>,
        to: &ByteStrings<'a>,
        counts_out: impl Into<Output<'o, u64>>,
    ) -> Result<()> {
        self.list.count_into(Keys::Strings(*from), Keys::Strings(*to), counts_out.into())
    }

    /// All pairs, in order. Waits for the stream.
    pub fn export(&self) -> Result<ByteStringPairs<V>> {
        self.list.export().map(ByteStringPairs::new)
    }

    /// Grows now, so that `inserts` more keys of `key_bytes` in all fit.
    pub fn reserve(&self, inserts: u64, key_bytes: u64) -> Result<()> {
        self.list.reserve(inserts, key_bytes)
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
        // SAFETY: the list was made for this type.
        unsafe { self.list.write_scope(inserts, key_bytes, launch) }
    }
}

impl<V: Value, A: Allocator> SkipList<Bytes, V, Ascending, A> {
    /// For each prefix, the first `limit` pairs whose keys start with it. Waits for the stream.
    pub fn scan_prefix(&self, prefixes: &ByteStrings<'_>, limit: u64) -> Result<ByteStringRows<V>> {
        self.list.scan_prefix(*prefixes, Page::first(limit)).map(ByteStringRows::new)
    }
}
