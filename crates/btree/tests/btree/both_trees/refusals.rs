//! The operations that both trees must survive with memory refused.

use lanework_btree::{MixedBatch, Op};
use lanework_core::{Device, Result};
use lanework_testing::refusals::{HELD, Trials, contents_of};
use lanework_testing::{counting, on_both_back_ends};

use super::keys::{KeySpace, TestKey};
use super::oracle::{Page, Ranked, Tree};
use super::strings::urls;
use crate::Subject;

on_both_back_ends!(tuples, strings, a_collection_of_strings);

fn tuples(device: &Device) -> Result<()> {
    sweep(device, &maker::<(f64, i64)>())
}

fn strings(device: &Device) -> Result<()> {
    sweep(device, &maker::<Vec<u8>>())
}

fn maker<K: TestKey>() -> impl Fn(&Device) -> Result<Box<dyn Tree>> {
    let space = std::sync::Arc::new(KeySpace::<K>::new(3000));
    move |device| {
        let (tree, keys) =
            (Ranked { typed: Subject::<K, i64>::new(device)?, space: space.clone() }, Vec::from_iter(0..300));
        tree.insert(&keys, &[1; 300])?;
        Ok(Box::new(tree))
    }
}

fn sweep(device: &Device, make: &dyn Fn(&Device) -> Result<Box<dyn Tree>>) -> Result<()> {
    let trials =
        Trials { device, make, contents: &|tree| tree.validate().and(Ok(contents_of(tree.export()?))) };
    let (keys, values) = (Vec::from_iter((200..2200).rev()), Vec::from_iter(0..2000));
    let writes = keys.iter().map(|&key| (if key < 300 { Op::ERASE } else { Op::INSERT }, key, 2, 0));
    let mixed = Vec::from_iter(writes.chain([(Op::RANGE, 0, 0, 150), (Op::FLOOR, 9, 0, 0)]));
    trials.of_making()?;
    trials.of(|tree| tree.insert_returning(&keys, &values))?;
    trials.of(|tree| tree.insert_if_absent(&keys, &values))?;
    trials.of(|tree| tree.erase_returning(&keys))?;
    trials.of(|tree| tree.apply(&mixed))?;
    trials.of(|tree| tree.erase_range(50, 250))?;
    trials.of(|tree| tree.clear())?;
    trials.of(|tree| tree.compact())?;
    trials.of(|tree| tree.floor(&keys[..9]))?;
    trials.of(|tree| tree.range(&[0, 100], &[2000, 110], Page::Last(50)))
}

/// The next insert is due to collect the room of the erased keys.
fn a_collection_of_strings(device: &Device) -> Result<()> {
    let (keys, values) = (urls(0..600), counting(0..600));
    let trials = Trials {
        device,
        make: &|device| {
            let tree = Subject::<Vec<u8>, u32>::new(device)?;
            tree.insert(&keys, &values).and_then(|()| tree.erase(&keys[100..])).map(|()| tree)
        },
        contents: &|tree| tree.validate().and(Ok(contents_of(tree.export()?.to_vec()?))),
    };
    trials.of(|tree| tree.insert(&keys[90..110], &values[..20]))?;
    trials.of(|tree| tree.scan_prefix(&["https://www", "https://a."], 40)?.to_vec())
}

/// Writes to distinct keys, enough to outgrow the pool, and reads of keys that it leaves alone.
pub fn mixed_batch(keys: &[u32]) -> MixedBatch<u32, u32> {
    let mut batch = MixedBatch::new();
    keys[HELD..].iter().for_each(|&key| _ = batch.insert(key, 1));
    keys[..HELD - 100].iter().for_each(|&key| _ = batch.erase(key));
    keys[HELD - 100..HELD]
        .iter()
        .for_each(|&key| _ = batch.get(key).ceil(key).range(key, key).count(key, key));
    batch
}

macro_rules! tree_trials {
    ($trials:expr, $keys:expr, $subject:pat => $tree:expr) => {{
        let (trials, keys) = (&$trials, &$keys[..]);
        let ends: Vec<u32> = keys[..50].iter().map(|key| key.saturating_add(1 << 26)).collect();
        trials.of_making()?;
        for count in [300, keys.len() - 1000] {
            trials.of(|$subject| $tree.insert(&keys[1000..][..count], &keys[..count]))?;
            trials.of(|$subject| $tree.erase(&keys[100..][..count]))?;
        }
        trials.of(|$subject| $tree.insert_if_absent(&keys[1000..3000], &keys[..2000])?.to_vec())?;
        trials.of(|$subject| $tree.insert_returning(&keys[1000..3000], &keys[..2000])?.to_vec())?;
        trials.of(|$subject| $tree.erase_returning(&keys[1000..3000])?.to_vec())?;
        trials.of(|$subject| $tree.apply(&$crate::both_trees::refusals::mixed_batch(keys))?.to_vec())?;
        trials.of(|$subject| $tree.erase_range(1 << 30, 1 << 31))?;
        trials.of(|$subject| $tree.clear())?;
        trials.of(|$subject| $tree.compact())?;
        trials.of(|$subject| $tree.reserve(100_000))?;
        trials.of(|$subject| $tree.write_scope(100_000, |_| Ok(())))?;
        trials.of(|$subject| $tree.get(keys)?.to_vec())?;
        trials.of(|$subject| $tree.floor(&ends)?.to_vec())?;
        trials.of(|$subject| $tree.range(&keys[..50], &ends)?.to_vec())?;
        trials.of(|$subject| $tree.count(&keys[..50], &ends)?.to_vec())?;
        trials.of(|$subject| $tree.range_descending(&keys[..50], &ends, 9)?.to_vec())?;
        trials.of(|$subject| $tree.sum(&keys[..50], &ends)?.to_vec())?;
        trials.of(|$subject| $tree.min(&[0], &[u32::MAX])?.to_vec())?;
        trials.of(|$subject| $tree.export()?.to_vec())?;
        trials.of(|$subject| Ok(($tree.validate()?, $tree.stats()?.len)))?;
    }};
}

pub(crate) use tree_trials;
