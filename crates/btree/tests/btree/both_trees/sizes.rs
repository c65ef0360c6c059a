//! Small trees, large trees, and the memory that they take and give back.

use lanework_core::raw::Meter;
use lanework_core::{Buffer, Device, Error, Result};
use lanework_testing::{counting, is_under_sanitizer, on_both_back_ends, scattered, sized, thinned};

use crate::Subject;

on_both_back_ends!(
    a_small_tree_is_small,
    memory_goes_back,
    a_limit_is_reported_as_it_was_given,
    a_deep_tree_survives_ranges_of_every_length,
    the_ends_of_an_erased_range_close_up,
    full_leaves_take_new_values_and_new_keys_at_once,
    one_leaf_can_split_into_many_levels,
);

fn a_small_tree_is_small(device: &Device) -> Result<()> {
    let ((device, meter), count) = (Meter::attach(device)?, if is_under_sanitizer() { 20 } else { 5000 });
    let make = |key: u64| Subject::new(&device).and_then(|tree| tree.insert(&[key], &[key]).map(|()| tree));
    let trees = (0..count).map(make).collect::<Result<Vec<_>>>()?;
    // A GPU's reclaimer has counters for more callers.
    assert!(
        meter.bytes() / count < if device.is_gpu() { 64 << 10 } else { 32 << 10 },
        "{} bytes",
        meter.bytes() / count
    );
    assert_eq!(trees[7].export()?.to_vec()?, [(7, 7)]);
    drop(trees);
    assert_eq!(meter.bytes(), 0);
    Ok(())
}

fn memory_goes_back(device: &Device) -> Result<()> {
    // Even under a sanitizer, as a GPU sorts a smaller batch with more scratch for each key.
    let count = if device.is_gpu() { 1 << 25 } else { 300_000 };
    let keys = Buffer::from_slice(device, &scattered(0..count))?;
    let (device, meter) = Meter::attach(device)?;
    let tree = Subject::<u32, u32>::new(&device)?;
    tree.insert(&keys, &keys)?;
    let full = meter.bytes();
    assert!(meter.peak_bytes() < 45 * count as u64, "{} bytes at the peak", meter.peak_bytes());
    tree.erase(keys.slice(count / 16..)).and_then(|()| tree.compact())?;
    assert!(meter.bytes() < full / 8, "{} of {full} bytes", meter.bytes());
    assert_eq!(tree.len()?, count as u64 / 16);
    tree.validate().and_then(|()| tree.clear())?;
    assert!(meter.bytes() < full / 50, "{} of {full} bytes", meter.bytes());
    tree.insert(&keys, &keys)?;
    assert_eq!(tree.len()?, count as u64);
    drop(tree);
    assert_eq!(meter.bytes(), 0);
    Ok(())
}

fn a_limit_is_reported_as_it_was_given(device: &Device) -> Result<()> {
    let within = |bytes| Subject::<u32, u32>::builder().memory_limit(bytes).build(device);
    assert_eq!(within(100).err(), Some(Error::MemoryLimit { bytes: 100 }));
    for bytes in [12_345, 1_000_000] {
        let (tree, keys) = (within(bytes)?, scattered(0..bytes as usize / 8));
        assert_eq!(tree.reserve(bytes), Err(Error::MemoryLimit { bytes }));
        assert_eq!(tree.insert(&keys, &keys), Err(Error::MemoryLimit { bytes }));
        // The index always has room to add two nodes on each level.
        assert!(tree.is_empty()? && tree.stats()?.device_bytes <= bytes + 5000, "{:?}", tree.stats());
    }
    Ok(())
}

