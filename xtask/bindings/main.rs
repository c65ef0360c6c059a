//! The Rust declarations of each component's `abi.h`. They are committed, so that users need no libclang.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use bindgen::callbacks::{DeriveInfo, ParseCallbacks};

/// Each component, where its bindings go, and the types that they take from others.
const COMPONENTS: [(&str, &str, &str); 14] = [
    ("core", "raw/ffi.rs", ""),
    ("slab", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("epoch", "ffi.rs", "use lanework_core::raw::ffi::*;\nuse lanework_slab::ffi::lw_pool;"),
    ("btree", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("mvbtree", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("hash", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("cuckoo", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("relational", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("rows", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("select", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("shards", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("skiplist", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("vector", "ffi.rs", "use lanework_core::raw::ffi::*;"),
    ("bench", "ffi.rs", "use lanework_core::raw::ffi::*;"),
];

/// The structures that hold pointers, and so are not plain data.
const WITH_POINTERS: [&str; 11] = [
    "_queue",
    "_function",
    "_functions",
    "_batch",
    "_answers",
    "_mix",
    "_editor",
    "_target",
    "_write",
    "_rows",
    "_difference",
];

#[derive(Debug)]
struct PlainData;

impl ParseCallbacks for PlainData {
    fn add_derives(&self, info: &DeriveInfo<'_>) -> Vec<String> {
        let is_plain =
            info.name.starts_with("lw_") && !WITH_POINTERS.iter().any(|suffix| info.name.ends_with(suffix));
        ["bytemuck::Pod", "bytemuck::Zeroable"].iter().filter(|_| is_plain).map(ToString::to_string).collect()
    }

    fn blocklisted_type_implements_trait(
        &self,
        _: &str,
        _: bindgen::callbacks::DeriveTrait,
    ) -> Option<bindgen::callbacks::ImplementsTrait> {
        Some(bindgen::callbacks::ImplementsTrait::Yes)
    }
}

fn main() -> Result<()> {
    let only_check = env::args().any(|argument| argument == "--check");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize()?;
    let mut includes = Vec::new();
    for component in root.join("cuda").read_dir()? {
        includes.push(format!("-I{}", component?.path().join("include").display()));
    }
    let found = std::panic::catch_unwind(bindgen::clang_version).is_ok();
    ensure!(found || !only_check, "checking the bindings needs libclang: install it, or set LIBCLANG_PATH");
    if !found {
        eprintln!("libclang was not found, so the committed bindings are used as they are.");
        return Ok(());
    }
    for (component, file, imports) in COMPONENTS {
        let header = root.join(format!("cuda/{component}/include/lanework/{component}/abi.h"));
        let generated = bindgen::builder()
            .header(header.to_string_lossy())
            .clang_args(&includes)
            .allowlist_file(format!(".*/lanework/{component}/abi.h"))
            .allowlist_recursively(false)
            .disable_header_comment()
            .raw_line(format!("// Generated from {component}/abi.h by `cargo xtask bindings`. Don't edit."))
            .raw_line(format!("#![allow(clippy::undocumented_unsafe_blocks)]\n{imports}").trim_end())
            .derive_default(true)
            .layout_tests(false)
            .parse_callbacks(Box::new(PlainData))
            .rustfmt_configuration_file(Some(root.join(".rustfmt.toml")))
            .generate()
            .with_context(|| format!("couldn't read {}", header.display()))?
            .to_string();
        let path = root.join("crates").join(component).join("src").join(file);
        if fs::read_to_string(&path).ok().as_ref() != Some(&generated) {
            ensure!(!only_check, "{} is out of date: run `cargo xtask bindings`", path.display());
            fs::write(path, generated)?;
        }
    }
    Ok(())
}
