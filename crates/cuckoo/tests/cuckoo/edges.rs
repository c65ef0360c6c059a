//! The cases that break other GPU tables.

use lanework_core::{Buffer, Device, Error, Result};
use lanework_cuckoo::{CuckooMap, CuckooSet, Reduction};
use lanework_testing::kernels::count_up;
use lanework_testing::{counting, is_under_sanitizer, on_both_back_ends, scattered, sized};

use super::many;

on_both_back_ends!(
    a_key_does_not_take_an_erased_slot_as_a_second_copy,
    a_table_with_every_slot_full_still_answers,
    extreme_keys_and_odd_batches_work,
    a_growable_table_takes_as_many_keys_as_it_has_slots,
    another_stream_sees_an_insert,
    regular_keys_spread_like_random_ones,
    part_of_an_export_spreads_over_another_table,
    a_hot_key_is_counted_in_full,
    twins_in_a_first_batch_become_one_key,
    misses_stay_cheap_after_churn,
    a_map_grows_for_new_keys_and_not_for_rows,
    bad_input_is_refused,
);

fn a_key_does_not_take_an_erased_slot_as_a_second_copy(device: &Device) -> Result<()> {
    // In one bucket any two keys collide. In two full ones, some are away from home.
    for count in [2, 16] {
        let map = CuckooMap::<u32, u32>::builder()
            .seed(0)
            .max_load(1.0)
            .fixed_capacity(count as u64)
            .build(device)?;
        let keys = counting(1..count + 1);
        keys.iter().try_for_each(|&key| map.insert(&[key], &[0]))?;
        for gone in 1..count {
            map.erase(&keys[gone - 1..gone])?;
            map.insert(&keys[gone..], &keys[gone..])?;
            assert_eq!(map.len()?, (count - gone) as u64);
        }
        assert_eq!(map.export()?.to_vec()?, [(count as u32, count as u32)]);
    }
    Ok(())
}

fn a_table_with_every_slot_full_still_answers(device: &Device) -> Result<()> {
    let map = CuckooMap::<u32, u32>::builder().seed(0).max_load(1.0).fixed_capacity(1024).build(device)?;
    let keys = scattered(1..20_000);
    for batch in keys.chunks(100) {
        match map.insert(batch, batch) {
            Ok(()) | Err(Error::PartlyApplied { .. }) if map.len()? < 1024 => {}
            Ok(()) | Err(Error::PartlyApplied { .. }) => break,
            Err(error) => return Err(error),
        }
    }
    assert_eq!((map.stats()?.slots, map.stats()?.load), (1024, 1.0));
    map.validate()?;
    let absent = scattered(20_000..21_000);
    assert_eq!(map.get(&absent)?.to_vec()?, [None; 1000]);
    map.erase(&keys)?;
    assert_eq!(map.get(&keys[..1000])?.to_vec()?, [None; 1000]);
    assert_eq!((map.len()?, map.stats()?.reads_per_miss), (0, 1.0));
    Ok(())
}

fn extreme_keys_and_odd_batches_work(device: &Device) -> Result<()> {
    let map = CuckooMap::<u64, u64>::builder().seed(0).capacity(0).build(device)?;
    map.insert(&[], &[])?;
    map.erase(&[])?;
    assert!(
        map.get(&[])?.is_empty()
            && map.insert_if_absent(&[], &[])?.to_vec()?.is_empty()
            && map.export()?.is_empty()
    );
    assert_eq!(map.get(&[0, 1, u64::MAX])?.to_vec()?, [None; 3]);
    map.insert(&[0, u64::MAX], &[u64::MAX, 0])?;
    // Key 0 is stored as 1, in a bucket of its own.
    assert_eq!(map.get(&[0, 1, u64::MAX])?.to_vec()?, [Some(u64::MAX), None, Some(0)]);
    map.erase(&[1, 0, 0])?;
    assert_eq!(map.export()?.to_vec()?, [(u64::MAX, 0)]);

    for count in [1, 3, 7, 33, 127, 257, 4097] {
        let (set, keys) = (CuckooSet::new(device)?, scattered(0..count));
        set.insert(&keys)?;
        let bits = set.contains(&keys)?.bits().to_vec()?;
        assert_eq!(bits.iter().map(|byte| byte.count_ones() as usize).sum::<usize>(), count);
    }
    let floats = CuckooSet::new(device)?;
    floats.insert(&[0.0, f32::NAN])?;
    assert_eq!(floats.contains(&[0.0, -0.0, f32::NAN])?.to_vec()?, [true, false, true]);
    Ok(())
}

