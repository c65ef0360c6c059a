//! The kernels of `lanework.distributed`, which deal a batch out to shards and put their answers together. None waits,
//! unless its output is on the host.

#[allow(missing_docs, non_camel_case_types, dead_code)]
mod ffi;
mod merge;
mod move_rows;
mod partition;

use lanework_core::raw::table_for;
use lanework_core::{Device, Error, Result, per_backend};
pub use merge::{Runs, merge};
pub use move_rows::{Moved, gather, scatter};
pub use partition::{
    Keys, MOST_SHARDS, Owners, Partitioned, REPEATS_WORTH_COMBINING, count_repeats, partition,
};

fn functions(device: &Device) -> &'static ffi::lw_shards_functions {
    // SAFETY: these return the address of a constant.
    unsafe { table_for(device, per_backend!(ffi::lw_shards_cpu, ffi::lw_shards_cuda)) }
}

fn invalid<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::InvalidInput(cause.into()))
}
