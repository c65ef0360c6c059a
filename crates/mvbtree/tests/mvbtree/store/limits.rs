//! One memory limit for all of a store's trees.

use std::ops::Range;

use lanework_core::raw::Meter;
use lanework_core::{Device, Error, Result};
use lanework_mvbtree::{Op, Operations, Store, VersionedBTree};
use lanework_testing::{counting, is_under_sanitizer, on_both_back_ends};

use crate::both_trees::strings::urls;

on_both_back_ends!(
    a_transaction_is_undone_at_the_limit_with_no_memory,
    the_room_of_an_undone_transaction_serves_other_keys,
    the_room_of_an_undone_transaction_serves_other_trees,
    trees_share_the_limit,
    transactions_alone_leak_nothing,
    a_restore_that_does_not_fit_changes_nothing
);

const LIMIT: u64 = 1 << 20;

type Numbers = VersionedBTree<u32, u32>;

fn insert(tree: &Numbers, keys: Range<usize>) -> Result<()> {
    tree.insert(&counting(keys.clone()), &counting(keys))
}

/// Calls `insert` with batch after batch of keys until the limit is reached, and returns how many fit.
fn fill(first: usize, mut insert: impl FnMut(Range<usize>) -> Result<()>) -> usize {
    for count in (0..LIMIT as usize).step_by(1000) {
        if let Err(error) = insert(first + count..first + count + 1000) {
            assert_eq!(error, Error::MemoryLimit { bytes: LIMIT });
            return count;
        }
    }
    panic!("the limit was never reached")
}

fn fill_and_undo(store: &Store, tree: &Numbers) -> Result<usize> {
    let transaction = store.begin()?;
    let count = fill(0, |keys| insert(tree, keys));
    transaction.undo().map(|()| count)
}

fn a_transaction_is_undone_at_the_limit_with_no_memory(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let store = Store::with_memory_limit(&device, LIMIT);
    let (numbers, names) = (store.tree::<u32, u32>("numbers")?, store.tree::<Vec<u8>, u32>("names")?);
    insert(&numbers, 0..5000).and_then(|()| names.insert(&urls(0..1000), &counting(0..1000)))?;
    let before = (numbers.export()?.to_vec()?, names.export()?.to_vec()?);

    let transaction = store.begin()?;
    names.erase(&urls(0..500)).and_then(|()| numbers.erase_range(100, 3000))?;
    fill(2000, |keys| {
        insert(&numbers, keys.clone()).and_then(|()| names.insert(&urls(keys.clone()), &counting(keys)))
    });
    let more = counting(1 << 20..(1 << 20) + 100_000);
    let outcome = numbers.apply(Operations::new(&vec![Op::INSERT; more.len()], &more).values(&more));
    assert!(matches!(outcome, Err(Error::PartlyApplied { .. })), "{outcome:?}");
    device.trim()?;
    let waits = (meter.refuse(0..u64::MAX), meter.waits()).1;
    transaction.undo()?;
    assert_eq!((meter.refuse(0..0), meter.waits()), (0, waits));
    assert!((numbers.export()?.to_vec()?, names.export()?.to_vec()?) == before);
    numbers.validate().and(names.validate())
}

fn the_room_of_an_undone_transaction_serves_other_keys(device: &Device) -> Result<()> {
    let store = Store::with_memory_limit(device, LIMIT);
    let tree = store.tree("numbers")?;
    let undone = fill_and_undo(&store, &tree)?;
    let committed = fill(1 << 20, |keys| store.transaction(|| insert(&tree, keys)));
    assert!(undone > 40_000 && committed > undone * 9 / 10, "{committed} keys after {undone}");
    assert_eq!(tree.len()?, committed as u64);
    tree.validate()
}