fn a_growable_table_takes_as_many_keys_as_it_has_slots(device: &Device) -> Result<()> {
    for (seed, (max_load, capacity)) in (0..8).zip([(1.0, 1024), (0.5, 512)].into_iter().cycle()) {
        let map = CuckooMap::builder().seed(seed).max_load(max_load).capacity(capacity).build(device)?;
        assert_eq!(map.stats()?.slots, 1024);
        let keys = counting(1..1025);
        map.insert(&keys, &keys)?;
        assert_eq!(map.get(&keys)?.values().to_vec()?, keys);
        map.validate()?;
    }
    Ok(())
}

fn another_stream_sees_an_insert(device: &Device) -> Result<()> {
    let (map, keys) = (CuckooMap::<u32, u32>::new(device)?, scattered(0..many(device)));
    let (writer, reader) = (map.on(&device.new_stream()?)?, map.on(&device.new_stream()?)?);
    let column = Buffer::from_slice(device, &keys)?;
    for _ in 0..3 {
        writer.insert(&column, &column)?;
        let found = reader.get(&column)?;
        // A small erase doesn't wait, so only the gate keeps it between the reads.
        writer.erase(column.slice(..1000))?;
        let later = reader.contains(column.slice(..1000))?;
        assert!(found.values().to_vec()? == keys && later.to_vec()? == [false; 1000]);
    }
    std::thread::scope(|threads| {
        for part in keys[..1000].chunks(250) {
            let handle = map.on(&device.new_stream().unwrap()).unwrap();
            threads.spawn(move || part.chunks(10).for_each(|batch| handle.insert(batch, batch).unwrap()));
        }
    });
    assert_eq!(map.len()?, keys.len() as u64);
    map.validate()
}

fn regular_keys_spread_like_random_ones(device: &Device) -> Result<()> {
    for shift in [0, 12, 32, 48] {
        let keys: Vec<u64> = (0..1 << 16).map(|i| i << shift).collect();
        let map = CuckooMap::builder().seed(0).fixed_capacity(1 << 16).build(device)?;
        map.insert(&keys, &keys)?;
        let stats = map.stats()?;
        assert!(
            map.get(&keys)?.values().to_vec()? == keys && stats.rehashes == 0 && stats.reads_per_hit < 1.27,
            "{stats:?}"
        );
    }
    let (set, keys) =
        (CuckooSet::builder().seed(0).fixed_capacity(1 << 16).build(device)?, counting(0..1 << 16));
    set.insert(&keys.iter().map(|i| i << 16).collect::<Vec<_>>())?;
    assert_eq!((set.len()?, set.stats()?.rehashes), (1 << 16, 0));
    Ok(())
}

fn part_of_an_export_spreads_over_another_table(device: &Device) -> Result<()> {
    let (large, small) = (CuckooSet::new(device)?, CuckooSet::new(device)?);
    large.insert(&counting(0..400_000))?;
    small.insert(large.export()?.slice(..40_000))?;
    assert_eq!((small.len()?, small.stats()?.reseeds), (40_000, 0));
    Ok(())
}

fn a_hot_key_is_counted_in_full(device: &Device) -> Result<()> {
    // The second table is nearly full, so that the hot keys must move others aside.
    for (count, held) in [(3 * many(device), 0), (3000, many(device))] {
        let map = CuckooMap::<u32, u64>::builder()
            .seed(0)
            .max_load(0.97)
            .capacity((held + count) as u64)
            .build(device)?;
        map.insert(&counting(1 << 24..(1 << 24) + held), &vec![0; held])?;
        for hot in [0, 3, 6, 9] {
            let keys: Vec<u32> = (0..count as u32).map(|i| if i % 3 == 0 { hot } else { i }).collect();
            map.insert_or_reduce(&keys, &vec![1; count], Reduction::Add)?;
        }
        assert_eq!(
            map.get(&[0, 3, 6, 9, 1])?.values().to_vec()?,
            [[count as u64 / 3; 4].as_slice(), &[4]].concat()
        );
        map.validate()?;
    }
    Ok(())
}

/// Few keys repeat, so they are placed before that is noticed.
fn twins_in_a_first_batch_become_one_key(device: &Device) -> Result<()> {
    let distinct = scattered(1..if device.is_gpu() { 1 << 19 } else { 1 << 15 });
    let repeated = distinct.len() / 50;
    let keys = [&distinct[..], &distinct[..repeated], &distinct[..repeated], &[0, 0, 0]].concat();
    let sums = (0..distinct.len()).map(|i| Some(if i < repeated { 15 } else { 5 }));
    let capacity = keys.len() as u64;

    let narrow = CuckooMap::<u32, u32>::builder().capacity(capacity).build(device)?;
    narrow.insert_or_reduce(&keys, &vec![5; keys.len()], Reduction::Add)?;
    assert!(narrow.get(&distinct)?.to_vec()?.into_iter().eq(sums.clone()));
    let wide = CuckooMap::<u32, u64>::builder().capacity(capacity).build(device)?;
    wide.insert_or_reduce(&keys, &vec![5; keys.len()], Reduction::Add)?;
    assert!(wide.get(&distinct)?.to_vec()?.into_iter().eq(sums.map(|sum| sum.map(u64::from))));
    let set = CuckooSet::builder().capacity(2 * capacity).build(device)?;
    set.insert(&keys)?;
    assert_eq!([narrow.len()?, wide.len()?, set.len()?], [distinct.len() as u64 + 1; 3]);
    narrow.validate().and(wide.validate()).and(set.validate())
}