/// Ranges start and end at every level of the index, and are refilled, so that freed nodes are used again.
fn a_deep_tree_survives_ranges_of_every_length(device: &Device) -> Result<()> {
    let (count, mut random) = (sized(device, 150_000, 1 << 22), fastrand::Rng::with_seed(5));
    let (tree, all) = (Subject::<u32, u32>::new(device)?, counting(0..count));
    let mut is_held = vec![true; count];
    tree.insert(&all, &all)?;
    for round in 0..if is_under_sanitizer() { 6 } else { 36 } {
        let mut range = || {
            let from = random.usize(..count);
            from..count.min(from + 1 + (count >> random.u32(..18)))
        };
        let (erased, read, refilled) = (range(), range(), range());
        tree.erase_range(erased.start as u32, erased.end as u32 - 1)?;
        is_held[erased].fill(false);
        let (from, to) = ([read.start as u32, 0], [read.end as u32 - 1, u32::MAX]);
        let held = |range: std::ops::Range<usize>| range.filter(|&key| is_held[key]).map(|key| key as u32);
        assert!(
            tree.range(&from[..1], &to[..1])?.pairs().keys().to_vec()?.into_iter().eq(held(read.clone()))
        );
        assert_eq!(
            tree.count(&from, &to)?.to_vec()?,
            [held(read).count() as u64, held(0..count).count() as u64]
        );
        tree.insert(&all[refilled.clone()], &all[refilled.clone()])?;
        is_held[refilled].fill(true);
        if round % 6 == 5 {
            tree.validate()?;
        }
    }
    Ok(())
}

fn the_ends_of_an_erased_range_close_up(device: &Device) -> Result<()> {
    let all = counting(0..5000);
    let kept = [0, 1, 10, 95, 130, 1300, 1700];
    for (below, above) in thinned(kept.into_iter().flat_map(|below| kept.map(|above| (below, above))), 5) {
        let (tree, end) = (Subject::<u32, u32>::new(device)?, all.len() - above);
        tree.insert(&all, &all)?;
        tree.erase_range(below as u32, end as u32 - 1)?;
        tree.validate()?;
        assert!(tree.export()?.keys().to_vec()? == [&all[..below], &all[end..]].concat());
        let stats = tree.stats()?;
        assert!(below + above > 105 || stats.height == 2, "{below} and {above}: {stats:?}");
        tree.insert(&all, &all)?;
        tree.validate()?;
    }
    Ok(())
}

fn full_leaves_take_new_values_and_new_keys_at_once(device: &Device) -> Result<()> {
    let (count, mut random) = (sized(device, 20_000, 1 << 20), fastrand::Rng::with_seed(6));
    let (tree, held) = (Subject::<u32, u32>::new(device)?, Vec::from_iter((0..count as u32).step_by(2)));
    tree.insert(&held, &held)?;
    tree.compact()?;
    // The share of new keys rises, so that some leaves just fit in two, and some just don't.
    let mut is_written = |key| if key % 2 == 0 { random.bool() } else { random.usize(..count) < key };
    let written = Vec::from_iter((0..count).map(&mut is_written));
    let keys = Vec::from_iter((0..count as u32).filter(|&key| written[key as usize]));
    tree.insert(&keys, &Vec::from_iter(keys.iter().map(|key| !key)))?;
    tree.validate()?;
    let expected = (0..)
        .zip(written)
        .map(|(key, is_new)| if is_new { Some(!key) } else { (key % 2 == 0).then_some(key) });
    assert!(tree.get(&counting(0..count))?.to_vec()?.into_iter().eq(expected));
    Ok(())
}

fn one_leaf_can_split_into_many_levels(device: &Device) -> Result<()> {
    let (tree, count) = (Subject::<u64, u32>::new(device)?, sized(device, 60_000, 3 << 20));
    let spaced: Vec<u64> = (0..3000).map(|key| key << 32).collect();
    tree.insert(&spaced, &counting(0..3000))?;
    for gap in [0, 1500, 2999] {
        let keys: Vec<u64> =
            scattered(1..count + 1).into_iter().map(|key| gap << 32 | u64::from(key)).collect();
        tree.insert(&keys, &counting(0..count))?;
        assert!(tree.get(&keys)?.values().to_vec()? == counting(0..count));
        tree.validate()?;
    }
    assert_eq!(tree.len()?, 3000 + 3 * count as u64);
    Ok(())
}
