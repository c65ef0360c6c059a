use fastrand::Rng;
use lanework_testing::{on_both_back_ends, racecheck_divisor, racecheck_thinned, sized, thinned};
use lanework_vector::{
    Buffer, Device, Element, Error, Metric, Result, Schema, Search, Vector, VectorIndex, Vectors,
};

use super::reference::{Case, random_vectors};
use super::{FLOATS, ids_of, rerun};

on_both_back_ends!(
    bits_of_every_width_match_brute_force,
    floats_of_every_width_match_brute_force,
    any_size_and_any_k_match_brute_force,
    many_queries_match_brute_force,
    a_huge_cap_on_a_radius_takes_no_memory,
    restricted_searches_match_brute_force,
    masses_of_duplicates_tie_in_order,
    near_neighbours_far_from_the_origin_rank_rightly,
    huge_and_tiny_floats_rank_rightly,
    a_radius_keeps_the_rows_that_lie_on_it,
    full_codes_of_the_greatest_width_are_found,
    known_distances_come_out_exactly,
    tversky_weighs_each_side,
    bad_searches_are_refused,
);

const BIT_METRICS: [Metric; 4] = [Metric::Hamming, Metric::Tanimoto, Metric::Dice, Metric::Cosine];
const FLOAT_METRICS: [Metric; 3] = [Metric::L2, Metric::Dot, Metric::Cosine];

fn check_nearest_and_radius(case: &Case) -> Result<()> {
    case.check_nearest(1)?;
    case.check_nearest(100)?;
    // Between two distances, so that rounding can't decide. A bound that is met exactly has its own test.
    let first = &case.ranking.0[0];
    let gap = first[30.min(first.len() - 1)..].windows(2).find(|pair| pair[1].0 - pair[0].0 > 1e-9);
    let radius = gap.map_or(1e9, |pair| 0.3719 * pair[0].0 + 0.6281 * pair[1].0);
    case.check(&Search::within(radius), usize::MAX, |distance, _| distance <= radius)?;
    case.check(&Search::within(radius).at_most(20), 20, |distance, _| distance <= radius)
}

fn bits_of_every_width_match_brute_force(device: &Device) -> Result<()> {
    for width in racecheck_thinned([1, 7, 64, 65, 167, 256, 300, 1024, 1500, 2100, 8192], 2) {
        for metric in racecheck_thinned(BIT_METRICS, 9) {
            let rows = if width > 1024 { 4500 } else { sized(device, 6001, 40_001) };
            check_nearest_and_radius(&Case::random(device, Schema::bits(width, metric)?, rows, 11)?)?;
        }
    }
    Case::random(device, Schema::bits(Schema::MAX_WIDTH, Metric::Cosine)?, 40, 3)?.check_nearest(5)
}

fn floats_of_every_width_match_brute_force(device: &Device) -> Result<()> {
    for element in FLOATS {
        for width in racecheck_thinned([1, 2, 3, 17, 64, 70, 128, 131], 3) {
            for metric in racecheck_thinned(FLOAT_METRICS, 9) {
                check_nearest_and_radius(&Case::random(
                    device,
                    Schema::new(element, width, metric)?,
                    sized(device, 5003, 30_003),
                    11,
                )?)?;
            }
        }
        check_nearest_and_radius(&Case::random(device, Schema::new(element, 4096, Metric::L2)?, 4200, 3)?)?;
    }
    Ok(())
}

fn any_size_and_any_k_match_brute_force(device: &Device) -> Result<()> {
    for schema in [Schema::bits(64, Metric::Cosine)?, Schema::f32(5, Metric::L2)?] {
        for rows in racecheck_thinned([1, 15, 16, 17, 2049, 4096, 4097, sized(device, 50_000, 1_000_000)], 3)
        {
            let case = Case::random(device, schema, rows, 3)?;
            for k in [0, 1, 10, 2048, 2049, rows - 1, usize::MAX] {
                case.check_nearest(k)?;
            }
            case.check(&Search::within(f64::INFINITY), usize::MAX, |_, _| true)?;
            case.check(&Search::within(-1.0), usize::MAX, |_, _| false)?;
        }
    }
    Ok(())
}

fn many_queries_match_brute_force(device: &Device) -> Result<()> {
    for schema in [
        Schema::bits(256, Metric::Hamming)?,
        Schema::bits(2560, Metric::Tanimoto)?,
        Schema::f32(100, Metric::Dot)?,
        Schema::f16(200, Metric::Cosine)?,
        Schema::f32(7, Metric::Cosine)?,
    ] {
        Case::random(device, schema, 4321, sized(device, 70, 1333))?.check_nearest(7)?;
    }
    Ok(())
}

