//! Snapshots that lie far back: behind hundreds of others, behind merges, or behind a move of the tree's strings.

use fastrand::Rng;
use lanework_btree::Op;
use lanework_core::{Device, Result};
use lanework_mvbtree::VersionedBTree;
use lanework_testing::{counting, is_under_sanitizer, on_both_back_ends, racecheck_divisor, sized};

use crate::both_trees::oracle::{Model, Tree, check_contents, check_reads, new_tree};
use crate::both_trees::ranges::check_overlapping_ranges;
use crate::both_trees::strings::urls;
use crate::oracle::{Held, Versioned, check_diff};

on_both_back_ends!(
    hundreds_of_snapshots_end_in_any_order,
    a_diff_has_all_that_one_leaf_has_become,
    long_ranges_of_a_snapshot_outlast_splits_and_merges,
    snapshots_keep_their_strings_while_others_are_collected
);

fn hundreds_of_snapshots_end_in_any_order(device: &Device) -> Result<()> {
    let steps = if is_under_sanitizer() { 60 / racecheck_divisor(6) } else { 900 };
    hold_hundreds(&new_tree::<u32, u32>(device, 200)?, steps, Rng::with_seed(1))?;
    let wide = new_tree::<u128, u64>(device, 200)?;
    wide.typed.on(&device.new_stream()?)?;
    hold_hundreds(&wide, steps, Rng::with_seed(2))?;
    assert_eq!(wide.typed.stats()?.old_versions, 0);
    Ok(())
}

/// The tree is small, so that each leaf has a long chain of versions.
fn hold_hundreds(tree: &dyn Versioned, steps: usize, mut random: Rng) -> Result<()> {
    let (mut model, mut held, span) = (Model::new(), Vec::<Held>::new(), tree.span());
    let check = |(snapshot, then): &Held, key: usize| check_reads(&**snapshot, then, &[key], &[span - 1], 3);
    for step in 0..steps {
        let keys = Vec::from_iter(Model::from_iter((0..20).map(|_| (random.usize(..span), 0))).into_keys());
        let (kind, value) = (random.u8(..100), step as u64);
        match kind {
            0 => tree.erase_range(keys[0], keys[keys.len() - 1])?,
            1..15 => tree.erase(&keys)?,
            15..35 => _ = tree.apply(&Vec::from_iter(keys.iter().map(|&key| (Op::INSERT, key, value, 0))))?,
            _ => tree.insert(&keys, &vec![value; keys.len()])?,
        }
        match kind {
            0 => model.retain(|key, _| !(keys[0]..=keys[keys.len() - 1]).contains(key)),
            1..15 => model.retain(|key, _| !keys.contains(key)),
            _ => model.extend(keys.iter().map(|&key| (key, value))),
        }
        held.push((tree.snapshot()?, model.clone()));
        check(&held[random.usize(..held.len())], keys[0])?;
        if random.u8(..3) == 0 {
            held.remove(random.usize(..held.len()));
        }
        if step % 100 == 99 {
            tree.validate()?;
        }
    }
    while !held.is_empty() {
        let number = random.usize(..held.len());
        check(&held[number], random.usize(..span))?;
        if held.len() % 16 == 0 {
            check_diff(tree, &held[number / 2], &held[number])?;
            tree.restore(&*held[number].0)?;
            check_contents(tree, &held[number].1).and(tree.validate())?;
        }
        held.remove(number);
    }
    Ok(())
}

/// The largest ranges are cut up, and the old leaf's kept, changed and removed keys then fall in different parts.
fn a_diff_has_all_that_one_leaf_has_become(device: &Device) -> Result<()> {
    fn check(tree: &dyn Versioned) -> Result<()> {
        let span = tree.span();
        let old = Vec::from_iter((0..9).map(|ninth| ninth * (span - 1) / 8));
        tree.insert(&old, &[1; 9])?;
        let older = (tree.snapshot()?, Model::from_iter(old.iter().map(|&key| (key, 1))));
        let (kept, removed) = ([old[1], old[4], old[7]], [old[2], old[3], old[6]]);
        let written = Vec::from_iter((0..span).filter(|key| !kept.contains(key)));
        tree.insert(&written, &vec![2; written.len()])?;
        tree.erase(&removed)?;
        let newer = (0..span)
            .filter(|key| !removed.contains(key))
            .map(|key| (key, 2 - u64::from(kept.contains(&key))));
        check_diff(tree, &older, &(tree.snapshot()?, newer.collect()))
    }
    for span in [20, 80, 100, 640, 700, 9000] {
        check(&new_tree::<u64, u32>(device, span)?)?;
    }
    check(&new_tree::<Vec<u8>, i64>(device, 3000)?)
}

fn long_ranges_of_a_snapshot_outlast_splits_and_merges(device: &Device) -> Result<()> {
    let (tree, mut random) =
        (new_tree::<i128, i32>(device, sized(device, 20_000, 400_000))?, Rng::with_seed(3));
    let all = Vec::from_iter(0..tree.space.0.len());
    let model = Model::from_iter(all.iter().step_by(2).map(|&key| (key, random.u32(..).into())));
    let (keys, values): (Vec<_>, Vec<_>) = model.iter().unzip();
    tree.insert(&keys, &values)?;
    let snapshot = tree.snapshot()?;
    tree.insert(&all, &vec![0; all.len()])?;
    check_overlapping_ranges(&*snapshot, &model, &mut random)?;
    tree.erase(&all[all.len() / 2..]).and_then(|()| tree.erase_range(100, all.len() / 4))?;
    check_overlapping_ranges(&*snapshot, &model, &mut random)?;
    tree.compact()?;
    check_overlapping_ranges(&*snapshot, &model, &mut random).and(tree.validate())
}

/// The keys that pass through would fill the limit many times over.
fn snapshots_keep_their_strings_while_others_are_collected(device: &Device) -> Result<()> {
    const WINDOW: usize = 500;
    let tree = VersionedBTree::<Vec<u8>, u32>::builder().memory_limit(600_000).build(device)?;
    let mut held = Vec::new();
    for round in 0..if is_under_sanitizer() { 10 } else { 80 } {
        let numbers = round * WINDOW..(round + 1) * WINDOW;
        tree.insert(&urls(numbers.clone()), &counting(numbers.clone()))?;
        let mut pairs = Vec::from_iter(urls(numbers.clone()).into_iter().zip(counting(numbers.clone())));
        pairs.sort();
        // The first stays to the end.
        held.truncate(1);
        held.push((tree.snapshot()?, pairs));
        match round % 3 {
            0 => tree.erase(&urls(numbers))?,
            1 => tree.erase_range(vec![], vec![0xff])?,
            _ => tree.clear()?,
        }
        for (snapshot, pairs) in &held {
            assert!(
                snapshot.scan_prefix(&["https://"], u64::MAX)?.pairs().to_vec()? == *pairs,
                "round {round}"
            );
            assert_eq!(snapshot.get(&[&pairs[round].0])?.to_vec()?, [Some(pairs[round].1)]);
        }
    }
    tree.restore(&held[0].0)?;
    assert!(tree.export()?.to_vec()? == held[0].1);
    tree.validate()
}
