//! What a call costs the host, and where its results go.

use lanework_core::raw::Meter;
use lanework_core::{Buffer, ByteStrings, Device, Error, Result};
use lanework_cuckoo::{CuckooIndex, CuckooMap, CuckooSet, Reduction};
use lanework_testing::{cost, counting, is_under_sanitizer, on_both_back_ends, scattered, sized};

use super::many;

on_both_back_ends!(
    steady_calls_of_a_map_neither_wait_nor_allocate,
    steady_calls_of_a_set_and_an_index_neither_wait_nor_allocate,
    only_a_batch_that_might_not_fit_waits,
    tidying_does_not_wait,
    lookups_fill_outputs_and_nothing_beyond,
    a_small_table_is_small,
    a_limit_is_reported_as_it_was_given,
    one_of_equal_keys_wins_whole,
    a_batch_of_several_slices_is_applied_in_bounded_scratch,
);

fn steady_calls_of_a_map_neither_wait_nor_allocate(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let map = CuckooMap::<u32, u32>::builder().capacity(3 * many(&device) as u64).build(&device)?;
    for count in [1, 1000, many(&device)] {
        let keys = Buffer::from_slice(&device, &scattered(0..count))?;
        let (mut values, mut found) =
            (Buffer::zeroed(&device, count)?, Buffer::zeroed(&device, count.div_ceil(8))?);
        let cost = |call: &mut dyn FnMut() -> Result<()>| cost(&device, &meter, call);
        assert_eq!(cost(&mut || map.insert(&keys, &keys))?, [0, 0]);
        assert_eq!(cost(&mut || map.insert_or_reduce(&keys, &keys, Reduction::Max))?, [0, 0]);
        assert_eq!(cost(&mut || map.get_into(&keys, &mut values, &mut found))?, [0, 0]);
        assert_eq!(cost(&mut || map.contains_into(&keys, &mut found))?, [0, 0]);
        // These allocate their results, and nothing else.
        assert_eq!(cost(&mut || map.get(&keys).map(drop))?, [0, 2]);
        assert_eq!(cost(&mut || map.contains(&keys).map(drop))?, [0, 1]);
        assert_eq!(cost(&mut || map.insert_if_absent(&keys, &keys).map(drop))?, [0, 2]);
        assert_eq!(cost(&mut || map.erase(&keys))?, [0, 0]);
        assert_eq!(cost(&mut || map.clear())?, [0, 0]);
        assert!(values.to_vec()? == keys.to_vec()?);
    }
    Ok(())
}

fn steady_calls_of_a_set_and_an_index_neither_wait_nor_allocate(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (set, index) = (
        CuckooSet::builder().capacity(3000).build(&device)?,
        CuckooIndex::builder().capacity(3000).build(&device)?,
    );
    let keys = Buffer::from_slice(&device, &scattered(0..1000))?;
    let bytes = Buffer::<u8>::from_slice(&device, bytemuck::cast_slice(&scattered(0..1000)))?;
    let strings = ByteStrings::fixed(4, &bytes)?;
    let (mut rows, mut found) = (Buffer::zeroed(&device, 1000)?, Buffer::zeroed(&device, 125)?);
    let cost = |call: &mut dyn FnMut() -> Result<()>| cost(&device, &meter, call);
    assert_eq!(cost(&mut || set.insert(&keys))?, [0, 0]);
    assert_eq!(cost(&mut || set.insert_if_absent(&keys).map(drop))?, [0, 1]);
    assert_eq!(cost(&mut || set.contains_into(&keys, &mut found))?, [0, 0]);
    assert_eq!(found.to_vec()?, [0xff; 125]);
    assert_eq!(cost(&mut || set.erase(&keys))?, [0, 0]);

    assert_eq!(cost(&mut || index.insert(&strings, 0..1000))?, [0, 0]);
    assert_eq!(cost(&mut || index.insert_if_absent(&strings, 0..1000).map(drop))?, [0, 2]);
    assert_eq!(cost(&mut || index.get_into(&strings, &strings, &mut rows, &mut found))?, [0, 0]);
    assert_eq!(cost(&mut || index.erase(&strings, &strings))?, [0, 0]);
    assert_eq!(cost(&mut || index.contains_into(&strings, &strings, &mut found))?, [0, 0]);
    assert_eq!((rows.to_vec()?, found.to_vec()?), (counting(0..1000), vec![0; 125]));
    Ok(())
}