fn a_huge_cap_on_a_radius_takes_no_memory(device: &Device) -> Result<()> {
    let index = VectorIndex::new(device, Schema::bits(32, Metric::Hamming)?)?;
    let codes: Vec<u32> = (0..sized(device, 100_000, 2_000_000) as u32).collect();
    index.add(Vectors::bits(32, bytemuck::cast_slice(&codes)))?;
    let queries = Vectors::bits(32, bytemuck::cast_slice(&codes[..4000]));
    let found = index.search(queries, &Search::within(0.0).at_most(usize::MAX))?;
    assert!(ids_of(&found)?.concat().into_iter().eq((0..4000).map(|id| id.to_string())));
    Ok(())
}

fn restricted_searches_match_brute_force(device: &Device) -> Result<()> {
    let (mut rng, rows) = (Rng::with_seed(1), sized(device, 20_000, 300_000));
    for schema in [
        Schema::bits(64, Metric::Hamming)?,
        Schema::bits(2100, Metric::Cosine)?,
        Schema::f16(9, Metric::Cosine)?,
    ] {
        let rows = if schema.width() > 64 { rows / 4 } else { rows };
        let case = Case::random(device, schema, rows, 5)?;
        case.index.delete((0..rows as u64).step_by(3))?;
        case.check(&Search::nearest(50), 50, |_, id| id.as_number().unwrap() % 3 != 0)?;
        for share in [0.0, 0.001, 0.05, 0.9] {
            // Some are deleted, and some were never there.
            let chosen: Vec<u64> = (0..rows as u64 + 99).filter(|_| rng.f64() < share).collect();
            let mut bitset = vec![0u8; chosen.last().map_or(0, |last| *last as usize / 8 + 1)];
            chosen.iter().for_each(|number| bitset[*number as usize / 8] |= 1 << (number % 8));
            let keeps = |number: u64| !number.is_multiple_of(3) && chosen.binary_search(&number).is_ok();
            for search in [
                Search::nearest(50).among_ids(chosen.iter().chain(&chosen)),
                Search::nearest(50).among_bitset(&bitset),
            ] {
                case.check(&search, 50, |_, id| keeps(id.as_number().unwrap()))?;
            }
            case.check(&Search::within(1e9).among_bitset(&bitset), usize::MAX, |_, id| {
                keeps(id.as_number().unwrap())
            })?;
        }
    }
    Ok(())
}

fn masses_of_duplicates_tie_in_order(device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(2);
    for schema in
        [Schema::bits(64, Metric::Cosine)?, Schema::bits(256, Metric::Hamming)?, Schema::f32(4, Metric::L2)?]
    {
        let originals = random_vectors(&mut rng, schema, 5);
        let count = sized(device, 30_000, 500_000);
        let mixed: Vec<_> = (0..count).map(|_| originals[rng.usize(..5)].clone()).collect();
        let in_runs: Vec<_> = (0..count).map(|row| originals[4 - row * 5 / count].clone()).collect();
        for rows in [mixed, in_runs] {
            let case = Case::new(device, schema, &rows, originals.clone())?;
            case.check_nearest(10)?;
            case.check_nearest(3000)?;
            case.check(&Search::within(0.0), usize::MAX, |distance, _| distance == 0.0)?;
        }
    }
    Ok(())
}

fn near_neighbours_far_from_the_origin_rank_rightly(device: &Device) -> Result<()> {
    let (schema, point) = (Schema::f32(2, Metric::L2)?, |y: f32| Vector::Floats(vec![1e4, y]));
    for rows in [2, 10_000] {
        let rows: Vec<_> = (0..rows).map(|i| point(0.01 * i as f32)).collect();
        let case = Case::new(device, schema, &rows, vec![point(0.01), point(0.0), point(0.006)])?;
        case.check_nearest(2)?;
        let found = case.index.search(Vectors::of(&case.queries), &Search::nearest(2))?;
        assert_eq!(ids_of(&found)?[1..], [["0", "1"], ["1", "0"]]);
        assert_eq!(found.distances().to_vec()?[2..4], [0.0, f64::from(0.01f32).powi(2)]);
    }
    Ok(())
}

fn huge_and_tiny_floats_rank_rightly(device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(3);
    // Rows of very different sizes would tie under l2 by rounding alone, so each case has one size.
    for scale in [1e-42, 1e-25, 1e-12, 1e12, 1e25, 3e38] {
        let mut random = |count| {
            Vec::from_iter(
                (0..count).map(|_| Vector::Floats((0..6).map(|_| scale * (2.0 * rng.f32() - 1.0)).collect())),
            )
        };
        for metric in FLOAT_METRICS {
            Case::new(device, Schema::f32(6, metric)?, &random(5000), random(4))?.check_nearest(10)?;
        }
    }
    Ok(())
}

