/// What the map, the set and the index have in common, for a type with a field `engine`. It is a macro so that each type
/// has the methods as its own, and needs no trait in scope.
macro_rules! table_methods {
    () => {
        /// Options for a new table.
        pub fn builder() -> $crate::Builder<Self> {
            $crate::Builder::default()
        }

        /// The same table, with its work on another stream of its device. Work on all streams takes effect in the order
        /// of the calls.
        pub fn on(&self, device: &$crate::Device) -> $crate::Result<Self> {
            Ok(Self { engine: self.engine.on(device)?, ..*self })
        }

        /// The device and stream of this handle.
        pub fn device(&self) -> &$crate::Device {
            self.engine.device()
        }

        /// The number of keys. Waits for the stream.
        pub fn len(&self) -> $crate::Result<u64> {
            self.engine.read(|table, device| table.storage.len(device))
        }

        /// Whether there are no keys. Waits for the stream.
        pub fn is_empty(&self) -> $crate::Result<bool> {
            Ok(self.len()? == 0)
        }

        /// Erases all keys, and keeps the memory.
        pub fn clear(&self) -> $crate::Result<()> {
            self.engine.edit(|table, device| table.clear(device))
        }

        /// Grows now, if it must, so that `additional` more keys fit within the maximum load.
        ///
        /// # Errors
        /// [`Error::MemoryLimit`]($crate::Error::MemoryLimit) if they don't fit a limit or a fixed capacity.
        pub fn reserve(&self, additional: u64) -> $crate::Result<()> {
            self.engine.edit(|table, device| table.reserve(device, additional))
        }

        /// Rehashes into the smallest table that holds the keys within the maximum load.
        pub fn compact(&self) -> $crate::Result<()> {
            self.engine.edit(|table, device| table.shrink(device))
        }

        /// Reads the whole table, and waits for that.
        pub fn stats(&self) -> $crate::Result<$crate::Stats> {
            self.engine.read(|table, device| table.stats(device))
        }

        /// Checks that every key is stored once, where a lookup finds it, and is counted.
        ///
        /// # Errors
        /// [`Error::Corrupt`]($crate::Error::Corrupt), naming the first invariant that is broken.
        pub fn validate(&self) -> $crate::Result<()> {
            self.engine.read(|table, device| table.validate(device))
        }
    };
}

/// The scopes of a type with a method `lend`, which makes its ref from the engine's.
macro_rules! table_scopes {
    ($read:literal, $write:literal) => {
        #[doc = concat!("Lets `launch` queue kernels that read the table, as `lanework::", $read, "`, on the scope's stream.")]
        pub fn read_scope<T, E: From<$crate::Error>>(
            &self,
            launch: impl FnOnce(&$crate::kernel::Scope<$crate::kernel::ReadRef<Self>>) -> $crate::Result<T, E>,
        ) -> $crate::Result<T, E> {
            self.engine.read_scope(|table| launch(&unsafe { $crate::kernel::Scope::new(self.device(), self.lend(table)) }))
        }

        #[doc = concat!("Makes room for `inserts` new keys, lets `launch` queue kernels that use the table, as `lanework::", $write, "`, on the scope's stream, and waits for them.")]
        ///
        /// # Errors
        /// [`Error::Full`]($crate::Error::Full) if some of their calls found no room. The next scope then makes more.
        pub fn write_scope<T, E: From<$crate::Error>>(
            &self,
            inserts: u64,
            launch: impl FnOnce(&$crate::kernel::Scope<$crate::kernel::WriteRef<Self>>) -> $crate::Result<T, E>,
        ) -> $crate::Result<T, E> {
            self.engine.write_scope(inserts, |table| launch(&unsafe { $crate::kernel::Scope::new(self.device(), self.lend(table)) }))
        }
    };
}

pub(crate) use {table_methods, table_scopes};
