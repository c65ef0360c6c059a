//! `lanework-bench`, as a user runs it.

use std::process::{Command, Output};

fn bench(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_lanework-bench"))
        .args(arguments)
        .args(["--device", "cpu"])
        .output()
        .unwrap()
}

/// What a trace prints, or its error.
fn replay(trace: impl AsRef<[u8]>) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, trace).unwrap();
    let output = bench(&["replay", file.path().to_str().unwrap()]);
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

const TRACE: &str = "map mvbtree u64
insert 5:50 18446744073709551615:1 7:70 5:51   # the last duplicate wins
snapshot old
erase 7 8
insert
get 5 7
@old get 7
@old range 6 18446744073709551615
range 9 3
ceil 6
floor 4 6
release old
len
map btree u32
len
map cuckoo u32
insert 0:4294967295 3:3
add 0:2 8:1 8:1
erase 3
get 0 3 8
len
map skiplist u64
insert 9:1 2:2 9:3
range 0 9
floor 1 5
";
const PRINTED: &str = "51 -\n70\n7:70 18446744073709551615:1\n\n18446744073709551615:1\n- 5:51\n2\n0\n1 - 2\n2\n2:2 9:3\n- 2:2\n";

#[test]
fn a_trace_prints_the_same_however_it_was_saved() {
    let saved = [
        TRACE.to_owned(),
        TRACE.replace('\n', "\r\n"),
        TRACE.replace('\n', "\r"),
        format!("\u{feff}{TRACE}"),
        TRACE.replace('\n', "\n \n"),
        TRACE.trim_end().to_owned(),
        TRACE.to_uppercase(),
        TRACE.replace(' ', "\t"),
        TRACE.replace(' ', ", "),
    ];
    for trace in saved {
        assert_eq!(replay(&trace).as_deref(), Ok(PRINTED), "{trace:?}");
    }
}

#[test]
fn a_bad_line_is_named_with_its_cause() {
    let faults = [
        ("get 1", "line 1: a trace starts with"),
        ("map heap u32", "line 1: `heap` is not a kind"),
        ("map btree u32\n\nget 4294967296", "line 3: `4294967296` is not a u32"),
        ("map btree u32\ninsert 4", "`4` is not a pair"),
        ("map btree u32\nrange 4", "two keys"),
        ("map btree u32\nsnapshot a", "only an mvbtree"),
        ("map btree u32\nadd 1:1", "can't `add`"),
        ("map skiplist u32\nerase 1", "can't `erase`"),
        ("map cuckoo u32\nceil 1", "has no order"),
        ("map mvbtree u32\n@a get 1", "no snapshot called `a`"),
        ("map mvbtree u32\nsnapshot a\n@a erase 1", "can only be read"),
        ("map mvbtree u32\nsnapshot a\nsnapshot a", "still held"),
    ];
    for (trace, cause) in faults {
        let message = replay(trace).unwrap_err();
        assert!(message.contains(cause), "{trace:?} gave {message:?}");
    }
    assert!(replay(b"\xff\xfem\0a\0p\0").unwrap_err().contains("UTF-8"));
}

#[test]
fn every_row_runs_and_checks_its_answers() {
    for (width, name) in [(None, "btree.find@2^12"), (Some("--wide"), "btree.find_u64@2^12")] {
        let json = tempfile::NamedTempFile::new().unwrap();
        let options = ["run", "--size", "12", "--json", json.path().to_str().unwrap()];
        let output = bench(&[options.as_slice(), width.as_slice()].concat());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let records: Vec<serde_json::Value> = std::fs::read_to_string(&json)
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        assert!(
            records.iter().all(|record| record["value"].as_f64() > Some(0.0) && record["device"] == "CPU")
        );
        assert!(records.iter().any(|record| record["name"] == name && record["baseline"].is_f64()));
    }
    assert!(
        String::from_utf8_lossy(&bench(&["run", "heap"]).stderr).contains("no row's name starts with `heap`")
    );
}

#[test]
fn a_row_that_fails_does_not_stop_the_others() {
    let output = bench(&[
        "run",
        "everyday.tree_erase_range",
        "everyday.map_insert_64k",
        "slab.free",
        "--size",
        "10",
        "--runs",
        "99",
    ]);
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stdout).contains("slab.free"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("these failed: everyday.tree_erase_range_100"));
}

#[test]
fn a_short_soak_finds_nothing_wrong() {
    let output = bench(&["soak", "--operations", "2e5", "--threads", "3", "--size", "9"]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("No wrong answer") && !report.contains("overlapped in 0 "), "{report}");
    assert!(
        String::from_utf8_lossy(&bench(&["soak", "--operations", "0.5"]).stderr).contains("a whole number")
    );
}

#[test]
fn every_curve_is_swept_and_checks_its_answers() {
    let json = tempfile::NamedTempFile::new().unwrap();
    let output =
        bench(&["sweep", "--size", "11", "--patience", "60", "--json", json.path().to_str().unwrap()]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let records = std::fs::read_to_string(&json).unwrap();
    // Batches have 12 sizes from 1 to 64, and trees 2.
    assert_eq!(records.lines().count(), 13 * 3 * 2 + 6 * 3 * 12 + 3 * 2);
    for name in ["cuckoo.find/zipf@2^11", "batch.map_erase/zipf@48", "size.tree_range_100k/random@1024"] {
        assert!(records.contains(name), "{name} is missing");
    }
}
