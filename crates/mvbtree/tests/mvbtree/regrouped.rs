//! Batches of lookups so large that they are regrouped by their place in the structure.

use lanework_core::raw::Meter;
use lanework_core::{Device, Result};
use lanework_mvbtree::VersionedBTree;
use lanework_testing::on_both_back_ends;
use lanework_testing::regrouped::{HELD, capacity, check, column, keys, picks, values};

on_both_back_ends!(answers_come_in_order);

fn answers_come_in_order(device: &Device) -> Result<()> {
    let ((device, meter), picks) = (Meter::attach(device)?, picks(device));
    let wide: Vec<u64> = keys().into_iter().map(|key| u64::from(key) * 0x1_0000_0001).collect();
    let tree = VersionedBTree::<u64, u32>::builder().capacity(capacity(&device) as u64 / 2).build(&device)?;
    tree.insert(&wide[..HELD], &values())?;
    let (snapshot, queries) = (tree.snapshot()?, column(&wide, &picks));
    tree.erase(&wide[..HELD / 2]).and(tree.insert(&wide[HELD..], &values()))?;
    check(&meter, &picks, || snapshot.get(&queries))
}
