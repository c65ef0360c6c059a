//! Factorize, isin and joins, against maps on the host.

mod data;
mod factorize;
mod inputs;
mod joins;
mod resources;
