//! A filter for each query.

use fastrand::Rng;
use lanework_testing::{on_both_back_ends, racecheck_thinned};
use lanework_vector::{Device, Error, Metric, Result, Schema, Search, Vectors};

use super::reference::Case;

on_both_back_ends!(each_query_finds_what_it_would_alone, filters_must_fit_the_queries);

fn each_query_finds_what_it_would_alone(device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    for schema in
        [Schema::bits(100, Metric::Tanimoto)?, Schema::f16(40, Metric::Cosine)?, Schema::f32(3, Metric::L2)?]
    {
        let case = Case::random(device, schema, 30_000, 60)?;
        case.index.delete((0..30_000u64).step_by(7))?;
        // Some ids are repeated, deleted or unknown. The last two lists are long enough for searches of their own.
        let lists = [0, 1, 5, 300, 3000, 25_000, 40_000]
            .map(|len| Vec::from_iter((0..len).map(|_| rng.u64(..31_000))));
        let list_of = |query: usize| query % 9 % 7;
        let radius = case.ranking.0[0][200].0;
        let searches: [&dyn Fn() -> Search<'static>; 3] =
            [&|| Search::nearest(10), &|| Search::within(radius), &|| Search::within(radius).at_most(3)];
        for search in searches {
            let run = |search| case.index.search(Vectors::of(&case.queries), &search)?.to_vec();
            let shared = run(search().among_shared(&lists, (0..60).map(list_of)))?;
            assert!(shared == run(search().among_each((0..60).map(|query| &lists[list_of(query)])))?);
            for query in racecheck_thinned(0..18, 6) {
                let alone =
                    case.index.search(&case.queries[query], &search().among_ids(&lists[list_of(query)]))?;
                assert_eq!(shared[query], alone.to_vec()?[0], "{schema:?}, query {query}");
            }
        }
    }
    Ok(())
}

fn filters_must_fit_the_queries(device: &Device) -> Result<()> {
    let case = Case::random(device, Schema::f32(2, Metric::L2)?, 10, 2)?;
    let search = |search| case.index.search(Vectors::of(&case.queries), &search);
    assert_eq!(search(Search::nearest(1).among_each([[77u64], [78]]))?.to_vec()?, [[], []]);
    assert!(matches!(search(Search::nearest(1).among_each([[1u64]])), Err(Error::InvalidInput(_))));
    assert!(matches!(
        search(Search::nearest(1).among_shared([[1u64]], [0, 1])),
        Err(Error::BadRow { row: 1, .. })
    ));
    Ok(())
}
