//! The C++ that the tests of `lanework-slab` call. It is a crate apart, so that users don't compile it.

use lanework_slab::SlabRef;
use lanework_testing::judged_functions;

judged_functions! {
    /// Tiles allocate, mark, check and free blocks.
    fn churn(slab: SlabRef, tiles: usize);
}
