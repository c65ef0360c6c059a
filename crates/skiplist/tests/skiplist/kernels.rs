use std::collections::BTreeSet;

use lanework_hash::{Hasher, Mixer};
use lanework_skiplist::{Buffer, Bytes, Descending, Device, Error, Result, SkipList};
use lanework_skiplist_test_kernels::*;
use lanework_testing::{judged, on_both_back_ends, sized};

use super::strings;

on_both_back_ends!(
    cursors_walk_empty_and_full_lists,
    cursors_stay_right_beside_many_writers,
    a_kernel_that_runs_out_of_room_loses_nothing
);

fn cursors_walk_empty_and_full_lists(device: &Device) -> Result<()> {
    for walk_with_cursors in [walk_with_cursors_by_tiles, walk_with_cursors_by_threads] {
        for count in [0, 1, 2, 3000] {
            let (list, mut rng) =
                (SkipList::<i32, f32, Descending>::new(device)?, fastrand::Rng::with_seed(4));
            let keys: Vec<i32> = (0..count).map(|_| 2 * rng.i32(-5000..5000)).collect();
            keys.chunks(700).try_for_each(|keys| {
                list.insert(keys, &Vec::from_iter(keys.iter().map(|&key| key as f32)))
            })?;
            let in_order =
                Buffer::from_slice(device, &Vec::from_iter(BTreeSet::from_iter(keys).into_iter().rev()))?;
            // SAFETY: the refs are those that the kernel asks for.
            let walked = list.read_scope(|scope| unsafe {
                judged!(walk_with_cursors(device, scope.device_ref(), in_order.view()))
            })?;
            assert_eq!(walked, in_order.len() as u64);
        }
    }
    Ok(())
}

fn cursors_stay_right_beside_many_writers(device: &Device) -> Result<()> {
    for write_beside_cursors in [write_beside_cursors_by_tiles, write_beside_cursors_by_threads] {
        let (list, steady) = (SkipList::<Bytes, u64>::new(device)?, sized(device, 3000, 200_000) as u32);
        let name = |number: u32| {
            [&[0xff, 0, 0, 0], &(number >> 12).to_be_bytes()[..], &number.to_be_bytes()].concat()
        };
        let (names, checksums): (Vec<_>, Vec<_>) =
            (0..steady).map(|i| (name(4 * i), Mixer::new(1).hash(4 * i))).unzip();
        list.insert(&strings(device, &names).view(), &checksums)?;
        let threads = 6 * steady as usize;
        let added = list.write_scope(threads as u64, 12 * threads as u64, |scope| {
            // SAFETY: the refs are those that the kernel asks for.
            unsafe { judged!(write_beside_cursors(device, scope.device_ref(), steady, threads)) }
        })?;
        let written = (0..threads as u64 / 2).map(|i| (i * 0x9e37_79b1 % u64::from(4 * steady)) as u32);
        let expected = BTreeSet::from_iter(written.chain((0..steady).map(|i| 4 * i)));
        list.validate()?;
        assert_eq!(added + u64::from(steady), expected.len() as u64);
        assert!(
            list.export()?
                .to_vec()?
                .into_iter()
                .eq(expected.into_iter().map(|number| (name(number), Mixer::new(1).hash(number))))
        );
    }
    Ok(())
}

fn a_kernel_that_runs_out_of_room_loses_nothing(device: &Device) -> Result<()> {
    let (list, mut added) = (SkipList::<u64, u32>::builder().arena_limit(8 * 5000).build(device)?, 0);
    // SAFETY: the ref is the one that the kernel asks for. Its refused calls must leave the arena's room as it was.
    let early =
        list.write_scope(100, |scope| unsafe { judged!(insert_numbers(device, scope.device_ref(), 20_000)) });
    assert!(matches!(early, Err(Error::Full { .. })));
    let outcome = list.write_scope(20_000, |scope| {
        // SAFETY: the ref is the one that the kernel asks for.
        unsafe { judged!(insert_numbers(device, scope.device_ref(), 20_000)) }.map(|count| added = count)
    });
    assert_eq!((outcome, added, list.len()?), (Err(Error::Full { calls: 15_000 }), 5000, 5000));
    let pairs = list.export()?.to_vec()?;
    assert!(pairs.iter().all(|&(key, value)| key == u64::from(value)));
    list.insert(&[pairs[0].0], &[7])?;
    assert!(list.insert(&[u64::MAX], &[7]).is_err());
    list.validate()
}
