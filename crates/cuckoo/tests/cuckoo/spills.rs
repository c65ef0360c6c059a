//! Keys that find no room in their two buckets, in a write that nobody waits for.

use lanework_core::raw::Meter;
use lanework_core::{Buffer, Device, Result};
use lanework_cuckoo::{Builder, CuckooMap, Reduction};
use lanework_cuckoo_test_kernels::{Uuids, clumping_kernels, count_present, fill, uuid_kernels};
use lanework_testing::{counting, judged, on_both_back_ends, scattered};

use super::many;

on_both_back_ends!(
    a_constant_hash_loses_no_key,
    keys_that_always_collide_survive_every_rehash,
    a_table_that_moves_no_key_fills_every_slot,
    kernels_and_large_batches_see_spilled_keys,
    rows_with_one_fingerprint_spill,
);

fn a_constant_hash_loses_no_key(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let map = Builder::default().seed(0).capacity(10_000).build_with_kernels(clumping_kernels(), &device)?;
    let keys = counting(1..3001);
    let (twice, waits) = (Buffer::from_slice(&device, &keys.repeat(2))?, meter.waits());
    map.insert_or_reduce(&twice, &twice, Reduction::Add)?;
    assert_eq!(meter.waits(), waits);
    let is_right =
        || map.get(&keys)?.values().to_vec().map(|sums| sums.into_iter().eq(keys.iter().map(|key| 2 * key)));
    assert!(is_right()? && map.stats()?.spilled == 3000 - 16 && map.get(&[5000])?.to_vec()? == [None]);
    map.validate()?;

    // The next write learns of it, and takes a better seed.
    map.insert(&[5000], &[1])?;
    let stats = map.stats()?;
    assert!(is_right()? && (stats.len, stats.spilled, stats.reseeds) == (3001, 0, 1), "{stats:?}");
    map.validate()
}

fn keys_that_always_collide_survive_every_rehash(device: &Device) -> Result<()> {
    let map = Builder::default().seed(1).capacity(6000).build_with_kernels(clumping_kernels(), device)?;
    let (colliding, others) = (counting(1 << 30..(1 << 30) + 100), counting(0..50_000));
    map.insert(&colliding, &colliding).and(device.synchronize())?;
    others.chunks(5000).try_for_each(|batch| map.insert(batch, batch))?;
    map.reserve(200_000)?;
    map.erase(&others[1000..]).and(map.erase(&colliding[50..]))?;
    map.compact()?;
    let (mut pairs, stats) = (map.export()?.to_vec()?, map.stats()?);
    pairs.sort_unstable();
    assert!(pairs.into_iter().eq(others[..1000].iter().chain(&colliding[..50]).map(|&key| (key, key))));
    assert!(stats.spilled >= 50 - 16 && stats.load > 0.8, "{stats:?}");
    map.validate()
}

fn a_table_that_moves_no_key_fills_every_slot(device: &Device) -> Result<()> {
    let map = CuckooMap::<u32, u64>::builder()
        .eviction_bound(0)
        .max_load(1.0)
        .fixed_capacity(4096)
        .build(device)?;
    let (keys, values) = (scattered(1..4097), (0..4096).collect::<Vec<u64>>());
    let inserted = map.insert_if_absent(&keys, &values)?;
    assert!(inserted.to_vec()?.into_iter().eq(values.iter().map(|&value| (true, value))));
    assert!(map.stats()?.load == 1.0 && map.stats()?.spilled > 0);
    map.validate()?;
    map.erase(&keys[..3000])?;
    assert!(
        map.get(&keys)?
            .to_vec()?
            .into_iter()
            .eq(values.iter().map(|&value| (value >= 3000).then_some(value)))
    );
    map.validate()
}

/// Each write after the first is to keys that may have spilled.
fn kernels_and_large_batches_see_spilled_keys(device: &Device) -> Result<()> {
    let count = many(device);
    let (keys, negatives) = (counting(0..count), (0..count as i32).map(|key| -key).collect::<Vec<_>>());
    let map = CuckooMap::builder().seed(0).eviction_bound(0).fixed_capacity(count as u64).build(device)?;
    map.insert(&keys, &negatives)?;
    assert!(map.stats()?.spilled > 0);
    // SAFETY: the refs are those that the kernels ask for, in their scopes.
    let [present, written] = unsafe {
        [
            map.read_scope(|scope| judged!(count_present(device, scope.device_ref(), 2 * count)))?,
            map.write_scope(0, |scope| judged!(fill(device, scope.device_ref(), count)))?,
        ]
    };
    assert_eq!([present, written, map.len()?], [count as u64; 3]);
    map.validate()?;

    map.insert_or_reduce(&keys, &negatives, Reduction::Add)?;
    assert!(
        map.stats()?.spilled > 0
            && map.get(&keys)?.values().to_vec()?.into_iter().eq(negatives.iter().map(|n| 2 * n))
    );
    map.validate()?;
    map.erase(&keys)?;
    assert_eq!(map.stats()?.len, 0);
    Ok(())
}

fn rows_with_one_fingerprint_spill(device: &Device) -> Result<()> {
    let index = Builder::default().capacity(1000).build_with_kernels(uuid_kernels(), device)?;
    let rows: Vec<[u64; 2]> = (0..400).map(|row| [7, row % 200]).collect();
    let stored = Uuids((&rows).into());
    index.insert(&stored, 0..400)?;
    assert_eq!((index.len()?, index.stats()?.spilled), (200, 200 - 16));
    index.erase(&stored, &Uuids((&rows[..100]).into()))?;
    index.reserve(10_000)?;
    let found = index.get(&stored, &Uuids((&rows[..200]).into()))?.to_vec()?;
    assert!(found.into_iter().eq((0..200).map(|key| (key >= 100).then_some(key + 200))));
    index.validate()
}
