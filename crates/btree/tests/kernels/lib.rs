//! The C++ that the tests of `lanework-btree` call. It is a crate apart, so that users don't compile it.

use lanework_btree::BTree;
use lanework_core::kernel::WriteRef;
use lanework_testing::judged_functions;

judged_functions! {
    /// Caller i inserts key i - 100.5 and finds it as the ceil of i - 101.
    fn insert_floats_by_tiles | insert_floats_by_threads(tree: WriteRef<BTree<f32, u32>>, callers: usize);
}
