//! All pairs within a radius.

use fastrand::Rng;
use lanework_testing::{on_both_back_ends, racecheck_thinned};
use lanework_vector::{Device, Metric, Result, Schema, Search, VectorIndex, Vectors};

use super::reference::random_vectors;

on_both_back_ends!(
    pairs_are_the_later_matches_of_each_row,
    masses_of_pairs_come_in_pieces,
    pairs_see_one_version
);

fn pairs_are_the_later_matches_of_each_row(device: &Device) -> Result<()> {
    for schema in [
        Schema::bits(64, Metric::Hamming)?,
        Schema::bits(2048, Metric::Tanimoto)?,
        Schema::f16(40, Metric::Cosine)?,
        Schema::f32(2, Metric::L2)?,
    ] {
        let (index, rows) =
            (VectorIndex::new(device, schema)?, random_vectors(&mut Rng::with_seed(1), schema, 2100));
        index.add(Vectors::of(&rows))?;
        let radius = index.search(&rows[1], &Search::nearest(8))?.distances().to_vec()?[7];
        for step in racecheck_thinned([usize::MAX, 3], 2) {
            index.delete((0..2100u64).step_by(step))?;
            let (ids, stored): (Vec<_>, Vec<_>) = super::contents(&index)?.into_iter().unzip();
            for among in [&ids[..], &ids[1000..1060]] {
                let search = Search::within(radius).among_ids(among);
                let lists = index.search(Vectors::of(&stored), &search)?.to_vec()?;
                let later =
                    ids.iter().zip(lists).filter(|(id, _)| among.contains(id)).flat_map(|(id, list)| {
                        let later = list.into_iter().filter(|found| found.id.as_number() > id.as_number());
                        later.map(|found| (id.clone(), found.id, found.distance))
                    });
                let search = if among.len() == ids.len() { Search::within(radius) } else { search };
                let mut found = Vec::new();
                for piece in index.pairs(&search)? {
                    found.extend(
                        piece?.to_vec()?.into_iter().map(|pair| (pair.first, pair.second, pair.distance)),
                    );
                }
                assert!(
                    found == later.collect::<Vec<_>>() && (among.len() == 60 || found.len() > 100),
                    "{schema:?}"
                );
            }
        }
    }
    Ok(())
}

/// Each of the first rows is near all the others, which are far apart.
fn masses_of_pairs_come_in_pieces(device: &Device) -> Result<()> {
    let index = VectorIndex::new(device, Schema::f32(1, Metric::Dot)?)?;
    let rows = Vec::from_iter((0..9000).map(|row| if row < 520 { 10.0 } else { 0.5 }));
    index.add(Vectors::floats(1, &rows))?;
    let mut expected = (0..520).flat_map(|first| (first + 1..9000).map(move |second| (first, second)));
    for piece in index.pairs(&Search::within(-1.0))? {
        let (first, second) = piece?.numbers()?.unwrap();
        assert!(first.len() <= 1 << 22);
        assert!(first.to_vec()?.into_iter().zip(second.to_vec()?).all(|pair| Some(pair) == expected.next()));
    }
    assert_eq!(expected.next(), None);
    Ok(())
}

fn pairs_see_one_version(device: &Device) -> Result<()> {
    let index = VectorIndex::new(device, Schema::bits(8, Metric::Dice)?)?;
    assert_eq!(index.pairs(&Search::within(1.0))?.count(), 0);
    index.upsert(["a", "b", "c"], Vectors::bits(8, &[0b1110, 0b1, 0b110]))?;
    let mut pairs = index.pairs(&Search::min_similarity(0.8))?;
    index.delete(["a"]).and(index.compact())?;
    let found = pairs.next().unwrap()?.to_vec()?;
    assert_eq!(
        Vec::from_iter(found.iter().map(|pair| format!("{} {} {}", pair.first, pair.second, pair.distance))),
        ["a c 0.2"]
    );
    assert!(pairs.next().is_none() && index.pairs(&Search::nearest(1)).is_err());
    Ok(())
}
