//! What each call waits for and allocates, once the stream has its workspace.

use lanework_core::raw::Meter;
use lanework_skiplist::{Buffer, ByteStrings, Bytes, Device, Error, MemTable, Result, SkipList, Versions};
use lanework_skiplist_test_kernels::insert_numbers;
use lanework_testing::{judged, on_both_back_ends, racecheck_divisor, scattered, sized};

use super::strings;

on_both_back_ends!(
    with_number_keys,
    with_string_keys,
    in_a_memtable,
    growth_is_rare,
    updates_stop_waiting,
    room_that_a_kernel_took_is_counted,
);

/// The waits and allocations of the second of two calls, which is given its number.
fn cost_of<T>(meter: &Meter, mut call: impl FnMut(usize) -> Result<T>) -> Result<(u64, u64)> {
    call(0)?;
    let (waits, allocations) = (meter.waits(), meter.allocations());
    call(1)?;
    Ok((meter.waits() - waits, meter.allocations() - allocations))
}

fn with_number_keys(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    for count in [1, 1000, sized(&device, 20_000, 300_000)] {
        let (list, all) =
            (SkipList::<u32, u32>::new(&device)?, Buffer::from_slice(&device, &scattered(0..2 * count))?);
        let batch = |turn: usize| all.slice(turn * count..(turn + 1) * count);
        list.reserve(2 * count as u64)?;
        assert_eq!(cost_of(&meter, |turn| list.insert(batch(turn), batch(turn)))?, (0, 0));

        let (keys, mut offsets) = (batch(1), Buffer::zeroed(&device, count + 1)?);
        let [mut values, mut rows] = [Buffer::zeroed(&device, count)?, Buffer::zeroed(&device, count)?];
        let mut found = Buffer::zeroed(&device, count.div_ceil(8))?;
        assert_eq!(cost_of(&meter, |_| list.get_into(keys, &mut values, &mut found))?, (0, 0));
        assert_eq!(cost_of(&meter, |_| list.contains_into(keys, &mut found))?, (0, 0));
        assert_eq!(
            cost_of(&meter, |_| list.range_into(keys, keys, &mut offsets, &mut rows, &mut values))?,
            (0, 0)
        );
        assert!(rows.to_vec()? == keys.to_vec(&device)? && list.len()? == 2 * count as u64);

        assert_eq!(cost_of(&meter, |_| list.get(keys))?, (0, 2));
        assert_eq!(cost_of(&meter, |_| list.contains(keys))?, (0, 1));
        assert_eq!(cost_of(&meter, |_| list.ceil(keys))?, (0, 3));
        assert_eq!(cost_of(&meter, |_| list.range(keys, keys))?, (1, 3));
        assert_eq!(cost_of(&meter, |_| list.export())?, (1, 3));
    }
    Ok(())
}

/// Together they are far longer than one may be, so only the length of the longest shows that they are valid.
fn names(turn: usize) -> Vec<Vec<u8>> {
    (0..5000).map(|i| format!("a shared prefix, {turn}, and then {i}").into()).collect()
}

fn with_string_keys(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (list, values) =
        (SkipList::<Bytes, u32>::new(&device)?, Buffer::from_slice(&device, &scattered(0..5000))?);
    let built = [0, 1, 2].map(|turn| strings(&device, &names(turn)));
    let checked = ByteStrings::new(&device, built[2].offsets(), built[2].bytes())?;
    list.reserve(20_000, 4 * built[0].bytes().len() as u64)?;
    assert_eq!(cost_of(&meter, |turn| list.insert(&built[turn].view(), &values))?, (0, 0));
    assert_eq!(cost_of(&meter, |_| list.insert(&checked, &values))?, (0, 0));

    let (mut got, mut found) = (Buffer::zeroed(&device, 5000)?, Buffer::zeroed(&device, 625)?);
    assert_eq!(cost_of(&meter, |_| list.get_into(&checked, &mut got, &mut found))?, (0, 0));
    assert_eq!(cost_of(&meter, |_| list.contains_into(&checked, &mut found))?, (0, 0));
    assert!(got.to_vec()? == values.to_vec()? && found.to_vec()? == [0xff; 625] && list.len()? == 15_000);
    assert_eq!(cost_of(&meter, |_| list.floor(&checked))?, (1, 5));
    assert_eq!(cost_of(&meter, |_| list.range(&checked, &checked))?, (2, 5));
    Ok(())
}

fn in_a_memtable(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (table, keys) = (MemTable::new(&device)?, strings(&device, &names(0)));
    let (flags, bytes, keys) =
        (Buffer::<u8>::zeroed(&device, 5000)?, keys.bytes().len() as u64, &keys.view());
    table.reserve(6 * 5000, 10 * bytes)?;
    assert_eq!(cost_of(&meter, |_| table.put(keys, keys))?, (0, 0));
    assert_eq!(cost_of(&meter, |_| table.delete(keys))?, (0, 0));
    assert_eq!(cost_of(&meter, |_| table.write(keys, keys, &flags))?, (0, 0));
    assert_eq!(cost_of(&meter, |_| table.get(keys, u64::MAX))?, (1, 5));
    assert_eq!(cost_of(&meter, |_| table.flush(Versions::All))?, (3, 7));

    // The strings of a result can go straight into another table.
    let (run, next) = (table.flush(Versions::Newest)?, MemTable::new(&device)?);
    next.reserve(2 * 5000, 4 * bytes)?;
    assert_eq!(cost_of(&meter, |_| next.put(&run.keys().view(), &run.values().view()))?, (0, 0));
    assert_eq!((table.stats()?.len, next.stats()?.len), (30_000, 10_000));
    Ok(())
}

fn growth_is_rare(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (list, keys) =
        (SkipList::<u32, u32>::new(&device)?, Buffer::from_slice(&device, &scattered(0..100_000))?);
    let before = meter.waits();
    let each = 100 * racecheck_divisor(10);
    (0..keys.len() / each)
        .map(|turn| keys.slice(each * turn..each * (turn + 1)))
        .try_for_each(|batch| list.insert(batch, batch))?;
    assert!(meter.waits() - before < 50, "{}", meter.waits() - before);
    assert_eq!(list.len()?, 100_000);
    list.validate()
}

fn updates_stop_waiting(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (list, keys) =
        (SkipList::<u32, u32>::new(&device)?, Buffer::from_slice(&device, &scattered(0..20_000))?);
    list.insert(&keys, &keys)?;
    let before = meter.waits();
    (0..300).try_for_each(|_| list.insert(keys.slice(..50), keys.slice(50..100)))?;
    assert!(meter.waits() - before <= 3, "{}", meter.waits() - before);
    let stats = list.stats()?;
    assert!(stats.len == 20_000 && stats.device_bytes < 3 * (stats.node_bytes + stats.arena_bytes));
    Ok(())
}

fn room_that_a_kernel_took_is_counted(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let list = SkipList::<u64, u32>::new(&device)?;
    list.reserve(3000)?;
    // SAFETY: the ref is the one that the kernel asks for. It adds far more keys than it announces.
    list.write_scope(1, |scope| unsafe { judged!(insert_numbers(&device, scope.device_ref(), 2500)) })?;
    let (keys, before) = (Vec::from_iter(2500..5000), meter.waits());
    list.insert(&keys[..10], &[1; 10])?;
    assert_eq!(meter.waits(), before);
    list.insert(&keys, &[1; 2500])?;
    assert_eq!((list.check(), list.len()?), (Ok::<_, Error>(()), 5000));
    list.validate()
}
