//! The tree in a user's own kernels.

use std::sync::Barrier;
use std::thread;

use lanework_btree::BTree;
use lanework_btree_test_kernels::*;
use lanework_core::kernel::WriteRef;
use lanework_core::{Device, Error, Result};
use lanework_testing::{counting, judged, on_both_back_ends, sized};

use crate::both_trees::keys::TestKey;

on_both_back_ends!(
    a_kernel_is_told_when_the_tree_is_full,
    one_caller_claims_each_key,
    a_callback_can_stop_its_range,
    kernels_and_the_host_agree_on_wide_keys,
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

fn one_caller_claims_each_key(device: &Device) -> Result<()> {
    for claim_keys in [claim_keys_by_tiles, claim_keys_by_threads] {
        let (tree, keys) = (BTree::new(device)?, sized(device, 2000, 100_000));
        // SAFETY: the ref is the one that the kernel asks for, in its scope.
        let claimed = tree.write_scope(keys as u64, |scope| unsafe {
            judged!(claim_keys(device, scope.device_ref(), 8 * keys))
        })?;
        assert_eq!(claimed, keys as u64);
        assert!(tree.export()?.values().to_vec()?.into_iter().map(|caller| caller / 8).eq(counting(0..keys)));
        tree.validate()?;
    }
    Ok(())
}

fn a_callback_can_stop_its_range(device: &Device) -> Result<()> {
    let tree = BTree::new(device)?;
    tree.insert(&Vec::from_iter((0..3000).map(|key| key as f32)), &counting(0..3000))?;
    for stop_ranges in [stop_ranges_by_tiles, stop_ranges_by_threads] {
        // SAFETY: the ref is the one that the kernel asks for, in its scope.
        let walks =
            tree.read_scope(|scope| unsafe { judged!(stop_ranges(device, scope.device_ref(), 3000)) })?;
        assert_eq!(walks, 3000);
    }
    Ok(())
}

fn kernels_and_the_host_agree_on_wide_keys(device: &Device) -> Result<()> {
    let spread = |i: usize| (i as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).cast_signed();
    let integer = |i| i128::from(spread(i)) * 1_000_003;
    // SAFETY: each ref is the one that its kernel asks for, in its scope.
    unsafe {
        fill_gaps(device, integer, |tree, count| judged!(fill_integers(device, tree, count)))?;
        fill_gaps(
            device,
            |i| integer(i).to_le_bytes(),
            |tree, count| judged!(fill_arrays(device, tree, count)),
        )?;
        let pair = |i| (i as i32 % 7 - 3, i as f32 - 99.5);
        fill_gaps(device, pair, |tree, count| judged!(fill_pairs(device, tree, count)))?;
        let triple = |i| ((i % 7) as f32 - 3.0, spread(i % 100), i as u32);
        fill_gaps(device, triple, |tree, count| judged!(fill_triples(device, tree, count)))
    }
}

/// The host inserts the even keys, and the kernel, which computes the same keys, the odd ones.
fn fill_gaps<K: TestKey + PartialEq>(
    device: &Device,
    key: impl Fn(usize) -> K,
    launch: impl Fn(WriteRef<BTree<K, u32>>, usize) -> Result<u64>,
) -> Result<()> {
    let (tree, count) = (BTree::new(device)?, sized(device, 4000, 200_000));
    let mut pairs = Vec::from_iter((0..count).map(key).zip(0..));
    let (keys, values): (Vec<K>, Vec<u32>) = pairs.iter().step_by(2).cloned().unzip();
    tree.insert(K::batch(&keys), &values)?;
    assert_eq!(tree.write_scope(count as u64, |scope| launch(scope.device_ref(), count))?, count as u64);
    pairs.sort_by(|a, b| a.0.order().cmp(&b.0.order()));
    assert!(tree.export()?.to_vec()? == pairs);
    tree.validate()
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
