//! Seeded random operations of every kind on one tree, compared with `BTreeMap` after each.

use lanework_core::{Device, Result};
use lanework_testing::on_both_back_ends;

use crate::both_trees::keys::TestKey;
use crate::both_trees::model::{Caller, trials};
use crate::both_trees::oracle::{Model, Tree, new_tree};
use crate::both_trees::values::TestValue;

on_both_back_ends!(numbers, wide_keys, tuples, strings);

fn numbers(device: &Device) -> Result<()> {
    run::<u32, u32>(device, 100, 3)?;
    run::<i32, f64>(device, 200, 3)?;
    run::<f64, i32>(device, 300, 3)?;
    run::<u64, u64>(device, 400, 3)
}

fn wide_keys(device: &Device) -> Result<()> {
    run::<u128, u64>(device, 1100, 1)?;
    run::<i128, f32>(device, 1201, 1)?;
    run::<[u8; 16], u32>(device, 1300, 1)
}

fn tuples(device: &Device) -> Result<()> {
    run::<(i32, f32), i64>(device, 1401, 1)?;
    run::<(f32, i64, u32), u32>(device, 1500, 1)?;
    run::<(i64, u32), f64>(device, 1601, 1)
}

fn strings(device: &Device) -> Result<()> {
    run::<Vec<u8>, u32>(device, 1700, 2)?;
    run::<Vec<u8>, i64>(device, 1800, 1)
}

fn run<K: TestKey, V: TestValue>(device: &Device, first_seed: u64, seeds: usize) -> Result<()> {
    trials(device, first_seed, seeds).try_for_each(|(seed, span, steps)| {
        trial(device, &new_tree::<K, V>(device, span)?, Caller::new(seed), steps)
    })
}

fn trial(device: &Device, tree: &dyn Tree, mut caller: Caller, steps: usize) -> Result<()> {
    let (mut model, elsewhere) = (Model::new(), tree.on(&device.new_stream()?)?);
    for _ in 0..steps {
        match caller.random.u8(..24) {
            0 => tree.compact()?,
            _ => caller.write(tree, &mut model)?,
        }
        caller.check(&*elsewhere, &model)?;
        tree.validate()?;
    }
    Ok(())
}
