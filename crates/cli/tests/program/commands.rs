use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::folder::Folder;

on_both_back_ends!(
    an_index_is_made_searched_changed_and_compacted,
    floats_are_searched_in_many_pieces,
    pairs_are_printed_once
);

fn an_index_is_made_searched_changed_and_compacted(folder: &Folder) {
    folder.run("create index --bits 8 --metric Hamming");
    folder.write("rows.hex", "00\ta\n01\t1\n03\n07\n02\ta\n");
    folder.write("queries.hex", "00\n07\n");
    assert_eq!(folder.run("search index queries.hex --k 3"), "");
    folder.fails("import index rows.hex", "rows.hex, line 5: the id \"a\" is that of line 1 too");
    folder.says(
        "import index rows.hex --keep-last",
        "Imported 5 rows, and replaced 1 id. The index has 4 rows.",
    );
    assert_eq!(
        folder.run("search index queries.hex --k 2"),
        "0\t0\t1\t1\n0\t1\ta\t1\n1\t0\t2\t0\n1\t1\t0\t1\n"
    );
    assert_eq!(folder.run("search index queries.hex --radius 0"), "1\t0\t2\t0\n");
    let first = folder.run("search index queries.hex --radius 1 --k 1 --output jsonl");
    assert_eq!(first.lines().next(), Some(r#"{"query":0,"rank":0,"id":"1","distance":1.0}"#));

    folder.write("gone.txt", "\u{feff}2\r\n\r\nnever there\r\n");
    folder.says("delete index a --from gone.txt", "Deleted 2 rows, of 3 ids given");
    let info: Value = serde_json::from_str(&folder.run("info index --json")).unwrap();
    assert_eq!(
        [&info["rows"], &info["dead_rows"], &info["metric"]],
        [&json!(2), &json!(3), &json!("hamming")]
    );
    folder.says("compact index", "Dropped 3 dead rows");
    folder.run("import index queries.hex");
    assert_eq!(folder.run("export index - --format hex"), "01\t1\n03\t0\n00\t3\n07\t4\n");
    folder.says("export index rows.npy", "npy holds no ids");
}

fn floats_are_searched_in_many_pieces(folder: &Folder) {
    folder.run("generate rows.fvecs --dims 12 --rows 5000");
    folder.run("import index rows.fvecs");
    let expected: String = (0..5000).map(|row| format!("{row}\t0\t{row}\t0\n")).collect();
    assert!(
        folder.run("search index rows.fvecs --k 1") == expected
            && folder.run("search index rows.fvecs --radius 1e-6") == expected
    );

    folder.write("few.jsonl", "{\"values\": [3, 0.1]}\n{\"values\": [0, 1]}\n");
    folder.run("import halves few.jsonl --metric dot --f16");
    assert_eq!(folder.run("search halves few.jsonl --radius -0.5").lines().last(), Some("1\t0\t1\t-1"));
    assert!(folder.run("info halves").starts_with("element: f16\nwidth: 2\nmetric: dot\nrows: 2\n"));
}

fn pairs_are_printed_once(folder: &Folder) {
    folder.write("rows.hex", "0e\twhole\n01\tother\n06\tpart\n");
    folder.run("import index rows.hex --metric dice");
    assert_eq!(folder.run("pairs index --min-similarity 0.8"), "whole\tpart\t0.2\n");
    assert_eq!(folder.run("pairs index --radius 0 --tversky 0 1"), "whole\tpart\t0\n");
    assert_eq!(folder.run("pairs index --radius 1").lines().count(), 3);
    assert_eq!(folder.run("search index rows.hex --min-similarity 1 --tversky 1 0").lines().count(), 4);
    folder.fails("pairs index --radius 0 --tversky -1 1", "weights are from 0 to 1000");

    folder.write("rows.jsonl", "{\"values\": [3, -4]}\n{\"values\": [0, 0]}\n");
    folder.fails("import bytes rows.jsonl --element u8", "u8 holds whole numbers from 0 to 255");
    folder.run("import bytes rows.jsonl --element i8");
    assert_eq!(folder.run("pairs bytes --radius 25"), "0\t1\t25\n");
}

#[test]
fn ids_cannot_break_the_output() {
    let folder = Folder::new("cpu");
    let lines = |ids: &[&str]| -> String {
        ids.iter().map(|id| format!("{}\n", json!({ "id": id, "values": "00000000" }))).collect()
    };
    let rows = lines(&["a\tb", "c\r\nd", "e\\t", "\u{1b}[2J", "naïve \"x\""]);
    assert_eq!(folder.imported("rows.jsonl", &rows), rows);
    folder.write("query.hex", "00");
    let printed = folder.run("search new query.hex --k 9");
    let ids: Vec<_> = printed.lines().map(|line| line.split('\t').nth(2).unwrap()).collect();
    assert_eq!(ids, [r"a\tb", r"c\r\nd", r"e\\t", r"\u{1b}[2J", "naïve \"x\""]);

    folder.write("kept.hex", "older");
    folder.fails("export new kept.hex", "use jsonl");
    folder.fails("export new kept.hex --format fps", "use jsonl");
    assert_eq!(folder.read("kept.hex"), b"older");

    let rows = lines(&[" padded ", "\"quoted\"", "a,b;c", "#1", "=1+1"]);
    for name in ["out.hex", "out.csv"] {
        folder.imported("rows.jsonl", &rows);
        folder.run(&format!("export new {name}"));
        assert_eq!(folder.imported(name, folder.read(name)), rows);
    }
}

#[test]
fn pipes_work_at_both_ends() {
    let folder = Folder::new("cpu");
    let mut import = folder
        .command("import index - --format hex")
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    import
        .stdin
        .take()
        .unwrap()
        .write_all(folder.run("generate - --format hex --bits 64 --rows 50000").as_bytes())
        .unwrap();
    assert!(import.wait().unwrap().success());
    folder.run("generate query.hex --bits 64 --rows 9");
    for line in
        ["search index query.hex --k 50000", "export index - --format jsonl", "export index - --format npy"]
    {
        let mut child = folder.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}

#[test]
fn damage_is_reported_and_repaired() {
    let folder = Folder::new("cpu");
    folder.imported("rows.hex", "00\ta\n");
    let first = folder.run("export new - --format hex");
    folder.write("rows.hex", "01\tb\n");
    folder.run("import new rows.hex");
    let mut bytes = folder.read("new");
    folder.write("cut", &bytes[..bytes.len() - 1]);
    folder.fails("info cut", "cut short");
    folder.write("unfinished", [&bytes[..], &[0; 99]].concat());
    folder.says("info unfinished", "unfinished batch");
    folder.says("repair unfinished", "is not damaged");
    *bytes.last_mut().unwrap() ^= 1;
    folder.write("new", &bytes);
    folder.fails("search new rows.hex --k 1", "lanework repair new");
    folder.says("repair new", "new.damaged-1");
    assert_eq!(folder.run("export new - --format hex"), first);
}

#[test]
fn mistakes_are_explained() {
    let folder = Folder::new("cpu");
    folder.imported("rows.hex", "00\n");
    let before = folder.read("new");
    let mistakes = [
        ("create new --bits 8 --metric hamming", "exists already"),
        ("create x --bits 8 --metric l2", "l2 is not a metric for bits"),
        ("create x --bits 8 --metric jaccard", "give hamming, tanimoto"),
        ("create x --bits 0 --metric hamming", "1..=65536"),
        ("create x --bits 8 --dims 8 --metric cosine", "cannot be used with"),
        ("create x --bits 8 --metric cosine --f16", "--f16 is for floats"),
        ("create no/x --bits 8 --metric cosine", "No such file"),
        ("import new rows.hex --metric cosine", "has the metric hamming"),
        ("import x rows.bin", "give --format"),
        ("import x absent.hex", "absent.hex: No such file"),
        ("import new new --format records24", "new is an index"),
        ("export new new --format hex", "new is an index"),
        ("export new x.fvecs", "holds floats"),
        ("export new x --format records24", "64 bits"),
        ("search new rows.hex", "--radius"),
        ("search new rows.hex --k -1", "--k"),
        ("search new rows.hex --radius nan", "NaN"),
        ("search new rows.hex --min-similarity 0.5", "hamming has no similarity"),
        ("search rows.hex new --k 1 --format hex", "name the index first"),
        ("search new rows.hex --k 0", "zero"),
        ("search new rows.hex --min-similarity 70", "at most 1"),
        ("search x rows.hex --k 1", "x: No such file"),
        ("serve x --listen nowhere", "couldn't listen on nowhere"),
        ("serve x --token-file absent", "couldn't read the token"),
    ];
    for (line, cause) in mistakes {
        folder.fails(line, cause);
    }
    assert!(folder.read("new") == before && folder.path("").read_dir().unwrap().count() == 2);
    Folder::new("gpu").fails("info x", "`gpu` is not a device");
}
