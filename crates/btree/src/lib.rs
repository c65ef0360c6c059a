//! A concurrent B-link tree that lives on the GPU, or on the CPU.
//!
//! ```
//! use lanework_btree::{BTree, Device};
//!
//! let tree = BTree::<u32, f32>::new(&Device::best()?)?;
//! tree.insert(&[30, 10, 20], &[0.3, 0.1, 0.2])?;
//! assert_eq!(tree.get(&[10, 11])?.to_vec()?, [Some(0.1), None]);
//! assert_eq!(tree.range(&[15], &[u32::MAX])?.to_vec()?, [[(20, 0.2), (30, 0.3)]]);
//! # Ok::<(), lanework_btree::Error>(())
//! ```
//!
//! For snapshots, use `lanework-mvbtree`. For calls inside a kernel, see [`BTree::write_scope`] and the header
//! `lanework/btree/btree.hpp`.

mod builder;
#[doc(hidden)]
#[allow(missing_docs, non_camel_case_types)]
pub mod ffi;
mod mixed;
mod plain;
#[doc(hidden)]
pub mod raw;

pub use builder::Builder;
pub use lanework_core::{
    Buffer, ByteStringBuffer, ByteStrings, Device, Entries, Error, Inserted, Key, Keys, KeysOutput, Mask,
    OrderedKey, Pairs, Result, Rows, Value, Values, View,
};
pub use lanework_epoch::{self as epoch, Epoch, NeverFree, Reclaimer};
pub use lanework_slab::{self as slab, Allocator, Bump, Slab};
pub use mixed::{Answer, Answers, MixedBatch, Op, Operations};
pub use plain::BTree;
pub use raw::Stats;

lanework_core::offer_to_kernels!();
