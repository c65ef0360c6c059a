use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use fastrand::Rng;
use lanework_core::raw::Meter;
use lanework_testing::{is_under_sanitizer, on_both_back_ends, racecheck_divisor, sized};
use lanework_vector::{
    Buffer, Device, DeviceError, Error, Id, Metric, Result, Schema, Search, Vector, VectorIndex, Vectors,
};

use super::reference::{Ranking, as_stored, random_vectors};
use super::{contents, ids_of};

on_both_back_ends!(
    random_batches_match_a_list,
    ids_come_back_letter_for_letter,
    automatic_ids_never_repeat_and_skip_ids_in_use,
    a_bad_row_is_named_and_changes_nothing,
    a_batch_can_refuse_repeated_ids,
    a_failed_device_fails_the_check,
    a_full_device_loses_nothing,
    searches_see_each_batch_wholly_or_not_at_all,
    matches_outlive_later_writes_and_the_index,
    large_batches_replace_their_own_rows,
    uuids_and_64_bit_codes_take_at_most_36_bytes,
);

fn random_id(rng: &mut Rng) -> Id {
    let number = rng.u64(..3000);
    match rng.u32(..4) {
        0 => number.into(),
        1 => format!("{number:08x}-0000-4000-8000-00000000abcd").into(),
        2 => format!("{number:08X}-0000-4000-8000-00000000ABCD").into(),
        _ => format!("name {number}").into(),
    }
}

/// The live rows in their order, and every automatic id so far.
#[derive(Default)]
struct Model {
    rows: Vec<(Id, Vector)>,
    automatic: HashSet<u64>,
}

impl Model {
    fn remove(&mut self, id: &Id) -> bool {
        self.rows.iter().position(|row| row.0 == *id).map(|position| self.rows.remove(position)).is_some()
    }

    fn apply_random_batch(&mut self, rng: &mut Rng, index: &VectorIndex) -> Result<()> {
        let (mut batch, mut steps) = (index.batch()?, Vec::new());
        for _ in 0..rng.u32(..4) {
            let count = [1, 20, 900][rng.usize(..3)];
            if rng.u32(..3) == 0 {
                let ids: Vec<_> = (0..count).map(|_| random_id(rng)).collect();
                batch.delete(&ids)?;
                steps.extend(ids.into_iter().map(|id| (Some(id), None)));
            } else {
                let ids: Vec<_> = (0..count).map(|_| (rng.u32(..5) != 0).then(|| random_id(rng))).collect();
                let rows = random_vectors(rng, index.schema(), count);
                batch.write(ids.clone(), Vectors::of(&rows))?;
                steps
                    .extend(ids.into_iter().zip(rows.iter().map(|row| Some(as_stored(index.schema(), row)))));
            }
        }
        if rng.u32(..6) == 0 {
            return Ok(());
        }
        let receipt = batch.commit()?;
        let (mut automatic, mut was_deleted, mut written, mut replaced) =
            (receipt.automatic_ids(), Vec::new(), 0, 0);
        for (id, vector) in steps {
            let is_automatic = id.is_none();
            let id = id.unwrap_or_else(|| automatic.next().unwrap().into());
            let was_there = self.remove(&id);
            assert!(
                !is_automatic || (!was_there && self.automatic.insert(id.as_number().unwrap())),
                "{id} was given twice"
            );
            match vector {
                None => was_deleted.push(was_there),
                Some(vector) => {
                    (written, replaced) = (written + 1, replaced + u64::from(was_there));
                    self.rows.push((id, vector));
                }
            }
        }
        assert_eq!(
            (receipt.written(), receipt.replaced(), receipt.was_deleted(), automatic.next()),
            (written, replaced, &was_deleted[..], None)
        );
        Ok(())
    }

