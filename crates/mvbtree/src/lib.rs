//! A concurrent B-tree with snapshots that lives on the GPU, or on the CPU.
//!
//! ```
//! use lanework_mvbtree::{Device, VersionedBTree};
//!
//! let tree = VersionedBTree::<u32, u64>::new(&Device::best()?)?;
//! tree.insert(&[1, 2, 3], &[10, 20, 30])?;
//! let before = tree.snapshot()?;
//! tree.erase(&[2])?;
//! assert_eq!(tree.get(&[2])?.to_vec()?, [None]);
//! assert_eq!(before.get(&[2])?.to_vec()?, [Some(20)]);
//! # Ok::<(), lanework_mvbtree::Error>(())
//! ```
//!
//! For calls and snapshots inside a kernel, see [`VersionedBTree::write_scope`] and the header
//! `lanework/mvbtree/mvbtree.hpp`.

mod diff;
#[allow(missing_docs, non_camel_case_types, dead_code)]
mod ffi;
#[cfg(feature = "files")]
mod file;
mod registry;
mod snapshot;
mod store;
mod tree;
mod undo;
mod validate;
mod version;
mod versions;

pub use diff::Difference;
pub use lanework_btree::{
    Allocator, Answer, Answers, Buffer, Builder, Bump, ByteStringBuffer, ByteStrings, Device, Entries, Epoch,
    Error, Inserted, Key, Keys, KeysOutput, Mask, MixedBatch, NeverFree, Op, Operations, OrderedKey, Pairs,
    Reclaimer, Result, Rows, Slab, Stats, Value, Values, View, epoch, slab,
};
pub use snapshot::{Snapshot, SnapshotRef};
pub use store::{Store, StoreSnapshot, Transaction};
pub use tree::VersionedBTree;

/// Snapshots, their differences and stores, for any types. It is not part of the interface.
#[doc(hidden)]
pub mod raw {
    pub use crate::diff::{RawDifference, between};
    #[cfg(feature = "files")]
    pub use crate::file::load_tree;
    pub use crate::store::raw::{RawStore, RawStoreSnapshot, RawTransaction};
    pub use crate::undo::{apply_changes, restore};
    pub use crate::version::RawSnapshot;
}

lanework_core::offer_to_kernels!();
