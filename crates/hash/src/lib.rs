//! Seeded hash functions that give the same bits in Rust, in a kernel, and in batches on any device.
//!
//! ```
//! use lanework_hash::{Device, Hasher, XxHash64};
//!
//! let hasher = XxHash64::new(7);
//! let hashes = hasher.hash_batch(&Device::best()?, &[1u32, 2, 3])?.to_vec()?;
//! assert_eq!(hashes[1], hasher.hash(2u32));
//! assert_eq!(hashes[1], hasher.hash_bytes(&[2, 0, 0, 0]));
//! # Ok::<(), lanework_hash::Error>(())
//! ```
//!
//! None of them is cryptographic. A kernel takes a hasher by value, as the C++ class of the same name from
//! `lanework/hash/mixer.hpp`, `xxhash.hpp` or `murmur3.hpp`.

#[allow(missing_docs, non_camel_case_types, dead_code)]
mod ffi;
mod shipped;

use bytemuck::Pod;

pub use lanework_core::{
    Buffer, ByteStringBuffer, ByteStrings, ByteStringsRef, Device, Error, Result, Value, View, Word,
};
pub use shipped::{Mixer, Murmur3, XxHash32, XxHash64};

lanework_core::offer_to_kernels!();

/// A family of hash functions on numbers: the counterpart of the C++ concept `lanework::Hasher`.
///
/// # Safety
/// - `Ref` has the layout of a C++ type that satisfies the concept. Its size is a multiple of 8, and its alignment 8.
/// - A ref is valid on every stream of the device for as long as its hasher lives, and its hash of a key never changes.
pub unsafe trait Hasher: Send + Sync + 'static {
    /// What a kernel takes by value.
    type Ref: Pod + Send + Sync;
    /// `u32` or `u64`.
    type Hash: Word;

    /// One of the family. A structure tries another seed when its keys collide too much.
    fn with_seed(seed: u64) -> Self;

    /// The hash of a number's bits, as the ref gives it.
    fn hash<K: Value>(&self, key: K) -> Self::Hash;

    /// The ref for kernels.
    fn device_ref(&self) -> Self::Ref;
}