    fn check(&self, rng: &mut Rng, index: &VectorIndex) -> Result<()> {
        assert!(contents(index)? == self.rows && index.len() == self.rows.len() as u64);
        let ids: Vec<_> = (0..50).map(|_| random_id(rng)).collect();
        let held = |id: &Id| self.rows.iter().find(|row| row.0 == *id).map(|row| row.1.clone());
        assert_eq!(index.get(&ids)?, ids.iter().map(held).collect::<Vec<_>>());
        let queries = random_vectors(rng, index.schema(), 2);
        let (ranking, found) = (
            Ranking::of(index.schema(), &self.rows, &queries),
            index.search(Vectors::of(&queries), &Search::nearest(9))?,
        );
        assert!(found.to_vec_with_vectors()?.concat().iter().all(|found| found.vector == held(&found.id)));
        ranking.check(&found, 9, |_, _| true, "all rows")?;
        ranking.check(
            &index.search(Vectors::of(&queries), &Search::nearest(9).among_ids(&ids))?,
            9,
            |_, id| ids.contains(id),
            "some ids",
        )
    }
}

fn random_batches_match_a_list(device: &Device) -> Result<()> {
    for (seed, schema) in
        [Schema::bits(167, Metric::Tanimoto)?, Schema::f16(5, Metric::L2)?].into_iter().enumerate()
    {
        let (mut rng, mut model, folder) =
            (Rng::with_seed(seed as u64), Model::default(), tempfile::tempdir().unwrap());
        let path = folder.path().join("index");
        let mut index = VectorIndex::builder().create(device, &path, schema)?;
        for _ in 0..60 / racecheck_divisor(10) {
            model.apply_random_batch(&mut rng, &index)?;
            match rng.u32(..12) {
                0 => {
                    index.compact()?;
                    assert_eq!(index.stats().dead_rows, 0);
                }
                1 | 2 => {
                    drop(index);
                    index = VectorIndex::builder().open(device, &path)?;
                    assert_eq!(index.warnings(), []);
                }
                3 => model.check(&mut rng, &VectorIndex::builder().open_read_only(device, &path)?)?,
                _ => (),
            }
            model.check(&mut rng, &index)?;
            assert_eq!(index.stats().file_bytes, path.metadata().unwrap().len());
        }
    }
    Ok(())
}

fn bytes_index(device: &Device) -> Result<VectorIndex> {
    VectorIndex::new(device, Schema::bits(8, Metric::Hamming)?)
}

fn ids_come_back_letter_for_letter(device: &Device) -> Result<()> {
    let longest = "é".repeat(Id::MAX_BYTES / 2) + "!";
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    let spellings = [
        uuid.to_uppercase(),
        uuid.replace('-', ""),
        uuid.replace('b', "B"),
        format!("{{{uuid}}}"),
        format!("urn:uuid:{uuid}"),
    ];
    let mut ids = vec![
        "0",
        "7",
        "007",
        "00",
        "+7",
        "-7",
        "7 ",
        "7.0",
        "18446744073709551615",
        "18446744073709551616",
        "٧",
    ];
    ids.extend([
        uuid,
        "00000000-0000-0000-0000-000000000000",
        "07000000-0000-0000-0000-000000000000",
        "a\tb\n",
        "\0",
        &longest,
    ]);
    ids.extend(spellings.iter().map(String::as_str));
    let (index, codes) = (bytes_index(device)?, vec![0; ids.len()]);
    assert_eq!(index.upsert(&ids, Vectors::bits(8, &codes))?.replaced(), 0);
    assert_eq!(ids_of(&index.search(Vectors::bits(8, &[0]), &Search::nearest(99))?)?, [ids.clone()]);
    assert!(
        index.get(&ids)?.iter().all(Option::is_some)
            && ids.iter().all(|id| Id::from(id).text_len() == id.len())
    );
    assert_eq!(
        (Id::from("7"), Id::from(uuid).as_uuid().map(Id::from_uuid)),
        (Id::from(7), Some(uuid.into()))
    );

    for bad in [String::new(), longest.clone() + "!"] {
        assert!(matches!(
            index.upsert(["good", &bad], Vectors::bits(8, &[0, 0])),
            Err(Error::BadRow { row: 1, .. })
        ));
        assert_eq!(index.get([&bad, "good"])?, [None, None]);
    }
    // These are too much text for one record, or one piece of an export.
    let long_ids: Vec<Id> = (0..200).map(|i| format!("{i:x>60000}").into()).collect();
    index.upsert(&long_ids, Vectors::bits(8, &[0; 200]))?;
    index.compact()?;
    assert!(contents(&index)?.into_iter().map(|row| row.0).eq(ids.iter().map(Id::from).chain(long_ids)));
    Ok(())
}

