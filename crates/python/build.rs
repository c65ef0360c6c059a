//! Gathers the structures' headers for the wheel.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    pyo3_build_config::add_extension_module_link_args();

    let gathered = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("include");
    if gathered.exists() {
        fs::remove_dir_all(&gathered)?;
    }
    let lists =
        ["MVBTREE", "CUCKOO", "SKIPLIST"].map(|name| env::var_os(format!("DEP_LANEWORK_{name}_INCLUDE")));
    for folder in lists.iter().flatten().flat_map(env::split_paths) {
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in walkdir::WalkDir::new(&folder) {
            let entry = entry?;
            let copy = gathered.join(entry.path().strip_prefix(&folder).map_err(io::Error::other)?);
            if entry.file_type().is_dir() {
                fs::create_dir_all(copy)
            } else {
                fs::copy(entry.path(), copy).map(drop)
            }?;
        }
    }
    Ok(())
}
