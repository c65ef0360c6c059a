//! The hash tables in a user's own kernels.

use lanework_core::{Device, Error, Result};
use lanework_cuckoo::{CuckooIndex, CuckooMap, CuckooSet};
use lanework_cuckoo_test_kernels::*;
use lanework_testing::{counting, judged, on_both_back_ends, sized};

on_both_back_ends!(
    tiles_that_share_a_key_see_one_whole_value,
    a_get_never_misses_a_key_that_is_being_moved,
    adds_to_a_hot_key_each_see_another_count,
    a_kernel_is_told_when_the_map_is_full,
    a_scope_makes_room_and_leaves_true_books,
    sets_and_indexes_work_in_kernels,
);

fn tiles_that_share_a_key_see_one_whole_value(device: &Device) -> Result<()> {
    let (map, keys) = (CuckooMap::<u64, u64>::new(device)?, sized(device, 40, 2000));
    // SAFETY: the ref is the one that the kernel asks for, in its scope.
    let added = map.write_scope(keys as u64, |scope| unsafe {
        judged!(share_keys(device, scope.device_ref(), 500 * keys))
    })?;
    assert_eq!((added, map.len()?), (keys as u64, keys as u64));
    map.validate()
}

fn a_get_never_misses_a_key_that_is_being_moved(device: &Device) -> Result<()> {
    for (steady, calls) in [
        (500, sized(device, 1 << 10, 1 << 13)),
        (sized(device, 66_000, 200_000), sized(device, 1 << 14, 1 << 20)),
    ] {
        let map = CuckooMap::<u32, i32>::builder().seed(0).fixed_capacity(steady as u64).build(device)?;
        map.insert(&counting(0..steady), &(0..steady as i32).map(|i| -i).collect::<Vec<_>>())?;
        let churn = |map: &CuckooMap<u32, i32>| {
            let mut inserted = 0;
            let outcome = map.write_scope(0, |scope| {
                // SAFETY: the ref is the one that the kernel asks for, in its scope.
                unsafe { judged!(churn_keys(scope.device(), scope.device_ref(), steady as u32, calls)) }
                    .map(|done| inserted = done)
            });
            assert!(
                matches!(outcome, Ok(()) | Err(Error::Full { .. })) && inserted > calls as u64 * 9 / 10,
                "{outcome:?}, {inserted}"
            );
        };
        churn(&map);
        assert_eq!(
            (map.len()?, map.get(&[steady as u32])?.to_vec()?),
            (steady as u64 + 1, vec![Some(calls as i32 / 64)])
        );
        map.validate()?;
    }
    Ok(())
}

fn adds_to_a_hot_key_each_see_another_count(device: &Device) -> Result<()> {
    let (map, callers) =
        (CuckooMap::<u64, u64>::builder().capacity(300).build(device)?, sized(device, 3000, 300_000));
    // SAFETY: the ref is the one that the kernel asks for, in its scope.
    let outcome =
        map.write_scope(0, |scope| unsafe { judged!(add_to_hot_keys(device, scope.device_ref(), callers)) });
    assert!(matches!(outcome, Ok(_) | Err(Error::Full { .. })), "{outcome:?}");
    let each = 2 * callers as u64 / 3;
    let expected = [vec![each; 3], vec![each * (each - 1) / 2; 3], vec![callers as u64 - 1]].concat();
    assert_eq!((map.get(&[0, 1, 2, 3, 4, 5, 6])?.values().to_vec()?, map.len()?), (expected, 7));
    map.validate()
}

fn a_kernel_is_told_when_the_map_is_full(device: &Device) -> Result<()> {
    let (map, threads) = (
        CuckooMap::<u32, i32>::builder().seed(0).fixed_capacity(2000).build(device)?,
        sized(device, 4000, 50_000),
    );
    let mut inserted = 0;
    let outcome = map.write_scope(threads as u64, |scope| {
        // SAFETY: the ref is the one that the kernel asks for, in its scope.
        unsafe { judged!(fill(device, scope.device_ref(), threads)) }.map(|done| inserted = done)
    });
    assert_eq!(outcome, Err(Error::Full { calls: threads as u64 - inserted }));
    // SAFETY: likewise.
    let present =
        map.read_scope(|scope| unsafe { judged!(count_present(device, scope.device_ref(), threads)) })?;
    assert!(inserted > 2000 && [present, map.len()?] == [inserted; 2]);
    map.validate()
}

fn a_scope_makes_room_and_leaves_true_books(device: &Device) -> Result<()> {
    let count = super::many(device);
    let fill = |map: &CuckooMap<u32, i32>, announced: usize, threads: usize| {
        // SAFETY: the ref is the one that the kernel asks for, in its scope.
        map.write_scope(announced as u64, |scope| unsafe {
            judged!(fill(device, scope.device_ref(), threads))
        })
    };
    let map = CuckooMap::new(device)?;
    assert_eq!(fill(&map, count, count)?, count as u64);

    // A partitioned write must not take a map for empty, whatever its kernels announced.
    map.clear()?;
    fill(&map, 0, 1000)?;
    map.insert(&counting(1000..count), &vec![0; count - 1000])?;
    assert_eq!(map.stats()?.len, count as u64);

    // Each scope that runs out has the next make more room.
    let small = CuckooMap::new(device)?;
    assert!((0..12).any(|_| fill(&small, 0, 100).is_ok()));
    let emptied = CuckooMap::new(device)?;
    assert!((0..12).any(|_| emptied.clear().and_then(|()| fill(&emptied, 0, 100)).is_ok()));
    assert_eq!(small.write_scope(0, |_| small.clear()), Err(Error::WouldDeadlock));
    map.validate()
}

fn sets_and_indexes_work_in_kernels(device: &Device) -> Result<()> {
    let (set, index, count) =
        (CuckooSet::<f64>::new(device)?, CuckooIndex::new(device)?, sized(device, 8000, 400_000));
    // SAFETY: the refs are those that the kernels ask for, in their scopes.
    let added = unsafe {
        [
            set.write_scope(count as u64, |scope| judged!(use_set(device, scope.device_ref(), count)))?,
            index.write_scope(2 * count as u64, |scope| {
                judged!(use_index(device, scope.device_ref(), count))
            })?,
        ]
    };
    assert_eq!((added, set.len()?), ([count as u64 / 2; 2], count as u64 / 4));
    assert_eq!(set.contains(&[0.0, 1.0, 2.0, 3.0])?.to_vec()?, [false, true, false, true]);
    let mut keys: Vec<u32> = index.export()?.to_vec()?.iter().map(|row| row / 2).collect();
    keys.sort_unstable();
    assert!(keys == counting(0..count / 2));
    set.validate().and(index.validate())
}
