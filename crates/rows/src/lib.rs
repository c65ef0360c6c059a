//! A hash table of fixed-width rows, such as embeddings, on the GPU or the CPU. It grows, or evicts what was used least recently.
//!
//! ```
//! use lanework_rows::{Device, RowTable};
//!
//! let cache = RowTable::<u64, f32>::builder(2).evicting(2).build(&Device::best()?)?;
//! cache.insert(&[7, 8], &[0.5, 1.5, 2.5, 3.5])?;
//! assert_eq!(cache.get(&[7, 9])?.to_vec()?, [Some(vec![0.5, 1.5]), None]);
//! let evicted = cache.insert(&[9], &[4.5, 5.5])?;
//! assert_eq!(evicted.to_vec()?, [(8, vec![2.5, 3.5])]);
//! # Ok::<(), lanework_rows::Error>(())
//! ```

mod builder;
#[allow(missing_docs, non_camel_case_types, dead_code)]
mod ffi;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod raw;
mod results;
mod table;

pub use builder::Builder;
pub use lanework_core::raw::libraries::*;
pub use lanework_core::{Buffer, Device, Error, Key, Mask, Result, Value, Values, View};
pub use results::{Evicted, EvictedOutput, FoundRows, KeyedRows};
pub use table::{RowTable, Stats};
