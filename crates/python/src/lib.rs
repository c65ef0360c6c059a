//! `lanework._native`: the call layer, for the Python package beside this crate.
//!
//! The package converts its arguments, and picks the stream. Here nothing is converted, and whatever doesn't fit is an
//! exception.

mod array;
mod cuckoo;
mod dtype;
mod errors;
mod in_flight;
mod interpreter;
mod memory;
mod memtable;
mod relational;
mod returns;
mod rows;
mod scope;
mod search;
mod shards;
mod skiplist;
mod store;
mod stream;
mod strings;
mod tensor;
mod topk;
mod transaction;
mod tree;
mod tree_keys;
mod vector;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `lanework` program, and gives its exit status.
#[pyfunction]
fn run_program(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| lanework_cli::run(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        array::Array,
        cuckoo::Table,
        in_flight::release_inputs,
        memtable::MemTable,
        relational::{Factorizer, Matches, MultiMap, factorize, isin, join, take},
        returns::Returns,
        rows::RowTable,
        run_program,
        search::{PairPieces, knn},
        shards::{count_repeats, merge, move_rows, partition},
        skiplist::SkipList,
        store::{Store, StoreSnapshot},
        stream::{Bitmap, Stream},
        tensor::Tensor,
        topk::topk,
        transaction::Transaction,
        tree::Tree,
        vector::{Index, repair},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const REPEATS_WORTH_COMBINING: u64 = lanework_shards::REPEATS_WORTH_COMBINING;
}

/// A `dict` of some fields of a value.
macro_rules! fields {
    ($py:expr, $value:expr; $($field:ident),*) => {{
        let (dict, value) = (pyo3::types::PyDict::new($py), $value);
        $(dict.set_item(stringify!($field), value.$field)?;)*
        Ok(dict)
    }};
}
use fields;
