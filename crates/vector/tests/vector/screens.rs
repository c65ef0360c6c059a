//! Floats that are hard for a screen: in cones, far from the origin, of very different lengths, and sorted.

use fastrand::Rng;
use lanework_testing::{on_both_back_ends, sized, thinned};
use lanework_vector::{Device, Metric, Result, Schema, Search, Vector, VectorIndex, Vectors};

use super::reference::Case;

on_both_back_ends!(
    hard_floats_match_brute_force,
    roundings_that_all_go_one_way_lose_no_row,
    a_sample_of_a_sample_bounds_many_queries
);

/// A number, from its row's place from 0 to 1, a draw for its row, and one of its own.
type Shape = fn(f32, f32, f32) -> f32;

const SHAPES: [(&str, Shape); 7] = [
    ("a narrow cone", |_, _, own| 1.0 + 0.01 * own),
    ("a cone of many lengths", |_, row, own| (1.5 + row) * (1.0 + 0.01 * own)),
    ("two opposite cones", |_, row, own| (row + 0.5).signum() * (1.0 + 0.05 * own)),
    ("far from the origin", |_, _, own| 1e4 + own),
    ("lengths of 1e-3 to 1e3", |_, row, own| 1000f32.powf(row) * own),
    ("mostly zero rows", |_, row, own| if row < 0.6 { 0.0 } else { 1.0 + own }),
    ("sorted, with outliers", |place, row, own| if row > 0.99 { 1e5 * own } else { 50.0 * place + own }),
];

fn draw(rng: &mut Rng, shape: Shape, width: usize, count: usize) -> Vec<Vector> {
    let mut row = |number| {
        let own = 2.0 * rng.f32() - 1.0;
        Vector::Floats(
            (0..width).map(|_| shape(number as f32 / count as f32, own, 2.0 * rng.f32() - 1.0)).collect(),
        )
    };
    (0..count).map(&mut row).collect()
}

/// The reference has a few queries, and they fill batches of each size that has a scan of its own.
fn check_batches(case: &Case, counts: &[usize], context: &str) -> Result<()> {
    let (few, search) = (case.queries.len(), Search::nearest(10));
    let first = case.index.search(Vectors::of(&case.queries), &search)?;
    case.ranking.check_distances(&first, 10, context)?;
    let first = first.to_vec()?;
    for &count in counts {
        let found =
            case.index.search(Vectors::of(case.queries.iter().cycle().take(count)), &search)?.to_vec()?;
        assert!(
            found.iter().enumerate().all(|(query, found)| *found == first[query % few]),
            "{context}, {count} queries"
        );
    }
    Ok(())
}

fn hard_floats_match_brute_force(device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    for ((name, shape), width) in
        thinned(SHAPES.into_iter().flat_map(|shape| [3, 12, 40].map(|width| (shape, width))), 10)
    {
        let (rows, queries) =
            (draw(&mut rng, shape, width, sized(device, 9000, 20_000)), draw(&mut rng, shape, width, 5));
        for metric in [Metric::L2, Metric::Dot, Metric::Cosine] {
            let case = Case::new(device, Schema::f32(width, metric)?, &rows, queries.clone())?;
            check_batches(&case, &[1, 35, sized(device, 6, 300)], &format!("{name}, {width}, {metric}"))?;
        }
    }
    Ok(())
}

/// Equal numbers round alike, so at some of these widths a product has nearly the worst error that it can. The last are
/// on both sides of the widest that the CPU multiplies in tiles.
fn roundings_that_all_go_one_way_lose_no_row(device: &Device) -> Result<()> {
    for width in thinned((15..80).chain([8191, 8192, 8193]), 11) {
        let index = VectorIndex::new(device, Schema::f32(width, Metric::Dot)?)?;
        // The zero rows keep the centre at the origin.
        index.add(Vectors::floats(width, &[vec![1.0; width], vec![0.0; 40 * width]].concat()))?;
        let queries = sized(device, 8, 130);
        let found = index
            .search(Vectors::floats(width, &vec![1.0; queries * width]), &Search::within(-(width as f64)))?;
        assert_eq!(found.distances().to_vec()?, vec![-(width as f64); queries], "{width}");
    }
    Ok(())
}

/// With deleted rows, and on a GPU with several slabs and several turns of queries.
fn a_sample_of_a_sample_bounds_many_queries(device: &Device) -> Result<()> {
    let (mut rng, shape) = (Rng::with_seed(2), SHAPES[0].1);
    let rows = draw(&mut rng, shape, 20, sized(device, 150_000, 400_000));
    let mut case = Case::new(device, Schema::f32(20, Metric::L2)?, &rows, draw(&mut rng, shape, 20, 3))?;
    case.index.delete((0..rows.len() as u64).step_by(50))?;
    case.ranking.0.iter_mut().for_each(|all| all.retain(|(_, id)| id.as_number().unwrap() % 50 != 0));
    check_batches(&case, &[40, sized(device, 70, 200_001)], "many rows")
}