fn the_room_of_an_undone_transaction_serves_other_trees(device: &Device) -> Result<()> {
    for way in 0..3 {
        let store = Store::with_memory_limit(device, LIMIT);
        let (greedy, other) = (store.tree("greedy")?, store.tree("other")?);
        insert(&greedy, 0..500)?;
        let undone = fill_and_undo(&store, &greedy)?;
        let written = fill(0, |keys| match way {
            0 => store.transaction(|| insert(&other, keys)),
            1 => insert(&other, keys),
            _ => insert(&store.tree("new")?, keys),
        });
        assert!(written > undone * 3 / 4, "{written} keys after {undone}, in way {way}");
        assert_eq!(greedy.export()?.keys().to_vec()?, counting(0..500));
        greedy.validate().and(other.validate())?;
    }
    Ok(())
}

fn trees_share_the_limit(device: &Device) -> Result<()> {
    let only = Store::with_memory_limit(device, LIMIT).tree("only")?;
    let (alone, store) = (fill(0, |keys| insert(&only, keys)), Store::with_memory_limit(device, LIMIT));
    let trees = ["a", "b", "c"].into_iter().map(|name| store.tree(name)).collect::<Result<Vec<_>>>()?;
    (0..alone / 4).step_by(1000).try_for_each(|first| insert(&trees[0], first..first + 1000))?;
    insert(&trees[1], 0..alone / 4)?;
    let rest = fill(0, |keys| insert(&trees[2], keys));
    assert!((alone * 2 / 5..alone * 2 / 3).contains(&rest), "{rest} keys of {alone}");
    let taken = trees.iter().map(|tree| Ok(tree.stats()?.device_bytes)).sum::<Result<u64>>()?;
    // Each index has room to add two nodes on each level.
    assert!(taken <= LIMIT + 3 * 5000, "{taken} bytes");

    trees[0].clear().and_then(|()| trees[1].erase_range(0, u32::MAX))?;
    let all = rest + fill(rest, |keys| insert(&trees[2], keys));
    assert!(all > alone * 9 / 10, "{all} keys of {alone}");
    trees.iter().try_for_each(Numbers::validate)
}

/// No write is outside a transaction, and the keys that pass through would fill the limit many times over.
fn transactions_alone_leak_nothing(device: &Device) -> Result<()> {
    const STEP: usize = 500;
    let store = Store::with_memory_limit(device, LIMIT);
    let (numbers, names) = (store.tree::<u32, u32>("numbers")?, store.tree::<Vec<u8>, u32>("names")?);
    let (mut committed, mut reader) = (0..0, store.snapshot()?);
    for round in 0..if is_under_sanitizer() { 12 } else { 150 } {
        let (transaction, new) = (store.begin()?, round * STEP..(round + 1) * STEP);
        insert(&numbers, 8 * new.start..8 * new.end)?;
        names.insert(&urls(new.clone()), &counting(new.clone()))?;
        if round % 3 == 0 {
            numbers.erase(&counting(8 * committed.start..8 * committed.end))?;
            names.erase(&urls(std::mem::replace(&mut committed, new)))?;
            transaction.commit();
            reader = store.snapshot()?;
        }
    }
    assert!(
        reader.tree::<Vec<u8>, u32>("names")?.get(&urls(committed.clone()))?.values().to_vec()?
            == counting(committed)
    );
    assert_eq!((numbers.len()?, names.len()?), (8 * STEP as u64, STEP as u64));
    numbers.validate().and(names.validate())
}

fn a_restore_that_does_not_fit_changes_nothing(device: &Device) -> Result<()> {
    let store = Store::with_memory_limit(device, LIMIT);
    let (small, large) = (store.tree("small")?, store.tree("large")?);
    insert(&small, 0..100).and_then(|()| insert(&large, 0..20_000))?;
    let earlier = store.snapshot()?;
    small.erase(&[7]).and_then(|()| large.insert(&counting(0..20_000), &[0; 20_000]))?;
    let count = fill(20_000, |keys| insert(&large, keys));
    let before = large.export()?.to_vec()?;
    for outcome in [store.restore(&earlier), large.restore(&earlier.tree("large")?)] {
        assert_eq!(outcome, Err(Error::MemoryLimit { bytes: LIMIT }));
    }
    assert!(small.len()? == 99 && before.len() == 20_000 + count && large.export()?.to_vec()? == before);
    small.validate().and(large.validate())
}
