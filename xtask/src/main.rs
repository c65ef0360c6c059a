//! Lanework's build, test and packaging commands: `cargo xtask --help`.

mod concurrency;
mod cuda;
mod hazards;
mod lint;
mod nvrtc;
mod pack;
mod package;
mod peers;
mod python;
mod registers;
mod report;
mod shell;

use anyhow::Result;
use clap::Parser;
use cuda::Cuda;
use shell::{Run, cargo, cargo_in};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Build a large versioned tree, change it under a snapshot, and check both versions
    Demo {
        /// Passed on, such as `--device cpu`
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Run the Rust and Python tests on the CPU, and on the GPU too if there is a driver
    Test {
        /// Passed on to the Rust test programs, such as a name to filter by. Python's tests are then left out
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Run only the Python tests
    TestPython {
        /// Passed on to pytest
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Build the Python wheel, with both back ends, and the source package
    Wheel,
    /// Build the CUDA libraries, installing nvcc if need be, refresh the bindings, and report registers and spills
    BuildCuda {
        /// Only compile the kernels, and fail if the committed bindings are out of date
        #[arg(long)]
        check: bool,
        /// The architectures that it checks
        #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "90", requires = "check")]
        architectures: Vec<u32>,
        /// Check without optimising, which needs CUDA 13, and after the first architecture only the libraries
        #[arg(long, requires = "check")]
        quick: bool,
    },
    /// Look in a program's or a library's sm_90 kernels for a fault that ptxas can leave
    Hazards { program: std::path::PathBuf },
    /// Regenerate the Rust bindings of the C headers (needs libclang)
    Bindings {
        /// Fail if they are out of date, instead of writing them
        #[arg(long)]
        check: bool,
    },
    /// Check the host's concurrent logic with loom
    Loom,
    /// Run the device algorithms under a seeded scheduler and ThreadSanitizer, and with faults planted
    Concurrency {
        /// Schedules for each scenario
        #[arg(long, default_value_t = 2000)]
        seeds: u64,
    },
    /// Run rustfmt, clippy, rustdoc, clang-format, the C++ compiler's warnings, ruff and mypy
    Lint {
        /// Format the sources instead
        #[arg(long)]
        fix: bool,
    },
    /// Put stripped test and benchmark programs in pack/ and pack.tar.xz, for a GPU host that has no Rust
    Pack,
    /// Package every crate, and use the packages and the last commit from projects outside the checkout
    Package,
    /// Fill in the manual's tables and charts from the benchmark results in docs/results
    Report {
        /// Fail if they are out of date, instead of writing them
        #[arg(long)]
        check: bool,
    },
    /// Install cuCollections and CUB's top-k, and run them beside the cuckoo map and ours
    Peers {
        /// Passed on to `lanework-bench run`, such as `--json FILE`
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Install faiss-cpu, and run its flat indexes beside the vector index on the CPU
    Faiss {
        /// Passed on to `lanework-bench run`, such as `--json FILE`
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
}

/// With a driver, the command builds for this machine's GPUs, unless the environment names others.
fn cargo_for_this_machine(subcommand: &str) -> Result<std::process::Command> {
    if !cuda::has_driver() {
        return Ok(cargo(subcommand));
    }
    let mut cargo = Cuda::find_or_install()?.cargo(subcommand);
    if ["CUDAARCHS", "CUDA_COMPUTE_CAP"].iter().all(|name| std::env::var_os(name).is_none()) {
        cargo.envs(cuda::local_architectures().map(|list| ("CUDAARCHS", list)));
    }
    Ok(cargo)
}

fn refresh_bindings(only_check: bool) -> Result<()> {
    cargo("run")
        .args(["--quiet", "--package", "xtask-bindings", "--"])
        .args(only_check.then_some("--check"))
        .run()
}

fn test(arguments: &[String]) -> Result<()> {
    if !arguments.is_empty() {
        return test_rust(arguments);
    }
    // The download goes on beside the build.
    let installing = std::thread::spawn(python::interpreter);
    let outcome = test_rust(&[]);
    let python = installing.join().expect("it doesn't panic");
    outcome?;
    python::test(cargo_for_this_machine("build")?, &python?, &[])
}

fn test_rust(arguments: &[String]) -> Result<()> {
    const NEED_DATA: &str = "known_answers";
    cargo_for_this_machine("test")?
        .args(["--workspace", "--", "--skip", NEED_DATA])
        .args(cuda::has_driver().then_some("--include-ignored"))
        .args(arguments)
        .run()?;
    if std::env::var_os("LANEWORK_DATA").is_none() {
        println!("Skipped the tests on public data, as LANEWORK_DATA is not set.");
        return Ok(());
    }
    cargo_for_this_machine("test")?.args(["--workspace", "--tests", "--", "--ignored", NEED_DATA]).run()
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo { arguments } => cargo_for_this_machine("run")?
            .args(["--release", "--package", "lanework-demo", "--"])
            .args(arguments)
            .run(),
        Task::Test { arguments } => test(&arguments),
        Task::TestPython { arguments } => {
            python::test(cargo_for_this_machine("build")?, &python::interpreter()?, &arguments)
        }
        Task::Wheel => python::build_wheel(&Cuda::find_or_install()?),
        Task::BuildCuda { check, architectures, quick } => {
            let cuda = Cuda::find_or_install()?;
            if check {
                for (number, architecture) in architectures.into_iter().enumerate() {
                    cuda.check_kernels(architecture, quick, !quick || number == 0)?;
                }
                refresh_bindings(true)?;
            } else {
                refresh_bindings(false)?;
                cuda.build_and_report()?;
            }
            nvrtc::check_headers(&cuda)
        }
        Task::Hazards { program } => hazards::check(&program),
        Task::Bindings { check } => refresh_bindings(check),
        Task::Loom => {
            let packages =
                ["lanework-core", "lanework-slab", "lanework-mvbtree"].map(|name| ["--package", name]);
            cargo_in("loom", "test")
                .env("RUSTFLAGS", "--cfg loom")
                // These tests hardly run any C++.
                .env("CXXFLAGS", "-O0")
                .args(packages.concat())
                .args(["--lib", "loom_tests"])
                .run()
        }
        Task::Concurrency { seeds } => concurrency::check(seeds),
        Task::Lint { fix } => {
            if fix {
                lint::format()
            } else {
                lint::check()
            }
        }
        Task::Peers { arguments } => peers::compare(&Cuda::find_or_install()?, &arguments),
        Task::Faiss { arguments } => peers::compare_with_faiss(&arguments),
        Task::Package => package::check(&Cuda::find_or_install()?),
        Task::Report { check } => report::refresh(check),
        Task::Pack => {
            refresh_bindings(true)?;
            pack::pack(&Cuda::find_or_install()?)
        }
    }
}
