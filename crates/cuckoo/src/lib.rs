//! A concurrent cuckoo hash map and set that live on the GPU, or on the CPU.
//!
//! ```
//! use lanework_cuckoo::{CuckooMap, Device, Reduction};
//!
//! let sales = CuckooMap::<u32, f32>::new(&Device::best()?)?;
//! sales.insert_or_reduce(&[7, 9, 7], &[1.5, 4.0, 2.0], Reduction::Add)?;
//! assert_eq!(sales.get(&[7, 8])?.to_vec()?, [Some(3.5), None]);
//! # Ok::<(), lanework_cuckoo::Error>(())
//! ```
//!
//! For keys wider than 64 bits, use [`CuckooIndex`]. For calls inside a kernel, see [`CuckooMap::write_scope`] and the
//! header `lanework/cuckoo/cuckoo.hpp`.

mod builder;
#[allow(missing_docs, non_camel_case_types, dead_code)]
mod ffi;
mod index;
mod map;
mod set;
#[allow(missing_docs)]
mod table;

pub use builder::Builder;
pub use index::{CuckooIndex, KeyColumn};
pub use lanework_core::{
    Buffer, ByteStringBuffer, ByteStrings, ByteStringsRef, Device, Error, Key, Mask, Pairs, Result, Value,
    Values, View, Word,
};
pub use lanework_core::{Inserted, Reduction};
pub use lanework_hash::{self as hash, Hasher, Mixer};
pub use map::CuckooMap;
pub use set::CuckooSet;
pub use table::Stats;

/// The map and the set, for any types. It is not part of the interface.
#[doc(hidden)]
pub mod raw {
    pub use crate::ffi::lw_cuckoo_target;
    pub use crate::table::{Editor, Keys, Rule, Table, Target};
}

lanework_core::offer_to_kernels!();