fn automatic_ids_never_repeat_and_skip_ids_in_use(device: &Device) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    let index = VectorIndex::builder().create(device, &path, Schema::bits(8, Metric::Hamming)?)?;
    let add = |index: &VectorIndex, count| {
        Result::<Vec<u64>>::Ok(index.add(Vectors::bits(8, &vec![0; count]))?.automatic_ids().collect())
    };
    index.upsert(["1", "2", "04", "6", "9"], Vectors::bits(8, &[0; 5]))?;
    assert_eq!(add(&index, 3)?, [0, 3, 4]);
    assert_eq!(add(&index, 2)?, [5, 7]);
    let mut batch = index.batch()?;
    batch.write([None, Some(8.into()), None], Vectors::bits(8, &[0; 3]))?;
    assert!(batch.commit()?.automatic_ids().eq([10, 11]));

    index.delete(contents(&index)?.iter().map(|row| &row.0))?;
    index.compact()?;
    drop(index);
    let index = VectorIndex::builder().open(device, &path)?;
    assert_eq!((index.len(), add(&index, 1)?), (0, vec![12]));
    Ok(())
}

fn a_bad_row_is_named_and_changes_nothing(device: &Device) -> Result<()> {
    let index = VectorIndex::new(device, Schema::f16(2, Metric::Dot)?)?;
    index.upsert(["kept"], Vectors::floats(2, &Buffer::from_slice(device, &[1.0, 65_519.0])?))?;
    let before = contents(&index)?;
    assert_eq!(before[0].1, Vector::Floats(vec![1.0, 65_504.0]));
    let message = |vectors: Vectors<'_>| index.add(vectors).unwrap_err().to_string();
    assert_eq!(message(Vectors::floats(2, &[0.0, 0.0, 1.0, f32::NAN])), "row 1: dimension 1 is NaN");
    assert_eq!(message(Vectors::floats(2, &[f32::NEG_INFINITY, 0.0])), "row 0: dimension 0 is -inf");
    assert_eq!(
        message(Vectors::floats(2, &[65_520.0, 0.0])),
        "row 0: dimension 0 is 65520, which is too large for f16"
    );
    let (vanishes, stays) = (2f32.powi(-25), 2f32.powi(-25).next_up());
    let tiny = message(Vectors::floats(2, &[0.0, -0.0, vanishes, stays, -vanishes, 0.0]));
    assert!(tiny.starts_with("row 2: all its values are too small for f16"), "{tiny}");
    index.search(Vectors::floats(2, &[vanishes, 0.0]), &Search::nearest(1))?;
    assert_eq!(
        message(Vectors::float_rows(&[vec![0.0; 2], vec![0.0; 3]])),
        "row 1: it has 3 dimensions, and the index's vectors have 2"
    );
    assert!(message(Vectors::floats(4, &[0.0; 4])).starts_with("row 0: it has 4 dimensions"));
    assert!(
        index
            .upsert(["a"], Vectors::floats(2, &[0.0; 4]))
            .unwrap_err()
            .to_string()
            .contains("2 vectors but 1 ids")
    );
    assert!(index.upsert(["a", "b"], Vectors::floats(2, &[0.0; 2])).is_err());

    // The bad row comes after several pieces have gone to the device.
    let mut many = vec![0.0; 1_000_000];
    many[999_999] = f32::INFINITY;
    let mut batch = index.batch()?;
    batch.upsert(["good"], Vectors::floats(2, &[3.0, 4.0]))?;
    assert!(matches!(batch.add(Vectors::floats(2, &many)), Err(Error::BadRow { row: 499_999, .. })));
    assert!(matches!(index.delete(["kept"]), Err(Error::WouldDeadlock)));
    assert_eq!(contents(&index)?, before);
    assert_eq!((batch.commit()?.written(), index.len()), (1, 2));

    let index = VectorIndex::new(device, Schema::bits(7, Metric::Hamming)?)?;
    assert_eq!(
        index.add(Vectors::bits(7, &[0xfe, 0x01])).unwrap_err().to_string(),
        "row 1: a bit is set past the index's 7"
    );
    Ok(())
}

