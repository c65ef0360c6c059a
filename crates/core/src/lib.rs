//! What all of Lanework's crates share: devices, buffers, results, errors, graphs and the call layer.
//!
//! ```
//! use lanework_core::{Buffer, Device};
//!
//! let device = Device::best()?;
//! let buffer = Buffer::from_slice(&device, &[1u32, 2, 3])?;
//! assert_eq!(buffer.to_vec()?, [1, 2, 3]);
//! # Ok::<(), lanework_core::Error>(())
//! ```
//!
//! With the `cuda` feature a [`Device`] can be a GPU. The types are the same either way.

mod backend;
mod buffer;
mod byte_strings;
mod deferred;
mod device;
mod error;
mod gate;
mod graph;
pub mod kernel;
mod key;
mod memory;
mod ordered_key;
mod output;
#[doc(hidden)]
pub mod raw;
mod reduction;
mod results;
mod score;
mod stream;
#[doc(hidden)]
pub mod sync;
mod view;

pub use buffer::Buffer;
pub use byte_strings::{ByteStringBuffer, ByteStrings, ByteStringsRef};
pub use bytemuck;
#[cfg(feature = "cuda")]
pub use cudarc;
pub use device::Device;
pub use error::{Error, Result};
pub use gate::{Gate, OwnedPass, Pass, Phase};
pub use graph::Graph;
#[cfg(feature = "half")]
pub use half;
pub use key::{Key, Value, Word};
pub use memory::MemorySource;
pub use ordered_key::{Keys, KeysOutput, OrderedKey};
pub use output::Output;
pub use reduction::Reduction;
pub use results::{Entries, Inserted, Mask, PairedKey, Pairs, Rows, Values};
pub use score::Score;
pub use view::View;

offer_to_kernels!(only the headers);
