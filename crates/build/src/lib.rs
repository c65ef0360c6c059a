//! Compiles CUDA C++ from a build script, for both of Lanework's back ends.
//!
//! Each source is compiled by the host's C++ compiler for the CPU. If the crate's `cuda` feature is on, nvcc also
//! compiles it for the GPU. The headers of the Lanework crates that it depends on are on the include path.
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
mod toolkit;

use std::env;
use std::path::{Path, PathBuf};

pub use toolkit::Toolkit;

/// A static library for each back end.
#[derive(Debug)]
pub struct Library {
    name: String,
    headers: Vec<PathBuf>,
    sources: Vec<PathBuf>,
}

impl Library {
    /// Starts a library with no sources.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), headers: Vec::new(), sources: Vec::new() }
    }

    /// Adds a folder of headers. If the crate has a `links` key that starts with `lanework_`, its dependants get
    /// the folder too.
    pub fn headers(mut self, folder: impl AsRef<Path>) -> Self {
        self.headers.push(in_crate(folder.as_ref()));
        self
    }

    /// Adds a `.cu` file.
    pub fn source(mut self, file: impl AsRef<Path>) -> Self {
        self.sources.push(in_crate(file.as_ref()));
        self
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
        for (name, folders) in env::vars_os() {
            if name
                .to_str()
                .is_some_and(|name| name.starts_with("DEP_LANEWORK_") && name.ends_with("_INCLUDE"))
            {
                self.headers.extend(env::split_paths(&folders));
            }
        }
        self.headers.sort();
        self.headers.dedup();
        let include = env::join_paths(&self.headers).map_err(|error| error.to_string())?;
        println!("cargo::metadata=include={}", include.display());
        for path in self.headers.iter().chain(&self.sources) {
            println!("cargo::rerun-if-changed={}", path.display());
        }
        if self.sources.is_empty() || watched("DOCS_RS").is_some() {
            return Ok(());
        }

        let mut cpu = self.common_build();
        cpu.opt_level(2).flag("-xc++").files(&self.sources);
        cpu.try_compile(&format!("{}_cpu", self.name)).map_err(|error| error.to_string())?;
        // GCC makes 16-byte atomics library calls. Linked statically, they add nothing for users to install.
        if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
            println!("cargo::rustc-link-lib=static:-bundle=atomic");
        }
        if env::var_os("CARGO_FEATURE_CUDA").is_some() { self.build_cuda() } else { Ok(()) }
    }

    fn build_cuda(&self) -> Result<(), String> {
        for name in toolkit::VARIABLES.into_iter().chain(["NVCC_APPEND_FLAGS"]) {
            watched(name);
        }
        let toolkit = Toolkit::find().ok_or(
            "the `cuda` feature needs nvcc, from CUDA 12.3 or later, and none was found.\n\
             Install the CUDA toolkit and put nvcc on PATH, or set CUDA_HOME or NVCC.",
        )?;
        let wanted = watched("CUDAARCHS").or_else(|| watched("CUDA_COMPUTE_CAP"));
        let architectures = architectures::gencode_flags(wanted.as_deref())?;
        // SAFETY: `cc` takes nvcc's path from this variable only. The standard library locks the environment, and a
        // build script has no foreign threads that could read it meanwhile.
        unsafe { env::set_var("NVCC", toolkit.nvcc()) };
        // One library for each file: given several, `cc` asks for relocatable device code, which is slower.
        for (number, source) in self.sources.iter().enumerate() {
            let mut gpu = self.common_build();
            gpu.cuda(true).cudart("none").opt_level(3).flag("--extended-lambda");
            gpu.flags(&architectures).file(source).out_dir(out_dir().join("cuda"));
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
        build
    }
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
