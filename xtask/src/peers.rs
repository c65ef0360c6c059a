//! Other libraries, beside ours. They are installed into the build folder, and never enter the sources.

use std::fs;

use anyhow::Result;

use crate::cuda::{self, Cuda};
use crate::shell::{Run, build_folder, command, install_from_pypi};

/// RAFT's package carries cuCollections' headers, and the version of CCCL that they need.
const PACKAGE: &str = "libraft-cu13==25.12.0";

pub fn compare(cuda: &Cuda, arguments: &[String]) -> Result<()> {
    let include = install_from_pypi("cucollections", &[PACKAGE])?.join("libraft/include");
    let program = build_folder().join("peers/cucollections");
    fs::create_dir_all(build_folder().join("peers"))?;
    command(&cuda.nvcc)
        .args(["-std=c++17", "-O3", "--extended-lambda", "--expt-relaxed-constexpr", "-Xlinker=-s"])
        .arg(if cuda::has_driver() { "-arch=native" } else { "-arch=sm_90" })
        .args([include.join("rapids"), include].map(|folder| format!("-I{}", folder.display())))
        .args(cuda.library_folders.iter().map(|folder| format!("-L{}", folder.display())))
        .args(["cuda/bench/peers/cucollections.cu", "-o"])
        .arg(&program)
        .run()?;
    if !cuda::has_driver() {
        println!(
            "There is no GPU here. Copy {} to a host with one, and give it to `lanework-bench run cuckoo --peer`.",
            program.display()
        );
        return Ok(());
    }
    let bench = ["--release", "--package", "lanework-bench", "--", "run", "cuckoo", "--peer"];
    cuda.cargo("run").args(bench).arg(program).args(arguments).run()
}
