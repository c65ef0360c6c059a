//! What a call costs the host, and where its results go.

use lanework_btree::{Op, Operations};
use lanework_core::raw::Meter;
use lanework_core::{Buffer, Device, Error, Result};
use lanework_testing::{cost, counting, on_both_back_ends, racecheck_thinned, scattered, sized};

use crate::Subject;

on_both_back_ends!(
    steady_calls_neither_wait_nor_allocate,
    a_run_of_reserved_inserts_never_waits,
    lookups_fill_outputs_and_nothing_beyond,
    ranges_say_what_did_not_fit,
    the_last_of_equal_keys_wins,
);

fn steady_calls_neither_wait_nor_allocate(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let most = sized(&device, 5000, 1 << 20);
    let tree = Subject::<u32, u32>::builder().capacity(8 * most as u64).build(&device)?;
    for count in [1, 1000, most] {
        let keys = Buffer::from_slice(&device, &scattered(0..count))?;
        let kinds = [Op::GET, Op::INSERT, Op::ERASE].repeat(count);
        let kinds = Buffer::from_slice(&device, &kinds[..count])?;
        let (mut found_keys, mut values) = (Buffer::zeroed(&device, count)?, Buffer::zeroed(&device, count)?);
        let (mut found, mut offsets) =
            (Buffer::zeroed(&device, count.div_ceil(8))?, Buffer::zeroed(&device, count + 1)?);
        let mixed = || Operations::new(&kinds, &keys).values(&keys);
        let cost = |call: &mut dyn FnMut() -> Result<()>| cost(&device, &meter, call);
        assert_eq!(cost(&mut || tree.insert(&keys, &keys))?, [0, 0]);
        assert_eq!(cost(&mut || tree.get_into(&keys, &mut values, &mut found))?, [0, 0]);
        assert_eq!(cost(&mut || tree.contains_into(&keys, &mut found))?, [0, 0]);
        assert_eq!(cost(&mut || tree.ceil_into(&keys, &mut found_keys, &mut values, &mut found))?, [0, 0]);
        assert_eq!(cost(&mut || tree.count_into(&keys, &keys, &mut offsets))?, [0, 0]);
        assert_eq!(
            cost(&mut || tree.range_into(&keys, &keys, &mut offsets, &mut found_keys, &mut values))?,
            [0, 0]
        );
        assert!(values.to_vec()? == keys.to_vec()?);
        assert_eq!(cost(&mut || tree.apply_into(mixed(), &mut values, &mut found))?, [0, 0]);
        // These allocate their results, and nothing else.
        assert_eq!(cost(&mut || tree.get(&keys).map(drop))?, [0, 2]);
        assert_eq!(cost(&mut || tree.contains(&keys).map(drop))?, [0, 1]);
        assert_eq!(cost(&mut || tree.floor(&keys).map(drop))?, [0, 3]);
        assert_eq!(cost(&mut || tree.count(&keys, &keys).map(drop))?, [0, 1]);
        assert_eq!(cost(&mut || tree.apply(mixed()).map(drop))?[0], 0);
        assert_eq!(cost(&mut || tree.range(&keys, &keys).map(drop))?, [1, 3]);
        assert_eq!(cost(&mut || tree.erase_range(0, u32::MAX / 2))?, [0, 0]);
        assert_eq!(cost(&mut || tree.erase(&keys))?, [0, 0]);
        assert!(tree.is_empty()?);
    }
    Ok(())
}

fn a_run_of_reserved_inserts_never_waits(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (tree, batch) = (Subject::<u32, u32>::new(&device)?, sized(&device, 500, 4096));
    let keys = Buffer::from_slice(&device, &scattered(0..100 * batch))?;
    tree.reserve(keys.len() as u64)?;
    let waits = meter.waits();
    for first in (0..keys.len()).step_by(batch) {
        tree.insert(keys.slice(first..first + batch), keys.slice(first..first + batch))?;
    }
    assert_eq!(meter.waits(), waits);
    assert_eq!(tree.len()?, keys.len() as u64);
    tree.validate()
}

