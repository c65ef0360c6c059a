//! What only keys that are byte strings have: prefixes, lengths, and memory of their own. The models check their order.

use lanework_btree::{Op, Operations};
use lanework_core::raw::Meter;
use lanework_core::{Buffer, ByteStringBuffer, ByteStrings, Device, Error, Result};
use lanework_testing::{counting, on_both_back_ends, racecheck_divisor, sized};

use super::keys::{KeySpace, url};
use crate::Subject;

on_both_back_ends!(
    a_scan_finds_the_keys_with_its_prefix,
    strings_come_in_every_form,
    the_longest_keys_fit_and_longer_ones_are_refused,
    the_room_of_erased_strings_is_reused,
    a_tree_that_is_full_of_strings_can_be_emptied_and_refilled,
    the_memory_of_strings_follows_the_keys,
    graphs_and_kernels_refuse_strings,
    drawings_escape_strings
);

type Strings = Subject<Vec<u8>, u32>;

pub fn urls(numbers: std::ops::Range<usize>) -> Vec<Vec<u8>> {
    numbers.map(url).collect()
}

fn a_scan_finds_the_keys_with_its_prefix(device: &Device) -> Result<()> {
    let (tree, KeySpace(keys)) =
        (Strings::new(device)?, KeySpace::<Vec<u8>>::new(sized(device, 4000, 30_000)));
    tree.insert(&keys, &counting(0..keys.len()))?;
    let runs = (0..42).flat_map(|len| [0, 0xff].map(|byte| vec![byte; len]));
    let cuts = keys
        .iter()
        .step_by(keys.len() / 150)
        .enumerate()
        .map(|(i, key)| key[..key.len().saturating_sub(i % 24)].to_vec());
    let prefixes = Vec::from_iter(runs.chain(cuts).chain([vec![b'x'; 1020], b"absent".to_vec()]));
    for limit in [0, 5, u64::MAX] {
        for (prefix, rows) in prefixes.iter().zip(tree.scan_prefix(&prefixes, limit)?.to_vec()?) {
            let expected =
                keys.iter().zip(0..).filter(|(key, _)| key.starts_with(prefix)).take(limit as usize);
            assert!(rows.iter().map(|(key, value)| (key, *value)).eq(expected), "{}", prefix.escape_ascii());
        }
    }
    Ok(())
}

fn strings_come_in_every_form(device: &Device) -> Result<()> {
    let (tree, text) = (Strings::new(device)?, Buffer::from_slice(device, b"--pear-shaped fruitpear--")?);
    tree.insert(ByteStrings::new(device, &[2, 19, 19, 23], &text)?, &[1, 2, 3])?;
    tree.insert(ByteStrings::fixed(9, b"123456789abcdefghi")?, &[4, 5])?;
    tree.insert(&ByteStringBuffer::from_strings(device, ["pear\0"])?, &[6])?;
    drop(text);
    let pairs = tree.export()?;
    assert_eq!(pairs.keys().bytes().to_vec()?, b"123456789abcdefghipearpear\0pear-shaped fruit");
    assert_eq!(pairs.keys().offsets().to_vec()?, [0, 0, 9, 18, 22, 27, 44]);
    assert_eq!(tree.get(pairs.keys())?.values().to_vec()?, [2, 4, 5, 3, 6, 1]);
    assert_eq!(tree.ceil(&["b", "q"])?.keys().to_vec()?, [&b"pear"[..], b""]);

    let (mut values, mut found, mut counts) = ([7; 3], [7], [7; 2]);
    tree.get_into(&["pea", ""], &mut values, &mut found)?;
    assert_eq!((values, found), ([0, 2, 7], [0b10]));
    tree.count_into(&[""], &["pear"], &mut counts)?;
    assert_eq!(counts, [4, 7]);
    let kinds = Buffer::from_slice(device, &[Op::ERASE, Op::INSERT])?;
    tree.apply_into(
        Operations::new(&kinds, &["pear", "a rather long key"]).values(&[0, 8]),
        &mut values,
        &mut found,
    )?;
    assert_eq!((values, found), ([3, 0, 7], [0b01]));
    tree.contains_into(&["pear", "a rather long key", "a rather long ke"], &mut found)?;
    assert_eq!(found, [0b010]);
    tree.validate()
}

fn the_longest_keys_fit_and_longer_ones_are_refused(device: &Device) -> Result<()> {
    const LONGEST: usize = 32_768;
    for len in [1024, LONGEST] {
        let tree = Strings::new(device)?;
        let keys = Vec::from_iter((216..=0xff).map(|last| [vec![0xff; len - 1], vec![last]].concat()));
        tree.insert(&Vec::from_iter(keys.iter().rev()), &counting(0..40))?;
        assert!(tree.export()?.keys().to_vec()? == keys);
        assert_eq!(
            tree.scan_prefix(&[&keys[0][..len - 1], &keys[39]], 100)?.offsets().to_vec()?,
            [0, 40, 41]
        );
        tree.erase_range(keys[1].clone(), keys[38].clone()).and_then(|()| tree.compact())?;
        assert_eq!(tree.floor(&keys[38..])?.values().to_vec()?, [Some(39), Some(0)]);

        let too_long = [vec![], vec![0; LONGEST + 1]];
        let outcomes = [
            tree.insert(&too_long, &[1, 2]),
            tree.get(&too_long).map(drop),
            tree.scan_prefix(&too_long, 1).map(drop),
            tree.erase_range(vec![], too_long[1].clone()),
            tree.apply(Operations::new(&[Op::ERASE; 2], &too_long)).map(drop),
        ];
        let refusal = Err(Error::InvalidInput("a key has at most 32768 bytes, and one has 32769".into()));
        assert!(outcomes.iter().all(|outcome| *outcome == refusal), "{outcomes:?}");
        assert_eq!(tree.validate().and(tree.len())?, 2);
    }
    Ok(())
}

