//! Small lists, lists that grow, and lists at their limits.

use lanework_core::kernel::Scope;
use lanework_core::raw::Meter;
use lanework_skiplist::{
    Allocator, Bump, ByteStrings, Bytes, Device, Error, MAX_KEY_BYTES, MemTable, Result, SkipList, Stats,
};
use lanework_skiplist_test_kernels::insert_numbers;
use lanework_testing::{is_under_sanitizer, judged, on_both_back_ends, racecheck_thinned, scattered};

on_both_back_ends!(
    thousands_of_small_lists_stay_small,
    an_error_gives_the_limit_as_it_was_set,
    a_memory_limit_bounds_nodes_and_arena_together,
    a_write_scope_gets_what_a_memory_limit_leaves,
    at_a_limit_only_new_keys_count,
    a_long_key_is_refused_however_the_strings_were_made,
    write_scopes_grow_a_list_side_by_side,
    threads_read_and_write_while_a_list_moves,
);

fn thousands_of_small_lists_stay_small(device: &Device) -> Result<()> {
    let ((device, meter), count) = (Meter::attach(device)?, if is_under_sanitizer() { 50 } else { 5000 });
    let make =
        |key| SkipList::<u64, u64>::new(&device).and_then(|list| list.insert(&[key], &[!key]).map(|()| list));
    let lists = (0..count).map(make).collect::<Result<Vec<_>>>()?;
    assert!(meter.bytes() / count <= 32 << 10, "{}", meter.bytes() / count);
    for (key, list) in (0..).zip(lists) {
        assert_eq!(list.get(&[key, key + 1])?.to_vec()?, [Some(!key), None]);
    }
    assert_eq!(meter.bytes(), 0);
    Ok(())
}

fn an_error_gives_the_limit_as_it_was_set(device: &Device) -> Result<()> {
    let keys = scattered(0..126_000);
    for bytes in [0, 7, 100, 1_000_003] {
        let (list, fits) =
            (SkipList::<u32, u32>::builder().arena_limit(bytes).build(device)?, bytes as usize / 8);
        let full = Err(Error::MemoryLimit { bytes });
        assert_eq!([list.insert(&keys, &keys), list.reserve(fits as u64 + 1)], [full.clone(), full.clone()]);
        list.insert(&keys[..fits], &keys[..fits])?;
        assert_eq!((list.insert(&keys[fits..=fits], &[1]), list.len()?), (full, fits as u64));
    }
    let list = SkipList::<u32, u32>::builder().build_with(Bump::with_limit(device, 32, 99)?)?;
    assert_eq!(list.insert(&keys, &keys), Err(Error::MemoryLimit { bytes: 32 * 99 }));
    assert!(SkipList::<u32, u32>::new(device)?.reserve(u64::MAX).is_err_and(|error| error.is_lack_of_room()));
    Ok(())
}

fn a_memory_limit_bounds_nodes_and_arena_together(device: &Device) -> Result<()> {
    for bytes in racecheck_thinned([3000, 100_003], 2) {
        let fill = |write: &dyn Fn(u32) -> Result<()>, stats: &dyn Fn() -> Result<Stats>| {
            assert_eq!((0..).find_map(|key| write(key).err()), Some(Error::MemoryLimit { bytes }));
            let Stats { node_bytes, arena_bytes, device_bytes, .. } = stats()?;
            // The entry that was refused has up to 256 bytes.
            assert!(
                device_bytes <= bytes && node_bytes + arena_bytes + 256 > bytes / 10 * 8,
                "{:?}",
                stats()
            );
            Ok::<_, Error>(())
        };
        let list = SkipList::<u32, u32>::builder().memory_limit(bytes).build(device)?;
        fill(&|key| list.insert(&[3 * key, 3 * key + 1, 3 * key + 2], &[1, 2, 3]), &|| list.stats())?;
        list.insert(&[0], &[7]).and(list.validate())?;
        let table = MemTable::builder().memory_limit(bytes).build(device)?;
        let value = ByteStrings::fixed(200, &[7; 200])?;
        fill(&|key| table.put(&ByteStrings::fixed(4, &key.to_be_bytes())?, &value).map(drop), &|| {
            table.stats()
        })?;
        table.validate()?;
    }
    let limited = |bytes| SkipList::<u32, u32>::builder().memory_limit(bytes);
    for (bytes, capacity) in [(0, 0), (100, 0), (10_000, 1000)] {
        assert_eq!(limited(bytes).capacity(capacity).build(device).err(), Some(Error::MemoryLimit { bytes }));
    }
    assert!(limited(100_000).capacity(1000).build(device)?.stats()?.device_bytes > 29_000);
    assert!(matches!(limited(1 << 20).build_with(Bump::new(device, 16)?), Err(Error::InvalidInput(_))));
    Ok(())
}

