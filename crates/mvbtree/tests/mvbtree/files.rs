//! Saves and loads.

use std::fmt::Debug;
use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, ErrorKind};
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::FileWriter;
use lanework_core::raw::Meter;
use lanework_core::{Device, Error, OrderedKey, Result, Value};
use lanework_mvbtree::{Keys, Store, VersionedBTree};
use lanework_testing::{counting, on_both_back_ends, scattered, sized};
use tempfile::TempDir;

on_both_back_ends!(
    every_type_round_trips,
    every_size_round_trips,
    a_large_tree_is_saved_in_bounded_scratch,
    long_strings_after_short_ones_are_saved_on_a_full_device,
    a_full_store_loads_within_its_own_limit,
    saves_beside_transactions_are_consistent,
    refused_memory_harms_no_save,
);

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

/// Bit patterns that are the extremes, zeroes, infinities and NaNs of some type, and then arbitrary ones. The fixture holds these.
fn pattern(i: usize) -> u64 {
    const TOPS: [u64; 8] = [0, 0x8000, 0x7f80, 0xff80, 0x7ff0, 0xfff0, 0x7fff, 0xffff];
    match TOPS.get(i / 3) {
        Some(top) => top << 48 | [0, 1 << 32 | 1, u64::MAX >> 16][i % 3],
        None => (i as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15),
    }
}

fn number<T: Value>(i: usize) -> T {
    bytemuck::pod_read_unaligned(&pattern(i).to_le_bytes()[8 - size_of::<T>()..])
}

fn wide(i: usize) -> u128 {
    u128::from(pattern(i / 2)) << 64 | u128::from(pattern(i))
}