fn lookups_fill_outputs_and_nothing_beyond(device: &Device) -> Result<()> {
    let (tree, even) = (Subject::<i32, i64>::new(device)?, (-2..300).step_by(2).collect::<Vec<i32>>());
    tree.insert(&even, &even.iter().map(|&key| -i64::from(key)).collect::<Vec<_>>())?;
    for count in [0usize, 1, 8, 9, 33, 259] {
        let (keys, bytes) = ((0..count as i32).collect::<Vec<_>>(), count.div_ceil(8));
        let (mut values, mut found) = (vec![7; count + 1], vec![7; bytes + 1]);
        let (mut on_device, mut bits) =
            (Buffer::from_slice(device, &values)?, Buffer::from_slice(device, &found)?);
        tree.get_into(&keys, &mut values, &mut found)?;
        tree.get_into(&keys, &mut on_device, &mut bits)?;
        assert!(values.iter().copied().eq((0..count as i64).map(|key| -key * (1 - key % 2)).chain([7])));
        assert!((0..8 * bytes).all(|i| (found[i / 8] >> (i % 8) & 1 == 1) == (i < count && i % 2 == 0)));
        assert!(found[bytes] == 7 && on_device.to_vec()? == values && bits.to_vec()? == found);

        let mut floors = vec![7; count + 1];
        tree.floor_into(&keys, &mut floors, &mut values, &mut found)?;
        assert!(floors.into_iter().eq(keys.iter().map(|key| key & !1).chain([7])));
        assert_eq!((values[count], found[bytes]), (7, 7));
    }
    let too_short = [tree.get_into(&[1, 2], &mut [0], &mut [0]), tree.contains_into(&[0; 9], &mut [0])];
    assert!(too_short.iter().all(|outcome| matches!(outcome, Err(Error::InvalidInput(_)))), "{too_short:?}");
    Ok(())
}

fn ranges_say_what_did_not_fit(device: &Device) -> Result<()> {
    let (tree, held) = (Subject::<u32, u32>::new(device)?, counting(0..50_000));
    tree.insert(&held, &held)?;
    let (from, to) = ([10, 500, 7, 20_000, 49_990], [19, 10_499, 6, 45_000, u32::MAX]);
    let all: Vec<u32> = from.iter().zip(to).flat_map(|(&from, to)| from..=to.min(49_999)).collect();
    for room in [0, 5, 10, 3000, 10_010, 35_020, 35_021, 40_000] {
        let (mut keys, mut values, mut offsets) = (vec![0; room], vec![0; room], [0; 6]);
        tree.range_into(&from, &to, &mut offsets, &mut keys, &mut values)?;
        assert_eq!(offsets, [0, 10, 10_010, 10_010, 35_011, 35_021]);
        let written = room.min(all.len());
        assert!(keys[..written] == all[..written] && values[..written] == all[..written], "room for {room}");
    }
    Ok(())
}

/// The sizes reach each way of grouping a batch: by leaf, by the kernel's own sort, and by a radix sort.
fn the_last_of_equal_keys_wins(device: &Device) -> Result<()> {
    for count in racecheck_thinned([2, 100, 1025, 4000, 40_000, sized(device, 70_000, (1 << 22) + 5)], 2) {
        for distinct in [1, count.min(13), count / 2] {
            let (tree, keys) = (Subject::<u32, u32>::new(device)?, scattered(0..distinct));
            let batch: Vec<u32> = keys.iter().copied().cycle().take(count).collect();
            // Into an empty tree, and then as updates.
            for first in [0, count] {
                tree.insert(&batch, &counting(first..first + count))?;
                let last = |i: usize| Some((first + i + (count - 1 - i) / distinct * distinct) as u32);
                assert!(
                    tree.get(&keys)?.to_vec()?.into_iter().eq((0..distinct).map(last)),
                    "{distinct} of {count}"
                );
            }
            assert_eq!(tree.len()?, distinct as u64);
        }
    }
    Ok(())
}
