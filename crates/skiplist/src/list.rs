//! What a skip list does with any kind of key.

use std::fmt;
use std::marker::PhantomData;

use lanework_core::kernel::{Lend, ReadRef, Scope};
use lanework_core::raw::{KernelsFn, PerBackend, check_length};
use lanework_core::{Device, Error, Key, Result, Value, View, per_backend};
use lanework_slab::{Allocator, Bump};

use crate::builder::{Assemble, Builder, Shipped};
use crate::engine::{Engine, SkipListRef, Stats};
use crate::ffi::{self, lw_skiplist_batch};
use crate::hits::Keys;

/// As a list's type of key: byte strings, of 0 to [`MAX_KEY_BYTES`](crate::MAX_KEY_BYTES) bytes.
#[derive(Debug)]
pub enum Bytes {}

/// Numbers in their order, and strings as by `memcmp`, with one before those that start with it.
#[derive(Debug)]
pub enum Ascending {}

/// The reverse of [`Ascending`].
#[derive(Debug)]
pub enum Descending {}

mod sealed {
    pub trait Sealed {
        /// 0 for strings.
        const BYTES: usize;
    }
}

/// A [`Key`], or [`Bytes`].
pub trait SkipKey: sealed::Sealed + 'static {}

impl<K: Key> SkipKey for K {}
impl SkipKey for Bytes {}

impl<K: Key> sealed::Sealed for K {
    const BYTES: usize = size_of::<K>();
}

impl sealed::Sealed for Bytes {
    const BYTES: usize = 0;
}

/// An ordered map that only grows, and whose entries never move. Clones share it.
///
/// `C` names its comparator. For one that you wrote in C++, any type of yours will do: see [`Builder::build_with_kernels`].
/// Words such as "first" and "ceil" follow the comparator's order.
pub struct SkipList<K: SkipKey, V: Value, C = Ascending, A: Allocator = Bump> {
    pub(crate) engine: Engine<A>,
    types: PhantomData<fn(K, C) -> V>,
}

impl<K: SkipKey, V: Value, C> SkipList<K, V, C>
where
    Self: Shipped,
{
    /// An empty list.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder().build(device)
    }
}

impl<K: SkipKey, V: Value, C, A: Allocator> SkipList<K, V, C, A> {
    /// Options for a new list.
    pub fn builder() -> Builder<Self> {
        Builder::default()
    }

    /// The same list, with its work on another stream of its device. Work on all streams takes effect in the order of the
    /// calls.
    pub fn on(&self, device: &Device) -> Result<Self> {
        self.engine.on(device).map(Self::assemble)
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        self.engine.device()
    }

    /// The number of keys. Waits for the stream.
    pub fn len(&self) -> Result<u64> {
        self.engine.len()
    }

    /// Whether there are no keys. Waits for the stream.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// The list's size. Waits for the stream.
    pub fn stats(&self) -> Result<Stats> {
        self.engine.stats()
    }

    /// Checks every level's order and links, and the counts.
    ///
    /// # Errors
    /// [`Error::Corrupt`], naming an invariant that is broken.
    pub fn validate(&self) -> Result<()> {
        self.engine.validate()
    }

    /// Lets `launch` queue kernels that read the list, as `lanework::SkipListReadRef`, on the scope's stream.
    pub fn read_scope<T, E: From<Error>>(
        &self,
        launch: impl FnOnce(&Scope<ReadRef<Self>>) -> Result<T, E>,
    ) -> Result<T, E>
    where
        C: 'static,
    {
        self.engine.read(|list| launch(&unsafe { Scope::new(self.device(), list) }))
    }

    /// # Safety
    /// The keys are of type `K`.
    pub(crate) unsafe fn insert_any(&self, keys: &impl Keys, values: View<'_, V>) -> Result<()> {
        keys.lend(self.device(), |keys| {
            check_length("values", Some(values.len()), keys.strings.count as usize)?;
            let values = values.resident_on(self.device())?;
            let batch = lw_skiplist_batch {
                keys,
                values: values.as_ptr().cast(),
                value_bytes: size_of::<V>() as u64,
                ..Default::default()
            };
            // SAFETY: each key has a value, and both columns are resident.
            unsafe { self.engine.insert(batch, |_| (), || ()) }
        })
    }
}

impl<K: SkipKey, V: Value, C: 'static, A: Allocator> Lend for SkipList<K, V, C, A> {
    type Raw = SkipListRef<A>;
}

impl<K: SkipKey, V: Value, C, A: Allocator> Assemble for SkipList<K, V, C, A> {
    type Allocator = A;
    const KEY_BYTES: usize = K::BYTES;

    fn assemble(engine: Engine<A>) -> Self {
        Self { engine, types: PhantomData }
    }
}

impl<K: SkipKey, V: Value> Shipped for SkipList<K, V, Ascending> {
    const KERNELS: PerBackend<KernelsFn> =
        per_backend!(ffi::lw_ascending_list_cpu, ffi::lw_ascending_list_cuda);
}

impl<K: SkipKey, V: Value> Shipped for SkipList<K, V, Descending> {
    const KERNELS: PerBackend<KernelsFn> =
        per_backend!(ffi::lw_descending_list_cpu, ffi::lw_descending_list_cuda);
}

impl<K: SkipKey, V: Value, C, A: Allocator> Clone for SkipList<K, V, C, A> {
    fn clone(&self) -> Self {
        Self::assemble(self.engine.clone())
    }
}

impl<K: SkipKey, V: Value, C, A: Allocator> fmt::Debug for SkipList<K, V, C, A> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SkipList").field("device", self.device()).finish_non_exhaustive()
    }
}