fn misses_stay_cheap_after_churn(device: &Device) -> Result<()> {
    let half = sized(device, 20_000, 400_000);
    let map = CuckooMap::builder().seed(0).fixed_capacity(2 * half as u64).build(device)?;
    let part = |number: usize| scattered(number * half..(number + 1) * half);
    (0..2).try_for_each(|number| map.insert(&part(number), &part(number)))?;
    let first = map.stats()?;
    for round in 0..100 {
        map.erase(&part(round))?;
        map.insert(&part(round + 2), &part(round + 2))?;
    }
    let last = map.stats()?;
    assert_eq!((last.len, last.rehashes), (first.len, 0));
    assert!(
        last.reads_per_miss < first.reads_per_miss + 0.02 && last.reads_per_hit < first.reads_per_hit + 0.02,
        "{first:?} became {last:?}"
    );
    map.validate()
}

fn a_map_grows_for_new_keys_and_not_for_rows(device: &Device) -> Result<()> {
    let (map, rows) = (CuckooMap::<u32, u32>::new(device)?, counting(0..200_000));
    map.insert_or_reduce(&rows.iter().map(|row| row % 100).collect::<Vec<_>>(), &rows, Reduction::Max)?;
    assert!(map.stats()?.slots < 300, "{:?}", map.stats());
    map.insert(&rows, &rows)?;
    map.compact()?;
    let tight = map.stats()?;
    map.insert(&rows, &rows)?;
    assert!(map.stats()?.rehashes == tight.rehashes && tight.load > 0.88);

    map.reserve(300_000)?;
    let reserved = map.stats()?;
    map.insert(&counting(200_000..500_000), &counting(0..300_000))?;
    map.clear()?;
    assert_eq!(
        (map.len()?, map.stats()?.slots, map.stats()?.rehashes),
        (0, reserved.slots, reserved.rehashes)
    );
    assert_eq!(map.get(&[0, 5])?.to_vec()?, [None, None]);
    map.compact()?;
    assert_eq!(map.stats()?.slots, 8);
    Ok(())
}

fn bad_input_is_refused(device: &Device) -> Result<()> {
    let builder = CuckooMap::<u32, u32>::builder;
    let refusals = [
        (builder().max_load(1.1).build(device).err(), "maximum load"),
        (builder().max_load(f64::NAN).build(device).err(), "maximum load"),
        (builder().eviction_bound(1 << 20).build(device).err(), "eviction bound"),
        (builder().capacity(u64::MAX).build(device).err(), "memory limit"),
        (builder().memory_limit(100).build(device).err(), "memory limit of 100 bytes"),
        (builder().build(device)?.reserve(u64::MAX).err(), "memory limit"),
        (builder().build(device)?.insert(&[1, 2], &[1]).err(), "2 keys but 1 values"),
    ];
    for (error, cause) in refusals {
        assert!(error.as_ref().is_some_and(|error| error.to_string().contains(cause)), "{error:?}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU with 40 GB"]
fn a_batch_of_more_than_2_to_the_32_queries_is_answered() -> Result<()> {
    let (device, count) = (Device::cuda(0)?, if is_under_sanitizer() { 1 << 21 } else { (1 << 32) + 1001 });
    let (map, even) = (CuckooMap::new(&device)?, (0..1_000_003).step_by(2).collect::<Vec<u32>>());
    map.insert(&even, &even)?;
    let mut queries = Buffer::<u32>::zeroed(&device, count)?;
    // SAFETY: the kernel writes only its output.
    unsafe { count_up(&device, (&mut queries).into()) }?;
    let found = map.get(&queries)?;
    for first in [0, count / 2 / 8 * 8, (count - 4000) / 8 * 8] {
        let end = count.min(first + 4096);
        let (values, bits) = (
            found.values().slice(first..end).to_vec(&device)?,
            found.validity().slice(first / 8..end.div_ceil(8)).to_vec(&device)?,
        );
        for (i, value) in values.into_iter().enumerate() {
            let key = ((first + i) % 1_000_003) as u32;
            assert_eq!(
                (bits[i / 8] >> (i % 8) & 1 == 1).then_some(value),
                key.is_multiple_of(2).then_some(key)
            );
        }
    }
    Ok(())
}
