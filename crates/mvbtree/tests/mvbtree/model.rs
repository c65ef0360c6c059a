//! Seeded random operations of every kind on one tree, compared with `BTreeMap` after each.

use lanework_core::{Device, Result};
use lanework_testing::on_both_back_ends;

use crate::both_trees::keys::TestKey;
use crate::both_trees::model::{Caller, trials};
use crate::both_trees::oracle::{Model, check_contents, new_tree};
use crate::both_trees::values::TestValue;
use crate::oracle::{Held, Versioned, check_diff};

on_both_back_ends!(numbers, wide_keys, tuples, strings);

fn numbers(device: &Device) -> Result<()> {
    run::<u32, u32>(device, 500, 3)?;
    run::<f32, u64>(device, 600, 3)?;
    run::<i64, f32>(device, 700, 3)?;
    run::<u64, i64>(device, 800, 3)
}

fn wide_keys(device: &Device) -> Result<()> {
    run::<u128, u64>(device, 2100, 1)?;
    run::<i128, i32>(device, 2201, 1)?;
    run::<[u8; 16], u32>(device, 2300, 1)
}

fn tuples(device: &Device) -> Result<()> {
    run::<(u32, i32), u32>(device, 2401, 1)?;
    run::<(f64, i64), f64>(device, 2501, 1)?;
    run::<(i32, f32, u32, i32), i64>(device, 2600, 1)
}

fn strings(device: &Device) -> Result<()> {
    run::<Vec<u8>, u32>(device, 2700, 2)?;
    run::<Vec<u8>, i64>(device, 2800, 1)
}

fn run<K: TestKey, V: TestValue>(device: &Device, first_seed: u64, seeds: usize) -> Result<()> {
    trials(device, first_seed, seeds).try_for_each(|(seed, span, steps)| {
        trial(device, &new_tree::<K, V>(device, span)?, Caller::new(seed), steps)
    })
}

fn trial(device: &Device, tree: &dyn Versioned, mut caller: Caller, steps: usize) -> Result<()> {
    let (mut model, mut held) = (Model::new(), Vec::<Held>::new());
    for step in 0..steps {
        // From its first handle on a second stream, a tree writes so that snapshots can be read meanwhile.
        if step == steps / 2 {
            tree.on(&device.new_stream()?)?;
        }
        match caller.random.u8(..32) {
            0 => tree.compact()?,
            1..7 if held.len() < 4 => held.push((tree.snapshot()?, model.clone())),
            1..10 if !held.is_empty() => _ = held.remove(caller.random.usize(..held.len())),
            10..12 if !held.is_empty() => {
                let (snapshot, then) = &held[caller.random.usize(..held.len())];
                tree.restore(&**snapshot)?;
                model.clone_from(then);
            }
            _ => caller.write(tree, &mut model)?,
        }
        tree.validate()?;
        caller.check(tree, &model)?;
        if !held.is_empty() {
            let mut picks = [(); 2].map(|()| caller.random.usize(..held.len()));
            let (snapshot, then) = &held[picks[0]];
            caller.check(&**snapshot, then)?;
            picks.sort_unstable();
            check_diff(tree, &held[picks[0]], &held[picks[1]])?;
        }
    }
    replicate(device, tree, held, &model)
}

/// A replica starts as a copy of the oldest snapshot, and follows the differences up to the present.
fn replicate(device: &Device, tree: &dyn Versioned, mut held: Vec<Held>, model: &Model) -> Result<()> {
    held.push((tree.snapshot()?, model.clone()));
    let replica = tree.new_like(device)?;
    let (keys, values): (Vec<_>, Vec<_>) = held[0].1.iter().unzip();
    replica.insert(&keys, &values)?;
    for ((older, _), (newer, then)) in held.iter().zip(&held[1..]) {
        tree.send_diff(&**older, &**newer, &*replica)?;
        check_contents(&*replica, then).and(replica.validate())?;
    }
    Ok(())
}
