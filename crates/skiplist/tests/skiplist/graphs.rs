//! Calls that are captured once, and replayed with new inputs.

use std::collections::BTreeMap;

use lanework_core::raw::Meter;
use lanework_skiplist::{
    Allocator, Buffer, Bump, ByteStrings, Bytes, Device, Error, MAX_KEY_BYTES, MemTable, Result, SkipList,
    Slab, Versions,
};
use lanework_skiplist_test_kernels::shortest_first_kernels;
use lanework_testing::{on_both_back_ends, scattered};

use super::strings;

on_both_back_ends!(
    replays_match_a_btree_map,
    a_replay_with_no_room_changes_nothing,
    a_shared_allocator_gets_a_refused_replays_nodes_back,
    plain_writes_count_what_replays_took,
    a_graph_outlives_growth_and_its_list,
    replays_check_their_strings,
    what_cannot_be_captured_says_so,
    a_list_may_be_dropped_during_a_capture,
);

fn replays_match_a_btree_map(device: &Device) -> Result<()> {
    let (list, mut model) = (SkipList::<u32, u32>::new(device)?, BTreeMap::new());
    let other = list.on(&device.new_stream()?)?;
    list.reserve(20 * 700)?;
    let [mut keys, mut values, mut ends, mut rows, mut row_values] =
        [(); 5].map(|()| Buffer::zeroed(device, 700).unwrap());
    let mut offsets = Buffer::zeroed(device, 4)?;
    let (graph, (before, counts)) = device.capture(|| {
        let before = list.get(&keys)?;
        list.insert(&keys, &values)?;
        list.range_into(keys.slice(..3), ends.slice(..3), &mut offsets, &mut rows, &mut row_values)?;
        Ok::<_, Error>((before, list.count(keys.slice(..3), ends.slice(..3))?))
    })?;
    assert!(list.is_empty()?);

    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..20 {
        let (new_keys, new_values): (Vec<u32>, Vec<u32>) =
            (0..700).map(|_| (rng.u32(..9000), rng.u32(..))).unzip();
        keys.copy_from(&new_keys)?;
        values.copy_from(&new_values)?;
        ends.copy_from(&Vec::from_iter(new_keys.iter().map(|key| key + 50)))?;
        graph.replay()?;
        let held = Vec::from_iter(new_keys.iter().map(|key| model.get(key).copied()));
        model.extend(new_keys.iter().copied().zip(new_values));
        assert!(other.export()?.to_vec()?.into_iter().eq(model.clone()) && before.to_vec()? == held);

        let within = Vec::from_iter(
            new_keys[..3].iter().flat_map(|&key| model.range(key..=key + 50)).map(|(&k, &v)| (k, v)),
        );
        assert_eq!([offsets.to_vec()?[3], counts.to_vec()?.iter().sum()], [within.len() as u64; 2]);
        assert!(rows.to_vec()?.into_iter().zip(row_values.to_vec()?).take(within.len()).eq(within));
    }
    list.check().and(list.validate())
}

fn a_replay_with_no_room_changes_nothing(device: &Device) -> Result<()> {
    let over_few_nodes = SkipList::builder().build_with(Bump::with_limit(device, 16, 5000)?)?;
    for list in [SkipList::<u32, u32>::new(device)?, over_few_nodes] {
        list.reserve(1100)?;
        let (mut keys, mut values) = (Buffer::zeroed(device, 1000)?, Buffer::zeroed(device, 1000)?);
        let (graph, ()) = device.capture(|| list.insert(&keys, &values))?;
        let mut replay = |first: usize, value: u32| {
            keys.copy_from(&scattered(first..first + 1000))?;
            values.copy_from(&[value; 1000])?;
            graph.replay()
        };
        replay(0, 1)?;
        let held = list.export()?.to_vec()?;
        replay(500, 2).and(replay(900, 2))?;
        assert_eq!((list.check(), list.check()), (Err(Error::ReplayRefused { calls: 2 }), Ok(())));
        assert!(held.len() == 1000 && list.export()?.to_vec()? == held);

        // The refused ones took no room, and only new keys need any.
        replay(100, 3)?;
        assert_eq!((list.check(), list.len()?), (Ok(()), 1100));
        list.reserve(1000)?;
        replay(1100, 4)?;
        assert_eq!((list.check(), list.len()?), (Ok(()), 2100));
        list.validate()?;
    }
    Ok(())
}

