//! A store's calls beside the scopes of its trees.

use std::thread;
use std::time::Duration;

use lanework_core::raw::Meter;
use lanework_core::{Device, Error, Result};
use lanework_mvbtree::Store;
use lanework_testing::on_both_back_ends;

on_both_back_ends!(a_store_whose_undo_failed_is_freed, a_snapshot_lets_scopes_nest_in_any_order);

fn a_store_whose_undo_failed_is_freed(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let store = Store::new(&device);
    let tree = store.tree::<u32, u32>("numbers")?;
    tree.insert(&[1], &[1])?;
    let transaction = store.begin()?;
    tree.insert(&[1, 2], &[7, 7])?;
    assert_eq!(tree.read_scope(|_| transaction.undo()), Err(Error::WouldDeadlock));
    drop(store);
    assert_eq!(tree.export()?.to_vec()?, [(1, 1)]);
    drop(tree);
    device.synchronize()?;
    assert_eq!(meter.bytes(), 0);
    Ok(())
}

fn a_snapshot_lets_scopes_nest_in_any_order(device: &Device) -> Result<()> {
    let store = Store::new(device);
    let (first, second) = (store.tree::<u32, u32>("first")?, store.tree::<u32, u32>("second")?);
    thread::scope(|threads| {
        let taking = second.write_scope(1, |_| {
            let taking = threads.spawn(|| store.snapshot());
            // By now the snapshot is likely to hold the first tree, and to wait for the second.
            thread::sleep(Duration::from_millis(20));
            first.write_scope(1, |_| Ok::<_, Error>(()))?;
            first.insert(&[1], &[1]).map(|()| taking)
        })?;
        assert_eq!(taking.join().unwrap()?.tree::<u32, u32>("first")?.len()?, 1);
        Ok::<_, Error>(())
    })?;
    assert_eq!(second.write_scope(1, |_| store.snapshot().map(drop)), Err(Error::WouldDeadlock));
    Ok(())
}
