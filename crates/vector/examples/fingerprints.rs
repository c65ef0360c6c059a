//! Keeps fingerprints in a file, opens it again, and screens them by Tanimoto similarity.

use lanework_vector::{Device, Metric, Schema, Search, VectorIndex, Vectors};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (device, folder) = (Device::best()?, tempfile::tempdir()?);
    let path = folder.path().join("compounds.index");
    let index = VectorIndex::builder().metadata("type", "a toy").create(
        &device,
        &path,
        Schema::bits(12, Metric::Tanimoto)?,
    )?;
    index.upsert(
        ["first", "second", "third"],
        Vectors::bit_rows(&[[0xff, 0xc0], [0xfe, 0x00], [0x01, 0xf0]]),
    )?;
    drop(index);

    let index = VectorIndex::builder().open_read_only(&device, &path)?;
    for found in &index.search(Vectors::bits(12, &[0xff, 0xc0]), &Search::min_similarity(0.7))?.to_vec()?[0] {
        println!("{}\t{:.2}", found.id, 1.0 - found.distance);
    }
    Ok(())
}
