//! Saves of trees and stores, as Arrow IPC files. `docs/saves.md` has the format.

mod buffers;
mod catalog;
mod columns;
mod draft;
mod load;
mod save;
mod sealed;
mod store;

use std::io;
use std::path::Path;

use lanework_btree::raw::{Tree, TreeType};
use lanework_core::{Device, Error, OrderedKey, Result, Value};

use self::draft::Draft;
use self::load::SavedTree;
use self::sealed::Kind;
use crate::store::raw::{RawStore, RawStoreSnapshot};
use crate::version::RawSnapshot;
use crate::{Allocator, Reclaimer, Snapshot, Store, StoreSnapshot, VersionedBTree};

impl<K: OrderedKey, V: Value, A: Allocator, R: Reclaimer> Snapshot<K, V, A, R> {
    /// Writes its pairs to an Arrow IPC file, while the tree's writes go on. The file appears whole or not at all, and is on the
    /// disk when this returns. It needs the feature `files`.
    ///
    /// # Errors
    /// [`Error::File`] if it can't be written, or `path` holds anything but an empty file or an earlier save of a tree.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.raw().save(path.as_ref())
    }
}

impl<K: OrderedKey, V: Value> VersionedBTree<K, V> {
    /// A new tree with the pairs that [`Snapshot::save`] wrote, on either back end. It also reads one tree of a store's save. It
    /// needs the feature `files`.
    ///
    /// # Errors
    /// [`Error::File`] if the file can't be read or is damaged, and [`Error::InvalidInput`] if it has other types.
    pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        Self::load_with_memory_limit(path, device, u64::MAX)
    }

    /// Likewise, with a [limit](crate::Builder::memory_limit) in bytes.
    pub fn load_with_memory_limit(path: impl AsRef<Path>, device: &Device, bytes: u64) -> Result<Self> {
        let saved = SavedTree::open(path.as_ref())?;
        saved.check_types(Self::TYPES)?;
        // SAFETY: the tree is of this kind, and has these types.
        saved.into_tree(device, bytes).map(|tree| unsafe { Self::wrap(tree) })
    }
}

impl StoreSnapshot {
    /// Writes a folder with an Arrow IPC file for each tree, while the store's writes go on. The save appears whole or not at
    /// all, and is on the disk when this returns. It needs the feature `files`.
    ///
    /// # Errors
    /// [`Error::File`] if it can't be written, or `path` holds anything but an empty folder or an earlier save of a store.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.0.save(path.as_ref())
    }
}

impl Store {
    /// A new store with the trees that [`StoreSnapshot::save`] wrote, on either back end. It needs the feature `files`.
    ///
    /// # Errors
    /// [`Error::File`] if the save can't be read or is damaged.
    pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        Self::load_with_memory_limit(path, device, u64::MAX)
    }

    /// Likewise, with a [limit](Self::with_memory_limit) in bytes.
    pub fn load_with_memory_limit(path: impl AsRef<Path>, device: &Device, bytes: u64) -> Result<Self> {
        RawStore::load(path.as_ref(), device, bytes).map(Self)
    }
}

impl RawSnapshot {
    /// As [`Snapshot::save`].
    pub fn save(&self, path: &Path) -> Result<()> {
        let target = draft::resolve(path).map_err(at(path))?;
        sealed::check_replaceable(&target, Kind::Tree).map_err(at(path))?;
        let draft = Draft::beside(&target).map_err(at(path))?;
        let written = draft.folder().path().join("tree.arrow");
        save::write_tree(self, draft::create_like(&written, &target).map_err(at(path))?, path)?;
        // Something else may have taken the name meanwhile.
        sealed::check_replaceable(&target, Kind::Tree).map_err(at(path))?;
        draft::rename_durably(&written, &target).map_err(at(path))
    }
}

/// As [`VersionedBTree::load_with_memory_limit`], with the file's types.
pub fn load_tree(path: &Path, device: &Device, limit: u64) -> Result<Tree> {
    SavedTree::open(path)?.into_tree(device, limit)
}

impl RawStoreSnapshot {
    /// As [`StoreSnapshot::save`].
    pub fn save(&self, path: &Path) -> Result<()> {
        store::save(self, path)
    }
}

impl RawStore {
    /// As [`Store::load_with_memory_limit`].
    pub fn load(path: &Path, device: &Device, limit: u64) -> Result<Self> {
        store::load(path, device, limit)
    }
}

/// Says where an error happened.
fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::File { path: path.to_owned(), kind: error.kind(), message: error.to_string() }
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    invalid(format!("the save is damaged: {cause}"))
}

fn occupied(kind: Kind) -> io::Error {
    io::Error::new(
        io::ErrorKind::AlreadyExists,
        format!("it is not a save of a {kind}, so it is not replaced"),
    )
}
