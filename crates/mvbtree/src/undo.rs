//! Going back: undoing writes that failed, which needs no memory, and restoring a snapshot, which is a write like any other.

use lanework_btree::raw::{Access, Tree};
use lanework_core::raw::{Column, RawKeys};
use lanework_core::{Error, Result};

use crate::version::RawSnapshot;
use crate::{diff, versions};

/// # Safety
/// The pass is exclusive and the snapshot's tree's. No leaves have merged since the snapshot.
pub(crate) unsafe fn undo(access: &Access<'_, '_>, snapshot: &RawSnapshot) -> Result<()> {
    let (undo, most_versions, tree) =
        (versions::functions(access).undo.unwrap(), access.bounds().versions, access.raw_ref());
    // SAFETY: the caller's promise is passed on.
    unsafe {
        access
            .call
            .run(|queue| undo(queue, tree.as_ptr(), &access.begin_undo(), snapshot.number(), most_versions))
    }
}

/// Runs `writes`, which also get the tree as it was, as a whole or not at all.
fn all_or_nothing(
    tree: &Tree,
    name: &'static str,
    writes: impl Fn(&Access<'_, '_>, &RawSnapshot) -> Result<()>,
) -> Result<()> {
    if tree.history().is_none() {
        return Err(Error::InvalidInput(format!("`{name}` needs a tree with versions")));
    }
    tree.write_undoably(name, |access| {
        let before = RawSnapshot::take_under(tree, access)?;
        // SAFETY: the pass is exclusive, and lets no leaves merge.
        writes(access, &before).or_else(|error| unsafe { undo(access, &before) }.and(Err(error)))
    })
}

fn write_changes(
    access: &Access<'_, '_>,
    erased: RawKeys<'_>,
    inserts: &[(RawKeys<'_>, Column<'_>)],
) -> Result<()> {
    access.write(erased, None)?;
    inserts.iter().try_for_each(|&(keys, values)| access.write(keys, Some(values)))
}

/// Erases some keys and then inserts some pairs, as a whole or not at all.
pub fn apply_changes(tree: &Tree, erased: RawKeys<'_>, inserts: &[(RawKeys<'_>, Column<'_>)]) -> Result<()> {
    all_or_nothing(tree, "VersionedBTree::apply_diff", |access, _| write_changes(access, erased, inserts))
}

/// Returns a tree to one of its snapshots, likewise.
pub fn restore(tree: &Tree, snapshot: &RawSnapshot) -> Result<()> {
    if !snapshot.tree.is(tree) {
        return Err(Error::InvalidInput("a tree can't be restored to a snapshot of another".into()));
    }
    all_or_nothing(tree, "VersionedBTree::restore", |access, now| {
        // SAFETY: the pass is this tree's, and exclusive.
        let since = unsafe { diff::compare(tree, access, snapshot, now) }?;
        let inserts = [
            (since.removed.0.keys(), since.removed.1.column()),
            (since.changed.0.keys(), since.previous_values.column()),
        ];
        write_changes(access, since.added.0.keys(), &inserts)
    })
}