/// The keys that pass through would fill the limit many times over.
fn the_room_of_erased_strings_is_reused(device: &Device) -> Result<()> {
    const WINDOW: usize = 1000;
    for (step, is_mixed) in [(20, false), (500, false), (250, true)] {
        let (tree, end) =
            (Strings::builder().memory_limit(300_000).build(device)?, 25 * WINDOW / racecheck_divisor(25));
        tree.insert(&urls(0..WINDOW), &counting(0..WINDOW))?;
        for start in (0..end).step_by(step) {
            let new = start + WINDOW..start + WINDOW + step;
            let (old, values, new) = (urls(start..start + step), counting(new.clone()), urls(new));
            if is_mixed {
                let kinds = [vec![Op::INSERT; step], vec![Op::ERASE; step]].concat();
                tree.apply(Operations::new(&kinds, &[new, old].concat()).values(&values.repeat(2)))?;
            } else {
                tree.insert(&new, &values).and_then(|()| tree.erase(&old))?;
            }
        }
        assert!(tree.get(&urls(end..end + WINDOW))?.values().to_vec()? == counting(end..end + WINDOW));
        assert_eq!(tree.validate().and(tree.len())?, WINDOW as u64);
    }
    Ok(())
}

fn a_tree_that_is_full_of_strings_can_be_emptied_and_refilled(device: &Device) -> Result<()> {
    let (tree, mut first, mut most) = (Strings::builder().memory_limit(200_000).build(device)?, 0, 0);
    for round in 0..4 {
        let mut end = first;
        let refusal = loop {
            match tree.insert(&urls(end..end + 50), &counting(end..end + 50)) {
                Ok(()) => end += 50,
                Err(error) => break error,
            }
        };
        assert_eq!((refusal, tree.len()?), (Error::MemoryLimit { bytes: 200_000 }, (end - first) as u64));
        assert!(end - first > 1200.max(most * 3 / 4), "{} keys in round {round}, after {most}", end - first);
        assert!(tree.stats()?.bytes_in_use <= 200_000, "{:?}", tree.stats());
        tree.validate()?;
        match round {
            0 => tree.erase(&urls(first..end))?,
            1 => tree.erase_range(vec![], vec![0xff])?,
            _ => tree.clear()?,
        }
        (first, most) = (end, most.max(end - first));
    }
    Ok(())
}

fn the_memory_of_strings_follows_the_keys(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (tree, keys) = (Strings::new(&device)?, urls(0..sized(&device, 10_000, 1 << 19)));
    let values = counting(0..keys.len());
    tree.insert(&keys, &values)?;
    let full = meter.bytes();
    for _ in 0..12 {
        tree.insert(&keys, &values)?;
        assert!(meter.bytes() < 5 * full, "updates took {} bytes, from {full}", meter.bytes());
    }
    tree.erase(&keys[keys.len() / 16..]).and_then(|()| tree.compact())?;
    assert!(meter.bytes() < full / 6, "{} of {full} bytes", meter.bytes());
    tree.validate().and_then(|()| tree.clear())?;
    // An empty tree has up to 64 KiB.
    assert!(meter.bytes() < (full / 20).max(64 << 10), "{} of {full} bytes", meter.bytes());
    drop(tree);
    assert_eq!(meter.bytes(), 0);
    Ok(())
}

fn graphs_and_kernels_refuse_strings(device: &Device) -> Result<()> {
    let (tree, keys) =
        (Strings::new(device)?, ByteStringBuffer::from_strings(device, ["a key of some length"])?);
    let values = Buffer::from_slice(device, &[1])?;
    let (_graph, errors) = device.capture(|| {
        Ok::<_, Error>([
            tree.insert(&keys, &values).err(),
            tree.get(&keys).err(),
            tree.sum(&keys, &keys).err(),
            tree.scan_prefix(&keys, 1).err(),
            tree.apply(Operations::new(&[Op::GET], &keys)).err(),
            tree.erase_range(vec![], vec![1]).err(),
            tree.clear().err(),
        ])
    })?;
    assert!(errors.iter().all(|error| matches!(error, Some(Error::NotCapturable(_)))), "{errors:?}");
    let refusal = Err(Error::InvalidInput("a tree of strings has no calls in kernels".into()));
    assert_eq!([tree.read_scope(|_| Ok(())), tree.write_scope(1, |_| Ok(()))], [refusal.clone(), refusal]);
    assert_eq!(tree.insert_if_absent(&keys, &values)?.to_vec()?, [(true, 1)]);
    Ok(())
}

fn drawings_escape_strings(device: &Device) -> Result<()> {
    let tree = Strings::new(device)?;
    tree.insert(&urls(0..100), &counting(0..100))?;
    tree.insert(&[b"<b>bold & \xff</b>"], &[7])?;
    assert!(tree.to_graphviz()?.contains(r">'&lt;b&gt;bold &amp; \xff&lt;/b&gt;': 7<"));
    Ok(())
}
