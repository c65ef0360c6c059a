//! Small transactions over large trees.

use anyhow::Result;
use lanework_mvbtree::Store;

use crate::everyday::{Batch, Draw, Keys, Scale};
use crate::measure::Figure;

/// Times a whole transaction, from its start to its commit or its undoing.
pub fn write_three_trees(at: &Scale, commits: bool) -> Result<Figure> {
    let (device, built, len) = (at.timer.device, at.tree / 4, at.batch(1 << 12));
    let (store, first) = (Store::new(device), Batch::new(device, Draw::in_order(Keys::Random, 0), built)?);
    let mut trees = Vec::new();
    for name in ["first", "second", "third"] {
        let tree = store.tree::<u64, u64>(name)?;
        tree.insert(&first.keys, &first.values)?;
        tree.reserve((at.timer.calls() * len) as u64)?;
        trees.push(tree);
    }
    let mut added = 0;
    let seconds = at.timer.median(|| {
        let batch = Batch::new(device, Draw::in_order(Keys::Random, built + added), len)?;
        added += len;
        let write = || {
            let transaction = store.begin()?;
            trees.iter().try_for_each(|tree| tree.insert(&batch.keys, &batch.values))?;
            if commits {
                transaction.commit()
            } else {
                transaction.undo()?
            }
            Ok(())
        };
        Ok(at.timer.once(write)?.0)
    })?;
    let written = Batch::new(device, Draw::in_order(Keys::Random, built), added)?;
    for tree in &trees {
        first.check_found(&tree.get(&first.keys)?)?;
        let found = tree.get(&written.keys)?;
        if commits { written.check_found(&found) } else { written.check_missing(&found) }?;
    }
    Ok(Figure::microseconds(seconds))
}
