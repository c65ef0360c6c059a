//! Saves and loads.

mod damage;
mod paths;
mod sizes;
mod types;

use std::fmt::Debug;
use std::fs::{self};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use lanework_core::{Device, Error, Result};
use lanework_mvbtree::{Store, VersionedBTree};
use lanework_testing::scattered;
use tempfile::TempDir;

type Plain = VersionedBTree<u32, u32>;

/// A new folder, and a free name in it.
fn place() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("save");
    (folder, path)
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

#[track_caller]
fn assert_refused<T: Debug>(outcome: Result<T>, expected: ErrorKind) -> String {
    match outcome {
        Err(Error::File { kind, message, .. }) if kind == expected => message,
        other => panic!("{other:?} is not {expected:?}"),
    }
}

fn plain(device: &Device, keys: &[u32]) -> Result<Plain> {
    let tree = Plain::new(device)?;
    tree.insert(keys, keys).map(|()| tree)
}

fn store_of(device: &Device, trees: &[(&str, &[u32])]) -> Result<Store> {
    let store = Store::new(device);
    for &(name, keys) in trees {
        store.tree::<u32, u32>(name)?.insert(keys, keys)?;
    }
    Ok(store)
}

fn keys_of(tree: &Plain) -> Result<Vec<u32>> {
    tree.export()?.keys().to_vec()
}

/// Replaces all that both trees hold by the pairs of one round, whose keys depend on it.
fn play_round(store: &Store, round: u32, len: usize) -> Result<()> {
    let keys = |round: u32| scattered(round as usize % 2 * len / 2..len + round as usize % 2 * len / 2);
    ["a", "b"].into_iter().try_for_each(|name| {
        let tree = store.tree::<u32, u32>(name)?;
        tree.erase(&keys(round + 1))?;
        tree.insert(&keys(round), &vec![round; len])
    })
}

/// The one round that both trees hold in full.
fn round_of(store: &Store, len: usize) -> Result<u32> {
    let [a, b] = ["a", "b"].map(|name| store.tree::<u32, u32>(name)?.export()?.to_vec());
    let (a, b) = (a?, b?);
    assert!(a.len() == len && a == b && a.iter().all(|pair| pair.1 == a[0].1));
    Ok(a[0].1)
}
