//! An exact nearest-neighbour index over binary codes or floats, on the GPU or the CPU, with an optional durable file.
//!
//! ```
//! use lanework_vector::{Device, Metric, Schema, Search, VectorIndex, Vectors};
//!
//! let index = VectorIndex::new(&Device::best()?, Schema::f32(2, Metric::L2)?)?;
//! index.upsert(["home", "work", "park"], Vectors::floats(2, &[0.0, 0.0, 3.0, 4.0, 1.0, 0.0]))?;
//! let found = index.search(Vectors::floats(2, &[3.0, 3.0]), &Search::nearest(2))?.to_vec()?;
//! assert_eq!((found[0][0].id.to_string(), found[0][0].distance), ("work".into(), 1.0));
//! # Ok::<(), lanework_vector::Error>(())
//! ```
//!
//! [`Builder::create`] and [`Builder::open`] keep an index in a file. [`knn()`] searches your own arrays, with no index.

mod appender;
mod batch;
mod builder;
mod column;
mod compaction;
mod counter;
mod error;
mod export;
#[allow(missing_docs, non_camel_case_types, dead_code)]
mod ffi;
mod file;
mod filters;
mod given;
mod id;
mod id_columns;
mod id_table;
mod index;
mod knn;
mod matches;
mod pairs;
mod receipt;
mod repeats;
mod schema;
mod search;
mod store;
mod vectors;
mod version;
mod waste;
mod writer;

pub use batch::Batch;
pub use builder::Builder;
pub use error::{Error, Result};
pub use export::Export;
pub use file::{Repair, Warning, is_index, repair};
pub use half;
pub use id::Id;
pub use index::{Stats, VectorIndex};
pub use knn::{knn, knn_into};
pub use lanework_core::raw::libraries::*;
pub use lanework_core::{Buffer, Device, Error as DeviceError, View};
pub use matches::{Match, Matches};
pub use pairs::{Pair, PairPiece, Pairs};
pub use receipt::Receipt;
pub use schema::{Element, Metric, Schema};
pub use search::Search;
pub use vectors::{Number, Vector, Vectors};
