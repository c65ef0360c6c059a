//! Our parsers, in this process, on mutated input and on headers that lie. `LANEWORK_FUZZ_CASES` says how many mutations
//! each parser gets, and `LANEWORK_FUZZ_SEED` which.

mod allocations;
mod bodies;
mod containers;
mod formats;
mod fuzz;
mod index_file;
mod mutation;
