//! Calls that a store refuses, and the reasons that it gives.

use std::fmt::Debug;

use lanework_core::{Buffer, Device, Error, Result};
use lanework_mvbtree::{MixedBatch, Store};
use lanework_testing::on_both_back_ends;

on_both_back_ends!(
    wrong_names_types_and_snapshots_are_named,
    a_transaction_survives_the_calls_that_it_refuses,
    a_transaction_in_a_scope_is_refused,
    a_store_cannot_be_captured,
    a_transaction_that_cannot_be_undone_is_never_seen
);

#[track_caller]
fn assert_refused(outcome: Result<impl Debug>, cause: &str) {
    assert!(matches!(&outcome, Err(Error::InvalidInput(message)) if message.contains(cause)), "{outcome:?}");
}

fn wrong_names_types_and_snapshots_are_named(device: &Device) -> Result<()> {
    let (store, other) = (Store::new(device), Store::new(device));
    let (tree, sibling) = (store.tree::<u32, u32>("a")?, store.tree::<u32, u32>("b")?);
    let snapshot = store.snapshot()?;
    assert_refused(
        store.tree::<(u32, i64), u32>("a"),
        r#""a" maps uint32 to uint32, and not (uint32, int64) to"#,
    );
    assert_refused(snapshot.tree::<u32, f32>("a"), "and not uint32 to float32");
    assert_refused(
        store.tree::<u32, u32>("later").and(snapshot.tree::<u32, u32>("later")),
        r#"no tree "later""#,
    );
    assert_refused(other.restore(&snapshot), "a snapshot of another");
    assert_refused(tree.restore(&sibling.snapshot()?), "a snapshot of another");
    assert_eq!(store.names(), ["a", "b", "later"]);

    let tiny = Store::with_memory_limit(device, 10);
    assert_eq!(tiny.tree::<u32, u32>("a").err(), Some(Error::MemoryLimit { bytes: 10 }));
    assert!(tiny.names().is_empty());
    Ok(())
}

fn a_transaction_survives_the_calls_that_it_refuses(device: &Device) -> Result<()> {
    let store = Store::new(device);
    let tree = store.tree::<u32, u32>("numbers")?;
    store.transaction(|| {
        tree.insert(&[1], &[1])?;
        assert_refused(store.begin(), "has a transaction open already");
        assert_refused(store.transaction(|| tree.clear()), "has a transaction open already");
        assert_refused(tree.compact(), "compacted in a transaction");
        assert_refused(
            tree.apply_keeping(&*MixedBatch::new().erase(1).snapshot()),
            "keep snapshots in a transaction",
        );
        assert_refused(tree.insert(&[2], &[]), "1 keys but 0 values");
        tree.insert(&[3], &[3])
    })?;
    assert_eq!(tree.export()?.to_vec()?, [(1, 1), (3, 3)]);
    Ok(())
}

fn a_transaction_in_a_scope_is_refused(device: &Device) -> Result<()> {
    let store = Store::new(device);
    let tree = store.tree::<u32, u32>("numbers")?;
    let transact = || store.transaction(|| tree.insert(&[1], &[1]));
    assert_eq!(tree.read_scope(|_| transact()), Err(Error::WouldDeadlock));
    assert_eq!(tree.write_scope(1, |_| transact()), Err(Error::WouldDeadlock));
    assert_eq!(tree.write_scope(1, |_| store.snapshot().map(drop)), Err(Error::WouldDeadlock));
    assert_eq!(transact().and(tree.len()), Ok(1));
    Ok(())
}

fn a_store_cannot_be_captured(device: &Device) -> Result<()> {
    let (store, keys) = (Store::new(device), Buffer::from_slice(device, &[1])?);
    let tree = store.tree::<u32, u32>("numbers")?;
    let (snapshot, earlier) = (store.snapshot()?, tree.snapshot()?);
    let (_graph, errors) = device.capture(|| {
        Ok::<_, Error>([
            tree.insert(&keys, &keys).err(),
            tree.get(&keys).err(),
            tree.restore(&earlier).err(),
            store.begin().err(),
            store.snapshot().err(),
            store.restore(&snapshot).err(),
            store.tree::<u32, u32>("new").err(),
        ])
    })?;
    assert!(errors.iter().all(|error| matches!(error, Some(Error::NotCapturable(_)))), "{errors:?}");
    assert_eq!(store.transaction(|| tree.insert(&keys, &keys)).and(tree.len()), Ok(1));
    Ok(())
}

fn a_transaction_that_cannot_be_undone_is_never_seen(device: &Device) -> Result<()> {
    let store = Store::new(device);
    let tree = store.tree::<u32, u32>("numbers")?;
    tree.insert(&[1], &[1])?;
    let transaction = store.begin()?;
    tree.insert(&[1, 2], &[7, 7])?;
    assert_eq!(tree.read_scope(|_| transaction.undo()), Err(Error::WouldDeadlock));
    assert_eq!(tree.export()?.to_vec()?, [(1, 1)]);
    assert_eq!(store.snapshot()?.tree::<u32, u32>("numbers")?.len()?, 1);
    for outcome in [tree.erase(&[1]), store.begin().map(drop)] {
        assert!(outcome.unwrap_err().to_string().contains("can only be read"));
    }
    Ok(())
}
