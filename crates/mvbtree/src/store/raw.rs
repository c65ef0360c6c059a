//! A store, for any types.

use std::sync::Arc;
use std::time::Duration;

use lanework_btree::raw::{Access, Domain, Tree};
use lanework_core::raw::{Call, KeyType, Scalar};
use lanework_core::sync::Mutex;
use lanework_core::{Device, Error, OwnedPass, Phase, Result};

use crate::version::RawSnapshot;
use crate::versions::Versions;
use crate::{VersionedBTree, undo};

/// How long a snapshot first waits for one tree while it keeps writers out of others.
const FIRST_TIMEOUT: Duration = Duration::from_millis(50);

/// A handle to a store, on one stream.
#[derive(Clone)]
pub struct RawStore {
    domain: Arc<Domain>,
    /// In the order of their numbers in the domain. None is ever removed.
    trees: Arc<Mutex<Vec<(String, Tree)>>>,
    device: Device,
}

/// All of a store's trees at one moment.
#[derive(Clone)]
pub struct RawStoreSnapshot {
    /// In the order in which they were made.
    pub(crate) trees: Vec<(String, RawSnapshot)>,
    pub(crate) version: u64,
    store: RawStore,
}

/// An open transaction. It is undone when it is dropped, unless it was committed.
pub struct RawTransaction {
    store: RawStore,
    /// Taken when it ends.
    turn: Option<OwnedPass>,
}

fn check_types(name: &str, tree: &Tree, (key, value): (KeyType, Scalar)) -> Result<()> {
    let (own_key, own_value) = tree.types();
    if (own_key, own_value) == (key, value) {
        return Ok(());
    }
    Err(Error::InvalidInput(format!(
        "the tree {name:?} maps {own_key} to {}, and not {key} to {}",
        own_value.name(),
        value.name()
    )))
}

/// Takes a pass to read each tree, or none if one takes longer than `timeout`.
///
/// A user's nested scopes may take the trees in another order than this, and wait for one that is held here. So this backs off:
/// it lets go of them all, and waits for the busy tree alone. Only a deadlock among the user's own scopes is then refused.
fn enter_all<'a, 'c>(
    trees: &'a [(String, Tree)],
    call: &'a Call<'c>,
    timeout: Duration,
) -> Result<Option<Vec<Access<'a, 'c>>>> {
    let mut passes = Vec::with_capacity(trees.len());
    for (_, tree) in trees {
        if passes.is_empty() {
            passes.push(tree.enter(call, Phase::Read)?);
        } else if let Some(pass) = tree.enter_to_read_within(call, timeout)? {
            passes.push(pass);
        } else {
            drop(passes);
            return tree.enter(call, Phase::Read).map(|_| None);
        }
    }
    Ok(Some(passes))
}

impl RawStore {
    /// An empty store, within a limit in bytes.
    pub fn new(device: &Device, limit: u64) -> Self {
        Self { domain: Domain::new(limit), trees: Arc::new(Mutex::new(Vec::new())), device: device.clone() }
    }

    /// The same store on another stream.
    pub fn on(&self, device: &Device) -> Result<Self> {
        self.device.check_same_memory(device)?;
        Ok(Self { device: device.clone(), ..self.clone() })
    }

    /// This handle's device and stream.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Its trees' names, in the order in which they were made.
    pub fn names(&self) -> Vec<String> {
        self.trees.lock().iter().map(|(name, _)| name.clone()).collect()
    }

