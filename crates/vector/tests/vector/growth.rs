//! An index starts small, and its columns move as it grows.

use lanework_core::raw::Meter;
use lanework_testing::{is_under_sanitizer, on_both_back_ends};
use lanework_vector::{Device, Id, Metric, Result, Schema, Search, Vector, VectorIndex, Vectors};

use super::{contents, ids_of};

on_both_back_ends!(thousands_of_small_indexes_stay_small, rows_and_earlier_results_survive_each_move);

fn thousands_of_small_indexes_stay_small(device: &Device) -> Result<()> {
    let ((device, meter), count) = (Meter::attach(device)?, if is_under_sanitizer() { 20 } else { 5000u64 });
    let mut indexes = Vec::new();
    for id in 0..count {
        let index = VectorIndex::new(&device, Schema::f32(2, Metric::L2)?)?;
        index.upsert([id], Vectors::floats(2, &[1.0, 2.0]))?;
        indexes.push(index);
    }
    assert!(meter.bytes() <= count * (16 << 10), "each takes {} bytes", meter.bytes() / count);
    for (id, index) in indexes.iter().enumerate().step_by(19) {
        let found = index.search(Vectors::floats(2, &[0.0, 0.0]), &Search::nearest(1))?;
        assert_eq!(ids_of(&found)?, [[id.to_string()]]);
    }
    Ok(())
}

fn id_of(row: u64) -> Id {
    match row % 3 {
        0 => row.into(),
        1 => Id::from_uuid(u128::from(row).to_le_bytes()),
        _ => format!("the text of row {row}").into(),
    }
}

fn rows_and_earlier_results_survive_each_move(device: &Device) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    let index = VectorIndex::builder().create(device, &path, Schema::bits(64, Metric::Hamming)?)?;
    let codes: Vec<u8> = (0..200_000u64).flat_map(u64::to_le_bytes).collect();
    let vectors = |first: u64, end: u64| Vectors::bits(64, &codes[8 * first as usize..8 * end as usize]);
    let mut earlier = Vec::new();
    for ends in [0, 1, 20, 700, 30_000, 100_000, 200_000].windows(2) {
        let (first, end) = (ends[0], ends[1]);
        // A batch that is undone must also undo its moves.
        let (before, mut undone) = (index.stats(), index.batch()?);
        undone.upsert((first..end).map(|row| format!("undone {row}")), vectors(0, end - first))?;
        drop(undone);
        assert_eq!(index.stats(), before);

        index.upsert((first..end).map(id_of), vectors(first, end))?;
        earlier.push((end - 1, index.search(vectors(end - 1, end), &Search::nearest(1))?));
    }
    for (row, found) in earlier {
        assert_eq!(found.to_vec()?[0][0].id, id_of(row));
    }
    let expected: Vec<_> =
        (0..).zip(codes.chunks(8)).map(|(row, code)| (id_of(row), Vector::Bits(code.into()))).collect();
    assert!(contents(&index)? == expected);
    // The file is large enough for several streams to load it.
    assert!(contents(&VectorIndex::builder().open_read_only(device, &path)?)? == expected);
    Ok(())
}
