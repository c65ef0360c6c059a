//! The C++ that the tests of `lanework-btree` call. It is a crate apart, so that users don't compile it.

use lanework_btree::BTree;
use lanework_core::View;
use lanework_core::kernel::{ReadRef, WriteRef};
use lanework_testing::judged_functions;

judged_functions! {
    /// Caller i inserts key i - 100.5 and finds it as the ceil of i - 101.
    fn insert_floats_by_tiles | insert_floats_by_threads(tree: WriteRef<BTree<f32, u32>>, callers: usize);
    /// Caller i inserts i under key i / 8 if that is absent, and counts if it was.
    fn claim_keys_by_tiles | claim_keys_by_threads(tree: WriteRef<BTree<f32, u32>>, callers: usize);
    /// Key i holds i. Caller i walks from there, and stops at row i modulo 50.
    fn stop_ranges_by_tiles | stop_ranges_by_threads(tree: ReadRef<BTree<f32, u32>>, callers: usize);
    /// Tile i expects its key if i is even, and otherwise inserts it. The key holds i.
    fn fill_integers(tree: WriteRef<BTree<i128, u32>>, tiles: usize);
    /// Likewise.
    fn fill_arrays(tree: WriteRef<BTree<[u8; 16], u32>>, tiles: usize);
    /// Likewise.
    fn fill_pairs(tree: WriteRef<BTree<(i32, f32), u32>>, tiles: usize);
    /// Likewise.
    fn fill_triples(tree: WriteRef<BTree<(f32, i64, u32), u32>>, tiles: usize);
    /// Sorts the keys, cut to the width, by samples. With `misleads`, those that are sampled become the least first.
    fn sort_32_bits | sort_64_bits(keys: View<u64>, misleads: u32);
}
