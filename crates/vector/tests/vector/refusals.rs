//! Each allocation of each operation fails in turn. That gives an error or the right answer, and never harms the structure.

use lanework_core::raw::Meter;
use lanework_core::{Device, Error, Result};
use lanework_testing::refusals::{Contents, Trials, digest};
use lanework_testing::{counting, on_both_back_ends, scattered};
use lanework_vector::{Metric, Schema, Search, VectorIndex, Vectors};

on_both_back_ends!(vector_index, a_full_device_still_finds_and_deletes_ids);

fn of_device<T>(outcome: lanework_vector::Result<T>) -> Result<T> {
    outcome.map_err(|error| match error {
        lanework_vector::Error::Device(error) => error,
        other => Error::InvalidInput(other.to_string()),
    })
}

fn vector_index(device: &Device) -> Result<()> {
    let words = scattered(0..2 * 3000);
    let codes = |rows: std::ops::Range<usize>| {
        Vectors::bits(64, bytemuck::cast_slice::<u32, u8>(&words[2 * rows.start..2 * rows.end]))
    };
    let ids = |rows| counting(rows).into_iter().map(|row| format!("row {row}"));
    let rows_of = |index: &VectorIndex| -> lanework_vector::Result<Contents> {
        let rows = index.export()?.collect::<lanework_vector::Result<Vec<_>>>()?;
        Ok(Contents::from([(index.len(), digest(format!("{rows:?}")))]))
    };
    let trials = Trials {
        device,
        make: &|device| {
            let folder = tempfile::tempdir().unwrap();
            let schema = of_device(Schema::bits(64, Metric::Hamming))?;
            let index =
                of_device(VectorIndex::builder().create(device, folder.path().join("index"), schema))?;
            of_device(index.upsert(ids(0..400), codes(0..400)).and(index.delete(ids(0..50))))?;
            Ok((index, folder))
        },
        contents: &|(index, folder): &(VectorIndex, tempfile::TempDir)| {
            let stored = VectorIndex::builder().open_read_only(&Device::cpu(), folder.path().join("index"));
            let contents = of_device(rows_of(index))?;
            assert_eq!(of_device(rows_of(&of_device(stored)?))?, contents, "the file and the index differ");
            Ok(contents)
        },
    };
    trials.of_making()?;
    trials.of(|(index, _)| {
        of_device(index.upsert(ids(300..3000), codes(0..2700))).map(|receipt| receipt.replaced())
    })?;
    trials.of(|(index, _)| {
        of_device(index.add(codes(0..100))).map(|receipt| Vec::from_iter(receipt.automatic_ids()))
    })?;
    trials.of(|(index, _)| of_device(index.delete(ids(0..100))).map(|receipt| receipt.deleted()))?;
    trials.of(|(index, _)| of_device(index.get(ids(0..100))))?;
    trials.of(|(index, _)| of_device(index.compact()))?;
    trials.of(|(index, _)| of_device(rows_of(index)))?;
    trials.of(|(index, folder)| {
        of_device(VectorIndex::builder().open_read_only(index.device(), folder.path().join("index")))
            .map(|index| index.len())
    })?;
    for (queries, search) in
        [(1, Search::nearest(5)), (40, Search::within(22.0)), (2, Search::nearest(5).among_ids(ids(0..99)))]
    {
        trials.of(|(index, _)| {
            of_device(index.search(codes(0..queries), &search).and_then(|found| found.to_vec_with_vectors()))
        })?;
    }
    Ok(())
}

fn a_full_device_still_finds_and_deletes_ids(device: &Device) -> Result<()> {
    let ((device, meter), words) = (Meter::attach(device)?, scattered(0..101_000));
    let index =
        of_device(Schema::bits(32, Metric::Hamming).and_then(|schema| VectorIndex::new(&device, schema)))?;
    let add = |words| of_device(index.add(Vectors::bits(32, bytemuck::cast_slice::<u32, u8>(words))));
    // The second batch fills the table of ids.
    add(&words[..50_000]).and(add(&words[50_000..100_000]))?;
    let first = of_device(index.get([7u64]))?;
    meter.leave_only(200_000);
    add(&words[100_000..])?;
    let bytes = meter.bytes();
    assert!(add(&words).unwrap_err().is_lack_of_room() && meter.bytes() <= bytes);
    assert!(first[0].is_some() && of_device(index.get([7u64]))? == first);
    assert_eq!(of_device(index.delete([7u64]))?.deleted(), 1);
    Ok(())
}
