use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;
use lanework_skiplist::{
    Allocator, Ascending, Bump, Bytes, Descending, Device, Error, Key, MAX_KEY_BYTES, Result, SkipList, Slab,
};
use lanework_skiplist_test_kernels::shortest_first_kernels;
use lanework_testing::{on_both_back_ends, racecheck_thinned, sized};

use super::{awkward_key, first, strings};

on_both_back_ends!(
    numbers_match_a_btree_map,
    strings_match_a_btree_map,
    prefixes_match_a_btree_map,
    a_huge_batch_and_ascending_ones_are_whole,
    a_batch_that_does_not_fit_changes_nothing
);

const BATCHES: [usize; 9] = [0, 1, 1, 3, 700, 2, 5000, 0, 300];

/// Under each key's place in the order.
struct Model<O, K, V>(BTreeMap<O, (K, V)>);

/// What a list says for some keys, and for the ranges from each to its mirror image in that list of keys.
type Answers<K, V> = (Vec<Option<V>>, Vec<bool>, [Vec<Option<(K, V)>>; 2], Vec<Vec<(K, V)>>, Vec<(K, V)>);

impl<O: Ord, K: Clone + PartialEq + Debug, V: Copy + PartialEq + Debug> Model<O, K, V> {
    fn check(
        &self,
        order: impl Fn(&K) -> O,
        asked: &[K],
        (values, present, [ceils, floors], ranges, all): Answers<K, V>,
    ) {
        assert!(all.iter().eq(self.0.values()));
        for (i, (key, mirror)) in asked.iter().zip(asked.iter().rev()).enumerate() {
            let (from, to, held) = (order(key), order(mirror), self.0.get(&order(key)).map(|pair| pair.1));
            assert_eq!((values[i], present[i]), (held, held.is_some()), "{key:?}");
            assert_eq!(ceils[i].as_ref(), self.0.range(&from..).next().map(|entry| entry.1), "{key:?}");
            assert_eq!(
                floors[i].as_ref(),
                self.0.range(..=&from).next_back().map(|entry| entry.1),
                "{key:?}"
            );
            let within = self.0.range(&from..).take_while(|entry| entry.0.cmp(&to) != Ordering::Greater);
            assert!(ranges[i].iter().eq(within.map(|entry| entry.1)), "{key:?} to {mirror:?}");
        }
    }
}

macro_rules! answers {
    ($list:expr, $asked:expr, $mirrored:expr) => {{
        $list.validate()?;
        let nearest = [$list.ceil($asked)?.to_vec()?, $list.floor($asked)?.to_vec()?];
        let all = $list.export()?.to_vec()?;
        assert_eq!([$list.len()? as usize, $list.export()?.len()], [all.len(); 2]);
        let ranges = $list.range($asked, $mirrored)?.to_vec()?;
        assert!(ranges.iter().map(|range| range.len() as u64).eq($list.count($asked, $mirrored)?.to_vec()?));
        for limit in [0, 7, 1100, u64::MAX] {
            let pages = $list.range_limited($asked, $mirrored, limit)?.to_vec()?;
            assert!(pages.iter().eq(ranges.iter().map(|range| first(range, limit))), "{limit}");
            let pages = $list.range_descending($asked, $mirrored, limit)?.to_vec()?;
            for (page, range) in pages.iter().zip(&ranges) {
                assert!(page.iter().eq(range.iter().rev().take(limit as usize)), "{limit}");
            }
        }
        ($list.get($asked)?.to_vec()?, $list.contains($asked)?.to_vec()?, nearest, ranges, all)
    }};
}

fn follow_numbers<K: Key + PartialEq, C, O: Ord>(
    list: SkipList<K, u64, C>,
    draw: fn(&mut Rng) -> K,
    order: fn(&K) -> O,
) -> Result<()> {
    let (mut rng, mut model, other) =
        (Rng::with_seed(1), Model(BTreeMap::new()), list.on(&list.device().new_stream()?)?);
    for count in racecheck_thinned(BATCHES, 3) {
        let (keys, values): (Vec<K>, Vec<u64>) = (0..count).map(|_| (draw(&mut rng), rng.u64(..))).unzip();
        other.insert(&keys, &values)?;
        model.0.extend(keys.iter().zip(values).map(|(key, value)| (order(key), (*key, value))));
        let asked: Vec<K> = (0..41).map(|_| draw(&mut rng)).chain(keys.first().copied()).collect();
        let mirrored: Vec<K> = asked.iter().rev().copied().collect();
        model.check(order, &asked, answers!(list, &asked, &mirrored));
    }
    Ok(())
}

fn numbers_match_a_btree_map(device: &Device) -> Result<()> {
    follow_numbers(SkipList::<u32, _>::new(device)?, |rng| rng.u32(..3000).wrapping_sub(1500), |key| *key)?;
    follow_numbers(
        SkipList::<u64, _, Descending>::new(device)?,
        |rng| [0, u64::MAX, rng.u64(..)][rng.usize(..3)],
        |key| Reverse(*key),
    )?;
    follow_numbers(
        SkipList::<i32, _, Descending>::new(device)?,
        |rng| rng.i32(-2000..2000),
        |key| Reverse(*key),
    )?;
    follow_numbers(
        SkipList::<f64, _, Ascending>::new(device)?,
        |rng| f64::from(rng.i16(..)) / 4.0,
        |key| (key * 4.0) as i64,
    )
}

