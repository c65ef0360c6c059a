//! The Python package: its tests, and its wheel.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::cuda::Cuda;
use crate::shell::{Run, build_folder, command, install_from_pypi, root};

const REQUIREMENTS: &str = "crates/python/tests/requirements.txt";

pub fn wheels_folder() -> PathBuf {
    build_folder().join("wheels")
}

/// A new virtual environment, with these arguments to `pip install`. Returns its Python.
pub fn environment(folder: &Path, packages: &[&str]) -> Result<PathBuf> {
    let python = folder.join("bin/python");
    command("python3").args(["-m", "venv", "--clear", "--without-pip"]).arg(folder).run()?;
    let options = ["install", "--quiet", "--no-compile", "--disable-pip-version-check"];
    command("python3").args(["-m", "pip", "--python"]).arg(&python).args(options).args(packages).run()?;
    Ok(python)
}

/// `LANEWORK_PYTHON`, or else an environment in the build folder that has what the tests need.
pub fn interpreter() -> Result<PathBuf> {
    if let Some(named) = std::env::var_os("LANEWORK_PYTHON") {
        return Ok(named.into());
    }
    let folder = build_folder().join("tools/python-tests");
    let (receipt, wanted) = (folder.join("installed.txt"), fs::read_to_string(root().join(REQUIREMENTS))?);
    if fs::read_to_string(&receipt).ok().as_ref() != Some(&wanted) {
        eprintln!("Installing {REQUIREMENTS} into {}", folder.display());
        environment(&folder, &["--requirement", REQUIREMENTS])?;
        fs::write(receipt, wanted)?;
    }
    Ok(folder.join("bin/python"))
}

/// Lays the package out as `lanework` in `folder`, from cargo's messages about a build of it.
pub fn lay_out(messages: &[Value], folder: &Path) -> Result<()> {
    let find = |pointer: &str, is_wanted: &dyn Fn(&Value) -> bool| {
        let own = messages.iter().filter(|message| {
            message["package_id"].as_str().is_some_and(|id| id.contains("#lanework-python@"))
                && is_wanted(message)
        });
        own.filter_map(|message| message.pointer(pointer)?.as_str()).next().context("the module wasn't built")
    };
    let module = find("/filenames/0", &|message| {
        message["target"]["kind"][0] == "cdylib" && message["profile"]["test"] == false
    })?;
    let headers = Path::new(find("/out_dir", &|_| true)?).join("include");
    let package = folder.join("lanework");
    if package.exists() {
        fs::remove_dir_all(&package)?;
    }
    fs::create_dir_all(folder)?;
    command("cp").args(["-R", "crates/python/python/lanework"]).arg(folder).run()?;
    command("cp").arg("-R").arg(headers).arg(&package).run()?;
    fs::copy(module, package.join("_native.abi3.so"))?;
    Ok(())
}

/// `build` is `cargo build`, with the features of the Rust tests, whose work it then shares.
pub fn test(mut build: Command, python: &Path, arguments: &[String]) -> Result<()> {
    let output =
        build.args(["--workspace", "--lib", "--tests", "--message-format=json-render-diagnostics"]).read()?;
    let messages: Vec<Value> =
        serde_json::Deserializer::from_str(&output).into_iter().collect::<Result<_, _>>()?;
    let folder = build_folder().join("python");
    lay_out(&messages, &folder)?;
    command(python)
        .current_dir(&folder)
        .env("PYTHONPATH", &folder)
        .env("PYTHONPYCACHEPREFIX", folder.join("cache"))
        // Each rank of the sharded tests would otherwise compile torch's source again.
        .env_remove("PYTHONDONTWRITEBYTECODE")
        .args(["-m", "pytest", "-p", "no:cacheprovider", "--quiet", "--config-file"])
        .arg(root().join("crates/python/pyproject.toml"))
        .arg(root().join("crates/python/tests"))
        .args(["--ignore-glob=*/_libraries/[cjt]*.py", "--ignore=lanework/distributed"])
        .arg("lanework")
        .args(arguments)
        .run()
}

/// Writes the wheel and the source package.
pub fn build_wheel(cuda: &Cuda) -> Result<()> {
    let program = install_from_pypi("maturin", &["maturin==1.17.2"])?.join("bin/maturin");
    let maturin = |subcommand| {
        let mut maturin = command(&program);
        maturin
            .args([subcommand, "--manifest-path", "crates/python/Cargo.toml", "--out"])
            .arg(wheels_folder());
        maturin
    };
    maturin("sdist").run()?;
    let mut build = maturin("build");
    cuda.turn_on(&mut build, "cuda");
    // This halves the kernels' share of the wheel, which PyPI limits to 100 MB.
    build.env("NVCC_APPEND_FLAGS", "--compress-mode=size");
    build.args(["--release", "--locked"]).run()
}