fn a_batch_can_refuse_repeated_ids(device: &Device) -> Result<()> {
    let index = bytes_index(device)?;
    index.upsert(["old", "older"], Vectors::bits(8, &[1, 2]))?;
    let commit = |calls: &[&str]| {
        let mut batch = index.batch()?;
        batch.refuse_repeated_ids();
        for ids in calls {
            batch.upsert(ids.split(' '), Vectors::bits(8, &vec![0; ids.split(' ').count()]))?;
            batch.delete(["absent"])?;
        }
        batch.commit()
    };
    let before = contents(&index)?;
    for (calls, message) in [
        (&["a b a"][..], "rows 0 and 2 both have the id a"),
        (&["old 7 c 7 c 7 7"], "rows 1 and 3 both have the id 7"),
        (&["a old", "b old old"], "rows 1 and 3 both have the id old"),
    ] {
        let error = commit(calls).unwrap_err();
        assert!(matches!(error, Error::RepeatedId { .. }) && !error.is_fatal());
        assert_eq!((error.to_string().as_str(), &contents(&index)?), (message, &before));
    }
    assert_eq!((commit(&["a old", "older b"])?.replaced(), index.len()), (2, 4));
    Ok(())
}

fn a_failed_device_fails_the_check(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let index = bytes_index(&device)?;
    let (mut batch, waits) = (index.batch()?, meter.waits());
    index.check()?;
    assert_eq!(meter.waits(), waits);
    batch.add(Vectors::bits(8, &[1]))?;
    meter.fail_for_good();
    assert!(batch.commit().unwrap_err().is_fatal() && index.check().unwrap_err().is_fatal());
    Ok(())
}

fn a_full_device_loses_nothing(device: &Device) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    let index = VectorIndex::builder().memory_limit(20 << 20).create(
        device,
        &path,
        Schema::bits(8, Metric::Hamming)?,
    )?;
    index.add(Vectors::bits(8, &[1, 2, 3]))?;
    let (before, stats) = (contents(&index)?, index.stats());
    let refusal = index.upsert(0..1_000_000, Vectors::bits(8, &vec![9; 1_000_000]));
    assert!(matches!(refusal, Err(Error::Device(DeviceError::MemoryLimit { bytes })) if bytes == 20 << 20));
    assert_eq!(
        (contents(&index)?, index.stats(), path.metadata().unwrap().len()),
        (before, stats, stats.file_bytes)
    );

    assert!(index.add(Vectors::bits(8, &[4]))?.automatic_ids().eq([3]));
    assert_eq!(contents(&VectorIndex::builder().open_read_only(device, &path)?)?, contents(&index)?);
    let refusal = VectorIndex::builder().memory_limit(10).open_read_only(device, &path);
    assert!(matches!(refusal, Err(Error::Device(DeviceError::MemoryLimit { bytes: 10 }))));
    Ok(())
}

fn searches_see_each_batch_wholly_or_not_at_all(device: &Device) -> Result<()> {
    const ROWS: usize = 1001;
    let (index, is_done) = (bytes_index(device)?, AtomicBool::new(false));
    // Each batch gives every id one new code, and some delete the ids first.
    let write = |round: u8| {
        let mut batch = index.batch()?;
        batch.delete(0..u64::from(round % 2) * 500)?;
        batch.upsert(0..ROWS as u64, Vectors::bits(8, &[round; ROWS]))?;
        batch.commit()?;
        if round % 16 == 15 { index.compact() } else { Ok(()) }
    };
    write(0)?;
    let read = |search: Search<'_>| -> Result<()> {
        while !is_done.load(Ordering::Relaxed) {
            let found = &index.search(Vectors::bits(8, &[0, 1]), &search)?.to_vec_with_vectors()?[1];
            assert!(
                found.len() == ROWS
                    && found
                        .iter()
                        .zip(0..)
                        .all(|(row, id)| row.vector == found[0].vector && row.id == id.into())
            );
            let held = index.get([0, 1000])?;
            assert!(held[0].is_some() && held[0] == held[1]);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let readers = [
            scope.spawn(|| read(Search::nearest(2000))),
            scope.spawn(|| read(Search::within(8.0).among_ids(0..2000))),
        ];
        let each = if is_under_sanitizer() { 12 / racecheck_divisor(4) as u8 } else { 60 };
        let writers =
            [1..each, each..2 * each].map(|mut rounds| scope.spawn(move || rounds.try_for_each(write)));
        let written = writers.map(|writer| writer.join());
        is_done.store(true, Ordering::Relaxed);
        written
            .into_iter()
            .chain(readers.map(|reader| reader.join()))
            .try_for_each(|outcome| outcome.unwrap())
    })
}

