//! Batches of lookups so large that they are regrouped by their place in the structure.

use lanework_btree::BTree;
use lanework_core::raw::Meter;
use lanework_core::{Device, Result};
use lanework_testing::on_both_back_ends;
use lanework_testing::regrouped::{HELD, check, column, keys, padding, picks, values};

on_both_back_ends!(answers_come_in_order);

fn answers_come_in_order(device: &Device) -> Result<()> {
    let ((device, meter), picks) = (Meter::attach(device)?, picks(device));
    let signed: Vec<i32> = bytemuck::cast_vec(keys());
    let (tree, padding) = (BTree::<i32, u64>::new(&device)?, padding(&device));
    tree.insert(bytemuck::cast_slice::<_, i32>(&padding), &vec![0; padding.len()])?;
    tree.insert(&signed[..HELD], &values())?;
    let queries = column(&signed, &picks);
    // On a GPU, so few go in one sweep.
    let few = 300_001;
    assert!(
        tree.contains(&queries[..few])?
            .to_vec()?
            .into_iter()
            .eq(picks[..few].iter().map(|&pick| pick < HELD))
    );
    check(&device, &meter, &picks, || tree.get(&queries))
}
