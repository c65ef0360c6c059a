//! Compiles CUDA C++ from a build script, for both of Lanework's back ends.
//!
//! Each source is compiled by the host's C++ compiler for the CPU. If Lanework's `cuda` feature is on, nvcc also
//! compiles it for the GPU, so your crate needs no feature of its own. The headers of the Lanework crates that it depends
//! on are on the include path.
//!
//! ```no_run
//! lanework_build::Library::new("my_kernels").source("src/kernels.cu").build();
//! ```
//!
//! | variable | meaning |
//! |---|---|
//! | `NVCC`, `CUDA_HOME`, `CUDA_PATH` | where nvcc is, before `PATH` and `/usr/local/cuda` are searched |
//! | `CUDAARCHS`, `CUDA_COMPUTE_CAP` | the architectures, such as `80;90` or `8.6` |
//! | `DOCS_RS` | compile nothing |

mod architectures;
mod headers;
mod toolkit;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[doc(hidden)]
pub use toolkit::Toolkit;

/// A static library for each back end.
#[derive(Debug)]
#[must_use]
pub struct Library {
    name: String,
    headers: Vec<PathBuf>,
    sources: Vec<PathBuf>,
    for_hopper: Vec<PathBuf>,
}

impl Library {
    /// Starts a library with no sources.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), headers: Vec::new(), sources: Vec::new(), for_hopper: Vec::new() }
    }

    /// Adds a folder of headers to the include path. A change in it, or in a header beside a source, rebuilds the library.
    pub fn headers(mut self, folder: impl AsRef<Path>) -> Self {
        self.headers.push(in_crate(folder.as_ref()));
        self
    }

    /// Adds a `.cu` file.
    pub fn source(mut self, file: impl AsRef<Path>) -> Self {
        self.sources.push(in_crate(file.as_ref()));
        self
    }

    /// Adds a `.cu` file whose code for architecture 9.0 may use the instructions of `sm_90a`, such as `wgmma`. The macro
    /// `__CUDA_ARCH_FEAT_SM90_ALL` says where it can.
    pub fn hopper_source(mut self, file: impl AsRef<Path>) -> Self {
        self.for_hopper.push(in_crate(file.as_ref()));
        self.source(file)
    }

    /// Compiles the library and tells Cargo to link it. On failure, fails the build with the reason.
    pub fn build(self) {
        if let Err(reason) = self.try_build() {
            for line in reason.lines() {
                println!("cargo::error={line}");
            }
        }
    }

    fn try_build(mut self) -> Result<(), String> {
        self.headers.extend(inherited("INCLUDE").iter().flat_map(env::split_paths));
        // A structure's code must be there for every device that the core can open.
        let is_core = env::var("CARGO_MANIFEST_LINKS").is_ok_and(|links| links == "lanework_core");
        let has_cuda =
            !inherited("CUDA").is_empty() || (is_core && env::var_os("CARGO_FEATURE_CUDA").is_some());
        if has_cuda {
            println!("cargo::metadata=cuda=1");
        }
        if !is_core && inherited("INCLUDE").is_empty() {
            return Err("these kernels need Lanework's headers, which only a direct dependency passes on.\n\
                Add a structure's crate, or lanework-tile, to [dependencies]."
                .into());
        }
        println!("cargo::rustc-env=LANEWORK_SYMBOL_PREFIX={}", symbol_prefix());
        self.headers.sort();
        self.headers.dedup();
        let include = env::join_paths(&self.headers).map_err(|error| error.to_string())?;
        println!("cargo::metadata=include={}", include.display());
        let beside_sources: Vec<_> =
            self.sources.iter().filter_map(|source| source.parent()).flat_map(headers::in_folder).collect();
        for path in self.headers.iter().chain(&self.sources).chain(&beside_sources) {
            println!("cargo::rerun-if-changed={}", path.display());
        }
        headers::list(&self.headers, &out_dir().join("headers.rs"))
            .map_err(|error| format!("couldn't list the headers: {error}"))?;
        if self.sources.is_empty() || watched("DOCS_RS").is_some() {
            return Ok(());
        }

        for name in toolkit::VARIABLES.into_iter().chain(["NVCC_APPEND_FLAGS"]).filter(|_| has_cuda) {
            watched(name);
        }
        let toolkit = has_cuda.then(Toolkit::find).transpose()?;
        let mut cpu = self.common_build();
        cpu.opt_level(2).flag("-xc++").files(&self.sources);
        cpu.try_compile(&format!("{}_cpu", self.name)).map_err(|error| error.to_string())?;
        // GCC makes 16-byte atomics library calls. Linked statically, they add nothing for users to install.
        if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
            println!("cargo::rustc-link-lib=static:-bundle=atomic");
        }
        toolkit.map_or(Ok(()), |toolkit| self.build_cuda(&toolkit))
    }

    fn build_cuda(&self, toolkit: &Toolkit) -> Result<(), String> {
        let wanted = watched("CUDAARCHS").or_else(|| watched("CUDA_COMPUTE_CAP"));
        let mut architectures = architectures::gencode_flags(&wanted.unwrap_or_default())?;
        if architectures.is_empty() {
            let is_for_arm = env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|processor| processor == "aarch64");
            let known = toolkit.architectures()?;
            architectures = architectures::default_flags(is_for_arm, |number| known.contains(&number));
        }
        // SAFETY: `cc` takes nvcc's path from this variable only. The standard library locks the environment, and a
        // build script has no foreign threads that could read it meanwhile.
        unsafe { env::set_var("NVCC", toolkit.nvcc()) };
        // One library for each file: given several, `cc` asks for relocatable device code, which is slower.
        for (number, source) in self.sources.iter().enumerate() {
            let mut gpu = self.common_build();
            gpu.cuda(true).cudart("none").opt_level(3).flag("--extended-lambda");
            let is_for_hopper = self.for_hopper.contains(source);
            gpu.flags(
                architectures
                    .iter()
                    .map(|flag| if is_for_hopper { architectures::for_hopper(flag) } else { flag }),
            );
            gpu.file(source).out_dir(out_dir().join("cuda"));
            gpu.try_compile(&format!("{}_cuda{number}", self.name)).map_err(|error| error.to_string())?;
        }
        for folder in toolkit.library_folders() {
            println!("cargo::rustc-link-search=native={}", folder.display());
        }
        for library in ["static:-bundle=cudart_static", "dl", "rt", "pthread"] {
            println!("cargo::rustc-link-lib={library}");
        }
        Ok(())
    }

    fn common_build(&self) -> cc::Build {
        let mut build = cc::Build::new();
        // With debug info on, `cc` passes -G, which turns off the optimisation of kernels.
        // Its `std` option would reach only nvcc's host compiler.
        build.cpp(true).flag("-std=c++20").debug(false).includes(&self.headers);
        build.define("LW_SYMBOL_PREFIX", &*symbol_prefix());
        build
    }
}

/// What the Lanework crates that this one depends on have passed on under a key.
fn inherited(key: &str) -> Vec<OsString> {
    let is_wanted = |name: &str| name.starts_with("DEP_LANEWORK_") && name.ends_with(&format!("_{key}"));
    env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_wanted)).map(|(_, value)| value).collect()
}

/// Lanework's own crates have none, as their bindings are generated with plain names.
fn symbol_prefix() -> String {
    let [links, name, version] = ["CARGO_MANIFEST_LINKS", "CARGO_PKG_NAME", "CARGO_PKG_VERSION"]
        .map(|name| env::var(name).unwrap_or_default());
    let prefix = format!("{name}_{version}_").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if links.starts_with("lanework_") { String::new() } else { prefix }
}

fn in_crate(path: &Path) -> PathBuf {
    PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(path)
}

fn out_dir() -> PathBuf {
    PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default())
}

fn watched(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}
