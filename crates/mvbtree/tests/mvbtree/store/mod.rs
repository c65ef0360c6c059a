//! Trees that change together.

mod bank;
mod limits;
mod misuse;
mod model;
mod refusals;
mod scopes;
mod transactions;
