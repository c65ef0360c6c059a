//! Calls that are captured once, and replayed.

use std::collections::HashMap;

use lanework_core::raw::Meter;
use lanework_core::{Buffer, ByteStringBuffer, ByteStrings, Device, Error, Result};
use lanework_cuckoo::{Builder, CuckooIndex, CuckooMap, CuckooSet, Reduction};
use lanework_cuckoo_test_kernels::{clumping_kernels, fill};
use lanework_testing::{counting, judged, on_both_back_ends, scattered};

use super::many;

on_both_back_ends!(
    replays_with_new_inputs_match_the_model,
    a_replay_with_no_room_changes_nothing,
    updates_and_repeats_take_no_room,
    a_graph_follows_its_table,
    plain_writes_count_what_replays_added,
    replays_lose_no_key_to_a_poor_hasher,
    sets_and_indexes_are_captured,
    other_calls_refuse_capture_and_leave_the_table_usable,
);

fn replays_with_new_inputs_match_the_model(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    for count in [1, 3001, many(&device) / 4] {
        let (map, mut random) = (CuckooMap::<u32, u32>::new(&device)?, fastrand::Rng::with_seed(1));
        map.reserve(4 * count as u64)?;
        let mut inputs = (0..4).map(|_| Buffer::<u32>::zeroed(&device, count)).collect::<Result<Vec<_>>>()?;
        let (mut values, mut found) =
            (Buffer::zeroed(&device, count)?, Buffer::zeroed(&device, count.div_ceil(8))?);
        let (graph, got) = device.capture(|| {
            map.insert(&inputs[0], &inputs[0])?;
            map.insert_or_reduce(&inputs[1], &inputs[0], Reduction::Add)?;
            map.erase(&inputs[2])?;
            map.get_into(&inputs[3], &mut values, &mut found)?;
            map.get(&inputs[3])
        })?;
        assert_eq!(map.len()?, 0);
        let mut model = HashMap::new();
        for _ in 0..6 {
            let drawn =
                [(); 4].map(|()| (0..count).map(|_| random.u32(..4 * count as u32)).collect::<Vec<_>>());
            inputs.iter_mut().zip(&drawn).try_for_each(|(input, keys)| input.copy_from(keys))?;
            let waits = meter.waits();
            graph.replay()?;
            assert_eq!(meter.waits(), waits);

            model.extend(drawn[0].iter().map(|&key| (key, key)));
            for (&key, &value) in drawn[1].iter().zip(&drawn[0]) {
                *model.entry(key).or_default() += value;
            }
            drawn[2].iter().for_each(|key| _ = model.remove(key));
            assert!(got.to_vec()?.into_iter().eq(drawn[3].iter().map(|key| model.get(key).copied())));
            assert!(
                values.to_vec()? == got.values().to_vec()? && found.to_vec()? == got.validity().to_vec()?
            );
            assert_eq!(map.len()?, model.len() as u64);
            map.check().and(map.validate())?;
        }
    }
    Ok(())
}

fn a_replay_with_no_room_changes_nothing(device: &Device) -> Result<()> {
    let map = CuckooMap::<u32, u32>::builder().capacity(2500).build(device)?;
    let (mut keys, ones) = (Buffer::zeroed(device, 1000)?, Buffer::from_slice(device, &[1; 1000])?);
    let (graph, ()) = device.capture(|| map.insert_or_reduce(&keys, &ones, Reduction::Add))?;
    let mut replay = |first| keys.copy_from(&scattered(first..first + 1000)).and(graph.replay());
    replay(0).and(replay(1000))?;
    map.check()?;
    // A tenth of the batch is present, and must not be updated either.
    replay(1900).and(replay(5000))?;
    assert_eq!(map.check(), Err(Error::ReplayRefused { calls: 2 }));
    assert_eq!((map.check(), map.export()?.values().to_vec()?), (Ok(()), vec![1; 2000]));

    // Neither a plain write nor the next replay is held back by that.
    map.insert(&scattered(9000..9001), &[1])?;
    replay(1100)?;
    assert_eq!((map.check(), map.len()?), (Ok(()), 2101));
    map.reserve(1000)?;
    replay(5000)?;
    assert_eq!((map.check(), map.len()?), (Ok(()), 3101));
    map.validate()
}

