//! Batches so large, or so dense, that they take other paths.

use lanework_core::{Device, Result};
use lanework_testing::{on_both_back_ends, racecheck_thinned, scattered, sized};

use super::keys::{TestKey, url};
use super::model::insert_if_absent;
use super::oracle::{Model, Tree, check_contents, new_tree};
use crate::Subject;

on_both_back_ends!(writes_that_repeat_keys, regrouped_lookups_of_wide_keys, regrouped_lookups_of_strings);

fn writes_that_repeat_keys(device: &Device) -> Result<()> {
    let span = sized(device, 20_000, 300_000);
    repeat_keys(&new_tree::<u32, u32>(device, span)?, span)?;
    repeat_keys(&new_tree::<i64, u64>(device, span)?, span)?;
    repeat_keys(&new_tree::<u128, u64>(device, span)?, sized(device, span, (1 << 22) + 5))?;
    repeat_keys(&new_tree::<Vec<u8>, u32>(device, span)?, span)
}

/// The sizes reach each way of grouping a batch: by leaf, by the kernel's own sort, and by a sort before the kernel.
fn repeat_keys(tree: &dyn Tree, most: usize) -> Result<()> {
    let mut model = Model::new();
    for count in racecheck_thinned([2, 100, 1025, 4000, most], 3) {
        for distinct in [1, 13, count / 2] {
            let ranks = scattered(count..count + distinct).into_iter().map(|key| key as usize % tree.span());
            let keys = Vec::from_iter(ranks.cycle().take(count));
            let values = |kinds: u64| Vec::from_iter((0..count as u64).map(|i| i % kinds));
            let found = |model: &Model, keys: &[usize]| {
                Vec::from_iter(keys.iter().map(|key| model.get(key).copied()))
            };
            insert_if_absent(tree, &mut model, &keys, &values(3))?;

            assert!(tree.insert_returning(&keys, &values(u64::MAX))? == found(&model, &keys));
            model.extend(keys.iter().copied().zip(values(u64::MAX)));
            let erased = Vec::from_iter(keys.iter().copied().filter(|key| key % 3 != 0));
            assert!(tree.erase_returning(&erased)? == found(&model, &erased), "{distinct} of {count}");
            erased.iter().for_each(|key| _ = model.remove(key));

            insert_if_absent(tree, &mut model, &keys, &values(u64::MAX))?;
            check_contents(tree, &model).and(tree.validate())?;
        }
    }
    Ok(())
}

fn regrouped_lookups_of_wide_keys(device: &Device) -> Result<()> {
    regroup(device, |number| (number as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835))
}

fn regrouped_lookups_of_strings(device: &Device) -> Result<()> {
    regroup(device, url)
}

/// The leaves outgrow 16 MiB on the CPU, and five times an L2 of 60 MiB on a GPU.
fn regroup<K: TestKey>(device: &Device, key: fn(usize) -> K) -> Result<()> {
    let (tree, held) = (Subject::<K, i64>::new(device)?, sized(device, 640_000, 12 << 20));
    tree.insert(K::batch(&Vec::from_iter((0..held).map(key))), &Vec::from_iter(0..held as i64))?;
    assert!(tree.stats()?.leaves * Subject::<K, i64>::LEAF_BYTES as u64 > 26 * held as u64);
    let picks = scattered(0..held / 8).into_iter().map(|pick| pick as usize % (2 * held));
    let picks = Vec::from_iter(picks.chain(std::iter::repeat_n(7, 5003)));
    let found = tree.get(K::batch(&Vec::from_iter(picks.iter().copied().map(key))))?.to_vec()?;
    assert!(found.into_iter().eq(picks.into_iter().map(|pick| (pick < held).then_some(pick as i64))));
    Ok(())
}
