//! Calls that are captured once, and replayed.

use std::collections::BTreeMap;

use lanework_btree::{Allocator, Epoch, Op, Operations, Reclaimer, Slab};
use lanework_core::raw::Meter;
use lanework_core::{Buffer, Device, Error, Result};
use lanework_testing::{counting, on_both_back_ends, racecheck_divisor, scattered, sized};

use crate::Subject;

on_both_back_ends!(
    replays_with_new_inputs_match_the_model,
    a_replay_with_no_room_changes_nothing,
    a_graph_follows_its_tree,
    other_calls_refuse_capture_and_leave_the_tree_usable,
);

fn replays_with_new_inputs_match_the_model(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    for count in [1, 3001, sized(&device, 5000, 150_000)] {
        let (tree, mut random) = (Subject::<u32, u32>::new(&device)?, fastrand::Rng::with_seed(1));
        tree.reserve(8 * count as u64)?;
        let mut inputs = (0..4).map(|_| Buffer::<u32>::zeroed(&device, count)).collect::<Result<Vec<_>>>()?;
        let kinds: Vec<_> = (0..count).map(|i| [Op::INSERT, Op::GET, Op::ERASE][i % 3]).collect();
        let (kinds_on_device, span) = (Buffer::from_slice(&device, &kinds)?, 4 * count as u32);
        let (graph, (mixed, found, counts)) = device.capture(|| {
            tree.insert(&inputs[0], &inputs[1])?;
            tree.erase(&inputs[1])?;
            tree.erase_range(span / 4, span / 3)?;
            let mixed = tree.apply(Operations::new(&kinds_on_device, &inputs[2]).values(&inputs[0]))?;
            Ok::<_, Error>((
                mixed,
                tree.get(&inputs[3])?,
                tree.count(inputs[0].slice(..1), inputs[1].slice(..1))?,
            ))
        })?;
        assert_eq!(tree.len()?, 0);
        assert!(found.to_vec()? == vec![None; count] && counts.to_vec()? == [0]);
        let mut model = BTreeMap::new();
        for _ in 0..6 / racecheck_divisor(3) {
            let mut drawn = [(); 4].map(|()| (0..count).map(|_| random.u32(..span)).collect::<Vec<_>>());
            // Distinct keys make a mixed batch's answers certain.
            drawn[2] = (0..count as u32).map(|i| 4 * i + random.u32(..4)).collect();
            inputs.iter_mut().zip(&drawn).try_for_each(|(input, keys)| input.copy_from(keys))?;
            let waits = meter.waits();
            graph.replay()?;
            assert_eq!(meter.waits(), waits);

            model.extend(drawn[0].iter().copied().zip(drawn[1].iter().copied()));
            drawn[1].iter().for_each(|key| _ = model.remove(key));
            model.retain(|key, _| !(span / 4..=span / 3).contains(key));
            let answers = (0..count).map(|i| match kinds[i] {
                Op::INSERT => model.insert(drawn[2][i], drawn[0][i]),
                Op::ERASE => model.remove(&drawn[2][i]),
                _ => model.get(&drawn[2][i]).copied(),
            });
            assert!(answers.eq(mixed.values().to_vec()?));
            assert!(found.to_vec()?.into_iter().eq(drawn[3].iter().map(|key| model.get(key).copied())));
            let counted = model.keys().filter(|key| (drawn[0][0]..=drawn[1][0]).contains(key)).count();
            assert_eq!(counts.to_vec()?, [counted as u64]);
            assert!(tree.export()?.to_vec()?.into_iter().eq(model.clone()));
            tree.check().and(tree.validate())?;
        }
    }
    Ok(())
}

fn a_replay_with_no_room_changes_nothing(device: &Device) -> Result<()> {
    for is_mixed in [false, true] {
        let (tree, count) = (Subject::<u32, u32>::new(device)?, 2000);
        let (mut keys, kinds) =
            (Buffer::zeroed(device, count)?, Buffer::from_slice(device, &vec![Op::INSERT; count])?);
        tree.reserve(count as u64)?;
        let (graph, ()) = device.capture(|| match is_mixed {
            true => tree.apply(Operations::new(&kinds, &keys).values(&keys)).map(drop),
            false => tree.insert(&keys, &keys),
        })?;
        let mut replays = 0;
        let refusal = loop {
            keys.copy_from(&scattered(replays * count..(replays + 1) * count))?;
            graph.replay()?;
            match tree.check() {
                Ok(()) => replays += 1,
                Err(error) => break error,
            }
            assert!(replays < 1000, "a replay took memory");
        };
        assert!(matches!(refusal, Error::ReplayRefused { .. }) && replays > 0, "{refusal:?} after {replays}");
        let mut held = scattered(0..replays * count);
        held.sort_unstable();
        assert!(tree.export()?.keys().to_vec()? == held);
        tree.check().and(tree.validate())?;

        tree.reserve(count as u64)?;
        graph.replay()?;
        assert_eq!(tree.len()?, ((replays + 1) * count) as u64);
        tree.check().and(tree.validate())?;
    }
    Ok(())
}

fn a_graph_follows_its_tree(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (tree, others) = (Subject::<u32, u32>::new(&device)?, counting(100..sized(&device, 60_000, 1 << 23)));
    let (keys, probes) =
        (Buffer::from_slice(&device, &counting(0..50))?, Buffer::from_slice(&device, &[7, 100])?);
    tree.reserve(50)?;
    let (graph, found) = device.capture(|| tree.insert(&keys, &keys).and_then(|()| tree.get(&probes)))?;
    let replayed = || graph.replay().and_then(|()| found.to_vec());

    tree.insert(&others, &others)?;
    assert_eq!(replayed()?, [Some(7), Some(100)]);
    tree.erase_range(0, 100).and_then(|()| tree.compact())?;
    assert_eq!(replayed()?, [Some(7), None]);
    assert_eq!(tree.len()?, others.len() as u64 + 49);
    tree.clear()?;
    assert_eq!(replayed()?, [Some(7), None]);
    tree.check().and(tree.validate())?;
    assert_eq!(tree.len()?, 50);
    drop((tree, keys, probes));
    assert_eq!(replayed()?, [Some(7), None]);
    drop((graph, found));
    device.trim()?;
    assert_eq!(meter.bytes(), 0);
    Ok(())
}

fn other_calls_refuse_capture_and_leave_the_tree_usable(device: &Device) -> Result<()> {
    let (tree, keys) = (Subject::<u32, u32>::new(device)?, Buffer::from_slice(device, &[1])?);
    let slab = Slab::new(device, Subject::<u32, u32>::LEAF_BYTES)?;
    let sharing = Subject::<u32, u32>::builder().build_with(slab.clone(), Epoch::new(&slab)?)?;
    let (graph, errors) = device.capture(|| {
        let errors = [
            tree.insert(&[2], &[2]).err(),
            tree.contains_into(&keys, &mut [0]).err(),
            tree.range(&keys, &keys).err(),
            tree.len().err(),
            tree.reserve(1).err(),
            tree.compact().err(),
            tree.check().err(),
            tree.read_scope(|_| Ok(())).err(),
            tree.write_scope(1, |_| Ok(())).err(),
            sharing.insert(&keys, &keys).err(),
        ];
        tree.insert(&keys, &keys).map(|()| errors)
    })?;
    assert!(errors.iter().all(|error| matches!(error, Some(Error::NotCapturable { .. }))), "{errors:?}");
    graph.replay()?;
    sharing.insert(&keys, &keys)?;
    assert_eq!((tree.export()?.to_vec()?, sharing.len()?), (vec![(1, 1)], 1));
    tree.check()
}