fn a_shared_allocator_gets_a_refused_replays_nodes_back(device: &Device) -> Result<()> {
    let slab = Slab::with_limit(device, 16, 2000)?;
    let list =
        SkipList::<Bytes, u32, _, _>::builder().build_with_kernels(shortest_first_kernels(), slab.clone())?;
    list.reserve(1000, 4000)?;
    let numbers = scattered(0..1000);
    let (bytes, values) =
        (Buffer::from_slice(device, bytemuck::cast_slice(&numbers))?, Buffer::from_slice(device, &numbers)?);
    let (graph, ()) = device.capture(|| list.insert(&ByteStrings::fixed(4, &bytes)?, &values))?;

    let taken_by_others = slab.allocate(1000)?;
    graph.replay()?;
    assert_eq!(
        (list.check(), list.len()?, slab.stats()?.in_use),
        (Err(Error::ReplayRefused { calls: 1 }), 0, 1016)
    );
    drop(taken_by_others);
    graph.replay()?;
    assert_eq!((list.check(), list.len()?), (Ok(()), 1000));
    list.validate()?;
    drop((list, graph));
    assert_eq!(slab.stats()?.in_use, 0);
    Ok(())
}

fn plain_writes_count_what_replays_took(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (list, all) =
        (SkipList::<u32, u32>::new(&device)?, Buffer::from_slice(&device, &scattered(0..40_000))?);
    let (batch, mut keys) =
        (|turn: usize| all.slice(1000 * turn..1000 * (turn + 1)), Buffer::zeroed(&device, 1000)?);
    let (graph, ()) = device.capture(|| list.insert(&keys, &keys))?;
    for turn in 0..15 {
        list.reserve(1000)?;
        keys.copy_from(batch(2 * turn))?;
        graph.replay()?;
        list.insert(batch(2 * turn + 1), batch(0))?;
    }
    drop(graph);
    list.reserve(10_000)?;
    let before = meter.waits();
    (30..40).try_for_each(|turn| list.insert(batch(turn), batch(0)))?;
    assert_eq!((meter.waits(), list.check(), list.len()?), (before, Ok(()), 40_000));
    list.validate()
}

fn a_graph_outlives_growth_and_its_list(device: &Device) -> Result<()> {
    let (list, all) = (SkipList::<u32, u32>::new(device)?, scattered(0..300_000));
    list.insert(&all[..10], &all[..10])?;
    let mut keys = Buffer::from_slice(device, &all[5..15])?;
    let (reader, found) = device.capture(|| list.get(&keys))?;
    let expected = |keys: &[u32], held: usize| {
        Vec::from_iter(keys.iter().enumerate().map(|(i, &key)| (i < held).then_some(key)))
    };
    reader.replay()?;
    assert_eq!(found.to_vec()?, expected(&all[5..15], 5));

    list.on(&device.new_stream()?)?.insert(&all[..299_990], &all[..299_990])?;
    reader.replay()?;
    assert_eq!(found.to_vec()?, expected(&all[5..15], 10));

    list.reserve(10)?;
    let (writer, ()) = device.capture(|| list.insert(&keys, &keys))?;
    drop(list);
    keys.copy_from(&all[299_990..])?;
    reader.replay()?;
    assert_eq!(found.to_vec()?, [None; 10]);
    writer.replay().and(reader.replay())?;
    assert_eq!(found.to_vec()?, expected(&all[299_990..], 10));
    Ok(())
}

