//! Seeded random batches, against the standard library's map.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;

use lanework_core::{Device, Key, Result, Word};
use lanework_cuckoo::{CuckooMap, CuckooSet, Reduction};
use lanework_testing::{is_under_sanitizer, on_both_back_ends};

use super::many;

on_both_back_ends!(
    narrow_maps_match_the_model,
    wide_maps_match_the_model,
    mixed_maps_match_the_model,
    sets_match_the_model,
    floats_are_reduced_exactly
);

/// Small and partitioned batches, with few and with many duplicates, and with the extreme keys.
fn draw_keys<K: Word>(random: &mut Rng, universe: usize) -> Vec<K> {
    let count = [1, 77, 3001, universe / 2, universe][random.usize(..5)];
    let (span, hot) = ([40, universe, universe][random.usize(..3)] as u64, random.u8(..4) == 0);
    let key = |number: u64| {
        K::narrow(if number == 1 { u64::MAX } else { number.wrapping_mul(0x9e37_79b9_7f4a_7c15) })
    };
    let hot_key = key(random.u64(..3));
    (0..count).map(|i| if hot && i % 3 == 0 { hot_key } else { key(random.u64(..span)) }).collect()
}

fn steps(device: &Device) -> usize {
    if is_under_sanitizer() {
        8
    } else if device.is_gpu() {
        14
    } else {
        40
    }
}

fn follow_the_model<K: Key + Word + std::hash::Hash, V: Key + Word>(
    device: &Device,
    seed: u64,
    max_load: f64,
) -> Result<()> {
    let (mut random, universe) = (Rng::with_seed(seed), 2 * many(device));
    let map = CuckooMap::<K, V>::builder().max_load(max_load).seed(seed).build(device)?;
    let mut model = HashMap::<K, V>::new();
    for step in 0..steps(device) {
        let keys = draw_keys::<K>(&mut random, universe);
        let values: Vec<V> = keys.iter().map(|_| V::narrow(random.u64(..))).collect();
        let pairs = || keys.iter().copied().zip(values.iter().copied());
        match (step + seed as usize) % 7 {
            0 | 3 => {
                map.insert(&keys, &values)?;
                let held = map.get(&keys)?.to_vec()?;
                let winners: HashMap<K, V> = pairs()
                    .zip(held)
                    .filter_map(|(pair, held)| (held == Some(pair.1)).then_some(pair))
                    .collect();
                assert!(keys.iter().all(|key| winners.contains_key(key)), "step {step}");
                model.extend(winners);
            }
            1 => {
                let answers = map.insert_if_absent(&keys, &values)?.to_vec()?;
                for ((key, value), _) in pairs().zip(&answers).filter(|(_, (is_new, _))| *is_new) {
                    assert_eq!(model.insert(key, value), None, "step {step}");
                }
                assert!(keys.iter().zip(answers).all(|(key, (_, held))| model[key] == held), "step {step}");
            }
            2 | 5 => {
                let add = |a: V, b: V| V::narrow(a.widen().wrapping_add(b.widen()));
                let (reduction, combine): (_, &dyn Fn(V, V) -> V) = match random.u8(..4) {
                    0 => (Reduction::Min, &V::min),
                    1 => (Reduction::Max, &V::max),
                    _ => (Reduction::Add, &add),
                };
                map.insert_or_reduce(&keys, &values, reduction)?;
                for (key, value) in pairs() {
                    model.entry(key).and_modify(|held| *held = combine(*held, value)).or_insert(value);
                }
            }
            4 => {
                map.erase(&keys)?;
                keys.iter().for_each(|key| _ = model.remove(key));
            }
            _ => {
                map.compact()?;
                let expected: Vec<_> = keys.iter().map(|key| model.get(key).copied()).collect();
                assert!(map.get(&keys)?.to_vec()? == expected, "step {step}");
                assert!(map.contains(&keys)?.to_vec()?.into_iter().eq(expected.iter().map(Option::is_some)));
            }
        }
        map.validate()?;
        let (exported, stats) = (map.export()?.to_vec()?, map.stats()?);
        assert!(
            exported.len() == model.len()
                && exported.iter().all(|(key, value)| model.get(key) == Some(value)),
            "step {step}"
        );
        assert!(stats.len == model.len() as u64 && stats.load <= max_load, "step {step}: {stats:?}");
    }
    Ok(())
}

