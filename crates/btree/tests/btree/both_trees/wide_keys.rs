//! The forms in which wide keys and tuples go in and come out. The models check their order.

use std::collections::BTreeMap;

use lanework_btree::{Op, Operations};
use lanework_core::bytemuck::{cast_slice, cast_slice_mut};
use lanework_core::raw::Meter;
use lanework_core::{Buffer, Device, Error, Result, View};
use lanework_testing::{cost, counting, on_both_back_ends, scattered, sized};

use crate::Subject;

on_both_back_ends!(
    wide_keys_fill_outputs_and_nothing_beyond,
    tuples_are_columns,
    arrays_of_bytes_need_no_alignment,
    replays_of_the_new_calls_match_the_model,
    steady_calls_on_tuples_neither_wait_nor_allocate,
    drawings_show_keys_as_they_were_given,
    bad_columns_are_named_and_change_nothing
);

fn wide_keys_fill_outputs_and_nothing_beyond(device: &Device) -> Result<()> {
    let (tree, held) = (Subject::<i128, i32>::new(device)?, [i128::MIN, -1, 1 << 64]);
    tree.insert(&held, &[1, 2, 3])?;
    let (probes, mut keys, mut values, mut found) = ([-2, 1 << 64, i128::MAX], [7; 4], [7; 4], [7; 2]);
    tree.ceil_into(&probes, &mut keys, &mut values, &mut found)?;
    assert_eq!((keys, values, found), ([-1, 1 << 64, 0, 7], [2, 3, 0, 7], [0b011, 7]));
    let mut on_device = Buffer::from_slice(device, &[7; 4])?;
    tree.floor_into(&probes, &mut on_device, &mut values, &mut found)?;
    assert_eq!((on_device.to_vec()?, values), (vec![i128::MIN, 1 << 64, 1 << 64, 7], [1, 3, 3, 7]));
    tree.get_into(&probes, &mut values, &mut found)?;
    assert_eq!((values, found), ([0, 3, 0, 7], [0b010, 7]));
    tree.contains_into(&held, &mut found)?;
    assert_eq!(found, [0b111, 7]);

    let (from, to, mut counts) = ([i128::MIN, -1], [i128::MAX; 2], [7; 3]);
    tree.count_into(&from, &to, &mut counts)?;
    assert_eq!(counts, [3, 2, 7]);
    tree.range_into(&from, &to, &mut counts, &mut keys, &mut values)?;
    assert_eq!((counts, keys, values), ([0, 3, 5], [i128::MIN, -1, 1 << 64, -1], [1, 2, 3, 2]));
    let mixed = Operations::new(&[Op::INSERT, Op::ERASE, Op::GET], &probes).values(&[9; 3]);
    tree.apply_into(mixed, &mut values, &mut found)?;
    assert_eq!((values, found), ([0, 3, 0, 2], [0b010, 7]));
    assert_eq!(tree.export()?.to_vec()?, [(i128::MIN, 1), (-2, 9), (-1, 2)]);
    tree.validate()
}

fn tuples_are_columns(device: &Device) -> Result<()> {
    let tree = Subject::<(i32, f64, u32), u32>::new(device)?;
    let on_device = Buffer::from_slice(device, &[0.0, -1.5, 0.5, -2.5])?;
    tree.insert((&[1, -1, -1], on_device.slice(1..), &vec![5, 6, 7]), &[10, 20, 30])?;
    let pairs = tree.export()?;
    assert_eq!(pairs.to_vec()?, [((-1, -2.5, 7), 30), ((-1, 0.5, 6), 20), ((1, -1.5, 5), 10)]);
    assert_eq!(pairs.keys().1.to_vec()?, [-2.5, 0.5, -1.5]);
    assert_eq!(tree.get(pairs.keys())?.values().to_vec()?, [30, 20, 10]);

    let (mut firsts, mut seconds, mut thirds) = ([9; 3], Buffer::from_slice(device, &[9.0; 3])?, vec![9; 3]);
    let (mut values, mut found, probes) = ([9; 3], [0], [(-1, -0.0, 0), (2, 0.0, 0)]);
    tree.ceil_into(&probes, (&mut firsts, &mut seconds, &mut thirds), &mut values, &mut found)?;
    assert_eq!((firsts, seconds.to_vec()?, &thirds[..]), ([-1, 0, 9], vec![0.5, 0.0, 9.0], &[6, 0, 9][..]));
    assert_eq!((values, found), ([20, 0, 9], [1]));
    assert_eq!(tree.ceil(&probes)?.keys().0.to_vec()?, [-1, 0]);

    // The shortest column is the room.
    let (mut offsets, mut short) = ([0; 2], [9]);
    tree.range_into(
        &probes[..1],
        &probes[1..],
        &mut offsets,
        (&mut short, &mut seconds, &mut thirds),
        &mut values,
    )?;
    assert_eq!((offsets, short, thirds[0], values[0]), ([0, 2], [-1], 6, 20));
    Ok(())
}