fn replays_check_their_strings(device: &Device) -> Result<()> {
    let (list, end) = (SkipList::<Bytes, u32>::new(device)?, MAX_KEY_BYTES as u64 + 10);
    list.reserve(10, 2 * end)?;
    let (mut offsets, bytes) =
        (Buffer::from_slice(device, &[0, 1, 3])?, Buffer::from_slice(device, &vec![7; end as usize])?);
    let (keys, values) = (ByteStrings::new(device, &offsets, &bytes)?, Buffer::from_slice(device, &[1, 2])?);
    let ((writer, ()), (reader, found)) =
        (device.capture(|| list.insert(&keys, &values))?, device.capture(|| list.get(&keys))?);

    for (invalid, graph) in
        [([0, 1, end], &writer), ([0, 5, 4], &writer), ([0, 1, 1 << 50], &writer), ([0, 1, 1 << 50], &reader)]
    {
        offsets.copy_from(&invalid)?;
        graph.replay()?;
        assert!(matches!(list.check(), Err(Error::InvalidInput(_))) && list.is_empty()?, "{invalid:?}");
    }
    offsets.copy_from(&[0, 4, 4])?;
    writer.replay().and(reader.replay())?;
    assert_eq!((list.check(), found.to_vec()?), (Ok(()), vec![Some(1), Some(2)]));
    assert_eq!(list.export()?.to_vec()?, [(vec![], 2), (vec![7; 4], 1)]);
    Ok(())
}

fn what_cannot_be_captured_says_so(device: &Device) -> Result<()> {
    let (list, named) = (SkipList::<u32, u32>::new(device)?, SkipList::<Bytes, u32>::new(device)?);
    let (table, keys, names) =
        (MemTable::new(device)?, Buffer::from_slice(device, &[4, 5])?, strings(device, &[vec![1]]));
    let names = &names.view();
    list.reserve(2)?;
    let (graph, ()) = device.capture(|| {
        let refusals = [
            list.insert(&[1], &[1]).err(),
            list.get_into(&keys, &mut [0; 2], &mut [0]).err(),
            list.range(&keys, &keys).err(),
            list.export().err(),
            list.len().err(),
            list.stats().err(),
            list.check().err(),
            list.validate().err(),
            list.reserve(1 << 20).err(),
            list.read_scope(|_| Ok(())).err(),
            list.write_scope(1, |_| Ok(())).err(),
            named.ceil(names).err(),
            table.put(names, names).err(),
            table.get(names, 1).err(),
            table.skip_to(9).err(),
            table.flush(Versions::All).err(),
            SkipList::<u32, u32>::new(device).err(),
        ];
        for (position, error) in refusals.iter().enumerate() {
            assert!(matches!(error, Some(Error::NotCapturable(_))), "{position}: {error:?}");
        }
        list.insert(&keys, &keys)
    })?;
    graph.replay()?;
    assert_eq!((list.export()?.to_vec()?, table.put(names, names)?), (vec![(4, 4), (5, 5)], 1..2));
    Ok(())
}

fn a_list_may_be_dropped_during_a_capture(device: &Device) -> Result<()> {
    let (slab, keys) = (Slab::new(device, 16)?, Buffer::from_slice(device, &[4, 5])?);
    let shared =
        SkipList::<Bytes, u32, _, _>::builder().build_with_kernels(shortest_first_kernels(), slab.clone())?;
    let (own, list) = (SkipList::<u32, u32>::new(device)?, SkipList::<u32, u32>::new(device)?);
    shared.insert(&strings(device, &[vec![1], vec![2]]).view(), &keys)?;
    own.insert(&keys, &keys).and(list.insert(&keys, &keys))?;
    let (graph, found) = device.capture(|| {
        drop((shared, own));
        list.get(&keys)
    })?;
    graph.replay()?;
    assert_eq!(found.to_vec()?, [Some(4), Some(5)]);
    // Any thread's next call gives the nodes back, so another test's may be doing so.
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(20);
    while slab.stats()?.in_use != 0 {
        assert!(list.len()? == 2 && std::time::Instant::now() < deadline);
    }
    Ok(())
}
