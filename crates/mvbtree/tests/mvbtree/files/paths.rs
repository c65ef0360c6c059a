//! What a save does to its path, also if it is killed or fills the disk.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use lanework_core::{Device, Error, Result};
use lanework_mvbtree::Store;
use lanework_testing::counting;
use tempfile::TempDir;

use super::{Plain, assert_refused, files_in, keys_of, place, plain, play_round, round_of, store_of};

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
            .args(["--exact", "files::paths::a_killed_save_is_whole_or_absent", "--nocapture"])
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
            .arg("files::paths::a_save_that_runs_out_of_disk_leaves_the_earlier_one")
            .env(PATH, target)
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&child.stdout).contains("1 passed"), "{child:?}");
    }
    assert_eq!(keys_of(&Store::load(&path, &device)?.tree("a")?)?, [1]);
    assert_eq!((files_in(&path), files_in(folder.path())), (before, vec![path]));
    Ok(())
}