/// The empty one, zero bytes, prefixes of each other, and URLs.
fn string(i: usize) -> Vec<u8> {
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

fn fill<K: OrderedKey, V: Value>(name: &str, key: fn(usize) -> K, store: &Store, len: usize) -> Result<()>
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
            while rounds.len() < 10 && !is_done.load(Ordering::Relaxed) {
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

#[test]
fn any_name_is_safe() -> Result<()> {
    let ((folder, path), device, long) = (place(), Device::cpu(), "é".repeat(5000));
    let names =
        ["", ".", "..", "../up", "/root", "a", "A", "a\0\n", "木", "trees", "a.lanework-1-0.arrow", &long];
    let keys = counting(0..names.len());
    let trees: Vec<_> = names.into_iter().zip(keys.chunks(1)).collect();
    store_of(&device, &trees)?.snapshot()?.save(&path)?;
    let loaded = Store::load(&path, &device)?;
    assert_eq!(loaded.names(), names);
    for (name, keys) in trees {
        assert_eq!(keys_of(&loaded.tree(name)?)?, keys);
    }
    assert_eq!((files_in(folder.path()).len(), files_in(&path).len()), (1, names.len() + 1));

    Store::new(&device).snapshot()?.save(&path)?;
    assert!(Store::load(&path, &device)?.names().is_empty());
    assert_eq!(files_in(&path), [path.join("trees.arrow")]);
    plain(&device, &[1])?.snapshot()?.save(folder.path().join("n".repeat(255)))
}

/// Changes each byte of a file in turn, cuts it at each length, and lengthens it.
fn assert_all_damage_is_refused<T: Debug>(path: &Path, load: impl Fn() -> Result<T>) -> Result<()> {
    let (whole, file) = (fs::read(path).unwrap(), File::options().write(true).open(path).unwrap());
    for (offset, &byte) in (0..).zip(&whole) {
        for flipped in [0xff, 1 << (offset % 8)] {
            file.write_all_at(&[byte ^ flipped], offset).unwrap();
            assert_refused(load(), ErrorKind::InvalidData);
        }
        file.write_all_at(&[byte], offset).unwrap();
    }
    for len in (0..whole.len() as u64 + 2).rev().filter(|&len| len != whole.len() as u64) {
        file.set_len(len).unwrap();
        assert_refused(load(), ErrorKind::InvalidData);
    }
    fs::write(path, whole.repeat(2)).unwrap();
    assert_refused(load(), ErrorKind::InvalidData);
    fs::write(path, whole).unwrap();
    load().map(drop)
}

#[test]
fn damage_at_any_byte_is_refused() -> Result<()> {
    let ((_folder, path), device) = (place(), Device::cpu());
    let store = store_of(&device, &[("empty", &[])])?;
    fill::<Vec<u8>, u64>("strings", string, &store, 10)?;
    store.snapshot()?.save(&path)?;
    files_in(&path)
        .iter()
        .try_for_each(|file| assert_all_damage_is_refused(file, || Store::load(&path, &device)))
}

#[test]
fn damage_in_any_piece_is_refused() -> Result<()> {
    let ((_folder, path), device) = (place(), Device::cpu());
    plain(&device, &counting(0..80_000))?.snapshot()?.save(&path)?;
    let whole = fs::read(&path).unwrap();
    for offset in [5000, 50_000, 300_000, whole.len() - 5000] {
        let mut damaged = whole.clone();
        damaged[offset] ^= 1;
        fs::write(&path, damaged).unwrap();
        assert!(assert_refused(Plain::load(&path, &device), ErrorKind::InvalidData).contains("checksum"));
    }
    Ok(())
}

#[test]
fn a_store_with_a_missing_or_exchanged_file_is_refused() -> Result<()> {
    let ((_folder, path), device) = (place(), Device::cpu());
    let snapshot = store_of(&device, &[("a", &[1]), ("b", &[2])])?.snapshot()?;
    let harms: [fn(&[PathBuf]) -> std::io::Result<()>; 3] = [
        |files| fs::copy(&files[0], &files[1]).map(drop),
        |files| fs::remove_file(&files[1]),
        |files| fs::remove_file(&files[2]),
    ];
    for harm in harms {
        snapshot.save(&path)?;
        assert_eq!(Store::load(&path, &device)?.names(), ["a", "b"]);
        harm(&files_in(&path)).unwrap();
        assert_refused(Store::load(&path, &device), ErrorKind::InvalidData);
    }
    Ok(())
}

/// Where the end mark is, which the seal's checksum starts at.
fn tail_start(bytes: &[u8]) -> usize {
    let end = bytes.len();
    end - 18 - bytemuck::pod_read_unaligned::<u32>(&bytes[end - 10..end - 6]) as usize
}

fn seal_again(bytes: &mut [u8]) {
    let end = bytes.len();
    let checksum = crc32fast::hash(&bytes[tail_start(bytes)..end - 14]);
    bytes[end - 14..end - 10].copy_from_slice(&checksum.to_le_bytes());
}

/// Changes a few bytes of a file that has one batch, and makes its checksums right again.
fn forged(whole: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let (mut bytes, tail) = (whole.to_vec(), tail_start(whole));
    let footer = arrow_ipc::root_as_footer(&whole[tail + 8..]).unwrap();
    let batch = footer.recordBatches().unwrap().get(0).offset() as usize..tail;
    for _ in 0..random.u8(1..4) {
        let at = random.usize(batch.start..whole.len() - 26);
        bytes[at] = [0, 1, 0x7f, 0xff, random.u8(..), bytes[at] ^ (1 << random.u8(..8))][random.usize(..6)];
    }
    let [old, new] = [whole, &bytes].map(|file| format!("{:08x}", crc32fast::hash(&file[batch.clone()])));
    let at = whole.windows(8).rposition(|digits| digits == old.as_bytes()).unwrap();
    bytes[at..at + 8].copy_from_slice(new.as_bytes());
    seal_again(&mut bytes);
    bytes
}

/// Only these get as far as Arrow's parser. `LANEWORK_FUZZ_CASES` and `LANEWORK_FUZZ_SEED` say how many, and which.
#[test]
fn forged_saves_are_refused_or_give_valid_trees() -> Result<()> {
    let setting = |name, default: u64| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let (first, cases) = (setting("LANEWORK_FUZZ_SEED", 0), setting("LANEWORK_FUZZ_CASES", 400));
    let ((_folder, path), store) = (place(), Store::new(&Device::cpu()));
    fill::<Vec<u8>, u64>("strings", string, &store, 10)?;
    fill::<u128, u32>("u128", wide, &store, 10)?;
    fill::<(i32, f32), f64>("pairs", |i| (number(i / 4), number(i)), &store, 10)?;
    store.snapshot()?.save(&path)?;
    let (files, mut accepted) = (files_in(&path), 0);
    for seed in first..first + cases {
        let (mut random, file) = (fastrand::Rng::with_seed(seed), &files[seed as usize % files.len()]);
        let whole = fs::read(file).unwrap();
        fs::write(file, forged(&whole, &mut random)).unwrap();
        let load = || match file.ends_with("trees.arrow") {
            true => Store::load(&path, store.device()).map(drop),
            false => lanework_mvbtree::raw::load_tree(file, store.device(), u64::MAX)?.validate(),
        };
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(load)) {
            Ok(Ok(())) => accepted += 1,
            Ok(Err(Error::File { kind: ErrorKind::InvalidData, .. })) => (),
            other => panic!("LANEWORK_FUZZ_SEED={seed} gave {other:?}"),
        }
        fs::write(file, whole).unwrap();
    }
    println!("saves: {cases} cases, {accepted} accepted");
    assert!(cases < 400 || accepted > 0, "no case got through the parser");
    Ok(())
}

#[test]
fn a_newer_version_is_refused() -> Result<()> {
    let ((_folder, path), device) = (place(), Device::cpu());
    plain(&device, &[1])?.snapshot()?.save(&path)?;
    let mut bytes = fs::read(&path).unwrap();
    let end = bytes.len();
    bytes[end - 18] = 2;
    seal_again(&mut bytes);
    fs::write(&path, bytes).unwrap();
    assert!(assert_refused(Plain::load(&path, &device), ErrorKind::InvalidData).contains("format version 2"));
    Ok(())
}

#[test]
fn other_types_and_other_kinds_of_save_are_refused() -> Result<()> {
    let ((folder, tree), device) = (place(), Device::cpu());
    let (store, missing) = (folder.path().join("store"), folder.path().join("missing/save"));
    plain(&device, &[1])?.snapshot()?.save(&tree)?;
    Store::new(&device).snapshot()?.save(&store)?;
    let error = VersionedBTree::<(u32, i32), u32>::load(&tree, &device).unwrap_err();
    assert!(
        error.to_string().ends_with("maps uint32 to uint32, and not (uint32, int32) to uint32"),
        "{error}"
    );
    assert!(matches!(VersionedBTree::<u32, f32>::load(&tree, &device), Err(Error::InvalidInput(_))));
    assert_refused(Store::load(&tree, &device), ErrorKind::InvalidData);
    assert_refused(Store::load(folder.path(), &device), ErrorKind::InvalidData);
    assert_refused(Plain::load(&store, &device), ErrorKind::InvalidData);
    assert_refused(Plain::load(store.join("trees.arrow"), &device), ErrorKind::InvalidData);
    assert_refused(Plain::load(&missing, &device), ErrorKind::NotFound);
    assert_refused(Store::load(&missing, &device), ErrorKind::NotFound);
    assert_refused(plain(&device, &[1])?.snapshot()?.save(&missing), ErrorKind::NotFound);
    assert_refused(Store::new(&device).snapshot()?.save(&missing), ErrorKind::NotFound);
    Ok(())
}

#[test]
fn arrow_reads_a_tree_and_its_copy_is_not_ours() -> Result<()> {
    let ((folder, path), device) = (place(), Device::cpu());
    let (tree, copy) = (VersionedBTree::<(u32, i64), f32>::new(&device)?, folder.path().join("copy"));
    tree.insert(&Vec::from_iter((0..2000).map(|i| (i, -1))), &[0.5; 2000])?;
    tree.snapshot()?.save(&path)?;
    let reader = FileReader::try_new(File::open(&path).unwrap(), None).unwrap();
    let schema = reader.schema();
    let fields = schema.fields().iter().map(|field| format!("{} {}", field.name(), field.data_type()));
    assert_eq!(Vec::from_iter(fields), ["key0 UInt32", "key1 Int64", "value Float32"]);
    let (mut writer, mut keys) =
        (FileWriter::try_new(File::create(&copy).unwrap(), &schema).unwrap(), Vec::new());
    for batch in reader.map(Result::unwrap) {
        keys.extend_from_slice(batch.column(0).to_data().buffer::<u32>(0));
        writer.write(&batch).unwrap();
    }
    writer.finish().unwrap();
    assert_eq!(keys, counting(0..2000));
    assert_refused(VersionedBTree::<(u32, i64), f32>::load(&copy, &device), ErrorKind::InvalidData);
    assert_refused(tree.snapshot()?.save(&copy), ErrorKind::AlreadyExists);
    Ok(())
}

#[test]
fn a_save_destroys_only_its_own_kind() -> Result<()> {
    let ((folder, _), device) = (place(), Device::cpu());
    let at = |name: &str| folder.path().join(name);
    let (tree, store) = (plain(&device, &[1])?.snapshot()?, store_of(&device, &[("a", &[1])])?.snapshot()?);
    let users = ["notes", "photos/cat", "forest/trees.arrow", "store/notes", "store/a.arrow"];
    tree.save(at("tree")).and(store.save(at("store")))?;
    for name in users {
        fs::create_dir_all(at(name).parent().unwrap()).and_then(|()| fs::write(at(name), name)).unwrap();
    }
    for name in ["notes", "photos", "store", "store/trees.arrow"] {
        assert_refused(tree.save(at(name)), ErrorKind::AlreadyExists);
    }
    for name in ["notes", "photos", "forest", "tree", "."] {
        assert_refused(store.save(at(name)), ErrorKind::AlreadyExists);
    }
    store.save(at("store"))?;
    for name in users {
        assert_eq!(fs::read_to_string(at(name)).unwrap(), name);
    }
    assert_eq!(files_in(folder.path()), ["forest", "notes", "photos", "store", "tree"].map(at));
    Ok(())
}

#[test]
fn a_save_replaces_what_is_empty_or_cut() -> Result<()> {
    let ((folder, path), device) = (place(), Device::cpu());
    let (tree, store) = (plain(&device, &[1])?.snapshot()?, store_of(&device, &[("a", &[1])])?.snapshot()?);
    store.save(folder.path())?;
    tree.save(&path)?;
    for kept in [0, 500] {
        for file in [&path, &folder.path().join("trees.arrow")] {
            File::options().write(true).open(file).and_then(|file| file.set_len(kept)).unwrap();
        }
        tree.save(&path).and(store.save(folder.path()))?;
        assert_eq!(keys_of(&Plain::load(&path, &device)?)?, [1]);
        assert_eq!(keys_of(&Store::load(folder.path(), &device)?.tree("a")?)?, [1]);
        assert_eq!(files_in(folder.path()).len(), 3);
    }
    Ok(())
}

#[test]
fn a_save_follows_a_link_and_keeps_permissions() -> Result<()> {
    let ((folder, path), device) = (place(), Device::cpu());
    let link = folder.path().join("link");
    plain(&device, &[1])?.snapshot()?.save(&path)?;
    fs::set_permissions(&path, Permissions::from_mode(0o660)).and(symlink("save", &link)).unwrap();
    plain(&device, &[2])?.snapshot()?.save(&link)?;
    assert_eq!(keys_of(&Plain::load(&path, &device)?)?, [2]);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o660);
    Ok(())
}