fn updates_and_repeats_take_no_room(device: &Device) -> Result<()> {
    let map = CuckooMap::<u32, u64>::builder().capacity(1000).build(device)?;
    let (groups, rows) = (map.stats()?.capacity as usize, 10 * many(device) + 7);
    let in_groups = |groups: usize| (0..rows).map(|row| (row % groups) as u32).collect::<Vec<_>>();
    let (mut keys, ones) =
        (Buffer::from_slice(device, &in_groups(300))?, Buffer::from_slice(device, &vec![1; rows])?);
    let (graph, ()) = device.capture(|| map.insert_or_reduce(&keys, &ones, Reduction::Add))?;
    graph.replay()?;
    // The CPU's two slices each count a new key, so these steps take at most half of the room.
    for groups in [600, 800, 900, 900] {
        keys.copy_from(&in_groups(groups)).and(graph.replay())?;
    }
    map.check()?;
    keys.copy_from(&in_groups(groups + 1)).and(graph.replay())?;
    assert_eq!(map.check(), Err(Error::ReplayRefused { calls: 1 }));
    let sums = map.export()?.values().to_vec()?;
    assert_eq!((sums.len(), sums.iter().sum::<u64>()), (900, 5 * rows as u64));
    map.validate()
}

fn a_graph_follows_its_table(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let map = CuckooMap::<u32, u32>::builder().capacity(500).build(&device)?;
    let (keys, ones) =
        (Buffer::from_slice(&device, &counting(0..300))?, Buffer::from_slice(&device, &[1; 300])?);
    let (graph, sums) = device.capture(|| {
        map.insert_or_reduce(&keys, &ones, Reduction::Add)?;
        map.erase(keys.slice(..1))?;
        map.get(keys.slice(1..))
    })?;
    drop((keys, ones));
    let replay = || graph.replay().and(sums.to_vec());
    assert_eq!(replay()?, [Some(1); 299]);

    let (others, elsewhere) = (counting(1000..many(&device)), map.on(&device.new_stream()?)?);
    elsewhere.insert(&others, &others)?;
    assert_eq!(replay()?, [Some(2); 299]);
    elsewhere.erase(&others).and(elsewhere.compact()).and(elsewhere.reserve(1))?;
    assert_eq!(replay()?, [Some(3); 299]);
    assert!(map.stats()?.rehashes >= 2 && map.stats()?.slots < 1000);
    elsewhere.clear()?;
    assert_eq!(replay()?, [Some(1); 299]);
    map.check().and(map.validate())?;
    drop((map, elsewhere));
    assert_eq!(replay()?, [Some(2); 299]);

    drop((graph, sums));
    // The driver tells of a graph's end from a thread of its own.
    let is_freed = |_| {
        std::thread::sleep(std::time::Duration::from_millis(5));
        device.synchronize().and(device.trim()).is_ok() && meter.bytes() == 0
    };
    assert!((0..400).any(is_freed), "{} bytes are left", meter.bytes());
    Ok(())
}

fn plain_writes_count_what_replays_added(device: &Device) -> Result<()> {
    let count = many(device);
    for drops_graph in [false, true] {
        let map = CuckooMap::<u32, i32>::builder().capacity(count as u64).build(device)?;
        let (keys, values) =
            (Buffer::from_slice(device, &counting(count..2 * count))?, Buffer::zeroed(device, count)?);
        let (graph, ()) = device.capture(|| map.insert(&keys, &values))?;
        map.clear().and(graph.replay())?;
        let graph = (!drops_graph).then_some(graph);
        // A write that took the map for empty would overwrite those keys, and one that trusted its room would lose its own.
        map.insert(&counting(2 * count..3 * count), &values)?;
        assert_eq!(map.stats()?.len, 2 * count as u64);

        map.clear().and(map.compact()).and(map.reserve(count as u64))?;
        graph.iter().try_for_each(|graph| graph.replay())?;
        // SAFETY: the ref is the one that the kernel asks for, in its scope.
        map.write_scope(count as u64, |scope| unsafe { judged!(fill(device, scope.device_ref(), count)) })?;
        assert_eq!(map.stats()?.len, if drops_graph { count } else { 2 * count } as u64);
        map.check().and(map.validate())?;
    }
    Ok(())
}

