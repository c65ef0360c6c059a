//! A store's calls beside the scopes of its trees.

use lanework_core::raw::Meter;
use lanework_core::{Device, Error, Result};
use lanework_mvbtree::Store;
use lanework_testing::on_both_back_ends;

on_both_back_ends!(a_store_whose_undo_failed_is_freed);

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
