//! The workspace's folders, and running programs in it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

pub fn build_folder() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| root().join("target"), |folder| root().join(folder))
}

pub fn command(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(root());
    command
}

pub fn cargo(subcommand: &str) -> Command {
    let mut cargo = command(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.arg(subcommand);
    cargo
}

/// Cargo with a build folder of its own, for settings that would otherwise force everything to be built again.
pub fn cargo_in(folder: &str, subcommand: &str) -> Command {
    let mut cargo = cargo(subcommand);
    cargo.env("CARGO_TARGET_DIR", build_folder().join(folder));
    cargo
}

/// The host's C++ compiler, with warnings as errors and the headers under `cuda` on its path.
pub fn host_compiler(cuda: &Path) -> Result<Command> {
    let mut compiler = command(env::var_os("CXX").unwrap_or_else(|| "c++".into()));
    compiler
        .args(["-std=c++20", "-Wall", "-Wextra", "-Werror", "-pthread", "-xc++"])
        .args(include_flags(cuda)?);
    Ok(compiler)
}

pub fn include_flags(cuda: &Path) -> Result<Vec<String>> {
    let folders =
        cuda.read_dir()?.map(|component| Ok(format!("-I{}", component?.path().join("include").display())));
    folders.collect()
}

/// The files under `folder` that have one of these extensions. Symbolic links are not followed.
pub fn files_under(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        if extensions.iter().any(|&wanted| path.extension().is_some_and(|extension| extension == wanted)) {
            files.push(path);
        }
    }
    Ok(files)
}

/// Installs Python packages into a folder of the build, once for each list, and returns the folder.
pub fn install_from_pypi(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = build_folder().join("tools").join(name);
    let (receipt, wanted) = (folder.join("installed.txt"), packages.join("\n"));
    if std::fs::read_to_string(&receipt).ok().as_ref() != Some(&wanted) {
        eprintln!("Installing {} into {}", packages.join(", "), folder.display());
        let options = ["-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", "--target"];
        command("python3")
            .args(options)
            .arg(&folder)
            .args(packages)
            .run()
            .context("this needs Python and pip")?;
        std::fs::write(receipt, wanted)?;
    }
    Ok(folder)
}

pub trait Run {
    /// Runs the program, and fails if it does.
    fn run(&mut self) -> Result<()>;

    /// Likewise, and returns its standard output.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let program = self.get_program().display().to_string();
        let output =
            self.stderr(Stdio::inherit()).output().with_context(|| format!("couldn't start {program}"))?;
        ensure!(output.status.success(), "{program} failed with {}", output.status);
        Ok(String::from_utf8(output.stdout)?)
    }
}