fn replays_lose_no_key_to_a_poor_hasher(device: &Device) -> Result<()> {
    let map = Builder::default().seed(0).capacity(3000).build_with_kernels(clumping_kernels(), device)?;
    let mut keys = Buffer::zeroed(device, 1000)?;
    let (graph, ()) = device.capture(|| map.insert_or_reduce(&keys, &keys, Reduction::Add))?;
    for first in [0, 500, 1000] {
        keys.copy_from(&counting(first..first + 1000)).and(graph.replay())?;
    }
    let sums = (0..2000).map(|key| Some(if (500..1500).contains(&key) { 2 * key } else { key }));
    assert!(map.get(&counting(0..2000))?.to_vec()?.into_iter().eq(sums) && map.stats()?.spilled > 1900);
    map.check().and(map.validate())
}

fn sets_and_indexes_are_captured(device: &Device) -> Result<()> {
    let device = &device.new_stream()?;
    let (set, index) = (
        CuckooSet::builder().capacity(100).build(device)?,
        CuckooIndex::builder().capacity(100).build(device)?,
    );
    let (mut keys, mut asked) = (Buffer::<u64>::zeroed(device, 3)?, Buffer::<u8>::zeroed(device, 4)?);
    let stored = Buffer::from_slice(device, b"aabbccaa")?;
    let (graph, (is_new, rows)) = device.capture(|| {
        let (stored, asked) = (ByteStrings::fixed(2, &stored)?, ByteStrings::fixed(2, &asked)?);
        index.insert(&stored, 0..4)?;
        let rows = index.get(&stored, &asked)?;
        index.erase(&stored, &asked)?;
        Ok::<_, Error>((set.insert_if_absent(&keys)?, rows))
    })?;
    keys.copy_from(&[1, 2, 3]).and(asked.copy_from(b"aazz")).and(graph.replay())?;
    assert_eq!((is_new.to_vec()?, rows.to_vec()?, index.len()?), (vec![true; 3], vec![Some(3), None], 2));
    keys.copy_from(&[0, 2, 4]).and(asked.copy_from(b"ccbb")).and(graph.replay())?;
    assert_eq!((is_new.to_vec()?, rows.to_vec()?), (vec![true, false, true], vec![Some(2), Some(1)]));
    assert_eq!((set.len()?, index.export()?.to_vec()?), (5, vec![3]));
    set.validate().and(index.validate())
}

fn other_calls_refuse_capture_and_leave_the_table_usable(device: &Device) -> Result<()> {
    let (map, index) =
        (CuckooMap::<u32, u32>::builder().capacity(100).build(device)?, CuckooIndex::new(device)?);
    let (keys, names) =
        (Buffer::from_slice(device, &[1, 2])?, ByteStringBuffer::from_strings(device, ["a", "bc"])?);
    let (graph, refusals) = device.capture(|| {
        let refusals = [
            CuckooSet::<u32>::new(device).map(drop),
            map.len().map(drop),
            map.clear(),
            map.reserve(1000),
            map.compact(),
            map.check(),
            map.stats().map(drop),
            map.validate(),
            map.export().map(drop),
            map.read_scope(|_| Ok(())),
            map.write_scope(1, |_| Ok(())),
            map.insert(&[7], &[7]),
            map.contains_into(&keys, &mut [0]),
            index.insert(&names.view(), 0..2),
        ];
        map.insert(&keys, &keys).map(|()| refusals)
    })?;
    assert!(refusals.iter().all(|outcome| matches!(outcome, Err(Error::NotCapturable(_)))), "{refusals:?}");
    graph.replay()?;
    map.insert(&[3], &[3]).and(index.insert(&names.view(), 0..2))?;
    assert_eq!((map.get(&[1, 2, 3, 7])?.to_vec()?, index.len()?), (vec![Some(1), Some(2), Some(3), None], 2));
    map.validate()
}
