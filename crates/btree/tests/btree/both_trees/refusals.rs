//! The operations that both trees must survive with memory refused.

use lanework_btree::MixedBatch;
use lanework_testing::refusals::HELD;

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
        trials.of(|$subject| $tree.export()?.to_vec())?;
        trials.of(|$subject| Ok(($tree.validate()?, $tree.stats()?.len)))?;
    }};
}

pub(crate) use tree_trials;
