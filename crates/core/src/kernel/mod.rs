//! Using a structure from kernels of your own. Every structure's crate re-exports this module.
//!
//! | to | use |
//! |---|---|
//! | lend a structure to kernels | its `read_scope` or `write_scope`, which give a [`Scope`] |
//! | call a function in your crate's `.cu` file | [`import_functions!`] |
//! | compile a kernel from a string | `compile`, with the `nvrtc` feature |
//! | plug in a hasher, an allocator or a comparator | [`import_kernels!`] |

mod function;
mod headers;
mod kernels;
#[cfg(feature = "nvrtc")]
mod nvrtc;
mod refs;
mod scope;

pub use function::Argument;
#[doc(hidden)]
pub use function::Arguments;
pub use headers::Headers;
pub use kernels::Kernels;
#[cfg(feature = "nvrtc")]
pub use nvrtc::compile;
pub use refs::{DeviceRef, Lend, ReadRef, WriteRef};
pub use scope::Scope;

pub use crate::Output;
pub use crate::view::Resident;
#[doc(inline)]
pub use crate::{__import_functions as import_functions, __import_kernels as import_kernels};
