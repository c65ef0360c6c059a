//! The C++ that the tests of `lanework-epoch` call. It is a crate apart, so that users don't compile it.

use lanework_epoch::{EpochRef, SlabRef};
use lanework_testing::judged_functions;

judged_functions! {
    /// Tiles replace and retire shared blocks, which others read under pins.
    fn replace_shared(slab: SlabRef, epoch: EpochRef, tiles: usize);
}
