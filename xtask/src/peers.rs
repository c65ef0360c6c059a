//! Other libraries, beside ours. They are installed into the build folder, and never enter the sources.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::cuda::{self, Cuda};
use crate::shell::{Run, build_folder, cargo, command, install_from_pypi};

/// A program in `cuda/bench/peers`, and where its library's headers are.
struct Peer {
    name: &'static str,
    package: &'static str,
    includes: &'static [&'static str],
}

/// RAFT's package carries cuCollections' headers, and the version of CCCL that they need.
const CUCOLLECTIONS: Peer = Peer {
    name: "cucollections",
    package: "libraft-cu13==25.12.0",
    includes: &["libraft/include/rapids", "libraft/include"],
};

const PEERS: [Peer; 3] = [
    CUCOLLECTIONS,
    Peer { name: "cucollections_relational", ..CUCOLLECTIONS },
    Peer {
        name: "cub_top_k",
        package: "nvidia-cuda-cccl==13.3.5.0.6",
        includes: &["nvidia/cu13/include/cccl"],
    },
];

fn build(cuda: &Cuda, peer: &Peer) -> Result<PathBuf> {
    let home = install_from_pypi(&peer.package.replace("==", "-"), &[peer.package])?;
    let program = build_folder().join("peers").join(peer.name);
    fs::create_dir_all(build_folder().join("peers"))?;
    command(&cuda.nvcc)
        .args(["-std=c++17", "-O3", "--extended-lambda", "--expt-relaxed-constexpr", "-Xlinker=-s"])
        .arg(if cuda::has_driver() { "-arch=native" } else { "-arch=sm_90" })
        .args(peer.includes.iter().map(|folder| format!("-I{}", home.join(folder).display())))
        .args(cuda.library_folders.iter().map(|folder| format!("-L{}", folder.display())))
        .args([format!("cuda/bench/peers/{}.cu", peer.name).as_str(), "-o"])
        .arg(&program)
        .run()?;
    Ok(program)
}

pub fn compare(cuda: &Cuda, arguments: &[String]) -> Result<()> {
    let mut bench = cuda.cargo("run");
    bench
        .args([
            "--release",
            "--package",
            "lanework-bench",
            "--",
            "run",
            "everyday.map",
            "cuckoo",
            "select",
            "relational",
        ])
        .args(arguments);
    for peer in &PEERS {
        bench.arg("--peer").arg(build(cuda, peer)?);
    }
    if cuda::has_driver() {
        return bench.run();
    }
    println!(
        "There is no GPU here. Copy the programs in {} to a host with one, and give each to `lanework-bench run --peer`.",
        build_folder().join("peers").display()
    );
    Ok(())
}

pub fn compare_with_faiss(arguments: &[String]) -> Result<()> {
    cargo("run")
        .env(
            "PYTHONPATH",
            install_from_pypi("faiss", &["faiss-cpu==1.16.1", "numpy==2.4.6", "packaging==26.4"])?,
        )
        .args([
            "--release",
            "--package",
            "lanework-bench",
            "--",
            "run",
            "vector.bits",
            "vector.f32",
            "knn.e",
            "knn.n",
            "knn.s",
            "knn.po",
        ])
        .args(["--device", "cpu", "--size", "20", "--peer", "crates/bench/peers/faiss_flat.py"])
        .args(arguments)
        .run()
}