fn matches_outlive_later_writes_and_the_index(device: &Device) -> Result<()> {
    let index = bytes_index(device)?;
    index.upsert(["a", "b"], Vectors::bits(8, &[1, 7]))?;
    let (found, export) = (index.search(Vectors::bits(8, &[7]), &Search::nearest(1))?, index.export()?);
    index.delete(["b"])?;
    index.compact()?;
    index.upsert(["c"], Vectors::bits(8, &[9]))?;
    drop(index);
    let found = found.to_vec_with_vectors()?.concat().remove(0);
    assert_eq!((found.id, found.vector, export.count()), ("b".into(), Some(Vector::Bits(vec![7])), 2));
    Ok(())
}

fn large_batches_replace_their_own_rows(device: &Device) -> Result<()> {
    let (index, rows) = (bytes_index(device)?, sized(device, 300_000, 40_000_000) as u64);
    // A third of the rows have one id, and the other ids come twice.
    let id = |row: u64| if row.is_multiple_of(3) { 0 } else { row % (rows / 2 / 3 * 3) };
    let codes: Vec<u8> = (0..rows).map(|row| (row % 251) as u8).collect();
    let receipt = index.upsert((0..rows).map(id), Vectors::bits(8, &codes))?;
    let distinct = rows / 2 / 3 * 2 + 1;
    assert_eq!((index.len(), receipt.replaced()), (distinct, rows - distinct));
    let last_of =
        |wanted| Some(Vector::Bits(vec![codes[(0..rows).rfind(|&row| id(row) == wanted).unwrap() as usize]]));
    assert_eq!(index.get([0, 1, 1000])?, [0, 1, 1000].map(last_of));
    Ok(())
}

fn uuids_and_64_bit_codes_take_at_most_36_bytes(device: &Device) -> Result<()> {
    let (index, step) = (VectorIndex::new(device, Schema::bits(64, Metric::Cosine)?)?, 200_000u64);
    for first in (0..7 * step).step_by(step as usize) {
        let ids = (first..first + step).map(|row| Id::from_uuid(u128::from(row).to_le_bytes()));
        index.upsert(ids, Vectors::bits(64, &vec![1; 8 * step as usize]))?;
        assert!(
            index.len() < 1_000_000 || index.stats().device_bytes <= 36 * index.len(),
            "{:?}",
            index.stats()
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_batch_larger_than_the_gpu_gives_its_memory_back() -> Result<()> {
    // Other tests share the GPU, so the device is full only as this index sees it.
    let device = Device::cuda(0)?;
    let index =
        VectorIndex::builder().memory_limit(1 << 30).build(&device, Schema::bits(8192, Metric::Hamming)?)?;
    let codes = vec![1; 64 << 20];
    index.add(Vectors::bits(8192, &codes[..5 << 10]))?;
    let (mut batch, before) = (index.batch()?, index.stats());
    while batch.add(Vectors::bits(8192, &codes)).is_ok() {}
    drop(batch);
    assert_eq!(index.stats(), before);
    index.add(Vectors::bits(8192, &codes))?;
    assert_eq!(
        index.search(Vectors::bits(8192, &codes[..1024]), &Search::within(0.0))?.distances().len(),
        5 + (64 << 10)
    );
    Ok(())
}
