//! Files that are damaged, forged, or not what a load asks for.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::FileWriter;
use lanework_core::{Device, Error, Result};
use lanework_mvbtree::{Store, VersionedBTree};
use lanework_testing::counting;

use super::types::{fill, number, string, wide};
use super::{Plain, assert_refused, files_in, place, plain, store_of};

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
