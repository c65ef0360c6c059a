//! The tree in a user's own kernels.

use std::sync::Barrier;
use std::thread;

use lanework_btree::BTree;
use lanework_btree_test_kernels::*;
use lanework_core::{Device, Error, Result};
use lanework_testing::{judged, on_both_back_ends};

on_both_back_ends!(
    a_kernel_is_told_when_the_tree_is_full,
    scopes_nested_in_opposite_orders_refuse_one_thread
);

fn a_kernel_is_told_when_the_tree_is_full(device: &Device) -> Result<()> {
    for insert_floats in [insert_floats_by_tiles, insert_floats_by_threads] {
        let insert = |tree: &BTree<f32, u32>| {
            // SAFETY: the ref is the one that the kernel asks for, in its scope.
            tree.write_scope(5000, |scope| unsafe {
                judged!(insert_floats(device, scope.device_ref(), 5000))
            })
        };
        let (roomy, small) = (BTree::new(device)?, BTree::builder().memory_limit(10_000).build(device)?);
        assert_eq!(insert(&roomy)?, 5000);
        assert_eq!(roomy.contains(&[0.0, 0.5])?.to_vec()?, [false, true]);
        assert_eq!(roomy.floor(&[0.0])?.to_vec()?, [Some((-0.5, 100))]);
        assert_eq!(insert(&small), Err(Error::Full { calls: 5000 - small.len()? }));
        small.validate()?;
    }
    Ok(())
}

fn scopes_nested_in_opposite_orders_refuse_one_thread(device: &Device) -> Result<()> {
    let (trees, both_are_in) = ([BTree::<u32, u32>::new(device)?, BTree::new(device)?], Barrier::new(2));
    let nest = |outer: usize| {
        trees[outer].read_scope(|_| {
            both_are_in.wait();
            trees[1 - outer].write_scope(1, |_| Ok(()))
        })
    };
    let outcomes = thread::scope(|threads| {
        [0, 1].map(|outer| threads.spawn(move || nest(outer))).map(|thread| thread.join().unwrap())
    });
    assert!(outcomes.contains(&Ok(())) && outcomes.contains(&Err(Error::WouldDeadlock)));
    trees.iter().try_for_each(|tree| tree.insert(&[1], &[1]))
}