fn narrow_maps_match_the_model(device: &Device) -> Result<()> {
    follow_the_model::<u32, u32>(device, 0, 0.95)?;
    follow_the_model::<u32, u32>(device, 1, 1.0)
}

fn wide_maps_match_the_model(device: &Device) -> Result<()> {
    follow_the_model::<u64, u64>(device, 2, 0.95)
}

fn mixed_maps_match_the_model(device: &Device) -> Result<()> {
    follow_the_model::<u32, u64>(device, 3, 0.9)?;
    follow_the_model::<u64, u32>(device, 4, 0.6)
}

fn set_follows_the_model<K: Key + Word + std::hash::Hash>(device: &Device) -> Result<()> {
    let (mut random, set) =
        (Rng::with_seed(5), CuckooSet::<K>::builder().seed(0).max_load(0.97).build(device)?);
    let mut model = HashSet::new();
    for step in 0..steps(device) {
        let keys = draw_keys::<K>(&mut random, 4 * many(device));
        assert!(set.contains(&keys)?.to_vec()?.into_iter().eq(keys.iter().map(|key| model.contains(key))));
        match step % 3 {
            0 => set.insert(&keys).map(|()| model.extend(keys))?,
            1 => {
                let is_new = set.insert_if_absent(&keys)?.to_vec()?;
                assert!(keys.iter().zip(is_new).all(|(&key, is_new)| !is_new || model.insert(key)));
            }
            _ => set.erase(&keys).map(|()| keys.iter().for_each(|key| _ = model.remove(key)))?,
        }
        set.validate()?;
        let exported = set.export()?.to_vec()?;
        assert!(
            exported.len() == model.len() && exported.iter().all(|key| model.contains(key)),
            "step {step}"
        );
    }
    Ok(())
}

fn sets_match_the_model(device: &Device) -> Result<()> {
    set_follows_the_model::<u32>(device)?;
    set_follows_the_model::<u64>(device)
}

fn floats_are_reduced_exactly(device: &Device) -> Result<()> {
    macro_rules! check {
        ($float:ty, $keys:expr) => {{
            let (keys, tiny): (Vec<u32>, _) =
                ((0..3 * $keys as u32).map(|i| i / 3).collect(), <$float>::from_bits(1));
            let cases = [
                (Reduction::Add, [0.5, -2.0, 8.0], 6.5),
                (Reduction::Add, [tiny, tiny, tiny], 3.0 * tiny),
                (Reduction::Add, [-0.0, -0.0, -0.0], -0.0),
                (Reduction::Min, [0.0, -0.0, 3.0], -0.0),
                (Reduction::Min, [-1.0, -7.0, <$float>::NAN], -7.0),
                (Reduction::Max, [-3.0, -2.0, <$float>::NEG_INFINITY], -2.0),
            ];
            let map = CuckooMap::<u32, $float>::new(device)?;
            for (reduction, values, expected) in cases {
                map.clear()?;
                map.insert_or_reduce(&keys, &values.repeat($keys), reduction)?;
                let held = map.export()?.values().to_vec()?;
                assert!(
                    held.len() == $keys && held.iter().all(|held| held.total_cmp(&expected).is_eq()),
                    "{values:?}"
                );
            }
        }};
    }
    for keys in [5, many(device)] {
        check!(f32, keys);
        check!(f64, keys);
    }
    let signed = CuckooMap::<i64, i32>::new(device)?;
    signed.insert_or_reduce(&[-1, -1, -1], &[4, -9, 0], Reduction::Min)?;
    assert_eq!(signed.export()?.to_vec()?, [(-1, -9)]);
    Ok(())
}
