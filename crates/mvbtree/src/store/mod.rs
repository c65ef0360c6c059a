//! Several trees that change together.

#[cfg(all(test, loom))]
mod loom_tests;
pub(crate) mod raw;

use std::fmt;

use lanework_btree::raw::TreeType;
use lanework_core::{Device, Error, OrderedKey, Result, Value};

use self::raw::{RawStore, RawStoreSnapshot, RawTransaction};
use crate::{Snapshot, VersionedBTree};

/// Named [`VersionedBTree`]s that share one clock and one memory limit. Clones are handles to the same store.
///
/// ```
/// use lanework_mvbtree::{Device, Error, Store};
///
/// let store = Store::new(&Device::best()?);
/// let accounts = store.tree::<u32, i64>("accounts")?;
/// let entries = store.tree::<(u32, u32), i64>("entries")?;
/// store.transaction(|| {
///     accounts.insert(&[7], &[100])?;
///     entries.insert(&[(7, 1)], &[100])
/// })?;
/// let view = store.snapshot()?;
/// assert_eq!(view.tree::<u32, i64>("accounts")?.get(&[7])?.to_vec()?, [Some(100)]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Store(pub(crate) RawStore);

/// All of a [`Store`]'s trees at one moment.
#[derive(Clone)]
pub struct StoreSnapshot(pub(crate) RawStoreSnapshot);

/// An open transaction, which belongs to its thread. Dropping it undoes it.
#[must_use = "dropping a transaction undoes it"]
pub struct Transaction(RawTransaction);

impl Store {
    /// An empty store that may grow until the device is full.
    pub fn new(device: &Device) -> Self {
        Self::with_memory_limit(device, u64::MAX)
    }

    /// An empty store whose trees' nodes, old versions and strings may take so many bytes in all.
    pub fn with_memory_limit(device: &Device, bytes: u64) -> Self {
        Self(RawStore::new(device, bytes))
    }

    /// The same store on another stream of its device. So are the trees and snapshots that this handle gives.
    pub fn on(&self, device: &Device) -> Result<Self> {
        self.0.on(device).map(Self)
    }

    /// The device and stream of this handle.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// The tree of this name, which is made if there is none. One that is made in a transaction stays if that is undone.
    ///
    /// # Errors
    /// If it has other types.
    pub fn tree<K: OrderedKey, V: Value>(&self, name: &str) -> Result<VersionedBTree<K, V>> {
        // SAFETY: the store makes trees of this kind, and checks the types.
        self.0.tree(name, (K::TYPE, V::SCALAR)).map(|tree| unsafe { VersionedBTree::wrap(tree) })
    }

    /// Its trees' names, in the order in which they were made.
    pub fn names(&self) -> Vec<String> {
        self.0.names()
    }

    /// All trees as they are after the calls made so far, less those of a transaction that is open. It copies nothing.
    pub fn snapshot(&self) -> Result<StoreSnapshot> {
        self.0.snapshot().map(StoreSnapshot)
    }

    /// Runs `work` in a transaction, which commits if that returns `Ok`. An error or a panic undoes it.
    pub fn transaction<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let transaction = self.begin()?;
        let outcome = work();
        if outcome.is_ok() {
            transaction.commit()
        } else {
            transaction.undo()?
        }
        outcome
    }

    /// Waits for other writers, and opens a transaction. Until it ends, all of this thread's calls on the store's trees are part
    /// of it, through whichever handles. Other threads read what was there before, and their writes wait.
    ///
    /// # Errors
    /// If this thread has one open already.
    pub fn begin(&self) -> Result<Transaction> {
        self.0.begin().map(Transaction)
    }

    /// Returns every tree to a snapshot, and empties those that were made since. It writes only what differs. It is a
    /// transaction, or part of the one that this thread has open.
    pub fn restore(&self, snapshot: &StoreSnapshot) -> Result<()> {
        self.0.restore(&snapshot.0)
    }
}

impl StoreSnapshot {
    /// One tree's snapshot.
    ///
    /// # Errors
    /// If the store had no such tree, or that has other types.
    pub fn tree<K: OrderedKey, V: Value>(&self, name: &str) -> Result<Snapshot<K, V>> {
        self.0.tree(name, (K::TYPE, V::SCALAR)).map(Snapshot::new)
    }

    /// Its trees' names, in the order in which they were made.
    pub fn names(&self) -> Vec<String> {
        self.0.trees.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Snapshots of later states have greater versions.
    pub fn version(&self) -> u64 {
        self.0.version
    }

    /// The same snapshot, with its work on another stream of its device.
    pub fn on(&self, device: &Device) -> Result<Self> {
        self.0.on(device).map(Self)
    }
}

impl Transaction {
    /// Shows its writes to all threads at once. It doesn't wait for the stream, and can't fail.
    pub fn commit(self) {
        self.0.commit();
    }

    /// Undoes its writes, which takes no memory and no wait.
    ///
    /// # Errors
    /// If the device has failed, or this thread has a scope or a capture open. The store can then only be read.
    pub fn undo(self) -> Result<()> {
        self.0.undo()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Store").field("device", self.device()).field("trees", &self.names()).finish()
    }
}

impl fmt::Debug for StoreSnapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("StoreSnapshot")
            .field("version", &self.version())
            .field("trees", &self.names())
            .finish()
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Transaction").finish_non_exhaustive()
    }
}
