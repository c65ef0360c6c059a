//! Running out of memory is an error that loses nothing.

use lanework_btree::{Allocator, BTree, Epoch, Op, Operations, Reclaimer, Slab};
use lanework_core::{Device, Error, Result};
use lanework_testing::{counting, on_both_back_ends, scattered};

on_both_back_ends!(
    a_batch_that_does_not_fit_changes_nothing,
    a_mixed_batch_says_what_it_skipped,
    a_full_tree_can_shrink_and_grow_elsewhere,
    impossible_sizes_are_refused
);

fn in_64_nodes(device: &Device) -> Result<BTree<u32, u32>> {
    let slab = Slab::with_limit(device, BTree::<u32, u32>::LEAF_BYTES, 64)?;
    BTree::builder().build_with(slab.clone(), Epoch::new(&slab)?)
}

fn a_batch_that_does_not_fit_changes_nothing(device: &Device) -> Result<()> {
    let limited = BTree::builder().memory_limit(10_000).build(device)?;
    for (tree, bytes) in [(in_64_nodes(device)?, 64 * 128), (limited, 10_000)] {
        let keys = scattered(0..10_000);
        tree.insert(&keys[..100], &keys[..100])?;
        let before = tree.export()?.to_vec()?;
        for count in [10_000, 1000] {
            let outcome = tree.insert(&keys[..count], &counting(0..count));
            assert_eq!(outcome, Err(Error::MemoryLimit { bytes }));
            assert_eq!(tree.export()?.to_vec()?, before);
            tree.validate()?;
        }
        tree.insert(&keys[..300], &keys[..300])?;
        assert_eq!(tree.len()?, 300);
    }
    Ok(())
}

fn a_mixed_batch_says_what_it_skipped(device: &Device) -> Result<()> {
    // Each key comes four times, and its inserts find room together or not at all.
    let (tree, keys) = (in_64_nodes(device)?, scattered(0..2500).repeat(4));
    let outcome = tree.apply(Operations::new(&[Op::INSERT; 10_000], &keys).values(&keys));
    let Err(Error::PartlyApplied { skipped, cause }) = outcome else { panic!("{outcome:?}") };
    assert_eq!(*cause, Error::MemoryLimit { bytes: 64 * 128 });
    for (i, found) in (0..).zip(tree.get(&keys)?.to_vec()?) {
        assert_eq!(found, skipped.binary_search(&i).is_err().then_some(keys[i as usize]));
    }
    assert!(tree.len()? >= 64 * 7);
    tree.validate()
}

fn a_full_tree_can_shrink_and_grow_elsewhere(device: &Device) -> Result<()> {
    let tree = in_64_nodes(device)?;
    for round in 0..4 {
        let keys = counting(round * 1000..round * 1000 + 760);
        tree.insert(&keys, &keys)?;
        assert!(tree.stats()?.leaves >= 63);
        tree.apply(Operations::new(&[Op::ERASE; 760], &keys))?;
    }
    tree.validate()
}

fn impossible_sizes_are_refused(device: &Device) -> Result<()> {
    assert!(matches!(
        BTree::<u32, u32>::builder().memory_limit(10).build(device),
        Err(Error::MemoryLimit { .. })
    ));
    assert!(matches!(
        BTree::<u32, u32>::builder().capacity(u64::MAX).build(device),
        Err(Error::MemoryLimit { .. })
    ));
    let (small, other) = (Slab::new(device, 128)?, Slab::new(device, 128)?);
    let too_small = BTree::<u64, u64>::builder().build_with(small.clone(), Epoch::new(&small)?);
    assert!(too_small.unwrap_err().to_string().contains("blocks of 256 bytes"));
    let mismatched = BTree::<u32, u32>::builder().build_with(small, Epoch::new(&other)?);
    assert!(mismatched.unwrap_err().to_string().contains("another allocator"));
    Ok(())
}
