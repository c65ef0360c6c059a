//! A skip list's batches, with numbers as keys.

use lanework_core::kernel::{Scope, WriteRef};
use lanework_core::raw::{Column, ColumnMut, Page};
use lanework_core::{Buffer, Entries, Error, Key, Mask, Output, Pairs, Result, Rows, Value, Values, View};
use lanework_slab::Allocator;

use crate::SkipList;
use crate::raw::{Keys, RawPairs};
use crate::untyped::Seek;

fn numbers<'a, K: Key>(keys: impl Into<View<'a, K>>) -> Keys<'a> {
    Keys::Numbers(Column::of(keys))
}

fn pairs<K: Key, V: Value>(raw: RawPairs) -> Pairs<K, V> {
    Pairs::new(raw.keys.numbers().typed(), raw.values.typed())
}

fn rows<K: Key, V: Value>((offsets, raw): (Buffer<u64>, RawPairs)) -> Rows<K, V> {
    Rows::new(offsets, pairs(raw))
}

fn entries<K: Key, V: Value>((raw, validity): (RawPairs, Buffer<u8>)) -> Entries<K, V> {
    Entries::new(raw.keys.numbers().typed(), Values::new(raw.values.typed(), validity))
}

impl<K: Key, V: Value, C, A: Allocator> SkipList<K, V, C, A> {
    /// Adds pairs, or replaces their values. Of equal keys in the batch, the last wins. It waits for the stream only if the
    /// list may have to grow, or shares its allocator.
    ///
    /// # Errors
    /// If the batch doesn't all fit. It then changes nothing.
    pub fn insert<'a>(&self, keys: impl Into<View<'a, K>>, values: impl Into<View<'a, V>>) -> Result<()> {
        self.list.insert(numbers(keys), Column::of(values))
    }

    /// Each key's value.
    pub fn get<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Values<V>> {
        self.get_any(numbers(keys))
    }

    /// Likewise into the start of your own arrays. `found_out` is Arrow's bitmap, and an absent key's value is 0.
    pub fn get_into<'a, 'o>(
        &self,
        keys: impl Into<View<'a, K>>,
        values_out: impl Into<Output<'o, V>>,
        found_out: impl Into<Output<'o, u8>>,
    ) -> Result<()> {
        self.list.get_into(numbers(keys), Some(ColumnMut::of(values_out)), found_out.into())
    }

    /// Whether each key is present.
    pub fn contains<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Mask> {
        self.contains_any(numbers(keys))
    }

    /// Likewise into the start of your own array, as Arrow's bitmap.
    pub fn contains_into<'a, 'o>(
        &self,
        keys: impl Into<View<'a, K>>,
        found_out: impl Into<Output<'o, u8>>,
    ) -> Result<()> {
        self.list.get_into(numbers(keys), None, found_out.into())
    }

    /// For each key, the first pair that doesn't come before it.
    pub fn ceil<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Entries<K, V>> {
        self.list.ceil(numbers(keys)).map(entries)
    }

    /// Likewise into the start of your own arrays, as [`get_into`](Self::get_into) does.
    pub fn ceil_into<'a, 'o>(
        &self,
        keys: impl Into<View<'a, K>>,
        keys_out: impl Into<Output<'o, K>>,
        values_out: impl Into<Output<'o, V>>,
        found_out: impl Into<Output<'o, u8>>,
    ) -> Result<()> {
        let rows = (ColumnMut::of(keys_out), ColumnMut::of(values_out));
        self.list.0.seek_into("SkipList::ceil", numbers(keys), Seek::Ceil, rows, found_out.into())
    }

    /// For each key, the last pair that doesn't come after it.
    pub fn floor<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Entries<K, V>> {
        self.list.floor(numbers(keys)).map(entries)
    }

    /// Likewise into the start of your own arrays, as [`get_into`](Self::get_into) does.
    pub fn floor_into<'a, 'o>(
        &self,
        keys: impl Into<View<'a, K>>,
        keys_out: impl Into<Output<'o, K>>,
        values_out: impl Into<Output<'o, V>>,
        found_out: impl Into<Output<'o, u8>>,
    ) -> Result<()> {
        let rows = (ColumnMut::of(keys_out), ColumnMut::of(values_out));
        self.list.0.seek_into("SkipList::floor", numbers(keys), Seek::Floor, rows, found_out.into())
    }

    /// The pairs of each range, in order, with both ends included. Waits for the stream.
    pub fn range<'a>(&self, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) -> Result<Rows<K, V>> {
        self.range_limited(from, to, u64::MAX)
    }

    /// Like [`range`](Self::range), with only the first `limit` pairs of each, for paging.
    pub fn range_limited<'a>(
        &self,
        from: impl Into<View<'a, K>>,
        to: impl Into<View<'a, K>>,
        limit: u64,
    ) -> Result<Rows<K, V>> {
        self.list.range(numbers(from), numbers(to), Page::first(limit)).map(rows)
    }

    /// Like [`range_limited`](Self::range_limited), from the other end: the last `limit` pairs of each range, the last first.
    /// `from` is still the earlier end. Its time follows the ranges' lengths, whatever the limit.
    pub fn range_descending<'a>(
        &self,
        from: impl Into<View<'a, K>>,
        to: impl Into<View<'a, K>>,
        limit: u64,
    ) -> Result<Rows<K, V>> {
        self.list.range(numbers(from), numbers(to), Page::last(limit)).map(rows)
    }

    /// [`range`](Self::range) into your own arrays, without waiting. There is one more offset than ranges, and the last is the
    /// number of all their pairs. Only as many of those are written as both outputs have room for.
    pub fn range_into<'a, 'o>(
        &self,
        from: impl Into<View<'a, K>>,
        to: impl Into<View<'a, K>>,
        offsets_out: impl Into<Output<'o, u64>>,
        keys_out: impl Into<Output<'o, K>>,
        values_out: impl Into<Output<'o, V>>,
    ) -> Result<()> {
        let rows = (ColumnMut::of(keys_out), ColumnMut::of(values_out));
        self.list.range_into((numbers(from), numbers(to)), Page::ALL, offsets_out.into(), rows)
    }

    /// The number of pairs that [`range`](Self::range) would give for each range.
    pub fn count<'a>(&self, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) -> Result<Buffer<u64>> {
        self.list.count(numbers(from), numbers(to))
    }

    /// Likewise into the start of your own array.
    pub fn count_into<'a, 'o>(
        &self,
        from: impl Into<View<'a, K>>,
        to: impl Into<View<'a, K>>,
        counts_out: impl Into<Output<'o, u64>>,
    ) -> Result<()> {
        self.list.count_into(numbers(from), numbers(to), counts_out.into())
    }

    /// All pairs, in order. Waits for the stream.
    pub fn export(&self) -> Result<Pairs<K, V>> {
        self.list.export().map(pairs)
    }

    /// Grows now, so that `inserts` more keys fit.
    pub fn reserve(&self, inserts: u64) -> Result<()> {
        self.list.reserve(inserts, 0)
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
        // SAFETY: the list was made for this type.
        unsafe { self.list.write_scope(inserts, 0, launch) }
    }
}
