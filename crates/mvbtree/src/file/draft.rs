//! Where a save is written before it gets its name, and the locks by which saves take turns.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// A folder that is locked until this is dropped, or the process ends.
pub(super) struct LockedFolder {
    path: PathBuf,
    handle: File,
}

impl LockedFolder {
    /// Waits for `File::lock` or `File::lock_shared`.
    pub(super) fn open(path: &Path, lock: fn(&File) -> io::Result<()>) -> io::Result<Self> {
        let handle = File::open(path)?;
        loop {
            match lock(&handle) {
                Err(error) if error.kind() == ErrorKind::Interrupted => (),
                locked => return locked.map(|()| Self { path: path.to_owned(), handle }),
            }
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Makes its entries durable.
    pub(super) fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }

    fn still_has_its_name(&self) -> io::Result<bool> {
        let own = self.handle.metadata()?;
        match fs::symlink_metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            named => named.map(|named| (named.dev(), named.ino()) == (own.dev(), own.ino())),
        }
    }
}

impl Drop for LockedFolder {
    fn drop(&mut self) {
        // Closing isn't enough, as a child process may share the lock.
        let _ = self.handle.unlock();
    }
}

/// An empty folder beside a save's path, which is removed when dropped unless it was renamed. Its name follows from that path,
/// so the next save finds what a killed one left.
pub(super) struct Draft(LockedFolder);

impl Draft {
    pub(super) fn beside(target: &Path) -> io::Result<Self> {
        // A hash, as the target's name may be as long as a name can be.
        let hash = crc32fast::hash(target.file_name().unwrap_or_default().as_encoded_bytes());
        let path = target.with_file_name(format!(".lanework-{hash:08x}.saving"));
        loop {
            if let Err(error) = fs::create_dir(&path)
                && (error.kind() != ErrorKind::AlreadyExists
                    || fs::symlink_metadata(&path).is_ok_and(|found| !found.is_dir()))
            {
                return Err(error);
            }
            // Another save may have had it, and have renamed or removed it by now.
            let folder = match LockedFolder::open(&path, File::lock) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                folder => folder?,
            };
            if folder.still_has_its_name()? {
                fs::read_dir(&path)?.try_for_each(|left_over| fs::remove_file(left_over?.path()))?;
                return Ok(Self(folder));
            }
        }
    }

    pub(super) fn folder(&self) -> &LockedFolder {
        &self.0
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.0.still_has_its_name().unwrap_or(false) {
            let _ = fs::remove_dir_all(&self.0.path);
        }
    }
}

/// The absolute path with no links, so that a save replaces what a link leads to. Only its folder must exist.
pub(super) fn resolve(path: &Path) -> io::Result<PathBuf> {
    match fs::canonicalize(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
            let absolute = std::path::absolute(path)?;
            let (folder, name) = absolute.parent().zip(absolute.file_name()).ok_or(error)?;
            Ok(fs::canonicalize(folder)?.join(name))
        }
        resolved => resolved,
    }
}

/// A new file, with the permissions of `model` if that exists.
pub(super) fn create_like(path: &Path, model: &Path) -> io::Result<File> {
    let model = fs::metadata(model).ok();
    let mode = model.as_ref().map_or(0o666, MetadataExt::mode);
    let file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    if let Some(model) = model {
        // This gives back what the umask took. Some file systems have no permissions to set.
        let _ = file.set_permissions(model.permissions());
    }
    Ok(file)
}

/// `to` is absolute.
pub(super) fn rename_durably(from: &Path, to: &Path) -> io::Result<()> {
    let folder = File::open(to.parent().unwrap_or(to))?;
    fs::rename(from, to)?;
    folder.sync_all()
}
