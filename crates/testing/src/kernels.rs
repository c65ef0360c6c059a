//! The suite's kernels. Each counts the wrong answers that it sees, and what it did, in a verdict that
//! [`judged!`](crate::judged) supplies. One that has two forms does the same with a tile or a thread for each caller.

use lanework_btree::BTree;
use lanework_core::View;
use lanework_core::kernel::{Output, ReadRef, WriteRef, import_functions};
use lanework_cuckoo::{CuckooIndex, CuckooMap, CuckooSet};
use lanework_epoch::{EpochRef, SlabRef};
use lanework_mvbtree::{SnapshotRef, VersionedBTree};
use lanework_skiplist::{Bytes, Descending, SkipList};

type Versioned = VersionedBTree<i32, i64>;

macro_rules! judged_functions {
    ($($(#[$docs:meta])* fn $($name:ident)|+($($arguments:tt)*);)*) => {
        $(judged_functions!(@each [$(#[$docs])*] ($($arguments)*) $($name)+);)*
    };
    (@each $docs:tt $arguments:tt $($name:ident)+) => {
        $(judged_functions!(@one $docs $arguments $name);)+
    };
    (@one [$($docs:tt)*] ($($argument:ident: $type:ty),*) $name:ident) => {
        import_functions!($($docs)* pub fn $name($($argument: $type,)* verdict: Output<u64>););
    };
}

judged_functions! {
    /// Tiles allocate, mark, check and free blocks.
    fn churn(slab: SlabRef, tiles: usize);
    /// Tiles replace and retire shared blocks, which others read under pins.
    fn replace_shared(slab: SlabRef, epoch: EpochRef, tiles: usize);

    /// Writers raise pairs of keys in order, and readers check that order.
    fn raise_pairs_by_tiles | raise_pairs_by_threads(tree: WriteRef<Versioned>, callers: usize);
    /// Caller i expects key -i to hold i in the snapshot, and erases it from the tree.
    fn erase_what_was_by_tiles | erase_what_was_by_threads(tree: WriteRef<Versioned>, held: SnapshotRef, callers: usize);
    /// Caller i expects key -i in the snapshot, and not in the tree.
    fn read_what_was_by_tiles | read_what_was_by_threads(tree: ReadRef<Versioned>, held: SnapshotRef, callers: usize);
    /// Caller i inserts key i, and every 64th then keeps a snapshot and finds its key there.
    fn insert_and_keep_by_tiles | insert_and_keep_by_threads(tree: WriteRef<Versioned>, callers: usize);
    /// Caller i inserts key i - 100.5 and finds it as the ceil of i - 101.
    fn insert_floats_by_tiles | insert_floats_by_threads(tree: WriteRef<BTree<f32, u32>>, callers: usize);

    /// Runs of 500 tiles insert-or-get one key, and count it if it was new.
    fn share_keys(map: WriteRef<CuckooMap<u64, u64>>, tiles: usize);
    /// Keys below `steady` hold their negatives, and must always be found while tiles and single threads insert and erase
    /// others. Every 64th also adds 1 to key `steady`.
    fn churn_keys(map: WriteRef<CuckooMap<u32, i32>>, steady: u32, callers: usize);
    /// Thread i inserts key i with its negative, and counts it unless the map is full.
    fn fill(map: WriteRef<CuckooMap<u32, i32>>, threads: usize);
    /// Tile i counts key i if it is there.
    fn count_present(map: ReadRef<CuckooMap<u32, i32>>, tiles: usize);
    /// Tile i inserts i / 2, and counts it if it was new. Then thread i erases i if it is even.
    fn use_set(set: WriteRef<CuckooSet<f64>>, tiles: usize);
    /// Row r has the key r / 2, and four keys share a hash. Thread r adds its row, and counts it if it was new.
    fn use_index(index: WriteRef<CuckooIndex>, threads: usize);

    /// The list holds `steady` multiples of 4. Pairs of callers insert a key, and count it if it was new. Then one walks up
    /// from it, and the other down.
    fn write_beside_cursors_by_tiles | write_beside_cursors_by_threads(list: WriteRef<SkipList<Bytes, u64>>, steady: u32, callers: usize);
    /// The list holds these even keys, in this order, with themselves as floats. Counts a walk back.
    fn walk_with_cursors_by_tiles | walk_with_cursors_by_threads(list: ReadRef<SkipList<i32, f32, Descending>>, keys: View<i32>);
    /// Thread i inserts i, and counts it if it found room.
    fn insert_numbers(list: WriteRef<SkipList<u64, u32>>, threads: usize);
}

import_functions! {
    /// Element i becomes i modulo 1,000,003.
    pub fn count_up(elements: Output<u32>);
}