fn only_a_batch_that_might_not_fit_waits(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let map = CuckooMap::<u32, u64>::builder().seed(0).capacity(100_000).build(&device)?;
    let capacity = map.stats()?.capacity as usize;
    let (keys, values) =
        (Buffer::from_slice(&device, &scattered(0..capacity + 1))?, Buffer::zeroed(&device, capacity)?);
    // A `clear` makes room as soon as it is queued.
    let waits = meter.waits();
    for _ in 0..2 {
        map.clear()?;
        for first in (0..capacity).step_by(1000) {
            let batch = first..capacity.min(first + 1000);
            map.insert(keys.slice(batch.clone()), values.slice(batch))?;
        }
    }
    assert_eq!(meter.waits(), waits);
    map.insert(keys.slice(capacity..), values.slice(..1))?;
    assert!(meter.waits() > waits);
    assert_eq!((map.len()?, map.stats()?.rehashes), (capacity as u64 + 1, 1));
    map.validate()
}

fn tidying_does_not_wait(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (map, keys) =
        (CuckooMap::<u32, u64>::new(&device)?, Buffer::from_slice(&device, &scattered(0..20_000))?);
    map.insert(&keys, &vec![0; 20_000]).and(map.compact())?;
    let (full, waits) = (map.stats()?, meter.waits());
    (0..19).try_for_each(|batch| map.erase(keys.slice(batch * 1000..(batch + 1) * 1000)))?;
    assert_eq!(meter.waits(), waits);
    let left = map.stats()?;
    assert!(
        full.reads_per_miss > 1.07 && left.reads_per_miss < 1.01 && left.len == 1000,
        "{full:?} became {left:?}"
    );
    map.validate()
}

fn lookups_fill_outputs_and_nothing_beyond(device: &Device) -> Result<()> {
    let map = CuckooMap::<u32, i64>::new(device)?;
    let even: Vec<u32> = (0..300).step_by(2).collect();
    map.insert(&even, &even.iter().map(|&key| -i64::from(key)).collect::<Vec<_>>())?;
    for count in [0usize, 1, 8, 9, 33, 259] {
        let (keys, bytes) = (counting(0..count), count.div_ceil(8));
        let (mut values, mut found) = (vec![7; count + 1], vec![7; bytes + 1]);
        let (mut on_device, mut bits) =
            (Buffer::from_slice(device, &values)?, Buffer::from_slice(device, &found)?);
        map.get_into(&keys, &mut values, &mut found)?;
        map.get_into(&keys, &mut on_device, &mut bits)?;
        assert!(
            values
                .iter()
                .copied()
                .eq((0..count as i64).map(|key| if key % 2 == 0 { -key } else { 0 }).chain([7]))
        );
        assert!((0..8 * bytes).all(|i| (found[i / 8] >> (i % 8) & 1 == 1) == (i < count && i % 2 == 0)));
        assert!(found[bytes] == 7 && on_device.to_vec()? == values && bits.to_vec()? == found);
        let mut present = vec![7; bytes + 1];
        map.contains_into(&keys, &mut present)?;
        assert_eq!(present, found);
    }
    let mut elsewhere = Buffer::zeroed(&device.new_stream()?, 1)?;
    let mut refused = vec![map.get_into(&[1, 2], &mut [0], &mut [0]), map.contains_into(&[0; 9], &mut [0])];
    refused.extend(device.is_gpu().then(|| map.contains_into(&[0], &mut elsewhere)));
    assert!(refused.iter().all(|outcome| matches!(outcome, Err(Error::InvalidInput(_)))), "{refused:?}");
    Ok(())
}

