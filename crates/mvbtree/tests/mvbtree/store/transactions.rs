//! What transactions and `restore` promise, beyond what the model can see.

use std::thread;

use lanework_core::raw::Meter;
use lanework_core::{Buffer, Device, Result};
use lanework_mvbtree::{Op, Operations, Store, VersionedBTree};
use lanework_mvbtree_test_kernels::raise_pairs_by_tiles;
use lanework_testing::{cost, counting, judged, on_both_back_ends, scattered, sized};

on_both_back_ends!(
    a_leaf_that_split_into_thousands_is_undone,
    the_writes_of_kernels_are_undone,
    a_tree_made_in_a_transaction_stays_and_is_empty,
    another_threads_write_waits_and_is_not_undone,
    versions_rise_across_the_trees,
    a_restore_writes_only_what_differs,
    a_snapshot_outlives_its_store,
    steady_transactions_neither_wait_nor_allocate
);

fn a_leaf_that_split_into_thousands_is_undone(device: &Device) -> Result<()> {
    let (store, count) = (Store::new(device), sized(device, 40_000, 2 << 20));
    let (tree, spaced) = (store.tree::<u64, u32>("spaced")?, Vec::from_iter((0..300).map(|key| key << 32)));
    tree.insert(&spaced, &counting(0..300))?;
    let before = tree.export()?.to_vec()?;
    for (gap, is_mixed) in [(0, false), (150, true), (299, false), (150, false)] {
        let keys = Vec::from_iter(scattered(1..count + 1).into_iter().map(|key| gap << 32 | u64::from(key)));
        let (transaction, values) = (store.begin()?, counting(0..count));
        match is_mixed {
            true => _ = tree.apply(Operations::new(&vec![Op::INSERT; count], &keys).values(&values))?,
            false => tree.insert(&keys, &values)?,
        }
        tree.erase(&spaced[100..200])?;
        assert_eq!(tree.len()?, count as u64 + 200);
        transaction.undo()?;
        assert_eq!((tree.len()?, tree.export()?.to_vec()?), (300, before.clone()));
        assert_eq!(tree.floor(&keys[..1])?.to_vec()?, [Some(before[gap as usize])]);
        tree.validate()?;
    }
    tree.insert(&spaced[..1], &[0])?;
    assert!(tree.stats()?.leaves < 100, "{:?}", tree.stats());
    Ok(())
}

/// They take snapshots of their own as they go.
fn the_writes_of_kernels_are_undone(device: &Device) -> Result<()> {
    let store = Store::new(device);
    let tree = store.tree::<i32, i64>("pairs")?;
    tree.insert(&[-1000, 1000], &[1, 2])?;
    for is_committed in [false, true] {
        let transaction = store.begin()?;
        // SAFETY: the ref is the one that the kernel asks for, in its scope.
        tree.write_scope(1 << 14, |scope| unsafe {
            judged!(raise_pairs_by_tiles(device, scope.device_ref(), 1024))
        })?;
        assert_eq!(tree.sum(&[i32::MIN], &[i32::MAX])?.to_vec()?, [3 + 512 * 32]);
        if is_committed {
            transaction.commit();
        } else {
            transaction.undo()?;
            assert_eq!(tree.export()?.to_vec()?, [(-1000, 1), (1000, 2)]);
        }
        tree.validate()?;
    }
    assert_eq!(store.snapshot()?.tree::<i32, i64>("pairs")?.len()?, 514);
    Ok(())
}

fn a_tree_made_in_a_transaction_stays_and_is_empty(device: &Device) -> Result<()> {
    let (store, keys) = (Store::new(device), scattered(0..3000));
    let (without_trees, transaction) = (store.snapshot()?, store.begin()?);
    let tree = store.tree::<u32, u32>("new")?;
    tree.insert(&keys, &keys)?;
    let elsewhere = || store.tree::<u32, u32>("new")?.len();
    assert_eq!((tree.len()?, thread::scope(|threads| threads.spawn(elsewhere).join().unwrap())?), (3000, 0));
    drop(transaction);
    assert_eq!((store.names(), tree.len()?), (vec!["new".to_owned()], 0));

    store.transaction(|| store.tree::<u32, u32>("newer")?.insert(&keys, &keys))?;
    assert_eq!(store.snapshot()?.tree::<u32, u32>("newer")?.len()?, 3000);
    store.restore(&without_trees)?;
    assert!(without_trees.names().is_empty() && store.tree::<u32, u32>("newer")?.is_empty()?);
    tree.validate()
}

