//! The C++ that the tests of `lanework-skiplist` call. It is a crate apart, so that users don't compile it.

use lanework_core::View;
use lanework_core::kernel::{Kernels, ReadRef, WriteRef, import_kernels};
use lanework_skiplist::{Bytes, Descending, SkipKey, SkipList};
use lanework_slab::Slab;
use lanework_testing::judged_functions;

judged_functions! {
    /// The list holds `steady` multiples of 4. Pairs of callers insert a key, and count it if it was new. Then one walks up
    /// from it, and the other down.
    fn write_beside_cursors_by_tiles | write_beside_cursors_by_threads(list: WriteRef<SkipList<Bytes, u64>>, steady: u32, callers: usize);
    /// The list holds these even keys, in this order, with themselves as floats. Counts a walk back.
    fn walk_with_cursors_by_tiles | walk_with_cursors_by_threads(list: ReadRef<SkipList<i32, f32, Descending>>, keys: View<i32>);
    /// Thread i inserts i, and counts it if it found room.
    fn insert_numbers(list: WriteRef<SkipList<u64, u32>>, threads: usize);
}

/// Orders strings by length, and then by their bytes. It has no prefix, and takes no numbers.
#[derive(Debug)]
pub enum ShortestFirst {}

/// The kernels of a list over that comparator and the slab allocator.
pub fn shortest_first_kernels<K: SkipKey>() -> Kernels<SkipList<K, u32, ShortestFirst, Slab>> {
    // SAFETY: `kernels.cu` exports these for a list over those parts.
    unsafe { import_kernels!(lw_shortest_first_list) }
}
