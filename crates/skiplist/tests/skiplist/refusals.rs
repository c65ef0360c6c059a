//! Each allocation of each operation fails in turn. That gives an error or the right answer, and never harms the structure.

use lanework_core::raw::Meter;
use lanework_core::{ByteStrings, Device, Result};
use lanework_skiplist::{Bytes, MemTable, SkipList, Versions};
use lanework_skiplist_test_kernels::shortest_first_kernels;
use lanework_slab::{Allocator, Slab};
use lanework_testing::refusals::{Contents, HELD, Trials, digest};
use lanework_testing::{counting, on_both_back_ends, scattered, sized};

on_both_back_ends!(skip_lists, memtable, dropping_needs_no_memory);

fn strings_of(keys: &[u32]) -> Result<ByteStrings<'_>> {
    ByteStrings::fixed(4, bytemuck::cast_slice::<u32, u8>(keys))
}

fn skip_lists(device: &Device) -> Result<()> {
    let keys = scattered(0..6000);
    let ends: Vec<u32> = keys[..50].iter().map(|key| key.saturating_add(1 << 26)).collect();
    let trials = Trials {
        device,
        make: &|device| {
            let (numbers, strings) =
                (SkipList::<u32, u32>::new(device)?, SkipList::<Bytes, u32>::new(device)?);
            numbers.insert(&keys[..HELD], &keys[..HELD])?;
            strings.insert(&strings_of(&keys[..HELD])?, &keys[..HELD]).map(|()| (numbers, strings))
        },
        contents: &|(numbers, strings)| {
            numbers.validate().and(strings.validate())?;
            Ok(Contents::from([(digest(numbers.export()?.to_vec()?), digest(strings.export()?.to_vec()?))]))
        },
    };
    trials.of_making()?;
    trials.of(|(list, _)| list.insert(&keys[1000..], &keys[..5000]))?;
    trials.of(|(list, _)| list.get(&keys)?.to_vec())?;
    trials.of(|(list, _)| list.floor(&ends)?.to_vec())?;
    trials.of(|(list, _)| list.range(&keys[..50], &ends)?.to_vec())?;
    trials.of(|(list, _)| list.export()?.to_vec())?;
    trials.of(|(list, _)| list.reserve(100_000))?;
    trials.of(|(list, _)| list.write_scope(100_000, |_| Ok(())))?;
    trials.of(|(list, _)| list.validate())?;
    trials.of(|(_, list)| list.insert(&strings_of(&keys[1000..])?, &keys[..5000]))?;
    trials.of(|(_, list)| list.ceil(&strings_of(&ends)?)?.to_vec())?;
    trials.of(|(_, list)| list.range(&strings_of(&keys[..5])?, &strings_of(&ends[..5])?)?.to_vec())
}

fn memtable(device: &Device) -> Result<()> {
    let keys = scattered(0..4000);
    let (held, written) = (strings_of(&keys[..HELD])?, strings_of(&keys[1000..])?);
    let trials = Trials {
        device,
        make: &|device| MemTable::new(device).and_then(|table| table.put(&held, &held).map(|_| table)),
        contents: &|table: &MemTable| {
            let entries = table.validate().and(table.flush(Versions::All))?.to_vec()?;
            Ok(Contents::from([(table.last_sequence(), digest(entries))]))
        },
    };
    trials.of_making()?;
    trials.of(|table| table.put(&written, &written))?;
    trials.of(|table| table.delete(&written))?;
    trials.of(|table| table.get(&written, u64::MAX)?.to_vec())?;
    trials.of(|table| table.scan_prefix(&ByteStrings::fixed(1, &[3u8, 200])?, u64::MAX)?.to_vec())?;
    trials.of(|table| table.flush(Versions::Newest)?.to_vec())
}

fn dropping_needs_no_memory(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    for count in [0, 20, 3000, sized(&device, 600_000, 1 << 24)] {
        let (keys, more) = (scattered(0..count / 16), counting(0..count / 100));
        let nodes = Slab::new(&device, 16)?;
        let list =
            SkipList::builder().build_with_kernels(shortest_first_kernels::<Bytes>(), nodes.clone())?;
        list.insert(&strings_of(&keys)?, &keys)?;
        list.insert(&strings_of(&more)?, &more)?;
        meter.refuse(0..u64::MAX);
        drop(list);
        meter.refuse(0..0);
        assert_eq!(nodes.stats()?.in_use, 0);
    }
    Ok(())
}
