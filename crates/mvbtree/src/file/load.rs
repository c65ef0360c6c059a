//! Fills a tree from its file. Several threads read and check pieces, and the calling thread inserts them in ascending order.

use std::num::NonZero;
use std::path::Path;
use std::sync::mpsc::sync_channel;
use std::thread;

use arrow_array::RecordBatch;
use lanework_btree::raw::Tree;
use lanework_core::raw::{KeyType, Scalar};
use lanework_core::{Device, Error, Result};

use super::sealed::{Kind, Reader};
use super::{at, columns, damaged};
use crate::VersionedBTree;

/// So many read about as fast as the bus uploads.
const MOST_READERS: usize = 8;

/// A tree's file, whose footer has been checked.
pub(super) struct SavedTree<'a> {
    path: &'a Path,
    pub(super) reader: Reader,
    pub(super) types: (KeyType, Scalar),
}

impl<'a> SavedTree<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self> {
        let reader = Reader::open(path, Kind::Tree).map_err(at(path))?;
        let types = columns::types_of(reader.schema()).ok_or_else(|| damaged("its columns are not a tree's"));
        Ok(Self { path, types: types.map_err(at(path))?, reader })
    }

    pub(super) fn check_types(&self, wanted: (KeyType, Scalar)) -> Result<()> {
        if self.types == wanted {
            return Ok(());
        }
        let [own, wanted] = [self.types, wanted].map(|(key, value)| format!("{key} to {}", value.name()));
        Err(Error::InvalidInput(format!("the tree in {} maps {own}, and not {wanted}", self.path.display())))
    }

    pub(super) fn into_tree(self, device: &Device, limit: u64) -> Result<Tree> {
        let tree = Tree::with_own_pool::<VersionedBTree<u64, u64>>(self.types, device, limit)?;
        self.fill(&tree, &[]).map(|()| tree)
    }

    /// `tree` is empty and has the file's types. `neighbours` share its memory limit.
    pub(super) fn fill(&self, tree: &Tree, neighbours: &[Tree]) -> Result<()> {
        // `reserve` allows for leaves that are half full, and ascending batches fill them to five sixths.
        match tree.reserve(self.reader.rows() / 3 * 2) {
            Err(error) if !error.is_lack_of_room() => return Err(error),
            // The pairs may fit even so.
            _ => (),
        }
        self.for_each_piece(|piece| insert(piece, tree, neighbours))
    }

    fn for_each_piece(&self, mut take: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let count = self.reader.batches();
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_READERS).min(count);
        thread::scope(|scope| {
            let start_reader = |first: usize| {
                let (sender, pieces) = sync_channel(0);
                let read = move || {
                    // A send fails once the load has.
                    let _ =
                        (first..count).step_by(threads).try_for_each(|i| sender.send(self.reader.read(i)));
                };
                thread::Builder::new().spawn_scoped(scope, read).map(|_| pieces).map_err(at(self.path))
            };
            let readers = (0..threads).map(start_reader).collect::<Result<Vec<_>>>()?;
            readers.iter().cycle().take(count).try_for_each(|pieces| {
                take(pieces.recv().expect("reading doesn't panic").map_err(at(self.path))?)
            })
        })
    }
}

/// Inserts leave room in the leaves, which the tree that was saved may not have had. So at the memory limit, this packs the
/// trees and goes on in smaller steps.
fn insert(mut rest: RecordBatch, tree: &Tree, neighbours: &[Tree]) -> Result<()> {
    let mut step = rest.num_rows();
    while step > 0 {
        let (rows, kind) = (rest.slice(0, step), tree.types().0);
        match columns::with_pairs(&rows, kind, tree.device(), |keys, values| tree.write(keys, Some(values))) {
            Ok(()) => rest = rest.slice(step, rest.num_rows() - step),
            Err(Error::MemoryLimit { .. }) if step > 1 => {
                neighbours.iter().chain([tree]).try_for_each(Tree::compact)?;
                step /= 2;
            }
            Err(error) => return Err(error),
        }
        step = step.min(rest.num_rows());
    }
    Ok(())
}
