//! Each allocation of each of a store's operations fails in turn.

use lanework_core::{Device, Result};
use lanework_mvbtree::{Store, StoreSnapshot, VersionedBTree};
use lanework_testing::refusals::{Trials, contents_of};
use lanework_testing::{counting, on_both_back_ends, scattered};

use crate::both_trees::strings::urls;

on_both_back_ends!(a_store);

struct Subject {
    store: Store,
    numbers: VersionedBTree<u32, u32>,
    names: VersionedBTree<Vec<u8>, u32>,
    earlier: StoreSnapshot,
}

fn a_store(device: &Device) -> Result<()> {
    let (keys, strings, values) = (scattered(0..6000), urls(0..1000), counting(0..1000));
    let trials = Trials {
        device,
        make: &|device| {
            let store = Store::new(device);
            let (numbers, names) = (store.tree("numbers")?, store.tree("names")?);
            numbers
                .insert(&keys[..1000], &values)
                .and_then(|()| names.insert(&strings[..200], &values[..200]))?;
            let earlier = store.snapshot()?;
            store.transaction(|| {
                numbers
                    .erase(&keys[..700])
                    .and_then(|()| numbers.insert(&keys[900..1100], &values[..200]))?;
                names.erase(&strings[..100]).and_then(|()| names.insert(&strings[150..250], &values[..100]))
            })?;
            Ok(Subject { store, numbers, names, earlier })
        },
        contents: &|Subject { numbers, names, earlier, .. }| {
            numbers.validate().and(names.validate())?;
            let mut contents = contents_of([(0, numbers.export()?.to_vec()?)]);
            contents.extend(contents_of([
                (1, names.export()?.to_vec()?),
                (2, earlier.tree("names")?.export()?.to_vec()?),
            ]));
            Ok(contents)
        },
    };
    let write = |Subject { store, numbers, names, .. }: &Subject| {
        numbers.insert(&keys, &keys).and_then(|()| numbers.erase_range(0, 1 << 30))?;
        names.clear().and_then(|()| names.insert_if_absent(&strings, &values))?;
        store.tree::<u32, u32>("new")?.insert_returning(&keys[..100], &keys[..100])?.to_vec()
    };
    trials.of_making()?;
    trials.of(|subject| subject.store.transaction(|| write(subject)))?;
    trials.of(|subject| subject.store.begin().and_then(|_undone| write(subject)))?;
    trials.of(|subject| subject.store.snapshot()?.tree::<u32, u32>("numbers")?.len())?;
    trials.of(|subject| subject.store.restore(&subject.earlier))?;
    trials.of(|subject| subject.numbers.restore(&subject.earlier.tree("numbers")?))?;
    trials.of(|subject| subject.names.restore(&subject.earlier.tree("names")?))?;
    trials.of(|Subject { names, earlier, .. }| {
        let replica = VersionedBTree::new(names.device())?;
        replica.insert(&strings[..200], &values[..200])?;
        let difference = names.diff(&earlier.tree("names")?, &names.snapshot()?)?;
        if let Err(error) = replica.apply_diff(&difference) {
            // That read may be refused too.
            assert!(
                replica
                    .get(&strings[..200])
                    .and_then(|found| found.values().to_vec())
                    .ok()
                    .is_none_or(|found| found == values[..200])
            );
            return Err(error);
        }
        replica.export()?.to_vec()
    })
}
