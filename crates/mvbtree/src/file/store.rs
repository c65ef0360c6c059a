//! A store's save is a folder, with a file for each tree and a catalog.
//!
//! A later save writes its trees under new names, and takes effect when its catalog is renamed over the earlier one. Only then
//! are the earlier trees removed. A save locks the folder, and a load shares that lock.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use lanework_core::{Device, Result};

use super::catalog::{self, Entry};
use super::draft::{self, Draft, LockedFolder};
use super::load::SavedTree;
use super::sealed::{self, Kind};
use super::{at, damaged, invalid, occupied, save};
use crate::store::raw::{RawStore, RawStoreSnapshot};

pub(super) fn save(snapshot: &RawStoreSnapshot, path: &Path) -> Result<()> {
    let target = draft::resolve(path).map_err(at(path))?;
    if !target.exists() {
        let draft = Draft::beside(&target).map_err(at(path))?;
        // The draft may have had to wait for another first save.
        if !target.exists() {
            write_into(draft.folder(), snapshot, path)?;
            return draft::rename_durably(draft.folder().path(), &target).map_err(at(path));
        }
    }
    let folder = lock_to_replace(&target).map_err(at(path))?;
    // What can't be removed does no harm, and the next save tries again.
    let _ = remove_unlisted(&folder);
    let written = write_into(&folder, snapshot, path);
    let _ = remove_unlisted(&folder);
    written
}

/// Fails unless the folder has a catalog, or nothing but what a killed save left.
fn lock_to_replace(path: &Path) -> io::Result<LockedFolder> {
    if !path.is_dir() {
        return Err(occupied(Kind::Store));
    }
    let (folder, catalog) = (LockedFolder::open(path, File::lock)?, path.join(catalog::FILE_NAME));
    if catalog.exists() {
        sealed::check_replaceable(&catalog, Kind::Store)?;
    } else if file_names(&folder)?.iter().any(|name| catalog::generation_of(name).is_none()) {
        return Err(occupied(Kind::Store));
    }
    Ok(folder)
}

/// Errors name `path`.
fn write_into(folder: &LockedFolder, snapshot: &RawStoreSnapshot, path: &Path) -> Result<()> {
    let last =
        file_names(folder).map_err(at(path))?.iter().filter_map(|name| catalog::generation_of(name)).max();
    let (generation, catalog) = (last.unwrap_or(0).wrapping_add(1), folder.path().join(catalog::FILE_NAME));
    let create = |name: &str| draft::create_like(&folder.path().join(name), &catalog).map_err(at(path));
    let mut entries = Vec::new();
    for (name, tree) in snapshot.trees() {
        let file = catalog::file_name(name, generation, entries.len());
        entries.push(Entry { name: name.clone(), seal: save::write_tree(tree, create(&file)?, path)?, file });
    }
    // It is named as a tree's file is, so that it too is removed if this save goes no further.
    let new_catalog = catalog::file_name("trees", generation, entries.len());
    catalog::write(create(&new_catalog)?, &entries)
        .and_then(|()| folder.sync())
        .and_then(|()| draft::rename_durably(&folder.path().join(new_catalog), &catalog))
        .map_err(at(path))
}

/// Removes the files of saves that were replaced, or that never took effect.
fn remove_unlisted(folder: &LockedFolder) -> io::Result<()> {
    let listed: HashSet<_> = match catalog::read(&folder.path().join(catalog::FILE_NAME)) {
        Err(error) if error.kind() == ErrorKind::NotFound => HashSet::new(),
        entries => entries?.into_iter().map(|entry| entry.file).collect(),
    };
    // A save may have been killed before its catalog's name was durable.
    folder.sync()?;
    (file_names(folder)?.iter())
        .filter(|name| catalog::generation_of(name).is_some() && !listed.contains(*name))
        .try_for_each(|name| fs::remove_file(folder.path().join(name)))
}

fn file_names(folder: &LockedFolder) -> io::Result<Vec<String>> {
    fs::read_dir(folder.path())?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

pub(super) fn load(path: &Path, device: &Device, limit: u64) -> Result<RawStore> {
    if !fs::metadata(path).map_err(at(path))?.is_dir() {
        return Err(at(path)(invalid("it is not a folder, so it is not a save of a store")));
    }
    // Without the lock, as on a file system that has none, a save beside this load can at worst make it fail.
    let _shared = LockedFolder::open(path, File::lock_shared).ok();
    let member = |name: &str| match path.join(name) {
        member if member.try_exists().map_err(at(&member))? => Ok(member),
        _ => Err(at(path)(invalid(format!("it has no {name}, so it is not a whole save of a store")))),
    };
    let (catalog, store, mut trees) = (member(catalog::FILE_NAME)?, RawStore::new(device, limit), Vec::new());
    for entry in catalog::read(&catalog).map_err(at(&catalog))? {
        let file = member(&entry.file)?;
        let saved = SavedTree::open(&file)?;
        if saved.reader.seal() != entry.seal {
            return Err(at(&file)(damaged(format!("this is not the file of its tree {:?}", entry.name))));
        }
        let tree = store.tree(&entry.name, saved.types)?;
        saved.fill(&tree, &trees)?;
        trees.push(tree);
    }
    Ok(store)
}
