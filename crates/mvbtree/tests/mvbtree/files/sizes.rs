//! Saves of every size, on a device that is short of memory or busy.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use lanework_core::raw::Meter;
use lanework_core::{Device, Error, Result};
use lanework_mvbtree::{Store, VersionedBTree};
use lanework_testing::{counting, on_both_back_ends, racecheck_divisor, sized};

use super::{Plain, files_in, keys_of, place, plain, play_round, round_of};

on_both_back_ends!(
    every_size_round_trips,
    a_large_tree_is_saved_in_bounded_scratch,
    long_strings_after_short_ones_are_saved_on_a_full_device,
    a_full_store_loads_within_its_own_limit,
    saves_beside_transactions_are_consistent,
    refused_memory_harms_no_save,
);

fn every_size_round_trips(device: &Device) -> Result<()> {
    let (_folder, path) = place();
    // Around the ends of the first two pieces.
    for len in [0, 1, 1023, 1024, 1025, 1026, 9215, 9216, 9217, 80_000] {
        // The last piece may start at the greatest key there is.
        let keys: Vec<_> = (0..len).rev().map(|i| u32::MAX - i).collect();
        plain(device, &keys)?.snapshot()?.save(&path)?;
        assert_eq!(keys_of(&Plain::load(&path, device)?)?, keys);
    }
    Ok(())
}

fn a_large_tree_is_saved_in_bounded_scratch(device: &Device) -> Result<()> {
    let ((_folder, path), (metered, meter)) = (place(), Meter::attach(device)?);
    let keys: Vec<_> = (0..sized(device, 6 << 20, 40 << 20) as u64).map(|i| i * 3).collect();
    let tree = VersionedBTree::<u64, u64>::new(device)?;
    tree.insert(&keys, &keys)?;
    tree.snapshot()?.on(&metered)?.save(&path)?;
    assert!((1 << 20..80 << 20).contains(&meter.peak_bytes()), "{}", meter.peak_bytes());
    let pairs = VersionedBTree::<u64, u64>::load(&path, device)?.export()?;
    assert!(pairs.keys().to_vec()? == keys && pairs.values().to_vec()? == keys);
    Ok(())
}

fn long_strings_after_short_ones_are_saved_on_a_full_device(device: &Device) -> Result<()> {
    let ((_folder, path), (metered, meter)) = (place(), Meter::attach(device)?);
    let key = |i: u32| i.to_be_bytes().repeat(if i < 1500 { 1 } else { 8192 });
    let (keys, values): (Vec<_>, Vec<_>) = (0..1900).map(|i| (key(i), i)).unzip();
    let tree = VersionedBTree::<Vec<u8>, u32>::new(device)?;
    tree.insert(&keys, &values)?;
    meter.leave_only(8 << 20);
    tree.snapshot()?.on(&metered)?.save(&path)?;
    let pairs = VersionedBTree::<Vec<u8>, u32>::load(&path, device)?.export()?;
    assert!(pairs.keys().to_vec()? == keys && pairs.values().to_vec()? == values);
    Ok(())
}

fn a_full_store_loads_within_its_own_limit(device: &Device) -> Result<()> {
    const LIMIT: u64 = 2 << 20;
    let ((_folder, path), store) = (place(), Store::with_memory_limit(device, LIMIT));
    let trees = [store.tree::<u32, u32>("a")?, store.tree("b")?];
    // Packed leaves hold more than ascending inserts give them.
    for start in (0..).step_by(5000) {
        let keys = counting(start..start + 5000);
        match trees.iter().try_for_each(|tree| tree.insert(&keys, &keys).and_then(|()| tree.compact())) {
            Err(Error::MemoryLimit { .. }) => break,
            outcome => outcome?,
        }
    }
    store.snapshot()?.save(&path)?;
    let loaded = Store::load_with_memory_limit(&path, device, LIMIT)?;
    for (name, tree) in ["a", "b"].into_iter().zip(&trees) {
        assert!(tree.len()? > 50_000 && keys_of(&loaded.tree(name)?)? == keys_of(tree)?);
    }
    let too_small = Error::MemoryLimit { bytes: LIMIT / 4 };
    assert_eq!(Store::load_with_memory_limit(&path, device, LIMIT / 4).unwrap_err(), too_small);
    assert_eq!(Plain::load_with_memory_limit(&files_in(&path)[0], device, LIMIT / 4).unwrap_err(), too_small);
    Ok(())
}

