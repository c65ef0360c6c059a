//! Mixed batches in which everything lands on the same few leaves.

use std::collections::{HashMap, HashSet};

use lanework_btree::{Answer, MixedBatch, Op, Operations};
use lanework_core::{Device, Result};
use lanework_mvbtree::VersionedBTree;
use lanework_testing::{counting, is_under_sanitizer, on_both_back_ends, sized};

on_both_back_ends!(
    each_value_on_a_hot_key_is_replaced_once,
    ascending_keys_in_one_batch,
    batches_on_several_streams
);

/// Every value is unique, and each write reports the one that it replaced. So each must be reported exactly once, or
/// be there at the end, and reads may see only values written under the right key.
fn each_value_on_a_hot_key_is_replaced_once(device: &Device) -> Result<()> {
    // The writes of a small batch queue for locks. A larger one combines them by key, and the largest does so only for
    // the keys in a sample, which misses some of the rare ones.
    let lens = [1500, sized(device, 1 << 12, 1 << 15)];
    for (distinct, len) in
        [1, 40].into_iter().flat_map(|keys| lens.map(|len| (keys, len))).chain([(1 << 17, 300_001)])
    {
        let (tree, mut batch) = (VersionedBTree::<u32, u32>::new(device)?, MixedBatch::new());
        let (mut random, mut written, mut writes) =
            (fastrand::Rng::with_seed(distinct.into()), HashMap::new(), HashSet::new());
        for i in 0..len as u32 {
            let key = random.u32(..distinct) >> random.u32(..=distinct.ilog2());
            match random.u8(..8) {
                0..4 => _ = (batch.insert(key, i), written.insert(i, key), writes.insert(i)),
                4 => _ = (batch.erase(key), writes.insert(i)),
                5 => _ = batch.floor(key),
                6 => _ = batch.ceil(key),
                _ => _ = batch.range(key.saturating_sub(40), key),
            }
        }
        let mut accounted = Vec::new();
        for (i, answer) in (0..).zip(tree.apply(&batch)?.to_vec()?) {
            match answer {
                Answer::Value(replaced) if writes.contains(&i) => accounted.extend(replaced),
                Answer::Entry(pair) => assert!(pair.is_none_or(|(key, value)| written[&value] == key)),
                Answer::Rows(rows) => {
                    assert!(
                        rows.is_sorted_by(|a, b| a.0 < b.0)
                            && rows.iter().all(|(key, value)| written[value] == *key)
                    );
                }
                other => panic!("{other:?} answers nothing that was asked"),
            }
        }
        accounted.extend(tree.export()?.values().to_vec()?);
        accounted.sort_unstable();
        let mut expected: Vec<_> = written.into_keys().collect();
        expected.sort_unstable();
        assert!(accounted == expected);
        tree.validate()?;
    }
    Ok(())
}

fn ascending_keys_in_one_batch(device: &Device) -> Result<()> {
    let (tree, keys) = (VersionedBTree::new(device)?, counting(0..sized(device, 1 << 18, 1 << 22)));
    tree.insert(&keys, &keys)?;
    assert!(tree.export()?.keys().to_vec()? == keys);
    tree.validate()
}

fn batches_on_several_streams(device: &Device) -> Result<()> {
    const THREADS: usize = 4;
    let (tree, count) = (VersionedBTree::<u32, u32>::new(device)?, sized(device, 3000, 50_000));
    if is_under_sanitizer() {
        tree.reserve(1 << 22)?;
    }
    let work = |thread: usize| {
        let tree = tree.on(&device.new_stream()?)?;
        for round in 0..6 {
            // The threads' keys alternate, so they share every leaf.
            let keys: Vec<_> =
                (round * count..(round + 1) * count).map(|i| (i * THREADS + thread) as u32).collect();
            let before = tree.snapshot()?;
            if (round + thread).is_multiple_of(3) {
                tree.insert(&keys, &keys)?;
            } else {
                tree.apply(Operations::new(&vec![Op::INSERT; count], &keys).values(&keys))?;
            }
            let erased = tree.apply(Operations::new(&vec![Op::ERASE; count / 2], &keys[..count / 2]))?;
            assert!(erased.values().to_vec()?.into_iter().eq(keys[..count / 2].iter().copied().map(Some)));
            assert!(before.get(&keys)?.to_vec()?.iter().all(Option::is_none));
        }
        Ok(())
    };
    std::thread::scope(|threads| {
        let workers: Vec<_> = (0..THREADS).map(|thread| threads.spawn(move || work(thread))).collect();
        workers.into_iter().try_for_each(|worker| -> Result<()> { worker.join().unwrap() })
    })?;
    let expected = counting(0..6 * count * THREADS)
        .into_iter()
        .filter(|&key| key as usize / THREADS % count >= count / 2);
    assert!(tree.export()?.keys().to_vec()?.into_iter().eq(expected));
    tree.validate()
}