fn arrays_of_bytes_need_no_alignment(device: &Device) -> Result<()> {
    let ids: Vec<[u8; 16]> = cast_slice(&scattered(0..400)).to_vec();
    let expected = Vec::from_iter(BTreeMap::from_iter(ids.iter().copied().zip(0..)));
    for shift in [1, 4, 7, 8] {
        let (tree, bytes) =
            (Subject::<[u8; 16], u32>::new(device)?, [&vec![0; shift], ids.as_flattened()].concat());
        let on_device = Buffer::from_slice(device, &bytes)?;
        // SAFETY: the buffer has so many keys from there on, and outlives the view. They are written before the wait.
        let shifted =
            unsafe { View::<[u8; 16]>::from_raw_parts(on_device.as_ptr().add(shift).cast(), ids.len()) };
        device.synchronize().and_then(|()| tree.insert(shifted, &counting(0..ids.len())))?;
        assert_eq!(tree.export()?.to_vec()?, expected);

        let (mut near, mut values) = (vec![0; bytes.len()], [0; 100]);
        let (probes, output) =
            (cast_slice::<_, [u8; 16]>(&bytes[shift..]), cast_slice_mut::<_, [u8; 16]>(&mut near[shift..]));
        tree.floor_into(probes, output, &mut values, &mut [0; 13])?;
        assert_eq!((near, values.to_vec()), (bytes, counting(0..100)));
    }
    Ok(())
}

fn replays_of_the_new_calls_match_the_model(device: &Device) -> Result<()> {
    for count in [5, sized(device, 5000, 150_000)] {
        let (tree, mut random) = (Subject::<(u32, i64), u32>::new(device)?, fastrand::Rng::with_seed(3));
        let [mut added, mut replaced, mut erased] =
            [(); 3].map(|()| Buffer::<u32>::zeroed(device, count).unwrap());
        let times = Buffer::from_slice(device, &vec![-7i64; count])?;
        let (ends, gets) =
            (Buffer::from_slice(device, &[0, u32::MAX])?, Buffer::from_slice(device, &vec![Op::GET; count])?);
        tree.reserve(16 * count as u64)?;
        let (graph, (new, old, gone, floors, mixed, sum, greatest)) = device.capture(|| {
            let all = [ends.slice(..1), ends.slice(1..)].map(|end| (end, times.slice(..1)));
            tree.erase_range((0, 0), (count as u32 / 2, 0))?;
            Ok::<_, Error>((
                tree.insert_if_absent((&added, &times), &added)?,
                tree.insert_returning((&replaced, &times), &erased)?,
                tree.erase_returning((&erased, &times))?,
                tree.floor((&erased, &times))?,
                tree.apply(Operations::new(&gets, (&added, &times)))?,
                tree.sum(all[0], all[1])?,
                tree.max(all[0], all[1])?,
            ))
        })?;
        let mut model = BTreeMap::<u32, u32>::new();
        for _ in 0..4 {
            let drawn = [(); 3].map(|()| Vec::from_iter((0..count).map(|_| random.u32(1..4 * count as u32))));
            let inputs = [&mut added, &mut replaced, &mut erased];
            inputs.into_iter().zip(&drawn).try_for_each(|(input, keys)| input.copy_from(keys))?;
            graph.replay().and_then(|()| tree.check())?;

            let found = |model: &BTreeMap<_, _>, keys: &[u32]| {
                Vec::from_iter(keys.iter().map(|key| model.get(key).copied()))
            };
            model.retain(|&key, _| key > count as u32 / 2);
            let (before, answers) = (model.len(), new.to_vec()?);
            assert!(
                drawn[0]
                    .iter()
                    .zip(&answers)
                    .all(|(&key, &(_, held))| *model.entry(key).or_insert(key) == held)
            );
            assert_eq!(answers.iter().filter(|(is_new, _)| *is_new).count(), model.len() - before);
            assert!(old.to_vec()? == found(&model, &drawn[1]));
            model.extend(drawn[1].iter().zip(&drawn[2]));
            assert!(gone.to_vec()? == found(&model, &drawn[2]));
            drawn[2].iter().for_each(|key| _ = model.remove(key));
            let floor = |&key: &u32| model.range(..=key).next_back().map(|(&key, &value)| ((key, -7), value));
            assert!(floors.to_vec()?.into_iter().eq(drawn[2].iter().map(floor)));
            assert!(mixed.values().to_vec()? == found(&model, &drawn[0]));
            assert_eq!(sum.to_vec()?, [model.values().map(|&value| u64::from(value)).sum()]);
            assert_eq!(greatest.to_vec()?, [model.values().copied().max()]);
            tree.validate()?;
        }
    }
    Ok(())
}