fn a_write_scope_gets_what_a_memory_limit_leaves(device: &Device) -> Result<()> {
    let list = SkipList::<u64, u32>::builder().memory_limit(100_000).build(device)?;
    let added = list.write_scope(1 << 40, |scope| {
        // SAFETY: the ref is the one that the kernel asks for.
        unsafe { judged!(insert_numbers(scope.device(), scope.device_ref(), 2000)) }
    })?;
    assert!(added == 2000 && list.stats()?.device_bytes <= 100_000);
    list.validate()
}

fn at_a_limit_only_new_keys_count(device: &Device) -> Result<()> {
    let small_arena = SkipList::<u32, u32>::builder().arena_limit(8 * 300).build(device)?;
    for list in [small_arena, SkipList::builder().build_with(Bump::with_limit(device, 16, 450)?)?] {
        for distinct in [100, 300, 300] {
            let (keys, values): (Vec<u32>, Vec<u32>) = (0..9000).map(|i| (i % distinct, i)).unzip();
            list.insert(&keys, &values)?;
            assert!(list.export()?.to_vec()?.into_iter().eq((0..distinct).zip(9000 - distinct..)));
        }
        list.check().and(list.validate())?;
    }
    Ok(())
}

fn a_long_key_is_refused_however_the_strings_were_made(device: &Device) -> Result<()> {
    let (list, table, long) =
        (SkipList::<Bytes, u32>::new(device)?, MemTable::new(device)?, MAX_KEY_BYTES + 1);
    list.reserve(100, 1 << 20).and(table.reserve(100, 1 << 20))?;
    let (bytes, offsets) = (vec![1; 2 * long], [0, 5, 5 + long as u64]);
    let (checked, fixed) = (ByteStrings::new(device, &offsets, &bytes)?, ByteStrings::fixed(long, &bytes)?);
    table.put(&ByteStrings::fixed(1, &[1, 2])?, &checked)?;
    let gathered = table.get(&ByteStrings::fixed(1, &[1, 2])?, u64::MAX)?;
    for (keys, entry) in [(checked, 1), (fixed, 0), (gathered.values().view(), 1)] {
        for error in [list.insert(&keys, &[1, 2]).err(), table.delete(&keys).err()] {
            assert!(error.unwrap().to_string().starts_with(&format!("entry {entry} is too long")));
        }
    }
    assert_eq!((list.check(), list.len()?, table.last_sequence()), (Ok(()), 0, 2));
    Ok(())
}

/// One of them also pins the list on the way, by opening a write scope.
fn threads_read_and_write_while_a_list_moves(device: &Device) -> Result<()> {
    let (list, keys) = (SkipList::<u32, u32>::new(device)?, scattered(0..4 * 40 * 300));
    let work = |thread: usize, own: &[u32]| {
        let list = list.on(&device.new_stream()?)?;
        let mut answers = Vec::new();
        for (turn, batch) in own.chunks(300).enumerate() {
            if (thread, turn) == (0, 30) {
                list.write_scope(10, |_| Ok::<_, Error>(()))?;
            }
            list.insert(batch, batch)?;
            answers.push(list.get(batch)?);
        }
        for (found, batch) in answers.iter().zip(own.chunks(300)) {
            assert!(found.to_vec()?.into_iter().eq(batch.iter().copied().map(Some)));
        }
        Ok::<_, Error>(())
    };
    std::thread::scope(|threads| {
        let shares = keys.chunks(keys.len() / 4).enumerate();
        let running = Vec::from_iter(shares.map(|(thread, own)| threads.spawn(move || work(thread, own))));
        running.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!((list.check(), list.len()?), (Ok(()), keys.len() as u64));
    list.validate()
}

/// The second scope grows the list while the first is open, and takes the room that the first had made.
fn write_scopes_grow_a_list_side_by_side(device: &Device) -> Result<()> {
    let list = SkipList::<u64, u32>::new(device)?;
    list.insert(&[u64::MAX], &[1])?;
    let (first, second) = (list.clone(), list.on(&device.new_stream()?)?);
    let added = first.write_scope(1000, |outer| {
        // SAFETY: the refs are those that the kernel asks for. It adds the keys below its count.
        let fill = |scope: &Scope<_>, count| unsafe {
            judged!(insert_numbers(scope.device(), scope.device_ref(), count))
        };
        Ok::<_, Error>([second.write_scope(50_000, |inner| fill(inner, 50_000))?, fill(outer, 51_000)?])
    })?;
    assert_eq!((added, list.len()?), ([50_000, 51_000], 51_001));
    list.validate()
}
