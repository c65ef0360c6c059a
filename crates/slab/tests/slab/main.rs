//! The allocators, on both back ends.

mod pools;
