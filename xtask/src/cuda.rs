//! Getting a CUDA toolkit, and building with it.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use lanework_build::Toolkit;

use crate::registers::{self, Usage};
use crate::shell::{Run, cargo, command, files_under, include_flags, install_from_pypi, root};

const PACKAGES: &str = include_str!("../../crates/python/backend/nvcc-packages.txt");

pub fn has_driver() -> bool {
    // SAFETY: loading NVIDIA's driver runs only its own initialisers.
    unsafe { libloading::Library::new("libcuda.so.1") }.is_ok()
}

/// The compute capabilities of this machine's GPUs as a list for `CUDAARCHS`, if `nvidia-smi` tells them.
pub fn local_architectures() -> Option<String> {
    list_architectures(
        &command("nvidia-smi").args(["--query-gpu=compute_cap", "--format=csv,noheader"]).read().ok()?,
    )
}

/// A GPU that is too old is left out, so that the program builds, and says why it chose the CPU. The last also gets PTX.
fn list_architectures(capabilities: &str) -> Option<String> {
    let numbers = capabilities.lines().filter_map(|line| line.trim().replace('.', "").parse().ok());
    let usable: BTreeSet<u32> = numbers.filter(|&number| number >= 75).collect();
    (!usable.is_empty()).then(|| usable.iter().map(u32::to_string).collect::<Vec<_>>().join(";"))
}

pub struct Cuda {
    pub nvcc: PathBuf,
    pub library_folders: Vec<PathBuf>,
}

impl Cuda {
    pub fn find_or_install() -> Result<Self> {
        if let Ok(toolkit) = Toolkit::find() {
            return Ok(Self { nvcc: toolkit.nvcc().to_owned(), library_folders: toolkit.library_folders() });
        }
        let home = install_from_pypi("cuda", &Vec::from_iter(PACKAGES.lines()))?.join("nvidia/cu13");
        Ok(Self { nvcc: home.join("bin/nvcc"), library_folders: vec![home.join("lib")] })
    }

    /// A cargo command with the `cuda` feature on.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = cargo(subcommand);
        self.turn_on(&mut cargo, "cuda");
        cargo
    }

    /// Adds a feature that needs this toolkit. The programs that cargo runs can then load its NVRTC too.
    pub fn turn_on(&self, cargo: &mut Command, feature: &str) {
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders =
            env::split_paths(&inherited).filter(|folder| folder.is_dir()).chain(self.library_folders.clone());
        cargo.env("LD_LIBRARY_PATH", env::join_paths(folders).unwrap_or_default());
        cargo.env("NVCC", &self.nvcc).args(["--features", feature]);
    }

    /// A release build of the libraries, tests and programs, with warnings as errors. Returns cargo's messages.
    pub fn build_everything(&self) -> Result<Vec<serde_json::Value>> {
        eprintln!("Building for the GPU with {}", self.nvcc.display());
        let output = self
            .cargo("build")
            .env("NVCC_APPEND_FLAGS", "--Werror all-warnings --resource-usage")
            .args(["--release", "--workspace", "--exclude", "xtask*", "--all-targets"])
            .arg("--message-format=json-render-diagnostics")
            .output()?;
        let log = String::from_utf8_lossy(&output.stderr);
        let problems: Vec<_> = log.lines().filter(|line| !registers::is_report(line)).collect();
        ensure!(output.status.success(), "the CUDA build failed:\n{}", problems.join("\n"));
        Ok(serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?)
    }

    /// Compiles every kernel, with warnings as errors. It links nothing.
    ///
    /// Unless `has_variants`, it leaves out the files that only use the libraries' templates with other types.
    pub fn check_kernels(&self, architecture: u32, is_quick: bool, has_variants: bool) -> Result<()> {
        let is_variant = |source: &Path| {
            let (name, folders) = (source.to_string_lossy(), ["crates", "cuda/bench", "cuda/examples"]);
            name.ends_with("_keys.cu") || folders.iter().any(|folder| source.starts_with(root().join(folder)))
        };
        let includes = include_flags(&root().join("cuda"))?;
        // Some kernels use instructions that only Hopper has.
        let target = if architecture == 90 { "90a".into() } else { architecture.to_string() };
        for source in
            [files_under(&root().join("cuda"), &["cu"])?, files_under(&root().join("crates"), &["cu"])?]
                .concat()
        {
            let is_built =
                source.parent().is_some_and(|folder| folder.ends_with("src") || folder.ends_with("kernels"));
            if is_built && (has_variants || !is_variant(&source)) {
                command(&self.nvcc)
                    .args([
                        "-std=c++20",
                        "--extended-lambda",
                        "--Werror=all-warnings",
                        "-cubin",
                        "-o",
                        "/dev/null",
                    ])
                    .arg(format!("-gencode=arch=compute_{target},code=sm_{target}"))
                    .args(is_quick.then_some("--Ofast-compile=max"))
                    .args(&includes)
                    .arg(&source)
                    .run()?;
                println!("nvcc compiles {} for sm_{architecture}.", source.strip_prefix(root())?.display());
            }
        }
        Ok(())
    }

    pub fn build_and_report(&self) -> Result<()> {
        println!(
            "{:<32}{:<26}{:>8}{:>12}{:>16}",
            "library", "kernel", "variants", "registers", "bytes spilled"
        );
        for message in self.build_everything()? {
            let Some(out_dir) = message["out_dir"].as_str().map(PathBuf::from) else { continue };
            // Cargo keeps what a build script printed beside its folder, and `cc` passes on ptxas's report.
            let Ok(log) = std::fs::read_to_string(out_dir.with_file_name("output")) else { continue };
            let library =
                message["package_id"].as_str().and_then(|id| id.rsplit('#').next()?.split('@').next());
            for (name, usage) in registers::usage_by_name(&log) {
                let Usage { kernels, registers, spilled } = usage;
                println!(
                    "{:<32}{name:<26}{kernels:>8}{registers:>12}{spilled:>16}",
                    library.unwrap_or_default()
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usable_architecture_is_listed_once() {
        assert_eq!(list_architectures("12.0\n9.0\n7.0\n9.0\n").as_deref(), Some("90;120"));
        assert_eq!(list_architectures("6.1\n[N/A]\n"), None);
    }
}