fn a_small_table_is_small(device: &Device) -> Result<()> {
    let ((device, meter), count) = (Meter::attach(device)?, if is_under_sanitizer() { 20 } else { 2000 });
    let make = |key: u64| CuckooMap::new(&device).and_then(|map| map.insert(&[key], &[key]).map(|()| map));
    let maps = (0..count).map(make).collect::<Result<Vec<_>>>()?;
    assert!(meter.bytes() / count < 4096, "{} bytes", meter.bytes() / count);
    assert_eq!(maps[7].export()?.to_vec()?, [(7, 7)]);
    drop(maps);
    assert_eq!(meter.bytes(), 0);
    Ok(())
}

fn a_limit_is_reported_as_it_was_given(device: &Device) -> Result<()> {
    for bytes in [1000, 123_457, 1_000_000] {
        let (set, limit) =
            (CuckooSet::builder().memory_limit(bytes).build(device)?, Error::MemoryLimit { bytes });
        let keys = scattered(0..bytes as usize / 3);
        assert_eq!(set.reserve(bytes), Err(limit.clone()));
        assert_eq!(set.insert_if_absent(&keys).err(), Some(limit.clone()));
        assert!(set.is_empty()?);
        assert!(matches!(set.insert(&keys), Err(Error::PartlyApplied { cause, .. }) if *cause == limit));
        set.validate()?;
    }
    assert_eq!(
        CuckooSet::<u32>::builder().memory_limit(100).build(device).err(),
        Some(Error::MemoryLimit { bytes: 100 })
    );
    Ok(())
}

fn one_of_equal_keys_wins_whole(device: &Device) -> Result<()> {
    for distinct in [1, 300, many(device)] {
        // The table ends up full, so that twins meet while they move other keys aside.
        let map =
            CuckooMap::<u32, u64>::builder().max_load(0.95).fixed_capacity(distinct as u64).build(device)?;
        let keys = scattered(0..distinct);
        for part in keys.chunks(distinct.div_ceil(3)) {
            let batch: Vec<u32> = part.iter().flat_map(|&key| [key; 3]).collect();
            let values: Vec<u64> = (0..batch.len() as u64).map(|i| i << 32 | i).collect();
            map.insert(&batch, &values)?;
            let held = map.get(part)?.values().to_vec()?;
            assert!(
                (0..).zip(held).all(|(i, value)| value >> 32 == value % (1 << 32) && (value >> 32) / 3 == i)
            );
        }
        assert_eq!(map.len()?, distinct as u64);
        map.validate()?;
    }
    Ok(())
}

/// It is too large for one direct write, and for one partitioned write.
fn a_batch_of_several_slices_is_applied_in_bounded_scratch(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (distinct, repeats) = (sized(&device, 1 << 20, 1 << 23), if is_under_sanitizer() { 1 } else { 17 });
    let (keys, ones) = (scattered(0..distinct).repeat(repeats), vec![1u32; distinct * repeats]);
    let (keys, ones) = (Buffer::from_slice(&device, &keys)?, Buffer::from_slice(&device, &ones)?);
    let map = CuckooMap::builder().capacity(4 * distinct as u64).build(&device)?;
    let before = meter.bytes();
    map.insert_or_reduce(&keys, &ones, Reduction::Add)?;
    // Each of the two slices has half of the batch, in about two and a half copies of its 8-byte elements.
    assert!(is_under_sanitizer() || meter.peak_bytes() - before < 16 * keys.len() as u64);
    let sums = map.export()?.values().to_vec()?;
    assert!(sums.len() == distinct && sums.iter().all(|&sum| sum == repeats as u32));
    map.validate()?;

    map.erase(&keys)?;
    let is_new = map
        .insert_if_absent(keys.slice(..repeats.min(3) * distinct), ones.slice(..repeats.min(3) * distinct))?;
    assert_eq!(is_new.is_new().to_vec()?.iter().filter(|&&is_new| is_new).count(), distinct);
    map.validate()
}
