//! Trees that change together.

mod model;
