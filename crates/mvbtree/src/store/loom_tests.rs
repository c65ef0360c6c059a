//! A store on the CPU back end. Threads switch at the host's locks, and each kernel runs in one step.

use std::sync::Arc;

use loom::thread::{self, JoinHandle};

use crate::{Device, Error, Result, Store, VersionedBTree};

const NAMES: [&str; 2] = ["first", "second"];

fn check(model: impl Fn() -> Result<()> + Send + Sync + 'static) {
    let (mut builder, model) = (loom::model::Builder::new(), Arc::new(model));
    builder.preemption_bound = Some(2);
    builder.max_branches = 100_000;
    builder.check(move || {
        let model = model.clone();
        spawn(move || model()).join().unwrap();
    });
}

/// The kernels need more stack than loom gives.
fn spawn(work: impl FnOnce() -> Result<()> + Send + 'static) -> JoinHandle<()> {
    thread::Builder::new().stack_size(1 << 16).spawn(move || work().unwrap()).unwrap()
}

/// A store of two trees, each of which has one counter.
#[derive(Clone)]
struct Counters {
    store: Store,
    trees: [VersionedBTree<u32, u32>; 2],
}

impl Counters {
    fn new() -> Result<Self> {
        let store = Store::with_memory_limit(&Device::cpu(), 1 << 16);
        let trees = [store.tree(NAMES[0])?, store.tree(NAMES[1])?];
        Ok(Self { store, trees })
    }

    fn read(&self, tree: usize) -> Result<u32> {
        Ok(self.trees[tree].get(&[0])?.to_vec()?[0].unwrap_or(0))
    }

    /// Adds one to both in a transaction, and then commits or undoes that.
    fn add_one(&self, commits: bool) -> Result<()> {
        let (transaction, next) = (self.store.begin()?, self.read(0)? + 1);
        self.trees.iter().try_for_each(|tree| tree.insert(&[0], &[next]))?;
        if commits { Ok(transaction.commit()) } else { transaction.undo() }
    }

    fn add_one_elsewhere(&self, commits: bool) -> JoinHandle<()> {
        let theirs = self.clone();
        spawn(move || theirs.add_one(commits))
    }
}

#[test]
fn a_snapshot_sees_all_of_a_transaction_or_none() {
    for commits in [true, false] {
        check(move || {
            let counters = Counters::new()?;
            let writer = counters.add_one_elsewhere(commits);
            let snapshot = counters.store.snapshot()?;
            let read = |name| Ok::<_, Error>(snapshot.tree::<u32, u32>(name)?.get(&[0])?.to_vec()?[0]);
            let first = read(NAMES[0])?;
            writer.join().unwrap();
            assert_eq!([read(NAMES[0])?, read(NAMES[1])?], [first; 2]);
            assert!(commits || first.is_none());
            Ok(())
        });
    }
}

#[test]
fn versions_do_not_fall_when_a_transaction_opens() {
    for is_of_store in [true, false] {
        check(move || {
            let counters = Counters::new()?;
            let store = counters.store.clone();
            let writer = spawn(move || store.transaction(|| Ok(())));
            let version = || match is_of_store {
                true => counters.store.snapshot().map(|view| view.version()),
                false => counters.trees[0].snapshot().map(|view| view.version()),
            };
            assert!(version()? <= version()?);
            writer.join().unwrap();
            Ok(())
        });
    }
}

#[test]
fn plain_reads_see_nothing_of_a_transaction_before_it_commits() {
    for commits in [true, false] {
        check(move || {
            let counters = Counters::new()?;
            let writer = counters.add_one_elsewhere(commits);
            // The transaction writes in this order too.
            let seen = [counters.read(0)?, counters.read(1)?];
            writer.join().unwrap();
            assert!(seen[0] <= seen[1] && seen[1] <= commits.into());
            assert_eq!([counters.read(0)?, counters.read(1)?], [u32::from(commits); 2]);
            Ok(())
        });
    }
}

#[test]
fn transactions_take_turns() {
    for commits in [true, false] {
        check(move || {
            let counters = Counters::new()?;
            let other = counters.add_one_elsewhere(commits);
            counters.add_one(true)?;
            other.join().unwrap();
            assert_eq!([counters.read(0)?, counters.read(1)?], [1 + u32::from(commits); 2]);
            Ok(())
        });
    }
}

#[test]
fn an_undo_spares_another_threads_write() {
    check(|| {
        let counters = Counters::new()?;
        let other = counters.add_one_elsewhere(false);
        counters.trees[1].insert(&[0], &[7])?;
        other.join().unwrap();
        assert_eq!([counters.read(0)?, counters.read(1)?], [0, 7]);
        Ok(())
    });
}

#[test]
fn a_snapshots_read_is_safe_from_pruning_and_merging() {
    check(|| {
        let tree = Store::with_memory_limit(&Device::cpu(), 1 << 16).tree::<u32, u32>("only")?;
        let keys = Vec::from_iter(0..20);
        tree.insert(&keys, &keys)?;
        let older = tree.snapshot()?;
        tree.insert(&keys, &[0; 20])?;
        let newer = tree.snapshot()?;
        tree.insert(&keys, &[1; 20])?;
        let asked = keys.clone();
        let reader = spawn(move || {
            assert!(older.get(&asked)?.to_vec()?.into_iter().eq(asked.into_iter().map(Some)));
            Ok(())
        });
        drop(newer);
        // This prunes. The erase then merges, unless the reader is in the way.
        assert!(tree.stats()?.old_versions <= 2);
        tree.erase(&keys)?;
        reader.join().unwrap();
        Ok(())
    });
}
