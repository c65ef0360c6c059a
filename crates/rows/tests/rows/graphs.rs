//! The steady state: no waits, and graphs.

use lanework_core::raw::Meter;
use lanework_rows::{Buffer, Device, Error, EvictedOutput, Result, RowTable};
use lanework_testing::{cost, counting, on_both_back_ends};

use crate::{contents, rows_for};

on_both_back_ends!(
    steady_calls_neither_wait_nor_allocate,
    replays_evict_and_hand_back,
    a_replay_with_no_room_changes_nothing
);

fn steady_calls_neither_wait_nor_allocate(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (keys, rows) = (Buffer::from_slice(&device, &counting(0..1000))?, Buffer::zeroed(&device, 4000)?);
    let (mut out, mut found) = (Buffer::zeroed(&device, 4000)?, Buffer::zeroed(&device, 125)?);
    let mut evicted =
        (Buffer::zeroed(&device, 1000)?, Buffer::zeroed(&device, 4000)?, Buffer::zeroed(&device, 1)?);
    for builder in [RowTable::<u32, f32>::builder(4), RowTable::builder(4).evicting(600)] {
        let table = builder.build(&device)?;
        let mut insert = || {
            table.insert_into(
                &keys,
                &rows,
                EvictedOutput::new(&mut evicted.0, &mut evicted.1, &mut evicted.2),
            )
        };
        assert_eq!(cost(&device, &meter, &mut insert)?, [0, 0]);
        assert_eq!(cost(&device, &meter, || table.add(&keys, &rows).map(drop))?[0], 0);
        assert_eq!(cost(&device, &meter, || table.get_or_insert(&keys, &rows).map(drop))?[0], 0);
        assert_eq!(cost(&device, &meter, || table.get_into(&keys, &mut out, &mut found))?, [0, 0]);
        assert_eq!(cost(&device, &meter, || table.erase(&keys))?, [0, 0]);
    }
    Ok(())
}

fn replays_evict_and_hand_back(device: &Device) -> Result<()> {
    let table = RowTable::<u32, u32>::builder(4).evicting(250).build(device)?;
    let (mut keys, mut rows) = (Buffer::zeroed(device, 100)?, Buffer::zeroed(device, 400)?);
    let (graph, (evicted, got)) =
        device.capture(|| Ok::<_, Error>((table.add(&keys, &rows)?, table.get(&keys)?)))?;
    let mut gone = Vec::new();
    for batch in counting(0..2000).chunks(100) {
        keys.copy_from(batch).and(rows.copy_from(&rows_for(batch, 4))).and(graph.replay())?;
        assert_eq!(got.rows().to_vec()?, rows_for(batch, 4));
        gone.extend(evicted.to_vec()?);
    }
    let held = contents(&table)?;
    assert!(held.len() == 250 && held.keys().all(|&key| key >= 1400));
    gone.extend(held);
    gone.sort();
    assert!(gone.into_iter().eq((0..2000).map(|key| (key, vec![key; 4]))));
    table.check()
}

fn a_replay_with_no_room_changes_nothing(device: &Device) -> Result<()> {
    let table = RowTable::<u32, u32>::builder(2).capacity(4).build(device)?;
    let (mut keys, ones) = (Buffer::from_slice(device, &[1, 2, 3, 1])?, Buffer::from_slice(device, &[1, 1])?);
    let (graph, _) = device.capture(|| table.add(&keys, &ones))?;
    graph.replay().and(graph.replay()).and(table.check())?;
    let before = contents(&table)?;
    keys.copy_from(&[1, 4, 5, 5]).and(graph.replay())?;
    assert!(contents(&table)? == before && before[&1] == [4, 4]);

    // A plain write grows the table, which the graph follows.
    table.insert(&counting(10..5000), &[7, 7])?;
    assert_eq!((table.check(), table.check()), (Err(Error::ReplayRefused { calls: 1 }), Ok(())));
    graph.replay().and(table.check())?;
    assert_eq!(table.get(&[1, 5])?.rows().to_vec()?, [5, 5, 2, 2]);
    table.validate()
}