fn saves_beside_transactions_are_consistent(device: &Device) -> Result<()> {
    let ((_folder, path), store, len) = (place(), Store::new(device), sized(device, 12_000, 300_000));
    play_round(&store, 0, len)?;
    let (writer, is_done) = (store.on(&device.new_stream()?)?, AtomicBool::new(false));
    thread::scope(|scope| {
        let writing = scope.spawn(|| {
            (1..).take_while(|_| !is_done.load(Ordering::Relaxed)).try_for_each(|round| {
                let transaction = writer.begin()?;
                play_round(&writer, round, len)?;
                if round % 3 == 0 {
                    transaction.undo()?
                } else {
                    transaction.commit()
                }
                writer.tree::<u32, u32>("outside")?.insert(&[round], &[round])
            })
        });
        let saving = scope.spawn(|| {
            let mut rounds = vec![0];
            while rounds.len() < 10 / racecheck_divisor(3) && !is_done.load(Ordering::Relaxed) {
                let snapshot = store.snapshot()?;
                snapshot.save(&path)?;
                let round = round_of(&Store::load(&path, device)?, len)?;
                assert!(round == 0 || round % 3 != 0, "round {round} was undone");
                assert_eq!(snapshot.tree::<u32, u32>("a")?.export()?.values().to_vec()?[0], round);
                rounds.push(round);
                rounds.dedup();
            }
            Ok(())
        });
        while !writing.is_finished() && !saving.is_finished() {
            thread::sleep(Duration::from_millis(5));
        }
        is_done.store(true, Ordering::Relaxed);
        writing.join().unwrap().and(saving.join().unwrap())
    })
}

#[test]
fn a_save_in_a_transaction_has_none_of_its_writes() -> Result<()> {
    let ((_folder, path), store) = (place(), Store::new(&Device::cpu()));
    play_round(&store, 0, 2000)?;
    store.transaction(|| play_round(&store, 1, 2000).and_then(|()| store.snapshot()?.save(&path)))?;
    assert_eq!(round_of(&Store::load(&path, store.device())?, 2000)?, 0);
    Ok(())
}

fn refused_memory_harms_no_save(device: &Device) -> Result<()> {
    let ((folder, path), (device, meter)) = (place(), Meter::attach(device)?);
    let store = Store::new(&device);
    play_round(&store, 0, 2000)?;
    store.snapshot()?.save(&path)?;
    play_round(&store, 1, 2000)?;
    let snapshot = store.snapshot()?;
    for first_refused in 0.. {
        meter.refuse(first_refused..u64::MAX);
        let saved = snapshot.save(&path);
        meter.refuse(0..0);
        assert_eq!(round_of(&Store::load(&path, &device)?, 2000)?, u32::from(saved.is_ok()));
        assert_eq!((files_in(folder.path()).len(), files_in(&path).len()), (1, 3));
        match saved {
            Ok(()) => break,
            Err(error) => assert!(error.is_lack_of_room(), "{error}"),
        }
    }
    for first_refused in 0.. {
        meter.refuse(first_refused..u64::MAX);
        let loaded = Store::load(&path, &device);
        meter.refuse(0..0);
        match loaded {
            Ok(loaded) => return round_of(&loaded, 2000).map(|round| assert_eq!(round, 1)),
            Err(error) => assert!(error.is_lack_of_room(), "{error}"),
        }
    }
    unreachable!()
}
