//! The reads of a [`BTree`].

use crate::raw::{Fold, RawEntries, RawRows, RawValues, Reads};
use lanework_core::raw::{ColumnMut, OwnedColumn, Page};
use lanework_core::{
    Buffer, Entries, Keys, KeysOutput, Mask, OrderedKey, Output, Pairs, Result, Rows, Value, Values,
};

use super::BTree;
use crate::{Allocator, Op, Reclaimer};

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> BTree<K, V, A, R> {
    /// Each key's value.
    pub fn get<'a>(&self, keys: impl Keys<'a, K>) -> Result<Values<V>> {
        self.reads().get(keys.untyped()).map(RawValues::typed)
    }

    /// [`get`](Self::get), into your memory: each key's value or zero, and a bit for each key, lowest first, that says
    /// whether it was found.
    pub fn get_into<'a>(
        &self,
        keys: impl Keys<'a, K>,
        values: impl Into<Output<'a, V>>,
        found: impl Into<Output<'a, u8>>,
    ) -> Result<()> {
        self.reads().get_into(keys.untyped(), Some(ColumnMut::of(values)), found.into())
    }

    /// Whether each key is present.
    pub fn contains<'a>(&self, keys: impl Keys<'a, K>) -> Result<Mask> {
        self.reads().contains(keys.untyped())
    }

    /// [`contains`](Self::contains), into your bitmap.
    pub fn contains_into<'a>(&self, keys: impl Keys<'a, K>, found: impl Into<Output<'a, u8>>) -> Result<()> {
        self.reads().get_into(keys.untyped(), None, found.into())
    }

    /// For each key, the pair with the least key that is at least it.
    pub fn ceil<'a>(&self, keys: impl Keys<'a, K>) -> Result<Entries<K, V>> {
        self.reads().nearest(keys.untyped(), Op::CEIL).map(RawEntries::typed)
    }

    /// [`ceil`](Self::ceil), into your memory.
    pub fn ceil_into<'a>(
        &self,
        keys: impl Keys<'a, K>,
        found_keys: impl KeysOutput<'a, K>,
        values: impl Into<Output<'a, V>>,
        found: impl Into<Output<'a, u8>>,
    ) -> Result<()> {
        self.reads().nearest_into(
            keys.untyped(),
            Op::CEIL,
            found_keys.untyped(),
            ColumnMut::of(values),
            found.into(),
        )
    }

    /// For each key, the pair with the greatest key that is at most it.
    pub fn floor<'a>(&self, keys: impl Keys<'a, K>) -> Result<Entries<K, V>> {
        self.reads().nearest(keys.untyped(), Op::FLOOR).map(RawEntries::typed)
    }

    /// [`floor`](Self::floor), into your memory.
    pub fn floor_into<'a>(
        &self,
        keys: impl Keys<'a, K>,
        found_keys: impl KeysOutput<'a, K>,
        values: impl Into<Output<'a, V>>,
        found: impl Into<Output<'a, u8>>,
    ) -> Result<()> {
        self.reads().nearest_into(
            keys.untyped(),
            Op::FLOOR,
            found_keys.untyped(),
            ColumnMut::of(values),
            found.into(),
        )
    }

    /// For each `i`, the pairs from `from[i]` to `to[i]` inclusive, in order. A range that ends before it starts
    /// is empty. Waits for the stream, to size the result.
    pub fn range<'a>(&self, from: impl Keys<'a, K>, to: impl Keys<'a, K>) -> Result<Rows<K, V>> {
        self.range_limited(from, to, u64::MAX)
    }

    /// Like [`range`](Self::range), with only the first `limit` pairs of each, for paging.
    pub fn range_limited<'a>(
        &self,
        from: impl Keys<'a, K>,
        to: impl Keys<'a, K>,
        limit: u64,
    ) -> Result<Rows<K, V>> {
        self.reads().range(from.untyped(), to.untyped(), Page::first(limit)).map(RawRows::typed)
    }

    /// Like [`range_limited`](Self::range_limited), from the other end: the last `limit` pairs of each range, the greatest key
    /// first. `from` is still the lesser end.
    pub fn range_descending<'a>(
        &self,
        from: impl Keys<'a, K>,
        to: impl Keys<'a, K>,
        limit: u64,
    ) -> Result<Rows<K, V>> {
        self.reads().range(from.untyped(), to.untyped(), Page::last(limit)).map(RawRows::typed)
    }

    /// [`range`](Self::range) with no wait, into your memory. `offsets` has one more element than there are ranges, and is
    /// always complete. So if the last is past the room in `keys` and `values`, the rows from there on didn't fit. What
    /// lies after the last row is unspecified.
    pub fn range_into<'a>(
        &self,
        from: impl Keys<'a, K>,
        to: impl Keys<'a, K>,
        offsets: impl Into<Output<'a, u64>>,
        keys: impl KeysOutput<'a, K>,
        values: impl Into<Output<'a, V>>,
    ) -> Result<()> {
        let (ranges, rows) = ((from.untyped(), to.untyped()), (keys.untyped(), ColumnMut::of(values)));
        self.reads().range_into(ranges, Page::ALL, offsets.into(), rows)
    }

    /// The number of pairs that [`range`](Self::range) would give for each range.
    pub fn count<'a>(&self, from: impl Keys<'a, K>, to: impl Keys<'a, K>) -> Result<Buffer<u64>> {
        self.reads().count(from.untyped(), to.untyped())
    }

    /// [`count`](Self::count), into your memory.
    pub fn count_into<'a>(
        &self,
        from: impl Keys<'a, K>,
        to: impl Keys<'a, K>,
        counts: impl Into<Output<'a, u64>>,
    ) -> Result<()> {
        self.reads().count_into(from.untyped(), to.untyped(), counts.into())
    }

    /// The sum of each range's values, in 64 bits. Integers wrap around, and floats are added in no set order.
    pub fn sum<'a>(&self, from: impl Keys<'a, K>, to: impl Keys<'a, K>) -> Result<Buffer<V::Sum>> {
        self.reads().sum(from.untyped(), to.untyped()).map(OwnedColumn::typed)
    }

    /// [`sum`](Self::sum), into your memory.
    pub fn sum_into<'a>(
        &self,
        from: impl Keys<'a, K>,
        to: impl Keys<'a, K>,
        sums: impl Into<Output<'a, V::Sum>>,
    ) -> Result<()> {
        self.reads().reduce_into((from.untyped(), to.untyped()), Fold::Sum, ColumnMut::of(sums), None)
    }

    /// Each range's least value, or a NaN if it has one.
    pub fn min<'a>(&self, from: impl Keys<'a, K>, to: impl Keys<'a, K>) -> Result<Values<V>> {
        self.reads().extreme(from.untyped(), to.untyped(), true).map(RawValues::typed)
    }

    /// [`min`](Self::min), into your memory: each range's value or zero, and a bit for each that isn't empty.
    pub fn min_into<'a>(
        &self,
        from: impl Keys<'a, K>,
        to: impl Keys<'a, K>,
        values: impl Into<Output<'a, V>>,
        found: impl Into<Output<'a, u8>>,
    ) -> Result<()> {
        self.reads().reduce_into(
            (from.untyped(), to.untyped()),
            Fold::Min,
            ColumnMut::of(values),
            Some(found.into()),
        )
    }

    /// Each range's greatest value, or a NaN if it has one.
    pub fn max<'a>(&self, from: impl Keys<'a, K>, to: impl Keys<'a, K>) -> Result<Values<V>> {
        self.reads().extreme(from.untyped(), to.untyped(), false).map(RawValues::typed)
    }

    /// [`max`](Self::max), into your memory: each range's value or zero, and a bit for each that isn't empty.
    pub fn max_into<'a>(
        &self,
        from: impl Keys<'a, K>,
        to: impl Keys<'a, K>,
        values: impl Into<Output<'a, V>>,
        found: impl Into<Output<'a, u8>>,
    ) -> Result<()> {
        self.reads().reduce_into(
            (from.untyped(), to.untyped()),
            Fold::Max,
            ColumnMut::of(values),
            Some(found.into()),
        )
    }

    /// All pairs, in order. Waits for the stream.
    pub fn export(&self) -> Result<Pairs<K, V>> {
        self.reads().export().map(RawRows::pairs)
    }

    /// The number of pairs. Waits for the stream.
    pub fn len(&self) -> Result<u64> {
        self.reads().len()
    }

    /// Whether there are no pairs. Waits for the stream.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    fn reads(&self) -> Reads<'_> {
        self.tree.reads(None)
    }
}

impl<V: Value, A: Allocator, R: Reclaimer> BTree<Vec<u8>, V, A, R> {
    /// For each prefix, the first `limit` pairs whose keys start with it. Waits for the stream.
    pub fn scan_prefix<'a>(&self, prefixes: impl Keys<'a, Vec<u8>>, limit: u64) -> Result<Rows<Vec<u8>, V>> {
        self.reads().scan_prefix(prefixes.untyped(), Page::first(limit)).map(RawRows::typed)
    }
}
