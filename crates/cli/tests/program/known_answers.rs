//! Public data sets through `import` and `search`, on the best device. `LANEWORK_DATA` names their folder.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::folder::Folder;

fn read(name: &str) -> String {
    fs::read_to_string(
        Path::new(&std::env::var_os("LANEWORK_DATA").expect("LANEWORK_DATA is set")).join(name),
    )
    .unwrap()
}

/// Each query's matches must be the rows in a field of its truth. Only the nearest have a stated order.
fn check(folder: &Folder, search: &str, truth: &str, field: &str, id_of_row: impl Fn(usize) -> String) {
    let (truth, printed) = (
        serde_json::from_str::<Vec<Value>>(&read(truth)).unwrap(),
        folder.run(&format!("search index {search}")),
    );
    let mut found = vec![Vec::new(); 100];
    for fields in printed.lines().map(|line| line.split('\t').collect::<Vec<_>>()) {
        found[fields[0].parse::<usize>().unwrap()].push(fields[2].to_owned());
    }
    for (query, mut found) in found.into_iter().enumerate() {
        let mut expected: Vec<_> = truth[query][field]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| id_of_row(row.as_u64().unwrap() as usize))
            .collect();
        if field != "rows" {
            found.sort();
            expected.sort();
        }
        assert_eq!(found, expected, "{search}, query {query}");
    }
}

#[test]
#[ignore = "needs LANEWORK_DATA"]
fn image_hashes() {
    let folder = Folder::new("");
    folder.write("haystack.txt", read("pdq/haystack.txt"));
    folder.write("needles.txt", read("pdq/needles.txt"));
    folder.run("import index haystack.txt");
    for (search, field) in [("needles.txt --k 10", "rows"), ("needles.txt --radius 31", "within31")] {
        check(&folder, search, "pdq/truth.json", field, |row| row.to_string());
    }
}

#[test]
#[ignore = "needs LANEWORK_DATA"]
fn chemical_fingerprints() {
    let (folder, fps) = (Folder::new(""), read("maccs/maccs167.fps"));
    let rows: Vec<_> = fps.lines().filter(|line| !line.starts_with('#')).collect();
    folder.write("all.fps", &fps);
    folder.write("some.fps", rows.iter().step_by(50).copied().collect::<Vec<_>>().join("\n"));
    folder.run("import index all.fps");
    for (search, field) in
        [("--k 10", "rows"), ("--radius 0.3", "atleast07"), ("--min-similarity 0.7", "atleast07")]
    {
        check(&folder, &format!("some.fps {search}"), "maccs/maccs167.truth.json", field, |row| {
            rows[row].split('\t').nth(1).unwrap().into()
        });
    }
}
