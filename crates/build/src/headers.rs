//! Finding headers.

use std::path::{Path, PathBuf};
use std::{fs, io};

fn is_header(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["h", "hh", "hpp", "hxx", "cuh", "inl"].iter().any(|known| extension == *known)
    })
}

pub(crate) fn in_folder(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| is_header(path))
}

/// For a crate's `HEADERS`, writes a Rust slice with the name and text of each header in the folders' `lanework`.
pub(crate) fn list(folders: &[PathBuf], out: &Path) -> io::Result<()> {
    let mut entries = Vec::new();
    for folder in folders.iter().filter(|folder| folder.join("lanework").is_dir()) {
        add(&folder.join("lanework"), "lanework", &mut entries)?;
    }
    entries.sort();
    fs::write(out, format!("&[{}]", entries.join(",\n")))
}

fn add(path: &Path, name: &str, entries: &mut Vec<String>) -> io::Result<()> {
    if path.is_dir() {
        for child in path.read_dir()? {
            let child = child?;
            add(&child.path(), &format!("{name}/{}", child.file_name().display()), entries)?;
        }
    } else if is_header(path) {
        entries.push(format!("({name:?}, include_str!({path:?}))"));
    }
    Ok(())
}
