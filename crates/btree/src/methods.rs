//! The methods that both trees, and snapshots, have in common. They are macros so that each type has them as its
//! own, with their documentation, and needs no trait in scope.

/// The reads, for a type with `fn reader(&self) -> Result<engine::Reader<…>>`.
#[doc(hidden)]
#[macro_export]
macro_rules! tree_reads {
    () => {
        /// Each key's value.
        pub fn get<'a>(&self, keys: impl Into<$crate::View<'a, K>>) -> $crate::Result<$crate::Values<V>> {
            self.reader()?.get(keys.into())
        }

        /// Whether each key is present.
        pub fn contains<'a>(&self, keys: impl Into<$crate::View<'a, K>>) -> $crate::Result<$crate::Mask> {
            self.get(keys).map($crate::Values::into_mask)
        }

        /// For each key, the pair with the least key that is at least it.
        pub fn ceil<'a>(
            &self,
            keys: impl Into<$crate::View<'a, K>>,
        ) -> $crate::Result<$crate::Entries<K, V>> {
            self.reader()?.nearest(keys.into(), $crate::Op::CEIL)
        }

        /// For each key, the pair with the greatest key that is at most it.
        pub fn floor<'a>(
            &self,
            keys: impl Into<$crate::View<'a, K>>,
        ) -> $crate::Result<$crate::Entries<K, V>> {
            self.reader()?.nearest(keys.into(), $crate::Op::FLOOR)
        }

        /// For each `i`, the pairs from `from[i]` to `to[i]` inclusive, in order. A range that ends before it starts
        /// is empty.
        pub fn range<'a>(
            &self,
            from: impl Into<$crate::View<'a, K>>,
            to: impl Into<$crate::View<'a, K>>,
        ) -> $crate::Result<$crate::Rows<K, V>> {
            self.range_limited(from, to, u64::MAX)
        }

        /// Like [`range`](Self::range), with only the first `limit` pairs of each, for paging.
        pub fn range_limited<'a>(
            &self,
            from: impl Into<$crate::View<'a, K>>,
            to: impl Into<$crate::View<'a, K>>,
            limit: u64,
        ) -> $crate::Result<$crate::Rows<K, V>> {
            self.reader()?.range(from.into(), to.into(), limit)
        }

        /// The number of pairs that [`range`](Self::range) would give for each range.
        pub fn count<'a>(
            &self,
            from: impl Into<$crate::View<'a, K>>,
            to: impl Into<$crate::View<'a, K>>,
        ) -> $crate::Result<$crate::Buffer<u64>> {
            self.reader()?.count(from.into(), to.into())
        }

        /// All pairs, in order.
        pub fn export(&self) -> $crate::Result<$crate::Pairs<K, V>> {
            Ok(self.range(&[K::LEAST], &[K::GREATEST])?.into_pairs())
        }

        /// The number of pairs. Waits for the stream.
        pub fn len(&self) -> $crate::Result<u64> {
            self.reader()?.len()
        }

        /// Whether there are no pairs. Waits for the stream.
        pub fn is_empty(&self) -> $crate::Result<bool> {
            Ok(self.len()? == 0)
        }
    };
}

/// Everything else, for a type whose only field is `engine: engine::Engine<…>`.
#[doc(hidden)]
#[macro_export]
macro_rules! tree_methods {
    () => {
        /// The size of the blocks that this tree takes from its allocator.
        pub const LEAF_BYTES: usize = 16 * (size_of::<K>() + size_of::<V>());

        /// Options for a new tree.
        pub fn builder() -> $crate::Builder<Self> {
            $crate::Builder::default()
        }

        /// The same tree, with its work on another stream of its device. Work on all streams takes effect in the
        /// order of the calls.
        pub fn on(&self, device: &$crate::Device) -> $crate::Result<Self> {
            Ok(Self { engine: self.engine.on(device)? })
        }

        /// The device and stream of this handle.
        pub fn device(&self) -> &$crate::Device {
            self.engine.device()
        }

        /// Inserts pairs, replacing the values of keys that are present. Of equal keys in the batch, the last wins.
        /// The batch takes effect as a whole or, on an error, not at all.
        ///
        /// # Errors
        /// If the columns differ in length, there are 2^32 - 1 pairs or more, or memory runs out.
        pub fn insert<'a>(
            &self,
            keys: impl Into<$crate::View<'a, K>>,
            values: impl Into<$crate::View<'a, V>>,
        ) -> $crate::Result<()> {
            self.engine.write(keys.into(), Some(values.into()))
        }

        /// Erases the keys that are present, as a whole or, on an error, not at all.
        pub fn erase<'a>(&self, keys: impl Into<$crate::View<'a, K>>) -> $crate::Result<()> {
            self.engine.write(keys.into(), None)
        }

        /// Erases the keys from `from` to `to` inclusive, and frees their leaves.
        pub fn erase_range(&self, from: K, to: K) -> $crate::Result<()> {
            self.engine.erase_range(from, to)
        }

        /// Erases all keys.
        pub fn clear(&self) -> $crate::Result<()> {
            self.erase_range(K::LEAST, K::GREATEST)
        }

        /// Packs the pairs into as few leaves as possible. Thin leaves are merged without this.
        pub fn compact(&self) -> $crate::Result<()> {
            self.engine.compact()
        }

        /// Takes memory now for about `additional` more pairs.
        pub fn reserve(&self, additional: u64) -> $crate::Result<()> {
            self.engine.reserve(additional)
        }

        /// Frees what can be freed without moving pairs, then counts nodes and memory. Waits for the stream.
        pub fn stats(&self) -> $crate::Result<$crate::Stats> {
            self.engine.stats()
        }

        /// Copies the whole tree to the host and checks every invariant of its structure.
        ///
        /// # Errors
        /// [`Error::Corrupt`]($crate::Error::Corrupt), naming the first that is broken.
        pub fn validate(&self) -> $crate::Result<()> {
            self.engine.validate()
        }

        /// The tree in Graphviz's language, with side links dashed and links to old versions dotted.
        ///
        /// # Errors
        /// If the tree has more than 10,000 leaves and old versions, which Graphviz couldn't lay out.
        pub fn to_graphviz(&self) -> $crate::Result<String> {
            self.engine.to_graphviz()
        }

        fn reader(
            &self,
        ) -> $crate::Result<$crate::engine::Reader<'_, K, V, impl $crate::engine::History, A, R>> {
            self.engine.reader()
        }

        $crate::tree_reads!();
    };
}
