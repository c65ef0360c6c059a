//! Searches of the caller's own rows, against an index of the same.

use fastrand::Rng;
use half::{bf16, f16};
use lanework_testing::{on_both_back_ends, racecheck_thinned, sized};
use lanework_vector::{
    Buffer, Device, Element, Metric, Number, Result, Schema, Search, VectorIndex, Vectors, knn, knn_into,
};

on_both_back_ends!(
    any_layout_gives_what_an_index_does,
    bits_give_what_an_index_does,
    a_nan_ranks_last,
    replays_follow_their_inputs,
    odd_shapes_work_and_bad_ones_are_refused,
);

fn check_against_index(
    device: &Device,
    schema: Schema,
    queries: Vectors<'_>,
    rows: Vectors<'_>,
) -> Result<()> {
    let index = VectorIndex::new(device, schema)?;
    index.add(rows.clone())?;
    let expected = index.search(queries.clone(), &Search::nearest(7))?;
    let found = knn(device, queries, rows, 7, schema.metric())?;
    assert!(found.keys().to_vec()? == expected.distances().to_vec()?, "{schema:?}");
    assert!(found.values().to_vec()? == expected.numbers()?.unwrap().to_vec()?, "{schema:?}");
    Ok(())
}

fn any_layout_gives_what_an_index_does(device: &Device) -> Result<()> {
    fn check<T: Number>(device: &Device, convert: fn(u8) -> T) -> Result<()> {
        let mut rng = Rng::with_seed(1);
        // Rows that are aligned, that are not, and that have gaps.
        for (width, stride, skipped, metric) in [
            (3, 4, 1, Metric::L2),
            (64, 64, 0, Metric::Dot),
            (72, 72, 1, Metric::Cosine),
            (131, 144, 0, Metric::L2),
        ] {
            let all = Vec::from_iter((0..skipped + 8999 * stride + width).map(|_| convert(rng.u8(..))));
            let all = Buffer::from_slice(device, &all)?;
            for count in racecheck_thinned([40, 1, sized(device, 4, 150)], 3) {
                let queries = Vec::from_iter((0..count * width).map(|_| 100.0 * rng.f32()));
                let (schema, rows) = (
                    Schema::new(T::ELEMENT, width, metric)?,
                    Vectors::strided(width, stride, all.slice(skipped..)),
                );
                check_against_index(device, schema, Vectors::floats(width, &queries), rows)?;
            }
        }
        Ok(())
    }
    check(device, f32::from)?;
    check(device, f16::from)?;
    check(device, bf16::from)?;
    check(device, u8::cast_signed)?;
    check(device, u8::from)
}

fn bits_give_what_an_index_does(device: &Device) -> Result<()> {
    let mut bytes = vec![0; 13 * 5000];
    Rng::with_seed(2).fill(&mut bytes);
    let schema = Schema::new(Element::Bit, 104, Metric::Dice)?;
    check_against_index(
        device,
        schema,
        Vectors::bits(104, &bytes[1..13 * 20 + 1]),
        Vectors::bits(104, &bytes),
    )
}

fn a_nan_ranks_last(device: &Device) -> Result<()> {
    for (width, queries, metric) in
        [(2, 1, Metric::L2), (40, 1, Metric::Cosine), (40, 130, Metric::L2), (2, 130, Metric::Cosine)]
    {
        // All rows but three have a NaN.
        let mut rows = vec![f16::ONE; 9000 * width];
        (0..9000).filter(|row| ![17, 4000, 8999].contains(row)).for_each(|row| rows[row * width] = -f16::NAN);
        let found = knn(
            device,
            Vectors::floats(width, &vec![1.0; queries * width]),
            Vectors::numbers(width, &rows),
            5,
            metric,
        )?;
        for found in found.to_vec()?.chunks(5) {
            assert_eq!(format!("{found:?}"), "[(0.0, 17), (0.0, 4000), (0.0, 8999), (NaN, 0), (NaN, 1)]");
        }
    }
    let found = knn(
        device,
        Vectors::floats(1, &[1.0]),
        Vectors::numbers(1, &[f16::NAN, f16::INFINITY, f16::ONE]),
        3,
        Metric::L2,
    )?;
    assert_eq!(format!("{:?}", found.to_vec()?), "[(0.0, 2), (inf, 1), (NaN, 0)]");
    Ok(())
}

fn replays_follow_their_inputs(device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(3);
    for (width, count) in [(3, 50), (32, 2), (32, 200)] {
        let (mut queries, mut rows) =
            (Buffer::zeroed(device, count * width)?, Buffer::zeroed(device, 20_000 * width)?);
        let (graph, found) = device.capture(|| {
            knn(device, Vectors::floats(width, &queries), Vectors::floats(width, &rows), 1, Metric::L2)
        })?;
        for origin in [0.0, 1e3] {
            let all = Vec::from_iter((0..rows.len()).map(|_| origin + rng.f32()));
            rows.copy_from(&all).and(queries.copy_from(&all[100 * width..][..count * width]))?;
            graph.replay()?;
            assert_eq!(found.to_vec()?, Vec::from_iter((100..100 + count as u64).map(|row| (0.0, row))));
        }
    }
    Ok(())
}

fn odd_shapes_work_and_bad_ones_are_refused(device: &Device) -> Result<()> {
    let (none, two) = (Vectors::floats(2, &[]), Vectors::floats(2, &[0.0, 0.0, 3.0, 4.0]));
    let search = |queries: &Vectors<'_>, rows: &Vectors<'_>, k| {
        knn(device, queries.clone(), rows.clone(), k, Metric::L2)
    };
    assert!(
        search(&none, &two, 1)?.is_empty()
            && search(&two, &none, 1)?.is_empty()
            && search(&two, &two, 0)?.is_empty()
    );
    assert_eq!(search(&two, &two, 9)?.to_vec()?, [(0.0, 0), (25.0, 1), (0.0, 1), (25.0, 0)]);
    let (mut distances, mut rows) = ([9.0; 3], [9; 3]);
    knn_into(device, two.clone(), two.clone(), 1, Metric::Dot, &mut distances, &mut rows)?;
    assert_eq!((distances, rows), ([0.0, -25.0, 9.0], [0, 1, 9]));
    for (error, cause) in [
        (search(&Vectors::floats(1, &[1.0]), &two, 1).err(), "the data's vectors have 2"),
        (search(&two, &Vectors::strided(2, 1, &[1.0, 2.0]), 1).err(), "can't be 1 apart"),
        (search(&two, &Vectors::bits(8, &[1]), 1).err(), "l2 is not a metric for bits"),
        (
            knn_into(device, two.clone(), two.clone(), 2, Metric::L2, &mut distances, &mut rows).err(),
            "the output for distances",
        ),
    ] {
        assert!(error.is_some_and(|error| error.to_string().contains(cause)), "{cause}");
    }
    Ok(())
}
