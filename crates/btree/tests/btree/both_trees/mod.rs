//! Checks that suit both trees. The versioned tree's tests include this module too, with their own `Subject`.

mod batches;
mod calls;
mod graphs;
pub mod keys;
pub mod model;
pub mod oracle;
pub mod ranges;
pub mod refusals;
mod sizes;
pub mod strings;
pub mod values;
mod wide_keys;
