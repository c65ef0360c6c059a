//! The reclaimer, on both back ends.

mod refusals;
mod retiring;
