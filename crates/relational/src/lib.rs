//! Dense ids, membership and joins, on the GPU or the CPU. No call needs a capacity.
//!
//! ```
//! use lanework_relational::{Device, Join, factorize, isin, join};
//!
//! let device = Device::best()?;
//! let ids = factorize(&device, &[70u64, 30, 70, 50])?;
//! assert_eq!(ids.codes().to_vec()?, [0, 1, 0, 2]);
//! assert_eq!(ids.uniques()[0].to_vec::<u64>()?, [70, 30, 50]);
//!
//! assert_eq!(isin(&device, &[1i32, 2, 3], &[3i32, 1])?.to_vec()?, [true, false, true]);
//!
//! let pairs = join(&device, &[7u8, 8], &[7u8, 9, 7], Join::Left)?;
//! assert_eq!(pairs.to_vec()?, [(0, 0), (0, 2), (1, -1)]);
//! # Ok::<(), lanework_relational::Error>(())
//! ```
//!
//! A key is a row of one or more [`Column`]s. Zeroes of either sign are one key, and so are all NaNs. A key with a null in any
//! column equals nothing. Results are the same on every run and device. No call can be captured in a graph.

mod budget;
mod column;
mod dictionary;
mod factorize;
mod factorizer;
#[allow(missing_docs, non_camel_case_types, dead_code)]
mod ffi;
mod isin;
mod join;
mod keys;
mod owned;

use std::hash::{BuildHasher, RandomState};

pub use column::{Column, Element, ElementType, Shape};
pub use factorize::{Factorized, factorize};
pub use factorizer::Factorizer;
pub use isin::{isin, isin_into};
pub use join::{Join, Matches, MultiMap, RowPairs, join};
pub use keys::Keys;
use lanework_core::per_backend;
pub use lanework_core::raw::libraries::*;
use lanework_core::raw::table_for;
pub use lanework_core::{
    Buffer, ByteStringBuffer, ByteStrings, Device, Error, Mask, Reduction, Result, Value, Values, View,
};
pub use owned::{OwnedColumn, take};

fn functions(device: &Device) -> &'static ffi::lw_relational_functions {
    // SAFETY: these return the address of a constant.
    unsafe { table_for(device, per_backend!(ffi::lw_relational_cpu, ffi::lw_relational_cuda)) }
}

/// No answer depends on a seed. A random one keeps any fixed set of keys from being slow.
fn random_seed() -> u64 {
    RandomState::new().hash_one(())
}

fn invalid<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::InvalidInput(cause.into()))
}
