//! Every public item in the release's reference, used with the types and bounds that it had there. The test is that
//! this compiles. The files were made from rustdoc's JSON, with a line for each item.
#![allow(unused, clippy::all, clippy::undocumented_unsafe_blocks)]

#[rustfmt::skip]
mod btree;
#[rustfmt::skip]
mod build;
#[rustfmt::skip]
mod core;
#[rustfmt::skip]
mod cuckoo;
#[rustfmt::skip]
mod epoch;
#[rustfmt::skip]
mod hash;
#[rustfmt::skip]
mod mvbtree;
#[rustfmt::skip]
mod select;
#[rustfmt::skip]
mod server;
#[rustfmt::skip]
mod skiplist;
#[rustfmt::skip]
mod slab;
#[rustfmt::skip]
mod tile;
#[rustfmt::skip]
mod vector;
mod builders;

#[cfg(doctest)]
#[doc = include_str!("programs.md")]
struct Programs;