/// A quick test that rounds the wrong way by any amount loses the row whose distance is the radius.
fn a_radius_keeps_the_rows_that_lie_on_it(device: &Device) -> Result<()> {
    const ROWS: usize = 40;
    let mut rng = Rng::with_seed(5);
    // A cluster's centre and spread. Squares of the last few underflow or overflow as floats.
    let clusters = [
        (0.0, 1.0),
        (1.0, 1e-3),
        (1e3, 1e-4),
        (3e-7, 2e-7),
        (0.0, 1e-11),
        (1e11, 1e9),
        (0.0, 1e-22),
        (1e-40, 1e-42),
        (1e19, 1e19),
        (0.0, 3e38),
    ];
    let schemas = FLOATS
        .into_iter()
        .flat_map(|element| [1, 5, 200, 3001].map(|width| (element, width)))
        .flat_map(|(element, width)| FLOAT_METRICS.map(|metric| (element, width, metric)));
    for (element, width, metric) in thinned(schemas, 7) {
        for (centre, spread) in &clusters[..if element == Element::F16 { 4 } else { clusters.len() }] {
            let floats: Vec<f32> =
                (0..ROWS * width).map(|_| centre + spread * (2.0 * rng.f32() - 1.0)).collect();
            let index = VectorIndex::new(device, Schema::new(element, width, metric)?)?;
            index.add(Vectors::floats(width, &floats))?;
            // Each count has a scan of its own.
            for queries in [1, 9, sized(device, 0, 130)].into_iter().filter(|&count| count != 0) {
                let first_list = |radius| -> Result<_> {
                    let queries = Vectors::float_rows(floats.chunks(width).cycle().take(queries));
                    Ok(index.search(queries, &Search::within(radius))?.to_vec()?.swap_remove(0))
                };
                let all = first_list(f64::INFINITY)?;
                assert_eq!(all.len(), ROWS);
                for radius in all.iter().step_by(3 * racecheck_divisor(14)).map(|found| found.distance) {
                    let within = all.partition_point(|found| found.distance <= radius);
                    assert_eq!(first_list(radius)?, all[..within], "{index:?}, {centre} and {spread}");
                }
            }
        }
    }
    Ok(())
}

/// Their counts are the greatest that a scan's sums must hold.
fn full_codes_of_the_greatest_width_are_found(device: &Device) -> Result<()> {
    let full_but = |bytes| {
        Vector::Bits((0..Schema::MAX_WIDTH / 8).map(|byte| if byte < bytes { 0x7f } else { 0xff }).collect())
    };
    let (schema, rows) =
        (Schema::bits(Schema::MAX_WIDTH, Metric::Hamming)?, Vec::from_iter((0..40).map(full_but)));
    let case = Case::new(device, schema, &rows, vec![full_but(0), full_but(20)])?;
    case.check(&Search::within(3.0), usize::MAX, |distance, _| distance <= 3.0)
}

fn known_distances_come_out_exactly(device: &Device) -> Result<()> {
    let code = |bits| u64::from_str_radix(bits, 2).unwrap().to_be_bytes();
    let index = VectorIndex::new(device, Schema::bits(64, Metric::Cosine)?)?;
    index.add(Vectors::bit_rows(&[
        code("1100111111001100111000010010111111000001000001111110010000010100"),
        code("1100110101101010111100110010111011000111000101011111110011010100"),
    ]))?;
    let query = Buffer::from_slice(
        device,
        &code("1100111111101100111100110010111011000101000001011101010010010100"),
    )?;
    let found = index.search(Vectors::bits(64, &query), &Search::nearest(2))?.distances().to_vec()?;
    assert_eq!(format!("{found:.6?}"), "[0.125980, 0.137542]");

    // Against 10 bits, these have a Tanimoto similarity of 7 in 10, 9 in 10, 14 in 20 and 0.
    let index = VectorIndex::new(device, Schema::bits(24, Metric::Tanimoto)?)?;
    index.add(Vectors::bit_rows(&[[0xfe, 0, 0], [0xff, 0x80, 0], [0xff, 0xfc, 0], [0, 0, 0]]))?;
    let find = |query: [u8; 3], search| ids_of(&index.search(Vectors::bits(24, &query), &search)?);
    assert_eq!(find([0xff, 0xc0, 0], Search::within(0.3))?, [["1", "2", "0"]]);
    assert_eq!(find([0xff, 0xc0, 0], Search::min_similarity(0.7))?, [["1", "2", "0"]]);
    assert_eq!(find([0xff, 0xc0, 0], Search::min_similarity(0.9))?, [["1"]]);
    assert_eq!(find([0xff, 0xff, 0xf0], Search::within(0.3))?, [["2"]]);
    assert_eq!(
        index.search(Vectors::bits(24, &[0, 0, 0]), &Search::nearest(9))?.distances().to_vec()?,
        [1.0; 4]
    );
    Ok(())
}

