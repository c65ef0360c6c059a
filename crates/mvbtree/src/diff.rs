use lanework_btree::raw::{Access, PointInTime, Tree, unpack};
use lanework_core::raw::{Call, Column, OwnedColumn, OwnedKeys};
use lanework_core::{Buffer, Error, OrderedKey, Pairs, Phase, Result, Value};

use crate::ffi::lw_difference;
use crate::version::RawSnapshot;
use crate::{undo, versions};

/// What differs between two snapshots, each list in key order. Values are compared bit for bit.
#[derive(Debug)]
pub struct Difference<K, V> {
    added: Pairs<K, V>,
    changed: Pairs<K, V>,
    previous_values: Buffer<V>,
    removed: Pairs<K, V>,
}

impl<K: OrderedKey, V: Value> Difference<K, V> {
    /// The pairs whose keys only the newer snapshot has.
    pub fn added(&self) -> &Pairs<K, V> {
        &self.added
    }

    /// The keys that both have with different values, and their newer values.
    pub fn changed(&self) -> &Pairs<K, V> {
        &self.changed
    }

    /// The older values of the changed keys.
    pub fn previous_values(&self) -> &Buffer<V> {
        &self.previous_values
    }

    /// The pairs whose keys only the older snapshot has.
    pub fn removed(&self) -> &Pairs<K, V> {
        &self.removed
    }

    pub(crate) fn apply_to(&self, tree: &Tree) -> Result<()> {
        let inserts =
            [&self.added, &self.changed].map(|pairs| (K::untyped(pairs.keys()), Column::of(pairs.values())));
        undo::apply_changes(tree, K::untyped(self.removed.keys()), &inserts)
    }

    pub(crate) fn new(raw: RawDifference) -> Self {
        let pairs = |(keys, values): (OwnedKeys, OwnedColumn)| Pairs::new(K::typed(keys), values.typed());
        let previous_values = raw.previous_values.typed();
        Self {
            added: pairs(raw.added),
            changed: pairs(raw.changed),
            previous_values,
            removed: pairs(raw.removed),
        }
    }
}

/// The same for any types.
#[allow(missing_docs)]
pub struct RawDifference {
    pub added: (OwnedKeys, OwnedColumn),
    pub changed: (OwnedKeys, OwnedColumn),
    pub previous_values: OwnedColumn,
    pub removed: (OwnedKeys, OwnedColumn),
}

/// What differs between two of a tree's snapshots.
pub fn between(tree: &Tree, older: &RawSnapshot, newer: &RawSnapshot) -> Result<RawDifference> {
    let call = Call::new(tree.device(), "VersionedBTree::diff")?;
    // SAFETY: it is that tree's pass.
    unsafe { compare(tree, &tree.enter(&call, Phase::Read)?, older, newer) }
}

/// # Safety
/// The pass is this tree's, and keeps other writers out.
pub(crate) unsafe fn compare(
    tree: &Tree,
    access: &Access<'_, '_>,
    older: &RawSnapshot,
    newer: &RawSnapshot,
) -> Result<RawDifference> {
    if !older.tree.is(tree) || !newer.tree.is(tree) {
        return Err(Error::InvalidInput("a snapshot of another tree can't be compared".into()));
    }
    let (first, second) = (older.version.number(), newer.version.number());
    if first > second {
        return Err(Error::InvalidInput(format!(
            "the older snapshot comes first, but version {first} follows {second}"
        )));
    }
    let (call, (key, value)) = (access.call, tree.types());
    let (moment, most_versions, words) = (newer.moment(access)?, access.bounds().versions, access.raw_ref());
    let (diff, mut raw) = (versions::functions(access).diff.unwrap(), lw_difference::default());
    // SAFETY: both snapshots are this tree's and are held, and the call fills the columns taken here.
    unsafe {
        call.run(|queue| {
            diff(
                queue,
                words.as_ptr(),
                most_versions,
                first,
                moment.words.as_ptr().cast(),
                &key.order(),
                &mut raw,
            )
        })?;
        let lw_difference { added, changed, removed } = raw;
        let column = |address, count| OwnedColumn::adopt(call, value, address, count as usize);
        let pairs = |keys, values, count| {
            let keys = unpack(call, key, call.adopt(keys, count as usize * key.bytes()), std::ptr::null())?;
            Ok::<_, Error>((keys, column(values, count)))
        };
        Ok(RawDifference {
            added: pairs(added.keys, added.new_values, added.count)?,
            changed: pairs(changed.keys, changed.new_values, changed.count)?,
            previous_values: column(changed.old_values, changed.count),
            removed: pairs(removed.keys, removed.old_values, removed.count)?,
        })
    }
}
