//! A skip list's batches, with numbers as keys.

use lanework_core::kernel::{Scope, WriteRef};
use lanework_core::raw::{Column, ColumnMut};
use lanework_core::{Entries, Error, Key, Mask, Output, Pairs, Result, Rows, Value, Values, View};
use lanework_slab::Allocator;

use crate::SkipList;
use crate::ffi::LW_VERSIONS_ALL;
use crate::untyped::{Contents, Keys, NOW, Needs, Ranges, Seek};

fn numbers<'a, K: Key>(keys: impl Into<View<'a, K>>) -> Keys<'a> {
    Keys::Numbers(Column::of(keys))
}

impl<K: Key, V: Value, C, A: Allocator> SkipList<K, V, C, A> {
    /// Adds pairs, or replaces their values. Of equal keys in the batch, the last wins. It waits for the stream only if the
    /// list may have to grow, or shares its allocator.
    ///
    /// # Errors
    /// If the batch doesn't all fit. It then changes nothing.
    pub fn insert<'a>(&self, keys: impl Into<View<'a, K>>, values: impl Into<View<'a, V>>) -> Result<()> {
        self.list.insert("SkipList::insert", numbers(keys), Contents::Values(Column::of(values))).map(drop)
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
        self.list.get_into(
            "SkipList::get_into",
            numbers(keys),
            Some(ColumnMut::of(values_out)),
            found_out.into(),
        )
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
        self.list.get_into("SkipList::contains_into", numbers(keys), None, found_out.into())
    }

    /// For each key, the first pair that doesn't come before it.
    pub fn ceil<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Entries<K, V>> {
        self.nearest("SkipList::ceil", numbers(keys), Seek::Ceil)
    }

    /// For each key, the last pair that doesn't come after it.
    pub fn floor<'a>(&self, keys: impl Into<View<'a, K>>) -> Result<Entries<K, V>> {
        self.nearest("SkipList::floor", numbers(keys), Seek::Floor)
    }

    /// The pairs of each range, in order, with both ends included. Waits for the stream.
    pub fn range<'a>(&self, from: impl Into<View<'a, K>>, to: impl Into<View<'a, K>>) -> Result<Rows<K, V>> {
        let ranges = Ranges::Between(numbers(from), numbers(to));
        let (offsets, found) = self.list.scan("SkipList::range", ranges, LW_VERSIONS_ALL, NOW)?;
        Ok(Rows::new(offsets, Pairs::new(found.keys.typed(), found.values.typed())))
    }

    /// Likewise into your own arrays, without waiting. There is one more offset than ranges, and the last is the number of
    /// all their pairs. Only as many of those are written as both outputs have room for.
    pub fn range_into<'a, 'o>(
        &self,
        from: impl Into<View<'a, K>>,
        to: impl Into<View<'a, K>>,
        offsets_out: impl Into<Output<'o, u64>>,
        keys_out: impl Into<Output<'o, K>>,
        values_out: impl Into<Output<'o, V>>,
    ) -> Result<()> {
        let ranges = Ranges::Between(numbers(from), numbers(to));
        self.list.range_into(ranges, offsets_out.into(), ColumnMut::of(keys_out), ColumnMut::of(values_out))
    }

    /// All pairs, in order. Waits for the stream.
    pub fn export(&self) -> Result<Pairs<K, V>> {
        let (_, found) = self.list.scan("SkipList::export", Ranges::All, LW_VERSIONS_ALL, NOW)?;
        Ok(Pairs::new(found.keys.typed(), found.values.typed()))
    }

    /// Grows now, so that `inserts` more keys fit.
    pub fn reserve(&self, inserts: u64) -> Result<()> {
        self.list.reserve(Needs::of_numbers(inserts))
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
        self.write_scope_with(Needs::of_numbers(inserts), launch)
    }

    fn nearest(&self, name: &'static str, keys: Keys<'_>, seek: Seek) -> Result<Entries<K, V>> {
        let (found, validity) = self.list.seek(name, keys, seek)?;
        Ok(Entries::new(found.keys.typed(), Values::new(found.values.typed(), validity)))
    }
}