fn another_threads_write_waits_and_is_not_undone(device: &Device) -> Result<()> {
    let store = Store::new(device);
    let tree = store.tree::<u32, u32>("numbers")?;
    for key in 0..20 {
        let (transaction, elsewhere) = (store.begin()?, tree.on(&device.new_stream()?)?);
        tree.insert(&[key], &[1])?;
        let writer = thread::spawn(move || elsewhere.insert_returning(&[key], &[2])?.to_vec());
        (0..key).try_for_each(|_| tree.get(&[key])?.to_vec().map(|found| assert_eq!(found, [Some(1)])))?;
        if key % 2 == 0 {
            transaction.commit()
        } else {
            transaction.undo()?
        }
        assert_eq!(writer.join().unwrap()?, [(key % 2 == 0).then_some(1)]);
    }
    assert_eq!(tree.export()?.values().to_vec()?, [2; 20]);
    Ok(())
}

fn versions_rise_across_the_trees(device: &Device) -> Result<()> {
    let (store, mut versions) = (Store::new(device), Vec::new());
    for name in ["a", "b", "a", "c", "b"] {
        let tree = store.tree::<u32, u32>(name)?;
        tree.insert(&[1], &[1])?;
        versions.push(tree.snapshot()?.version());
        tree.apply(Operations::new(&[Op::SNAPSHOT; 9], &[0; 9]))?;
        store.transaction(|| tree.erase(&[1]))?;
        let all = store.snapshot()?;
        assert_eq!(all.tree::<u32, u32>("a")?.version(), all.version());
        versions.push(all.version());
    }
    assert!(versions.is_sorted_by(|earlier, later| earlier < later), "{versions:?}");
    Ok(())
}

fn a_restore_writes_only_what_differs(device: &Device) -> Result<()> {
    let (tree, keys) =
        (VersionedBTree::<u32, u32>::new(device)?, scattered(0..sized(device, 50_000, 1 << 20)));
    tree.insert(&keys[5..], &keys[5..])?;
    let earlier = tree.snapshot()?;
    tree.insert(&keys[..10], &[7; 10]).and_then(|()| tree.erase(&keys[10..15]))?;
    let later = tree.snapshot()?;
    tree.restore(&earlier)?;
    assert!(tree.export()?.to_vec()? == earlier.export()?.to_vec()?);
    assert_eq!(later.get(&keys[9..11])?.to_vec()?, [Some(7), None]);
    assert!(tree.stats()?.old_versions <= 2 * 15, "{:?}", tree.stats());
    tree.restore(&later)?;
    assert!(tree.export()?.to_vec()? == later.export()?.to_vec()?);
    tree.validate()
}

fn a_snapshot_outlives_its_store(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let store = Store::new(&device);
    store.tree::<Vec<u8>, u32>("names")?.insert(&["a rather long name"], &[1])?;
    let (snapshot, transaction) = (store.snapshot()?, store.begin()?);
    store.tree::<Vec<u8>, u32>("names")?.clear()?;
    drop((store, transaction));
    assert_eq!(snapshot.tree::<Vec<u8>, u32>("names")?.get(&["a rather long name"])?.to_vec()?, [Some(1)]);
    drop(snapshot);
    assert_eq!(meter.bytes(), 0);
    Ok(())
}

fn steady_transactions_neither_wait_nor_allocate(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (store, count) = (Store::new(&device), sized(&device, 20_000, 1 << 22));
    let (table, index) = (store.tree::<u32, u32>("table")?, store.tree::<(u32, u32), u32>("index")?);
    let keys = Buffer::from_slice(&device, &scattered(0..count))?;
    table.insert(&keys, &keys).and_then(|()| index.insert((&keys, &keys), &keys))?;
    let batch = keys.slice(..count / 256);
    for is_committed in [true, false] {
        let mut transact = || {
            let transaction = store.begin()?;
            table.insert(batch, batch).and_then(|()| index.insert((batch, batch), batch))?;
            if is_committed {
                transaction.commit()
            } else {
                transaction.undo()?
            }
            Ok(())
        };
        (0..20).try_for_each(|_| transact())?;
        for _ in 0..20 {
            assert_eq!(cost(&device, &meter, &mut transact)?, [0, 0], "committed: {is_committed}");
        }
    }
    assert_eq!(cost(&device, &meter, || store.snapshot().map(drop))?, [0, 0]);
    table.validate().and(index.validate())
}
