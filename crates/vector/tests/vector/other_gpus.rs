//! What other GPUs choose, forced here with `LANEWORK_HARDWARE`. A process keeps its setting, so each has its own.

use lanework_vector::{Device, Element, Metric, Result, Schema, Search, VectorIndex, Vectors};

use super::rerun;

/// Runs the tests of searches on one back end, which compare them with brute force.
fn check_searches(back_end: &str, hardware: &str, options: &[&str]) {
    let output = rerun(&format!("search::{back_end}::"))
        .arg(format!("screens::{back_end}::"))
        .args(options)
        .env("LANEWORK_HARDWARE", hardware)
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && printed.contains("of_every_width"),
        "{hardware}: {printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn lower_bounds_change_no_answer_on_the_cpu() {
    check_searches(
        "cpu",
        "double_ratio=64",
        &[
            "--skip", "any_size", "--skip", "huge_cap", "--skip", "floats", "--skip", "screens", "--skip",
            "radius",
        ],
    );
}

#[test]
#[ignore = "needs a GPU"]
fn the_scans_of_turing_match_brute_force() {
    let t4 = "architecture=75,multiprocessors=40,l1_kib=92,l2_kib=4096,double_ratio=32";
    check_searches("gpu", t4, &["--ignored"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_scans_of_a_small_ampere_match_brute_force() {
    // So little L1 that a batch takes several passes.
    let small = "architecture=87,multiprocessors=2,l1_kib=16,l2_kib=2048,double_ratio=64";
    check_searches("gpu", small, &["--ignored"]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_scans_of_blackwell_match_brute_force() {
    check_searches("gpu", "architecture=100,double_ratio=2", &["--ignored"]);
}

#[test]
fn a_bad_setting_is_refused() -> Result<()> {
    if std::env::var_os("LANEWORK_TEST_HAS_BAD_HARDWARE").is_some() {
        let index = VectorIndex::new(&Device::cpu(), Schema::new(Element::F32, 1, Metric::L2)?)?;
        index.add(Vectors::floats(1, &[1.0]))?;
        let error = index.search(Vectors::floats(1, &[1.0]), &Search::nearest(1)).unwrap_err();
        assert!(error.to_string().contains("LANEWORK_HARDWARE takes"), "{error}");
        return Ok(());
    }
    for setting in ["l3_kib=1", "l2_kib", "l2_kib=", "l2_kib=0", "architecture=7.5", "l1_kib=1,l2_kib=-1"] {
        let output = rerun("a_bad_setting_is_refused")
            .envs([("LANEWORK_TEST_HAS_BAD_HARDWARE", "1"), ("LANEWORK_HARDWARE", setting)])
            .output()
            .unwrap();
        assert!(output.status.success(), "{setting}: {}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}
