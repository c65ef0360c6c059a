//! Snapshots that are read beside writers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use lanework_core::{Buffer, Device, Error, Result};
use lanework_mvbtree::{Store, VersionedBTree};
use lanework_testing::{
    counting, is_under_sanitizer, on_both_back_ends, racecheck_divisor, scattered, sized,
};

use crate::both_trees::model::Caller;
use crate::both_trees::oracle::{Model, check_contents, new_tree};
use crate::oracle::{Held, Versioned, tree_in};

on_both_back_ends!(
    beside_writes_of_numbers,
    beside_writes_of_strings,
    beside_transactions,
    beside_growth_from_one_leaf,
    a_snapshot_may_be_dropped_while_its_read_is_queued,
    a_read_does_not_wait_for_a_transaction,
    a_read_does_not_wait_for_a_write_scope
);

fn beside_writes_of_numbers(device: &Device) -> Result<()> {
    write_beside_readers(device, &new_tree::<u32, u32>(device, sized(device, 30_000, 600_000))?, None, 4001)
}

fn beside_writes_of_strings(device: &Device) -> Result<()> {
    write_beside_readers(
        device,
        &new_tree::<Vec<u8>, i64>(device, sized(device, 10_000, 200_000))?,
        None,
        4101,
    )
}

fn beside_transactions(device: &Device) -> Result<()> {
    let store = Store::new(device);
    let tree = tree_in::<u128, u64>(&store, "wide", sized(device, 20_000, 400_000))?;
    write_beside_readers(device, &*tree, Some(&store), 4201)
}

/// Runs `write` while two threads, with streams of their own, check whichever snapshot is the `latest`. It gets a function
/// that replaces that.
fn with_readers(device: &Device, first: Held, write: impl FnOnce(&dyn Fn(Held)) -> Result<()>) -> Result<()> {
    let (latest, checks) = (Arc::new(Mutex::new(Arc::new(first))), AtomicUsize::new(0));
    thread::scope(|threads| {
        let readers = [1, 2].map(|seed| {
            let (latest, checks) = (Arc::downgrade(&latest), &checks);
            threads.spawn(move || {
                let (mut caller, stream) = (Caller::new(seed), device.new_stream()?);
                while let Some(held) = latest.upgrade().map(|latest| latest.lock().unwrap().clone()) {
                    caller.check(&*held.0.on(&stream)?, &held.1)?;
                    checks.fetch_add(1, Ordering::Relaxed);
                }
                Ok(())
            })
        });
        let written = write(&|held| *latest.lock().unwrap() = Arc::new(held));
        while checks.load(Ordering::Relaxed) == 0 && !readers.iter().any(|reader| reader.is_finished()) {
            thread::yield_now();
        }
        drop(latest);
        readers.into_iter().try_for_each(|reader| reader.join().unwrap()).and(written)
    })
}

fn write_beside_readers(
    device: &Device,
    tree: &dyn Versioned,
    store: Option<&Store>,
    seed: u64,
) -> Result<()> {
    let (mut caller, keys) = (Caller::new(seed), Vec::from_iter((0..tree.span()).step_by(2)));
    let values = caller.values(tree, keys.len());
    tree.insert(&keys, &values)?;
    let mut model = Model::from_iter(keys.into_iter().zip(values));
    with_readers(device, (tree.snapshot()?, model.clone()), |publish| {
        for round in 0..if is_under_sanitizer() { 4 } else { 40 } {
            let (transaction, mut written) = (store.map(Store::begin).transpose()?, model.clone());
            (0..4).try_for_each(|_| caller.write(tree, &mut written))?;
            match transaction {
                Some(transaction) if caller.random.bool() => transaction.undo()?,
                transaction => {
                    transaction.into_iter().for_each(|transaction| transaction.commit());
                    model = written;
                }
            }
            if round % 3 == 2 {
                publish((tree.snapshot()?, model.clone()));
            } else if round % 15 == 13 {
                tree.compact().and_then(|()| tree.validate())?;
            }
        }
        Ok(())
    })?;
    check_contents(tree, &model).and(tree.validate())
}

/// The pool and the index move several times, and then grow in place.
fn beside_growth_from_one_leaf(device: &Device) -> Result<()> {
    let tree = new_tree::<u32, u32>(device, 2000)?;
    let held = Vec::from_iter(tree.space.0.iter().copied().step_by(200));
    tree.typed.insert(&held, &held)?;
    let model = Model::from_iter((0..).step_by(200).zip(held.into_iter().map(u64::from)));
    let keys =
        Buffer::from_slice(device, &scattered(0..sized(device, 1 << 20, 1 << 24) / racecheck_divisor(16)))?;
    with_readers(device, (tree.snapshot()?, model), |_| {
        (4..keys.len().ilog2())
            .map(|power| keys.slice(1 << power..2 << power))
            .try_for_each(|new| tree.typed.insert(new, new))
    })?;
    assert!(tree.typed.len()? >= keys.len() as u64 - 16);
    tree.typed.validate()
}