fn tversky_weighs_each_side(device: &Device) -> Result<()> {
    for width in [167, 1024] {
        let schema = Schema::bits(width, Metric::Hamming)?;
        let all = random_vectors(&mut Rng::with_seed(6), schema, 5000 + sized(device, 9, 600));
        let (index, (rows, queries)) = (VectorIndex::new(device, schema)?, all.split_at(5000));
        index.add(Vectors::of(rows))?;
        for (alpha, beta) in [(1.0, 0.0), (0.0, 1.0), (0.9, 0.1), (0.0, 0.0), (1000.0, 3.0)] {
            let distance = |query: &Vector, row: &Vector| {
                let (Vector::Bits(query), Vector::Bits(row)) = (query, row) else { unreachable!() };
                let count = |join: fn(u8, u8) -> u8| {
                    f64::from(query.iter().zip(row).map(|(&a, &b)| join(a, b).count_ones()).sum::<u32>())
                };
                let (both, apart) =
                    (count(|a, b| a & b), alpha * count(|a, b| a & !b) + beta * count(|a, b| b & !a));
                if both == 0.0 { 1.0 } else { apart / (apart + both) }
            };
            for count in [1, queries.len()] {
                let found = index
                    .search(Vectors::of(&queries[..count]), &Search::nearest(20).tversky(alpha, beta))?;
                for (query, found) in queries.iter().zip(found.to_vec()?).step_by(count.div_ceil(9)) {
                    let mut expected = Vec::from_iter(rows.iter().map(|row| distance(query, row)).zip(0..));
                    expected.sort_by(|a, b| a.0.total_cmp(&b.0));
                    let found = Vec::from_iter(
                        found.iter().map(|found| (found.distance, found.id.as_number().unwrap())),
                    );
                    assert_eq!(found, expected[..20], "{alpha} and {beta}");
                }
            }
        }
        for weight in [-1.0, 1001.0, f64::NAN] {
            assert!(index.search(&queries[0], &Search::nearest(1).tversky(1.0, weight)).is_err());
        }
    }
    Ok(())
}

fn bad_searches_are_refused(device: &Device) -> Result<()> {
    let index = VectorIndex::new(device, Schema::f16(2, Metric::L2)?)?;
    let search = |floats: &[f32], search| index.search(Vectors::floats(2, floats), &search);
    assert_eq!(search(&[1.0, 2.0], Search::nearest(3))?.to_vec()?, [[]]);
    index.add(Vectors::floats(2, &[0.0, 1.0]))?;
    assert!(search(&[], Search::nearest(3))?.to_vec()?.is_empty());
    // A query isn't rounded to a half, so it may be too large for one.
    assert_eq!(search(&[1e6, 1.0], Search::nearest(1))?.distances().to_vec()?, [1e12]);
    assert!(matches!(
        search(&[0.0, 0.0, 1.0, f32::NAN], Search::nearest(1)),
        Err(Error::BadRow { row: 1, .. })
    ));
    assert!(matches!(search(&[0.0, 0.0, 1.0], Search::nearest(1)), Err(Error::BadRow { row: 1, .. })));
    assert!(matches!(search(&[0.0, 0.0], Search::within(f64::NAN)), Err(Error::InvalidInput(_))));
    assert!(matches!(search(&[0.0, 0.0], Search::min_similarity(0.5)), Err(Error::InvalidInput(_))));
    assert!(matches!(index.search(Vectors::bits(2, &[0]), &Search::nearest(1)), Err(Error::InvalidInput(_))));
    for (element, width, metric) in [
        (Element::Bit, 0, Metric::Hamming),
        (Element::F32, 65_537, Metric::L2),
        (Element::Bit, 8, Metric::L2),
        (Element::F16, 8, Metric::Tanimoto),
    ] {
        assert!(Schema::new(element, width, metric).is_err());
    }
    Ok(())
}

#[test]
fn older_instruction_sets_match_brute_force() {
    for set in ["avx2", "baseline"] {
        let output = rerun("search::cpu")
            .args(["--skip", "any_size", "--skip", "masses"])
            .env("LANEWORK_SIMD", set)
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && printed.contains("of_every_width"),
            "{set}: {printed}{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_and_the_cpu_give_identical_binary_results() -> Result<()> {
    for (width, metric) in
        [64, 167, 1024].into_iter().flat_map(|width| BIT_METRICS.map(|metric| (width, metric)))
    {
        let schema = Schema::bits(width, metric)?;
        let all = random_vectors(&mut Rng::with_seed(4), schema, 50_000);
        let answers = |device: Device| {
            let index = VectorIndex::new(&device, schema)?;
            index.add(Vectors::of(&all[20..]))?;
            index.search(Vectors::of(&all[..20]), &Search::nearest(500))?.to_vec_with_vectors()
        };
        assert!(answers(Device::cuda(0)?)? == answers(Device::cpu())?, "{schema:?}");
    }
    Ok(())
}
