//! The items whose bounds the reference doesn't show, for the types that users can name.

use lanework_btree::{Allocator, BTree, Bump, Epoch, Reclaimer, Slab};
use lanework_core::kernel::Kernels;
use lanework_core::{Device, Key, Result, Value};
use lanework_cuckoo::{CuckooIndex, CuckooMap, CuckooSet, Hasher};
use lanework_mvbtree::VersionedBTree;
use lanework_skiplist::{Bytes, Descending, MemTable, SkipKey, SkipList};

macro_rules! tree {
    ($name:ident, $tree:ident) => {
        fn $name<K: Key, V: Value, A: Allocator, R: Reclaimer>(
            device: &Device,
            shipped: (Slab, Epoch),
            own: (Kernels<$tree<K, V, A, R>>, A, R),
        ) -> Result<lanework_btree::Stats> {
            let _: $tree<K, V> = $tree::builder().capacity(1u64).memory_limit(1u64).build(device)?;
            let _: $tree<K, V> = lanework_btree::Builder::default().build_with(shipped.0, shipped.1)?;
            $tree::builder().build_with_kernels(own.0, own.1, own.2)?.stats()
        }
    };
}

tree!(plain_tree, BTree);
tree!(versioned_tree, VersionedBTree);

fn hash_tables<K: Key, V: Value, H: Hasher>(
    device: &Device,
    map: Kernels<CuckooMap<K, V, H>>,
    set: Kernels<CuckooSet<K, H>>,
) -> Result<()> {
    let builder = CuckooMap::builder().capacity(1u64).fixed_capacity(1u64).max_load(0.5f64);
    let _: CuckooMap<K, V> = builder.eviction_bound(1u32).seed(1u64).memory_limit(1u64).build(device)?;
    let _: CuckooSet<K> = CuckooSet::builder().build(device)?;
    let _: CuckooIndex = CuckooIndex::builder().build(device)?;
    let _: CuckooMap<K, V, H> = lanework_cuckoo::Builder::default().build_with_kernels(map, device)?;
    let _: CuckooSet<K, H> = lanework_cuckoo::Builder::default().build_with_kernels(set, device)?;
    Ok(())
}

fn skip_lists<K: SkipKey, V: Value, A: Allocator>(
    device: &Device,
    bump: Bump,
    own: (Kernels<SkipList<K, V, (), A>>, A),
) -> Result<()> {
    let _: SkipList<K, V> = SkipList::new(device)?;
    let _: SkipList<Bytes, V, Descending> = SkipList::builder().arena_limit(1u64).seed(1u64).build(device)?;
    let _: MemTable = MemTable::builder().build_with(bump)?;
    let _: SkipList<K, V, (), A> = lanework_skiplist::Builder::default().build_with_kernels(own.0, own.1)?;
    Ok(())
}