fn follow_strings<C, A: Allocator, O: Ord>(
    list: SkipList<Bytes, u32, C, A>,
    order: fn(&Vec<u8>) -> O,
) -> Result<()> {
    let (mut rng, mut model, device) = (Rng::with_seed(2), Model(BTreeMap::new()), list.device());
    for count in racecheck_thinned(BATCHES, 3) {
        let (keys, values): (Vec<_>, Vec<u32>) =
            (0..count).map(|_| (awkward_key(&mut rng), rng.u32(..))).unzip();
        list.insert(&strings(device, &keys).view(), &values)?;
        model.0.extend(keys.into_iter().zip(values).map(|(key, value)| (order(&key), (key, value))));
        let asked: Vec<_> = (0..41).map(|_| awkward_key(&mut rng)).collect();
        let (forward, mirrored) =
            (strings(device, &asked), strings(device, &Vec::from_iter(asked.iter().rev().cloned())));
        model.check(order, &asked, answers!(list, &forward.view(), &mirrored.view()));
    }
    Ok(())
}

fn strings_match_a_btree_map(device: &Device) -> Result<()> {
    follow_strings(SkipList::<_, _, Ascending>::new(device)?, Vec::clone)?;
    follow_strings(SkipList::<_, _, Descending>::new(device)?, |key| Reverse(key.clone()))?;
    let slab = Slab::new(device, 32)?;
    follow_strings(SkipList::builder().build_with_kernels(shortest_first_kernels(), slab.clone())?, |key| {
        (key.len(), key.clone())
    })?;
    assert_eq!(slab.stats()?.in_use, 0);
    assert!(SkipList::builder().build_with_kernels(shortest_first_kernels::<u32>(), slab).is_err());
    Ok(())
}

fn prefixes_match_a_btree_map(device: &Device) -> Result<()> {
    let (list, mut rng) = (SkipList::<Bytes, u32>::new(device)?, Rng::with_seed(4));
    let [keys, prefixes] = [3000, 60].map(|count| Vec::from_iter((0..count).map(|_| awkward_key(&mut rng))));
    list.insert(&strings(device, &keys).view(), &Vec::from_iter(0..3000))?;
    let model: BTreeMap<_, _> = keys.into_iter().zip(0..).collect();
    for limit in [3, u64::MAX] {
        let pages = list.scan_prefix(&strings(device, &prefixes).view(), limit)?.to_vec()?;
        for (prefix, page) in prefixes.iter().zip(pages) {
            let expected = model.iter().filter(|(key, _)| key.starts_with(prefix)).take(limit as usize);
            assert!(page.iter().map(|(key, value)| (key, value)).eq(expected), "{prefix:?}");
        }
    }
    Ok(())
}

fn a_huge_batch_and_ascending_ones_are_whole(device: &Device) -> Result<()> {
    let (list, count) = (SkipList::<u32, u32>::new(device)?, sized(device, 200_000, 1 << 24) as u32);
    let keys: Vec<u32> = (0..2 * count).collect();
    list.insert(&keys[..count as usize], &keys[..count as usize])?;
    keys[count as usize..].chunks(count as usize / 7).try_for_each(|run| list.insert(run, run))?;
    list.validate()?;
    assert!(list.export()?.keys().to_vec()? == keys && list.get(&keys)?.values().to_vec()? == keys);
    // So large a limit has the ranges cut into spans.
    let (from, to) = ([5, 9, 100, count], [u32::MAX, 3, 199, count + 70_000]);
    assert_eq!(list.count(&from, &to)?.to_vec()?, [2 * u64::from(count) - 5, 0, 100, 70_001]);
    let pages = list.range_limited(&from, &to, 70_000)?;
    assert_eq!(pages.offsets().to_vec()?, [0, 70_000, 70_000, 70_100, 140_100]);
    assert!(
        pages
            .pairs()
            .keys()
            .to_vec()?
            .into_iter()
            .eq((5..70_005).chain(100..200).chain(count..count + 70_000))
    );
    let nodes_per_key = list.stats()?.node_bytes as f64 / 16.0 / keys.len() as f64;
    assert!((1.33..1.34).contains(&nodes_per_key), "{nodes_per_key}");
    Ok(())
}

fn a_batch_that_does_not_fit_changes_nothing(device: &Device) -> Result<()> {
    let keys: Vec<Vec<u8>> = (0..1000u32).map(|key| key.to_be_bytes().into()).collect();
    let small_arena = SkipList::<Bytes, u32>::builder().arena_limit(10_000).build(device)?;
    for list in [small_arena, SkipList::builder().build_with(Bump::with_limit(device, 16, 600)?)?] {
        list.insert(&strings(device, &keys[..300]).view(), &[1; 300])?;
        // The memory that it took on the way may stay.
        let held = || {
            Ok::<_, Error>((
                list.export()?.to_vec()?,
                list.stats().map(|stats| (stats.len, stats.node_bytes, stats.arena_bytes))?,
            ))
        };
        let before = held()?;
        assert!(matches!(
            list.insert(&strings(device, &keys).view(), &[2; 1000]),
            Err(Error::MemoryLimit { .. })
        ));
        let too_long =
            list.insert(&strings(device, &[keys[0].clone(), vec![0; MAX_KEY_BYTES + 1]]).view(), &[2, 2]);
        assert!(too_long.unwrap_err().to_string().starts_with("entry 1 is too long"));
        assert!(list.insert(&strings(device, &keys[..2]).view(), &[2]).is_err());
        assert_eq!(held()?, before);
        list.insert(&strings(device, &keys[..400]).view(), &[3; 400])?;
        list.validate()?;
    }
    let (list, longest) = (SkipList::<Bytes, u32>::new(device)?, vec![7; MAX_KEY_BYTES]);
    list.insert(&strings(device, std::slice::from_ref(&longest)).view(), &[1])?;
    assert_eq!(list.export()?.to_vec()?, [(longest, 1)]);
    Ok(())
}
