//! Uses Lanework as a stranger would: from its packages and from a git URL, in projects outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cuda::{Cuda, has_driver};
use crate::python;
use crate::shell::{Run, build_folder, cargo_in, command, files_under, root};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const UNPUBLISHED: [&str; 7] = [
    "xtask*",
    "lanework-compatibility",
    "lanework-demo",
    "lanework-python",
    "lanework-testing",
    "lanework-*-test-kernels",
    "lanework-examples",
];

/// Answers only as a driver for CUDA 11.8 would.
const OLD_DRIVER: &str = "int cuDriverGetVersion(int* version) { *version = 11080; return 0; }";

pub fn check(cuda: &Cuda) -> Result<()> {
    let outside = tempfile::tempdir()?;
    from_packages(outside.path(), cuda)?;
    from_git(outside.path(), cuda)?;
    python_package(outside.path(), cuda)?;
    println!("Lanework works from its packages, and from the last commit.");
    Ok(())
}

/// Cargo in a folder that knows nothing of the workspace.
fn cargo_at(folder: &Path, subcommand: &str) -> Command {
    let mut cargo = cargo_in("outside", subcommand);
    cargo.current_dir(folder).env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

fn from_packages(outside: &Path, cuda: &Cuda) -> Result<()> {
    let unpacked = outside.join("packages");
    unpack(&unpacked)?;
    let (mut crates, mut patches) = (Vec::new(), "[patch.crates-io]\n".to_owned());
    for package in unpacked.read_dir()? {
        let path = package?.path();
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(&format!("-{VERSION}")));
        patches += &format!("{} = {{ path = {path:?} }}\n", name.context("a package has another version")?);
        crates.push(path);
    }
    // This stands in for the registry, for every project under the folder.
    fs::create_dir(unpacked.join(".cargo"))?;
    fs::write(unpacked.join(".cargo/config.toml"), patches)?;

    let dependencies = ["cuckoo", "epoch", "mvbtree", "relational", "skiplist", "vector"]
        .map(|name| format!("lanework-{name} = \"{VERSION}\"\n"));
    let manifest = format!(
        "{}[build-dependencies]\nlanework-build = \"{VERSION}\"\n[features]\ncuda = [\"lanework-mvbtree/nvrtc\", \"lanework-cuckoo/cuda\"]",
        dependencies.concat()
    );
    let examples = [
        "word_count",
        "own_parts",
        "hash_join",
        "order_book",
        "near_duplicates",
        "stacks",
        "bank",
        "revenue",
    ];
    let project = write_project(&unpacked.join("project"), &examples, &manifest)?;
    let package = |name: &str| unpacked.join(format!("lanework-{name}-{VERSION}"));
    for with_cuda in [false, true] {
        let cargo = |folder: &Path, subcommand| {
            let mut cargo = cargo_at(folder, subcommand);
            if with_cuda {
                cuda.turn_on(&mut cargo, "cuda");
            }
            cargo
        };
        examples.iter().try_for_each(|example| cargo(&project, "run").args(["--bin", example]).run())?;
        install_and_search(cargo(&package("cli"), "install").args(["--path", "."]), outside)?;
    }
    // As docs.rs does it, with no toolkit. This also checks the packages that nothing above has built.
    for package in &crates {
        cargo_at(package, "doc")
            .envs([("DOCS_RS", "1"), ("NVCC", "absent")])
            .env("CARGO_TARGET_DIR", build_folder().join("outside/docs"))
            .args(["--quiet", "--no-deps", "--all-features"])
            .run()?;
    }
    Ok(())
}

/// From the wheel, the source package, the checkout and a git URL.
fn python_package(outside: &Path, cuda: &Cuda) -> Result<()> {
    const USE: &str =
        "import lanework as lw, os; assert lw.topk([1, 3], 1)[0] == 3 and os.listdir(lw.get_include())";
    if python::wheels_folder().exists() {
        fs::remove_dir_all(python::wheels_folder())?;
    }
    python::build_wheel(cuda)?;
    let built = files_under(&python::wheels_folder(), &["whl", "gz"])?;
    let url = format!("git+file://{}#subdirectory=crates/python", root().display());
    for source in built.iter().map(|file| file.display().to_string()).chain(["./crates/python".into(), url]) {
        let python = python::environment(&outside.join("python"), &[&source])?;
        command(&python).current_dir(outside).args(["-c", USE]).run()?;
        command(python.with_file_name("lanework")).arg("--version").run()?;
    }
    Ok(())
}

