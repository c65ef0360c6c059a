//! Public data sets, whose answers other programs computed. They are not in this repository: `LANEWORK_DATA` names their folder.

use std::path::Path;

use lanework_vector::{Device, Match, Metric, Result, Schema, Search, VectorIndex, Vectors};
use serde_json::{Value, json};

fn read(name: &str) -> String {
    std::fs::read_to_string(
        Path::new(&std::env::var_os("LANEWORK_DATA").expect("LANEWORK_DATA is set")).join(name),
    )
    .unwrap()
}

fn codes(name: &str) -> Vec<Vec<u8>> {
    let decode = |hex: &str| {
        (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
    };
    read(name)
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| decode(line.split('\t').next().unwrap()))
        .collect()
}

/// Each query's matches, which must be the same alone and in a batch.
fn find(index: &VectorIndex, queries: &[Vec<u8>], search: &Search<'_>) -> Result<Vec<Vec<Match>>> {
    let together = index.search(Vectors::bit_rows(queries), search)?.to_vec()?;
    for (query, found) in queries.iter().zip(&together) {
        assert_eq!(&index.search(Vectors::bit_rows([query]), search)?.to_vec()?[0], found);
    }
    Ok(together)
}

fn rows(found: &[Match]) -> Vec<u64> {
    found.iter().map(|found| found.id.as_number().unwrap()).collect()
}

fn check(
    index: &VectorIndex,
    queries: &[Vec<u8>],
    truth: &[Value],
    (field, search): (&str, Search<'_>),
    distance: impl Fn(&Value, usize) -> f64,
) -> Result<()> {
    assert_eq!((queries.len(), truth.len()), (100, 100));
    for ((nearest, within), truth) in
        find(index, queries, &Search::nearest(10))?.iter().zip(find(index, queries, &search)?).zip(truth)
    {
        let (mut within, mut expected) =
            (rows(&within), serde_json::from_value::<Vec<u64>>(truth[field].clone()).unwrap());
        within.sort_unstable();
        expected.sort_unstable();
        assert_eq!((&json!(rows(nearest)), within), (&truth["rows"], expected));
        assert!(
            nearest
                .iter()
                .enumerate()
                .all(|(place, found)| (found.distance - distance(truth, place)).abs() < 1e-12)
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs LANEWORK_DATA"]
fn image_hashes() -> Result<()> {
    let truth: Vec<Value> = serde_json::from_str(&read("pdq/truth.json")).unwrap();
    let index = VectorIndex::new(&Device::best()?, Schema::bits(256, Metric::Hamming)?)?;
    index.add(Vectors::bit_rows(&codes("pdq/haystack.txt")))?;
    check(&index, &codes("pdq/needles.txt"), &truth, ("within31", Search::within(31.0)), |truth, place| {
        truth["dist"][place].as_f64().unwrap()
    })
}

#[test]
#[ignore = "needs LANEWORK_DATA"]
fn chemical_fingerprints() -> Result<()> {
    let truth: Vec<Value> = serde_json::from_str(&read("maccs/maccs167.truth.json")).unwrap();
    let mut compounds = codes("maccs/maccs167.fps");
    // FPS counts a byte's bits from the lowest.
    compounds.iter_mut().flatten().for_each(|byte| *byte = byte.reverse_bits());
    let index = VectorIndex::new(&Device::best()?, Schema::bits(167, Metric::Tanimoto)?)?;
    index.add(Vectors::bit_rows(&compounds))?;
    let queries: Vec<_> = compounds.into_iter().step_by(50).collect();
    let distance = |truth: &Value, place| 1.0 - truth["sim"][place].as_f64().unwrap();
    check(&index, &queries, &truth, ("atleast07", Search::within(0.3)), distance)?;
    check(&index, &queries, &truth, ("atleast07", Search::min_similarity(0.7)), distance)
}