fn steady_calls_on_tuples_neither_wait_nor_allocate(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let most = sized(&device, 5000, 1 << 18);
    let tree = Subject::<(u32, i64), u32>::builder().capacity(16 * most as u64).build(&device)?;
    for count in [1, 1000, most] {
        let (firsts, seconds) =
            (Buffer::from_slice(&device, &scattered(0..count))?, Buffer::zeroed(&device, count)?);
        let (mut near, mut values) = (
            (Buffer::zeroed(&device, count)?, Buffer::zeroed(&device, count)?),
            Buffer::zeroed(&device, count)?,
        );
        let (keys, mut found) = ((&firsts, &seconds), Buffer::zeroed(&device, count.div_ceil(8))?);
        let cost = |call: &mut dyn FnMut() -> Result<()>| cost(&device, &meter, call);
        assert_eq!(cost(&mut || tree.insert(keys, &firsts))?, [0, 0]);
        assert_eq!(cost(&mut || tree.get_into(keys, &mut values, &mut found))?, [0, 0]);
        assert_eq!(
            cost(&mut || tree.ceil_into(keys, (&mut near.0, &mut near.1), &mut values, &mut found))?,
            [0, 0]
        );
        // These allocate their results, and nothing else.
        assert_eq!(cost(&mut || tree.sum(keys, keys).map(drop))?, [0, 1]);
        assert_eq!(cost(&mut || tree.min(keys, keys).map(drop))?, [0, 2]);
        assert_eq!(cost(&mut || tree.range_descending(keys, keys, 3).map(drop))?[0], 1);
        assert_eq!(cost(&mut || tree.insert_if_absent(keys, &firsts).map(drop))?, [0, 2]);
        assert_eq!(cost(&mut || tree.insert_returning(keys, &firsts).map(drop))?, [0, 2]);
        assert_eq!(cost(&mut || tree.erase_returning(keys).map(drop))?, [0, 2]);
    }
    Ok(())
}

fn drawings_show_keys_as_they_were_given(device: &Device) -> Result<()> {
    let (signed, tuples) =
        (Subject::<i128, i32>::new(device)?, Subject::<(i32, f64, u32), u32>::new(device)?);
    let ids = Subject::<[u8; 16], u32>::new(device)?;
    signed.insert(&[-1 << 70], &[1])?;
    tuples.insert(&[(-3, 0.5, 9)], &[2])?;
    ids.insert(&[std::array::from_fn(|i| i as u8)], &[3])?;
    assert!(signed.to_graphviz()?.contains(">-1180591620717411303424: 1<"));
    assert!(tuples.to_graphviz()?.contains(">(-3, 0.5, 9): 2<"));
    assert!(ids.to_graphviz()?.contains(">000102030405060708090a0b0c0d0e0f: 3<"));
    Ok(())
}

fn bad_columns_are_named_and_change_nothing(device: &Device) -> Result<()> {
    let (tree, keys) = (Subject::<(u32, i64), u32>::new(device)?, [(1, 1), (2, 2)]);
    let faults = [
        (tree.insert((&[1, 2], &[1]), &[1, 2]), "2 keys but 1 in another of their columns"),
        (tree.insert_if_absent(&keys, &[1]).map(drop), "2 keys but 1 values"),
        (tree.insert_returning(&keys, &[1]).map(drop), "2 keys but 1 values"),
        (tree.sum(&keys, &keys[..1]).map(drop), "2 keys but 1 range ends"),
        (tree.ceil_into(&keys, (&mut [0; 2], &mut [0]), &mut [0; 2], &mut [0]), "keys"),
    ];
    for (outcome, cause) in faults {
        assert!(
            matches!(&outcome, Err(Error::InvalidInput(message)) if message.contains(cause)),
            "{outcome:?}"
        );
    }
    let (_graph, refusal) = device.capture(|| Ok::<_, Error>(tree.erase(&keys)))?;
    assert!(matches!(refusal, Err(Error::NotCapturable(_))) && tree.is_empty()?, "{refusal:?}");
    Ok(())
}
