//! Every type of key and value, and each version of the format.

use std::path::Path;

use lanework_core::{Device, OrderedKey, Result, Value};
use lanework_mvbtree::{Keys, Store, VersionedBTree};
use lanework_testing::on_both_back_ends;

use super::place;

on_both_back_ends!(every_type_round_trips);

/// Bit patterns that are the extremes, zeroes, infinities and NaNs of some type, and then arbitrary ones. The fixture holds these.
fn pattern(i: usize) -> u64 {
    const TOPS: [u64; 8] = [0, 0x8000, 0x7f80, 0xff80, 0x7ff0, 0xfff0, 0x7fff, 0xffff];
    match TOPS.get(i / 3) {
        Some(top) => top << 48 | [0, 1 << 32 | 1, u64::MAX >> 16][i % 3],
        None => (i as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15),
    }
}

pub(super) fn number<T: Value>(i: usize) -> T {
    bytemuck::pod_read_unaligned(&pattern(i).to_le_bytes()[8 - size_of::<T>()..])
}

pub(super) fn wide(i: usize) -> u128 {
    u128::from(pattern(i / 2)) << 64 | u128::from(pattern(i))
}

/// The empty one, zero bytes, prefixes of each other, and URLs.
pub(super) fn string(i: usize) -> Vec<u8> {
    match i {
        0..4 => vec![0; i],
        4..8 => vec![0xff; i],
        _ => format!("https://example.com/{}/{i}", "a".repeat(i % 50)).into(),
    }
}

/// Calls `$check::<K, V>(name, key, arguments…)` for every kind of key, and every type of value.
macro_rules! for_every_type {
    ($check:ident($($argument:expr),*)) => {
        $check::<u32, f64>("u32", number, $($argument),*)?;
        $check::<i32, f32>("i32", number, $($argument),*)?;
        $check::<f32, i64>("f32", number, $($argument),*)?;
        $check::<u64, i32>("u64", number, $($argument),*)?;
        $check::<i64, u64>("i64", number, $($argument),*)?;
        $check::<f64, u32>("f64", number, $($argument),*)?;
        $check::<(i32, f32), u32>("narrow pair", |i| (number(i / 4), number(i)), $($argument),*)?;
        $check::<(u64, u64), f32>("wide pair", |i| (number(i / 4), number(i)), $($argument),*)?;
        $check::<(u32, f64, i32), i64>("triple", |i| (number(i / 9), number(i / 3), number(i)), $($argument),*)?;
        $check::<(f32, u32, i32, f32), u64>(
            "quadruple", |i| (number(i / 8), number(i / 4), number(i / 2), number(i)), $($argument),*)?;
        $check::<u128, u32>("u128", wide, $($argument),*)?;
        $check::<i128, f64>("i128", |i| wide(i) as i128, $($argument),*)?;
        $check::<[u8; 16], i32>("bytes16", |i| wide(i).to_be_bytes(), $($argument),*)?;
        $check::<Vec<u8>, u64>("strings", string, $($argument),*)?;
    };
}

/// The pairs' bits, which tell NaNs and zeroes apart.
fn bits<K: OrderedKey, V: Value>(pairs: Vec<(K, V)>) -> Vec<(String, u64)> {
    pairs.iter().map(|(key, value)| (format!("{:?}", key.one()), value.bits())).collect()
}

pub(super) fn fill<K: OrderedKey, V: Value>(
    name: &str,
    key: fn(usize) -> K,
    store: &Store,
    len: usize,
) -> Result<()>
where
    for<'a> &'a Vec<K>: Keys<'a, K>,
{
    let (keys, values): (Vec<K>, Vec<V>) = (0..len).map(|i| (key(i), number::<V>(i))).unzip();
    store.tree::<K, V>(name)?.insert(&keys, &values)
}

fn holds<K: OrderedKey, V: Value>(name: &str, key: fn(usize) -> K, store: &Store, len: usize) -> Result<()> {
    let tree = store.tree::<K, V>(name)?;
    let [mut found, mut expected] =
        [tree.export()?.to_vec()?, (0..len).map(|i| (key(i), number(i))).collect()].map(bits);
    found.sort();
    expected.sort();
    assert_eq!(found, expected, "{name}");
    tree.validate()
}

fn holds_when_saved_alone<K: OrderedKey, V: Value>(
    name: &str,
    _: fn(usize) -> K,
    store: &Store,
    path: &Path,
) -> Result<()> {
    let snapshot = store.tree::<K, V>(name)?.snapshot()?;
    snapshot.save(path)?;
    let loaded = VersionedBTree::<K, V>::load(path, store.device())?;
    assert_eq!(bits(loaded.export()?.to_vec()?), bits(snapshot.export()?.to_vec()?), "{name}");
    Ok(())
}

fn every_type_round_trips(device: &Device) -> Result<()> {
    let (folder, path) = place();
    // The second is more than one piece.
    for len in [0, 1100] {
        let store = Store::new(device);
        for_every_type!(fill(&store, len));
        store.snapshot()?.save(&path)?;
        for other in [device, &Device::cpu()] {
            let loaded = Store::load(&path, other)?;
            assert_eq!(loaded.names(), store.names());
            for_every_type!(holds(&loaded, len));
        }
        for_every_type!(holds_when_saved_alone(&store, &folder.path().join("tree")));
    }
    Ok(())
}

const FIXTURE_PAIRS: usize = 26;

/// The fixture is never written again. A new version of the format gets one of its own.
#[test]
fn version_1_loads() -> Result<()> {
    // A GPU's tests also run where there is no checkout.
    let device = &Device::cpu();
    let store = Store::load(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/version-1"), device)?;
    assert_eq!(store.names().len(), 14);
    for_every_type!(holds(&store, FIXTURE_PAIRS));
    Ok(())
}
