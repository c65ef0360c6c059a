//! Batches of lookups so large that they are regrouped by their place in the structure.

use lanework_core::raw::Meter;
use lanework_core::{Device, Result};
use lanework_mvbtree::VersionedBTree;
use lanework_testing::on_both_back_ends;
use lanework_testing::regrouped::{HELD, check, column, keys, padding, picks, values};

on_both_back_ends!(answers_come_in_order);

fn answers_come_in_order(device: &Device) -> Result<()> {
    let ((device, meter), picks) = (Meter::attach(device)?, picks(device));
    let widen =
        |keys: Vec<u32>| keys.into_iter().map(|key| u64::from(key) * 0x1_0000_0001).collect::<Vec<_>>();
    let (tree, wide, padding) =
        (VersionedBTree::<u64, u32>::new(&device)?, widen(keys()), widen(padding(&device)));
    tree.insert(&padding, &vec![0; padding.len()])?;
    tree.insert(&wide[..HELD], &values())?;
    let (snapshot, queries) = (tree.snapshot()?, column(&wide, &picks));
    tree.erase(&wide[..HELD / 2]).and(tree.insert(&wide[HELD..], &values()))?;
    check(&device, &meter, &picks, || snapshot.get(&queries))
}