fn unpack(into: &Path) -> Result<()> {
    let packages = build_folder().join("outside/package");
    if packages.exists() {
        fs::remove_dir_all(&packages)?;
    }
    // The projects check more than cargo's own verification would.
    cargo_in("outside", "package")
        .args(["--workspace", "--no-verify", "--allow-dirty"])
        .args(UNPUBLISHED.iter().flat_map(|name| ["--exclude", name]))
        .run()?;
    fs::create_dir(into)?;
    for file in packages.read_dir()? {
        let file = file?.path();
        if file.extension().is_some_and(|extension| extension == "crate") {
            command("tar").arg("-xzf").arg(file).arg("-C").arg(into).run()?;
        }
    }
    Ok(())
}

/// One structure's crate, with no `cuda` feature in the project itself, beside cudarc features of the project's choice.
fn from_git(outside: &Path, cuda: &Cuda) -> Result<()> {
    let url = format!("file://{}", root().display());
    let manifest = format!(
        r#"lanework-cuckoo = {{ git = "{url}" }}
cudarc = {{ version = "0.19", features = ["cuda-12080", "dynamic-loading"] }}
[build-dependencies]
lanework-build = {{ git = "{url}" }}"#
    );
    let project = write_project(&outside.join("project"), &["word_count"], &manifest)?;
    cargo_at(&project, "run").run()?;
    let lock = fs::read_to_string(project.join("Cargo.lock"))?;
    let ours: Vec<_> =
        lock.lines().filter_map(|line| line.strip_prefix("name = \"lanework-")?.strip_suffix('"')).collect();
    ensure!(
        ours == ["build", "core", "cuckoo", "examples", "hash", "tile"],
        "the cuckoo map pulls in {ours:?}"
    );

    let with_cuda = |subcommand| {
        let mut cargo = cargo_at(&project, subcommand);
        cuda.turn_on(&mut cargo, "lanework-cuckoo/cuda");
        cargo
    };
    fails_with(with_cuda("build").env("NVCC", "absent"), "NVCC is absent, and there is no such program")?;
    with_cuda("run").run()?;
    let on_gpu = || {
        let mut program = command(build_folder().join("outside/debug/word_count"));
        program.arg("cuda");
        program
    };
    if !has_driver() {
        fails_with(&mut on_gpu(), "no NVIDIA driver was found")?;
    }
    fs::write(outside.join("driver.c"), OLD_DRIVER)?;
    command("cc").current_dir(outside).args(["-shared", "driver.c", "-o", "libcuda.so.1"]).run()?;
    std::os::unix::fs::symlink("libcuda.so.1", outside.join("libcuda.so"))?;
    fails_with(on_gpu().env("LD_LIBRARY_PATH", outside), "update the driver")?;

    install_and_search(cargo_at(outside, "install").args(["--git", &url, "lanework-cli"]), outside)
}

/// A copy of some examples. `manifest` goes on from the list of dependencies.
fn write_project(folder: &Path, examples: &[&str], manifest: &str) -> Result<PathBuf> {
    let (ours, mut sources) = (root().join("crates/examples"), String::new());
    fs::create_dir_all(folder.join("src/bin"))?;
    fs::copy(ours.join("src/lib.rs"), folder.join("src/lib.rs"))?;
    for example in examples {
        let (program, kernels) =
            (format!("src/bin/{example}.rs"), ours.join(format!("cuda/src/{example}.cu")));
        fs::copy(ours.join(&program), folder.join(program))?;
        if kernels.exists() {
            fs::copy(kernels, folder.join(format!("src/{example}.cu")))?;
            sources += &format!(".source(\"src/{example}.cu\")");
        }
    }
    fs::write(
        folder.join("build.rs"),
        format!("fn main() {{ lanework_build::Library::new(\"kernels\"){sources}.build(); }}"),
    )?;
    let head = "[package]\nname = \"lanework-examples\"\nedition = \"2024\"\n[dependencies]\nanyhow = \"1\"\nfastrand = \"2\"";
    fs::write(folder.join("Cargo.toml"), format!("{head}\n{manifest}\n"))?;
    Ok(folder.into())
}

fn install_and_search(install: &mut Command, outside: &Path) -> Result<()> {
    let home = outside.join("installed");
    install.args(["--debug", "--root"]).arg(&home).run()?;
    let lanework = |arguments: &str| {
        command(home.join("bin/lanework")).current_dir(&home).args(arguments.split(' ')).read()
    };
    lanework("generate sample.hex --bits 256 --rows 100")?;
    lanework("import sample.index sample.hex")?;
    let found = lanework("search sample.index sample.hex --k 1")?;
    ensure!(
        found.lines().eq((0..100).map(|row| format!("{row}\t0\t{row}\t0"))),
        "the installed program found:\n{found}"
    );
    Ok(fs::remove_dir_all(home)?)
}

fn fails_with(program: &mut Command, advice: &str) -> Result<()> {
    let output = program.output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        !output.status.success() && said.contains(advice),
        "expected a failure with `{advice}`, and got:\n{said}"
    );
    println!("It fails as it should, with `{advice}`.");
    Ok(())
}
