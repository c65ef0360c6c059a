//! Every element that numbers are stored as, or given as.

use half::{bf16, f16};
use lanework_testing::{on_both_back_ends, racecheck_thinned, sized};
use lanework_vector::{
    Buffer, Device, Element, Error, Metric, Result, Schema, Search, Vector, VectorIndex, Vectors,
};

use super::contents;
use super::reference::{Case, as_stored};

on_both_back_ends!(
    narrow_elements_match_brute_force,
    halves_round_to_the_nearest,
    any_numbers_go_in_from_the_device_and_into_a_file,
    what_an_element_cannot_hold_is_refused,
    ids_that_are_numbers_stay_on_the_device,
);

const NUMBERS: [Element; 5] = [Element::F32, Element::F16, Element::Bf16, Element::I8, Element::U8];

fn narrow_elements_match_brute_force(device: &Device) -> Result<()> {
    for element in &NUMBERS[2..] {
        for (width, metric) in [(5, Metric::L2), (33, Metric::Dot), (128, Metric::L2), (200, Metric::Cosine)]
        {
            for queries in racecheck_thinned([9, sized(device, 1, 140)], 2) {
                Case::random(device, Schema::new(*element, width, metric)?, 5003, queries)?
                    .check_nearest(10)?;
            }
        }
    }
    Ok(())
}

/// Every finite half, the point halfway to the next, and the floats beside that.
fn halves_round_to_the_nearest(device: &Device) -> Result<()> {
    let of_f16: fn(u16) -> f32 = |bits| f16::from_bits(bits).to_f32();
    for (element, widen) in [(Element::F16, of_f16), (Element::Bf16, |bits| bf16::from_bits(bits).to_f32())] {
        let rows = Vec::from_iter(
            (0..u16::MAX).filter(|&bits| widen(bits + 1).is_finite() && widen(bits).is_finite()).map(
                |bits| {
                    let middle = widen(bits) + (widen(bits + 1) - widen(bits)) / 2.0;
                    Vector::Floats(vec![1.0, widen(bits), middle.next_down(), middle, middle.next_up()])
                },
            ),
        );
        let index = VectorIndex::new(device, Schema::new(element, 5, Metric::L2)?)?;
        index.add(Vectors::of(&rows))?;
        for ((_, stored), row) in contents(&index)?.into_iter().zip(&rows) {
            assert_eq!(stored, as_stored(index.schema(), row));
        }
    }
    Ok(())
}

fn any_numbers_go_in_from_the_device_and_into_a_file(device: &Device) -> Result<()> {
    let (folder, given) = (tempfile::tempdir().unwrap(), [1u8, 2, 3, 99, 4, 5, 127]);
    let (halves, bytes) =
        (Buffer::from_slice(device, &given.map(bf16::from))?, Buffer::from_slice(device, &given)?);
    for element in NUMBERS {
        let path = folder.path().join(element.to_string());
        let index = VectorIndex::builder().create(device, &path, Schema::new(element, 3, Metric::L2)?)?;
        index.add(Vectors::strided(3, 4, &halves))?;
        index.add(Vectors::numbers(3, bytes.slice(1..)))?;
        let found = index.search(Vectors::numbers(3, &[4i8, 5, 127]), &Search::nearest(4))?;
        assert_eq!(found.distances().to_vec()?, [0.0, 0.0, 792.0, 15_394.0]);

        let reopened = VectorIndex::builder().open_read_only(device, &path)?;
        let rows = [[1.0, 2.0, 3.0], [4.0, 5.0, 127.0], [2.0, 3.0, 99.0], [4.0, 5.0, 127.0]];
        assert_eq!(reopened.schema(), index.schema());
        assert!(
            contents(&reopened)?
                .into_iter()
                .map(|(_, row)| row)
                .eq(rows.map(|row| Vector::Floats(row.into())))
        );
    }
    Ok(())
}

fn what_an_element_cannot_hold_is_refused(device: &Device) -> Result<()> {
    for (element, number, expected) in [
        (Element::I8, 128.0, "dimension 9 is 128, and i8 holds whole numbers from -128 to 127"),
        (Element::U8, -1.0, "dimension 9 is -1, and u8"),
        (Element::U8, 0.5, "dimension 9 is 0.5, and u8"),
        (Element::Bf16, f32::MAX, "too large for bf16"),
        (Element::Bf16, 1e-44, "too small for bf16"),
        (Element::F32, f32::NAN, "dimension 9 is NaN"),
    ] {
        let (index, mut floats) =
            (VectorIndex::new(device, Schema::new(element, 10, Metric::Dot)?)?, [0.0; 40]);
        (floats[29], floats[39]) = (number, number);
        let error = index.add(Vectors::floats(10, &Buffer::from_slice(device, &floats)?)).unwrap_err();
        assert!(matches!(&error, Error::BadRow { row: 2, cause } if cause.contains(expected)), "{error}");
        assert!(index.is_empty());
    }
    Ok(())
}

fn ids_that_are_numbers_stay_on_the_device(device: &Device) -> Result<()> {
    let index = VectorIndex::new(device, Schema::f32(1, Metric::L2)?)?;
    index.upsert(["70", "5", "text", "18446744073709551615"], Vectors::floats(1, &[0.0, 1.0, 5.0, 9.0]))?;
    let numbers = |query: f32, k| index.search(Vectors::floats(1, &[query]), &Search::nearest(k))?.numbers();
    assert_eq!(numbers(1.0, 2)?.unwrap().to_vec()?, [5, 70]);
    assert!(numbers(1.0, 3)?.is_none() && numbers(9.0, 1)?.is_none());
    Ok(())
}