#[test]
fn saves_and_loads_of_one_path_take_turns() -> Result<()> {
    let ((folder, path), device) = (place(), Device::cpu());
    let tree_path = folder.path().join("tree");
    let save_and_load = |round| {
        let store = Store::new(&device);
        play_round(&store, round, 2000)?;
        (0..10).try_for_each(|_| {
            store.snapshot()?.save(&path)?;
            store.tree::<u32, u32>("a")?.snapshot()?.save(&tree_path)?;
            assert!(round_of(&Store::load(&path, &device)?, 2000)? < 4);
            assert_eq!(Plain::load(&tree_path, &device)?.len()?, 2000);
            Ok::<_, Error>(())
        })
    };
    thread::scope(|scope| {
        let threads = [0, 1, 2, 3].map(|round| scope.spawn(move || save_and_load(round)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!((files_in(folder.path()).len(), files_in(&path).len()), (2, 3));
    Ok(())
}

const KILLED_PAIRS: usize = 20_000;

/// Saves two states in turn, and says when it starts and when each pair of saves has returned.
fn save_until_killed(folder: &Path) -> Result<()> {
    let store = Store::new(&Device::cpu());
    let snapshots =
        [0, 1].map(|round| play_round(&store, round, KILLED_PAIRS).and_then(|()| store.snapshot()));
    snapshots.into_iter().cycle().try_for_each(|snapshot| {
        eprintln!("saving");
        let snapshot = snapshot?;
        snapshot.save(folder.join("store"))?;
        snapshot.tree::<u32, u32>("a")?.save(folder.join("tree"))
    })
}

#[test]
fn a_killed_save_is_whole_or_absent() -> Result<()> {
    const FOLDER: &str = "LANEWORK_TEST_SAVE_UNTIL_KILLED";
    if let Some(folder) = std::env::var_os(FOLDER) {
        return save_until_killed(folder.as_ref());
    }
    let (device, mut random) = (Device::cpu(), fastrand::Rng::with_seed(1));
    for trial in 0..std::env::var("LANEWORK_KILLS").map_or(30, |count| count.parse().unwrap()) {
        let (folder, finished_saves) = (TempDir::new().unwrap(), trial % 3);
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "files::a_killed_save_is_whole_or_absent", "--nocapture"])
            .env(FOLDER, folder.path())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let last_line = lines.nth(finished_saves);
        thread::sleep(Duration::from_micros(random.u64(..1 << (8 + trial % 7))));
        child.kill().and(child.wait()).unwrap();
        assert_eq!(last_line.unwrap().unwrap(), "saving");

        let [store, tree] = ["store", "tree"].map(|name| folder.path().join(name));
        if finished_saves > 0 || store.exists() {
            round_of(&Store::load(&store, &device)?, KILLED_PAIRS)?;
        }
        if finished_saves > 0 || tree.exists() {
            assert_eq!(Plain::load(&tree, &device)?.len()?, KILLED_PAIRS as u64);
        }
        // The next saves clear away what was left.
        store_of(&device, &[("c", &[1])])?.snapshot()?.save(&store)?;
        plain(&device, &[1])?.snapshot()?.save(&tree)?;
        assert_eq!(files_in(&store).len(), 2);
        assert_eq!(files_in(folder.path()), [store, tree]);
    }
    Ok(())
}

#[test]
fn a_save_that_runs_out_of_disk_leaves_the_earlier_one() -> Result<()> {
    const PATH: &str = "LANEWORK_TEST_SAVE_TOO_MUCH";
    let device = Device::cpu();
    if let Some(path) = std::env::var_os(PATH) {
        let store = store_of(&device, &[("small", &[2]), ("large", &counting(0..700_000))])?;
        assert_refused(store.snapshot()?.save(path), ErrorKind::FileTooLarge);
        return Ok(());
    }
    let (folder, path) = place();
    store_of(&device, &[("a", &[1])])?.snapshot()?.save(&path)?;
    let before = files_in(&path);
    for target in [&path, &folder.path().join("new")] {
        // A limit on the size of files stands for a full disk.
        let child = Command::new("sh")
            .args(["-c", r#"trap '' XFSZ; ulimit -f 64; exec "$0" --exact "$1""#])
            .arg(std::env::current_exe().unwrap())
            .arg("files::a_save_that_runs_out_of_disk_leaves_the_earlier_one")
            .env(PATH, target)
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&child.stdout).contains("1 passed"), "{child:?}");
    }
    assert_eq!(keys_of(&Store::load(&path, &device)?.tree("a")?)?, [1]);
    assert_eq!((files_in(&path), files_in(folder.path())), (before, vec![path]));
    Ok(())
}
