//! Mixed batches in which everything lands on the same few leaves.

use lanework_btree::{BTree, Op, Operations};
use lanework_core::{Device, Result};
use lanework_testing::{counting, on_both_back_ends, sized};

on_both_back_ends!(ascending_keys_in_a_kernel_beside_scans);

/// The plain tree's scans promise order, and every key that was there throughout.
fn ascending_keys_in_a_kernel_beside_scans(device: &Device) -> Result<()> {
    let (tree, count) = (BTree::new(device)?, sized(device, 20_001, 500_001));
    let steady: Vec<_> = (0..count as u32).step_by(100).collect();
    tree.insert(&steady, &steady)?;
    let keys = counting(0..count);
    let ops: Vec<_> = keys.iter().map(|key| if key % 100 == 0 { Op::RANGE } else { Op::INSERT }).collect();
    let ends: Vec<_> = keys.iter().map(|key| key + 250).collect();
    let answers = tree.apply(Operations::new(&ops, &keys).values(&keys).ends(&ends))?;
    for (&from, rows) in steady.iter().zip(answers.rows().unwrap().to_vec()?.iter().step_by(100)) {
        assert!(rows.is_sorted_by(|a, b| a.0 < b.0) && rows.iter().all(|(key, value)| key == value));
        let steady_seen = rows.iter().map(|row| row.0).filter(|key| key % 100 == 0);
        assert!(steady_seen.eq((from..(from + 250).min(count as u32)).step_by(100)));
    }
    assert!(tree.export()?.keys().to_vec()? == keys);
    tree.validate()
}