    /// The tree of this name, if there is one.
    pub fn find(&self, name: &str) -> Result<Option<Tree>> {
        self.trees
            .lock()
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, tree)| tree.on(&self.device))
            .transpose()
    }

    /// The tree of this name, which is made if there is none.
    pub fn tree(&self, name: &str, types: (KeyType, Scalar)) -> Result<Tree> {
        let tree = self.find(name)?.map_or_else(|| self.add(name, types), Ok)?;
        check_types(name, &tree, types).map(|()| tree)
    }

    fn add(&self, name: &str, types: (KeyType, Scalar)) -> Result<Tree> {
        self.domain.recover_room(&self.device)?;
        let turn = self.domain.share_turn()?;
        let mut trees = self.trees.lock();
        if let Some((_, tree)) = trees.iter().find(|(own, _)| own == name) {
            return tree.on(&self.device);
        }
        // SAFETY: this is the next number, and a transaction that is open is this thread's.
        unsafe {
            let tree = Tree::in_domain::<VersionedBTree<u64, u64>>(
                types,
                &self.device,
                (self.domain.clone(), trees.len()),
            )?;
            if turn.is_none() {
                self.domain.open([RawSnapshot::take(&tree)?.detach()]);
            }
            trees.push((name.to_owned(), tree.clone()));
            Ok(tree)
        }
    }

    fn all_trees(&self) -> Result<Vec<(String, Tree)>> {
        self.trees.lock().iter().map(|(name, tree)| Ok((name.clone(), tree.on(&self.device)?))).collect()
    }

    /// The present or, while a transaction is open, the moment before it.
    pub fn snapshot(&self) -> Result<RawStoreSnapshot> {
        self.snapshot_and_then(|_| {})
    }

    /// A new snapshot goes to `then` before any later one is taken.
    fn snapshot_and_then(&self, then: impl FnOnce(&RawStoreSnapshot)) -> Result<RawStoreSnapshot> {
        let call = Call::new(&self.device, "Store::snapshot")?;
        let mut timeout = FIRST_TIMEOUT;
        loop {
            if let Some(committed) = self.before_transaction()? {
                return Ok(committed);
            }
            let trees = self.all_trees()?;
            let Some(passes) = enter_all(&trees, &call, timeout)? else {
                timeout *= 2;
                continue;
            };
            // While this waited, a transaction may have begun, or one may have written a tree that is new.
            let has_new_tree = self.trees.lock().len() != trees.len();
            let mut clock = self.domain.clock();
            if has_new_tree || self.domain.before().is_some() {
                continue;
            }
            let version = trees.iter().try_fold(*clock, |least, (_, tree)| {
                Ok::<_, Error>(Versions::of(tree).next_version(&self.device)?.max(least))
            })?;
            *clock = version + 1;
            let snapshots = trees.iter().zip(&passes).map(|((name, tree), access)| {
                Ok((name.clone(), RawSnapshot::take_numbered(tree, access, version)?))
            });
            let taken =
                RawStoreSnapshot { trees: snapshots.collect::<Result<_>>()?, version, store: self.clone() };
            then(&taken);
            return Ok(taken);
        }
    }

    fn before_transaction(&self) -> Result<Option<RawStoreSnapshot>> {
        let Some(before) = self.domain.before() else { return Ok(None) };
        let trees = self.all_trees()?.into_iter().zip(before);
        let trees = Vec::from_iter(
            trees.map(|((name, tree), before)| (name, RawSnapshot::attach(&*before.snapshot, &tree))),
        );
        let version = trees.first().map_or_else(|| *self.domain.clock(), |(_, snapshot)| snapshot.number());
        Ok(Some(RawStoreSnapshot { trees, version, store: self.clone() }))
    }

    /// Waits for other writers, and opens a transaction on this thread.
    pub fn begin(&self) -> Result<RawTransaction> {
        let (turn, call) = (self.domain.take_turn()?, Call::new(&self.device, "Store::transaction")?);
        // SAFETY: this thread has the turn, and keeps it until the transaction has closed.
        unsafe {
            self.domain.recover_room_with_turn(&self.device)?;
            self.all_trees()?.iter().try_for_each(|(_, tree)| tree.prepare_for_transaction(&call))?;
            // Others get this snapshot from now on, so none of them may have got a later one.
            self.snapshot_and_then(|before| {
                self.domain.open(before.trees.iter().map(|(_, own)| own.clone().detach()))
            })?;
        }
        Ok(RawTransaction { store: self.clone(), turn: Some(turn) })
    }

    /// Returns every tree to a snapshot, and empties those that were made since. It is a transaction, or part of this thread's.
    pub fn restore(&self, snapshot: &RawStoreSnapshot) -> Result<()> {
        if !Arc::ptr_eq(&self.domain, &snapshot.store.domain) {
            return Err(Error::InvalidInput("a store can't be restored to a snapshot of another".into()));
        }
        let transaction = (!self.domain.is_own_turn()).then(|| self.begin()).transpose()?;
        for (number, (_, tree)) in self.all_trees()?.iter().enumerate() {
            snapshot
                .trees
                .get(number)
                .map_or_else(|| tree.clear(), |(_, earlier)| undo::restore(tree, earlier))?;
        }
        transaction.into_iter().for_each(RawTransaction::commit);
        Ok(())
    }
}

impl RawStoreSnapshot {
    /// Its trees' names and snapshots, in the order in which they were made.
    pub fn trees(&self) -> &[(String, RawSnapshot)] {
        &self.trees
    }

    /// Its version.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The same snapshot on another stream.
    pub fn on(&self, device: &Device) -> Result<Self> {
        let trees = self.trees.iter().map(|(name, snapshot)| Ok((name.clone(), snapshot.on(device)?)));
        Ok(Self {
            trees: trees.collect::<Result<_>>()?,
            version: self.version,
            store: self.store.on(device)?,
        })
    }

    pub(crate) fn tree(&self, name: &str, types: (KeyType, Scalar)) -> Result<RawSnapshot> {
        let Some((_, snapshot)) = self.trees.iter().find(|(own, _)| own == name) else {
            return Err(Error::InvalidInput(format!("the snapshot has no tree {name:?}")));
        };
        check_types(name, &snapshot.tree, types).map(|()| snapshot.clone())
    }
}

impl RawTransaction {
    /// Shows its writes to all threads at once.
    pub fn commit(mut self) {
        // SAFETY: it is this thread's, and with no turn it isn't undone.
        unsafe { self.store.domain.close() };
        self.turn = None;
    }

    /// Undoes its writes. If that fails, the store goes on showing what was before it, and refuses all writes.
    pub fn undo(mut self) -> Result<()> {
        self.undo_if_open()
    }

    fn undo_if_open(&mut self) -> Result<()> {
        let Some(turn) = self.turn.take() else { return Ok(()) };
        let undo_all = || {
            let call = Call::new(&self.store.device, "Transaction::undo")?;
            let trees =
                self.store.all_trees()?.into_iter().zip(self.store.domain.before().unwrap_or_default());
            for ((_, tree), before) in trees.filter(|(_, before)| before.may_have_changed) {
                let snapshot = RawSnapshot::attach(&*before.snapshot, &tree);
                // SAFETY: the pass is exclusive, and no leaves merge in a transaction.
                unsafe { undo::undo(&tree.enter(&call, Phase::Exclusive)?, &snapshot) }?;
            }
            Ok(())
        };
        let outcome = undo_all();
        // SAFETY: it is this thread's, which has the turn, and it is never undone again.
        unsafe { if outcome.is_ok() { self.store.domain.close() } else { self.store.domain.abandon() } };
        drop(turn);
        outcome
    }
}

impl Drop for RawTransaction {
    fn drop(&mut self) {
        let _ = self.undo_if_open();
    }
}
