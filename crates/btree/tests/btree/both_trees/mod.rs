//! Checks that suit both trees. The versioned tree's tests include this module too, with their own `Subject`.

mod calls;
mod graphs;
pub mod keys;
pub mod model;
pub mod oracle;
pub mod refusals;
mod sizes;
pub mod values;
