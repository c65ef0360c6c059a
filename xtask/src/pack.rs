//! Programs for a GPU host that has no Rust.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::cuda::Cuda;
use crate::shell::{Run, command, root};

const RUN_TESTS: &str = r#"#!/bin/sh
# Runs the GPU tests. Arguments go to each test program. WRAP is a sanitizer to run them under, such as
# "compute-sanitizer --error-exitcode 1". LANEWORK_DATA is a folder of data with known answers.
case "$WRAP" in
    *racecheck*) export LANEWORK_SANITIZER=racecheck LANEWORK_HARDWARE=multiprocessors=2,l2_kib=1024 ;;
    ?*) export LANEWORK_SANITIZER=1 ;;
esac
[ -n "$LANEWORK_DATA" ] || set -- --skip known_answers "$@"
export LANEWORK_PROGRAM="$(cd "$(dirname "$0")" && pwd)/lanework"
export LANEWORK_EXAMPLES="$(dirname "$0")/examples"
status=0
for program in "$(dirname "$0")"/tests/*; do
    $WRAP "$program" --ignored "$@" || status=1
done
exit $status
"#;

pub fn pack(cuda: &Cuda) -> Result<()> {
    let folder = root().join("pack");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(folder.join("tests"))?;
    fs::create_dir_all(folder.join("examples"))?;
    let messages = cuda.build_everything()?;
    crate::python::lay_out(&messages, &folder.join("python"))?;
    for message in messages {
        let Some(program) = message["executable"].as_str().map(Path::new) else { continue };
        let name = message["target"]["name"].as_str().context("cargo named no target")?;
        let is_test = message["profile"]["test"] == true;
        // Programs that never touch a GPU would only add to the size.
        if is_test && !command(program).args(["--list", "--ignored"]).read()?.contains(": test") {
            continue;
        }
        let destination = match name {
            _ if is_test => folder.join("tests").join(name),
            "lanework" | "lanework-bench" | "demo" => folder.join(name),
            _ if message["target"]["kind"][0] == "bin" => folder.join("examples").join(name),
            _ => continue,
        };
        println!("{:>6} KiB  {}", fs::copy(program, &destination)? / 1024, destination.display());
    }
    let script = folder.join("run-tests");
    fs::write(&script, RUN_TESTS)?;
    fs::set_permissions(script, fs::Permissions::from_mode(0o755))?;
    // Most programs hold the same kernels, which a dictionary that spans them stores once.
    command("tar")
        .env("XZ_OPT", "--threads=1 --lzma2=preset=3,dict=256MiB")
        .args(["-cJf", "pack.tar.xz", "pack"])
        .run()?;
    println!("{:>6} KiB  pack.tar.xz", root().join("pack.tar.xz").metadata()?.len() / 1024);
    // It has every library's kernels.
    crate::hazards::check(&folder.join("lanework-bench"))
}