fn a_snapshot_may_be_dropped_while_its_read_is_queued(device: &Device) -> Result<()> {
    let (tree, count) = (VersionedBTree::<u32, u32>::new(device)?, sized(device, 10_000, 1 << 21));
    let (stream, keys) = (device.new_stream()?, Buffer::from_slice(device, &scattered(0..count))?);
    let values = Buffer::from_slice(device, &counting(0..count + 10))?;
    let (ends, mut answers) = (Buffer::from_slice(device, &[0, u32::MAX])?, Vec::new());
    tree.insert(&keys, values.slice(..count))?;
    for round in 1..=8 {
        let snapshot = tree.snapshot()?.on(&stream)?;
        // The earlier reads keep the later ones queued.
        (0..sized(device, 0, 20)).try_for_each(|_| snapshot.floor(&keys).map(drop))?;
        answers.push((snapshot.get(&keys)?, snapshot.sum(ends.slice(..1), ends.slice(1..))?));
        drop(snapshot);
        match round % 4 {
            0 => tree.clear()?,
            1 => tree.erase(&keys)?,
            2 => tree.erase_range(0, u32::MAX / 2)?,
            _ => {}
        }
        tree.insert(&keys, values.slice(round..round + count))?;
    }
    assert_eq!(stream.synchronize().and_then(|()| tree.stats())?.len, count as u64);
    tree.validate().map(|()| drop(tree))?;
    for (round, (found, sum)) in answers.into_iter().enumerate() {
        assert!(found.values().to_vec()? == counting(round..round + count), "round {round}");
        assert_eq!(sum.to_vec()?, [(round..round + count).sum::<usize>() as u64]);
    }
    Ok(())
}

/// `hold` gets a function that runs `read` to its end on another thread. If that waited for `hold`, it would never end.
fn read_meanwhile(
    hold: impl FnOnce(&dyn Fn() -> Result<()>) -> Result<()>,
    read: impl Fn() -> Result<()> + Sync,
) -> Result<()> {
    const FOR_EVER: Duration = Duration::from_secs(120);
    thread::scope(|threads| {
        hold(&|| {
            let ((sender, outcome), read) = (mpsc::channel(), &read);
            threads.spawn(move || sender.send(read()));
            outcome.recv_timeout(FOR_EVER).expect("the read ends")
        })
    })
}

fn a_read_does_not_wait_for_a_transaction(device: &Device) -> Result<()> {
    let (store, keys) = (Store::new(device), counting(0..5000));
    let tree = store.tree::<u32, u32>("numbers")?;
    tree.insert(&keys, &keys)?;
    let (earlier, elsewhere) = (tree.snapshot()?, store.on(&device.new_stream()?)?);
    let hold = |read: &dyn Fn() -> Result<()>| {
        store.transaction(|| {
            tree.erase(&keys[1000..]).and_then(|()| read())?;
            tree.write_scope(1, |_| read())
        })
    };
    read_meanwhile(hold, || {
        let present = elsewhere.tree::<u32, u32>("numbers")?;
        assert_eq!((present.len()?, present.get(&[4999])?.to_vec()?), (5000, vec![Some(4999)]));
        for snapshot in
            [earlier.on(elsewhere.device())?, present.snapshot()?, elsewhere.snapshot()?.tree("numbers")?]
        {
            assert!(snapshot.export()?.values().to_vec()? == keys);
        }
        Ok(())
    })?;
    assert_eq!(tree.len()?, 1000);
    Ok(())
}

fn a_read_does_not_wait_for_a_write_scope(device: &Device) -> Result<()> {
    let (tree, keys) = (VersionedBTree::<u32, u32>::new(device)?, counting(0..5000));
    tree.insert(&keys, &keys)?;
    let snapshot = tree.snapshot()?.on(&device.new_stream()?)?;
    tree.erase(&keys[1000..])?;
    read_meanwhile(
        |read| tree.write_scope::<_, Error>(1, |_| read()),
        || {
            assert!(snapshot.get(&keys)?.values().to_vec()? == keys && snapshot.len()? == 5000);
            assert_eq!(snapshot.range_descending(&[0], &[u32::MAX], 1)?.to_vec()?, [[(4999, 4999)]]);
            Ok(())
        },
    )
}
