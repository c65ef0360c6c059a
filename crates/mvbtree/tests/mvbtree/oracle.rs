//! What only a versioned tree adds to the interface that models use.

use std::any::Any;
use std::sync::Arc;

use lanework_core::{Device, Result};
use lanework_mvbtree::{Snapshot, Store, StoreSnapshot, VersionedBTree};

use crate::both_trees::keys::{KeySpace, TestKey};
use crate::both_trees::oracle::{Model, Page, Pair, Ranked, Readable, Tree, encode_found, readable, rows};
use crate::both_trees::values::{TestValue, encode};

/// A snapshot, and what it must show.
pub type Held = (Box<dyn Readable>, Model);

pub trait Versioned: Tree {
    fn snapshot(&self) -> Result<Box<dyn Readable>>;
    /// Its part of its store's snapshot.
    fn in_snapshot(&self, snapshot: &StoreSnapshot, name: &str) -> Result<Box<dyn Readable>>;
    fn restore(&self, snapshot: &dyn Readable) -> Result<()>;
    /// The added, changed and removed pairs, and the changed keys with their previous values.
    fn diff(&self, older: &dyn Readable, newer: &dyn Readable) -> Result<[Vec<Pair>; 4]>;
    /// Applies their difference to a tree of the same types.
    fn send_diff(&self, older: &dyn Readable, newer: &dyn Readable, replica: &dyn Versioned) -> Result<()>;
    /// An empty tree of the same types.
    fn new_like(&self, device: &Device) -> Result<Box<dyn Versioned>>;
}

pub fn tree_in<K: TestKey, V: TestValue>(
    store: &Store,
    name: &str,
    span: usize,
) -> Result<Box<dyn Versioned>> {
    Ok(Box::new(Ranked { typed: store.tree::<K, V>(name)?, space: Arc::new(KeySpace::new(span)) }))
}

readable!(Snapshot);

fn typed<T: 'static, K: 'static>(source: &dyn Readable) -> &T {
    &(source as &dyn Any).downcast_ref::<Ranked<T, K>>().expect("it has the tree's types").typed
}

impl<K: TestKey, V: TestValue> Versioned for Ranked<VersionedBTree<K, V>, K> {
    fn snapshot(&self) -> Result<Box<dyn Readable>> {
        Ok(Box::new(Ranked { typed: self.typed.snapshot()?, space: self.space.clone() }))
    }

    fn in_snapshot(&self, snapshot: &StoreSnapshot, name: &str) -> Result<Box<dyn Readable>> {
        Ok(Box::new(Ranked { typed: snapshot.tree::<K, V>(name)?, space: self.space.clone() }))
    }

    fn restore(&self, snapshot: &dyn Readable) -> Result<()> {
        self.typed.restore(typed::<_, K>(snapshot))
    }

    fn diff(&self, older: &dyn Readable, newer: &dyn Readable) -> Result<[Vec<Pair>; 4]> {
        let difference = self.typed.diff(typed::<_, K>(older), typed::<_, K>(newer))?;
        let changed = self.space.pairs(difference.changed().to_vec()?);
        let previous = changed.iter().zip(difference.previous_values().to_vec()?);
        let previous = previous.map(|(&(key, _), value)| (key, encode(value))).collect();
        let (added, removed) = (difference.added().to_vec()?, difference.removed().to_vec()?);
        Ok([self.space.pairs(added), changed, self.space.pairs(removed), previous])
    }

    fn send_diff(&self, older: &dyn Readable, newer: &dyn Readable, replica: &dyn Versioned) -> Result<()> {
        let difference = self.typed.diff(typed::<_, K>(older), typed::<_, K>(newer))?;
        typed::<VersionedBTree<K, V>, K>(replica).apply_diff(&difference)
    }

    fn new_like(&self, device: &Device) -> Result<Box<dyn Versioned>> {
        Ok(Box::new(Self { typed: VersionedBTree::new(device)?, space: self.space.clone() }))
    }
}

pub fn check_diff(tree: &dyn Versioned, (older, was): &Held, (newer, is): &Held) -> Result<()> {
    let only_in =
        |a, b: &Model| Vec::from_iter(rows(a, 0, usize::MAX).filter(|(key, _)| !b.contains_key(key)));
    let differing = |a, b: &Model| {
        Vec::from_iter(
            rows(a, 0, usize::MAX).filter(|(key, value)| b.get(key).is_some_and(|own| own != value)),
        )
    };
    let [added, changed, removed, previous] = tree.diff(&**older, &**newer)?;
    assert!(added == only_in(is, was), "added");
    assert!(removed == only_in(was, is), "removed");
    assert!(changed == differing(is, was), "changed");
    assert!(previous == differing(was, is), "previous values");
    Ok(())
}
