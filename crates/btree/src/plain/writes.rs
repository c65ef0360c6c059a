//! The writes and the upkeep of a [`BTree`].

use crate::raw::RawValues;
use lanework_core::raw::{Column, ColumnMut};
use lanework_core::{Inserted, Keys, OrderedKey, Output, Result, Value, Values, View};

use super::BTree;
use crate::{Allocator, Answers, Operations, Reclaimer, Stats};

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> BTree<K, V, A, R> {
    /// Inserts pairs, replacing the values of keys that are present. Of equal keys in the batch, the last wins.
    /// The batch takes effect as a whole or, on an error, not at all.
    ///
    /// # Errors
    /// If the columns differ in length, there are 2^32 - 1 pairs or more, or memory runs out.
    pub fn insert<'a>(&self, keys: impl Keys<'a, K>, values: impl Into<View<'a, V>>) -> Result<()> {
        self.tree.write(keys.untyped(), Some(Column::of(values)))
    }

    /// [`insert`](Self::insert), and returns the value that each key had before the batch.
    pub fn insert_returning<'a>(
        &self,
        keys: impl Keys<'a, K>,
        values: impl Into<View<'a, V>>,
    ) -> Result<Values<V>> {
        self.tree.write_returning(keys.untyped(), Some(Column::of(values))).map(RawValues::typed)
    }

    /// [`insert`](Self::insert), of only the pairs whose keys were absent before the batch.
    pub fn insert_if_absent<'a>(
        &self,
        keys: impl Keys<'a, K>,
        values: impl Into<View<'a, V>>,
    ) -> Result<Inserted<V>> {
        let (is_new, held) = self.tree.insert_if_absent(keys.untyped(), Column::of(values))?;
        Ok(Inserted::new((is_new, Some(held))))
    }

    /// Erases the keys that are present, as a whole or, on an error, not at all.
    pub fn erase<'a>(&self, keys: impl Keys<'a, K>) -> Result<()> {
        self.tree.write(keys.untyped(), None)
    }

    /// [`erase`](Self::erase), and returns the value that each key had before the batch.
    pub fn erase_returning<'a>(&self, keys: impl Keys<'a, K>) -> Result<Values<V>> {
        self.tree.write_returning(keys.untyped(), None).map(RawValues::typed)
    }

    /// Erases the keys from `from` to `to` inclusive, and frees their leaves.
    pub fn erase_range(&self, from: K, to: K) -> Result<()> {
        self.tree.erase_range(from.one(), to.one())
    }

    /// Erases all keys. The memory goes back to the device, unless a snapshot, a graph or a shared allocator keeps it.
    pub fn clear(&self) -> Result<()> {
        self.tree.clear()
    }

    /// Packs the pairs into as few leaves as possible, and gives back the rest of the memory as [`clear`](Self::clear)
    /// does. Thin leaves are merged without this.
    pub fn compact(&self) -> Result<()> {
        self.tree.compact()
    }

    /// Takes memory now for `additional` more pairs, so that writes of so many need not wait, and can be replayed.
    pub fn reserve(&self, additional: u64) -> Result<()> {
        self.tree.reserve(additional)
    }

    /// Waits for the stream, and reports what the device has refused since the last check.
    ///
    /// # Errors
    /// [`Error::ReplayRefused`](crate::Error::ReplayRefused) if replayed writes found no room, or [`Error::InvalidInput`](crate::Error::InvalidInput) if a mixed batch's kinds, which
    /// were on the device, were not allowed. Neither changed anything.
    pub fn check(&self) -> Result<()> {
        self.tree.check()
    }

    /// Frees what can be freed without moving pairs, then counts nodes and memory. Waits for the stream.
    pub fn stats(&self) -> Result<Stats> {
        self.tree.stats()
    }

    /// Copies the whole tree to the host and checks every invariant of its structure.
    ///
    /// # Errors
    /// [`Error::Corrupt`](crate::Error::Corrupt), naming the first that is broken.
    pub fn validate(&self) -> Result<()> {
        self.tree.validate()
    }

    /// The tree in Graphviz's language, with side links dashed and links to old versions dotted.
    ///
    /// # Errors
    /// If the tree has more than 10,000 leaves and old versions, which Graphviz couldn't lay out.
    pub fn to_graphviz(&self) -> Result<String> {
        self.tree.to_graphviz()
    }

    /// Runs a batch of mixed operations concurrently, in no particular order. Each is atomic, except that a range or
    /// count is only sure to see the keys that were there throughout. With those, it waits for the stream.
    ///
    /// # Errors
    /// [`Error::PartlyApplied`](crate::Error::PartlyApplied) if memory runs out for some of the writes.
    pub fn apply<'a>(&self, operations: impl Into<Operations<'a, K, V>>) -> Result<Answers<K, V>> {
        Ok(self.tree.apply(operations.into().untyped(), false)?.0.typed())
    }

    /// [`apply`](Self::apply) for a batch with no counts or ranges, into your memory: the value that each operation found or
    /// zero, and a bit for each that found one.
    pub fn apply_into<'a>(
        &self,
        operations: impl Into<Operations<'a, K, V>>,
        values: impl Into<Output<'a, V>>,
        found: impl Into<Output<'a, u8>>,
    ) -> Result<()> {
        self.tree.apply_into(operations.into().untyped(), ColumnMut::of(values), found.into())
    }
}
