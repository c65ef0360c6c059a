//! Top-k, on both back ends.

mod drops;
mod refusals;
mod top_k;
