//! The C++ that the tests of `lanework-mvbtree` call. It is a crate apart, so that users don't compile it.

use lanework_core::kernel::{Kernels, ReadRef, WriteRef, import_kernels};
use lanework_mvbtree::{Bump, NeverFree, SnapshotRef, VersionedBTree};
use lanework_testing::judged_functions;

type Versioned = VersionedBTree<i32, i64>;

judged_functions! {
    /// Each customer has times 0 to 19. Caller i adds time -1 for customer i / 4 if that is absent, and counts if it was. It
    /// then walks up to time 5, at present and in the snapshot.
    fn add_sales_by_tiles | add_sales_by_threads(tree: WriteRef<VersionedBTree<(u32, i64), u32>>, held: SnapshotRef, callers: usize);
    /// Writers raise pairs of keys in order, and readers check that order.
    fn raise_pairs_by_tiles | raise_pairs_by_threads(tree: WriteRef<Versioned>, callers: usize);
    /// Caller i expects key -i to hold i in the snapshot, and erases it from the tree.
    fn erase_what_was_by_tiles | erase_what_was_by_threads(tree: WriteRef<Versioned>, held: SnapshotRef, callers: usize);
    /// Caller i expects key -i in the snapshot, and not in the tree.
    fn read_what_was_by_tiles | read_what_was_by_threads(tree: ReadRef<Versioned>, held: SnapshotRef, callers: usize);
    /// Caller i inserts key i, and every 64th then keeps a snapshot and finds its key there.
    fn insert_and_keep_by_tiles | insert_and_keep_by_threads(tree: WriteRef<Versioned>, callers: usize);
}

/// The kernels of a tree over other parts than the shipped ones.
pub fn bump_tree_kernels() -> Kernels<VersionedBTree<u32, u32, Bump, NeverFree>> {
    // SAFETY: `kernels.cu` exports these for a versioned tree over those parts.
    unsafe { import_kernels!(lw_bump_tree) }
}
