//! Each kernel against a plain loop.

use fastrand::Rng;
use lanework_core::{Device, Result};
use lanework_hash::XxHash32;
use lanework_shards::*;
use lanework_testing::{on_both_back_ends, sized};

on_both_back_ends!(
    a_partition_is_stable,
    a_sample_finds_the_repeats_that_matter,
    rows_of_any_width_move,
    runs_merge_as_a_stable_sort_would,
    runs_that_do_not_add_up_stay_in_bounds
);

fn a_partition_is_stable(device: &Device) -> Result<()> {
    let mut random = Rng::with_seed(1);
    for (count, shards) in
        [(0, 3), (1, 1), (33, 2), (2049, MOST_SHARDS), (sized(device, 50_001, 3_000_001), 64)]
    {
        let wide = Vec::from_iter((0..count).map(|_| random.u64(..)));
        let narrow = Vec::from_iter(wide.iter().map(|&key| key as u32 % (shards + 1)));
        let share = |hash: u32| ((u64::from(hash) * u64::from(shards)) >> 32) as u32;
        let cases: [(Owners<'_>, Vec<u32>); 3] = [
            (
                Owners::HashOf(Keys::Wide((&wide).into())),
                wide.iter().map(|&key| share(XxHash32::new(0).hash_bytes(&key.to_le_bytes()))).collect(),
            ),
            (
                Owners::HashOf(Keys::Narrow((&narrow).into())),
                narrow.iter().map(|&key| share(XxHash32::new(0).hash_bytes(&key.to_le_bytes()))).collect(),
            ),
            (Owners::Given((&narrow).into()), narrow.iter().map(|&shard| shard.min(shards - 1)).collect()),
        ];
        for (by, owners) in cases {
            let (last, is_wide) = (random.u32(..shards), matches!(by, Owners::HashOf(Keys::Wide(_))));
            let (mut counts, mut places, mut grouped) =
                (vec![0; shards as usize], vec![0; count], vec![0u64; count]);
            let keys = is_wide.then(|| lanework_core::Output::from(&mut grouped).into_bytes());
            partition(
                device,
                by,
                last,
                Partitioned { counts: (&mut counts).into(), places: (&mut places).into(), grouped: keys },
            )?;

            let mut order = Vec::from_iter(0..count);
            order.sort_by_key(|&row| (owners[row] == last, owners[row]));
            assert!(order.iter().map(|&row| places[row]).eq(0..count as u64));
            assert!(!is_wide || order.iter().map(|&row| wide[row]).eq(grouped));
            owners.iter().for_each(|&owner| counts[owner as usize] -= 1);
            assert!(counts.iter().all(|&left| left == 0));
        }
    }
    Ok(())
}

fn a_sample_finds_the_repeats_that_matter(device: &Device) -> Result<()> {
    let repeats = |key: fn(u64) -> u64, count: u64| {
        let (keys, mut repeats) = (Vec::from_iter((0..count).map(key)), [u64::MAX]);
        count_repeats(device, Keys::Wide((&keys).into()), (&mut repeats).into()).map(|()| repeats[0])
    };
    assert_eq!([repeats(|row| row, 0)?, repeats(|row| row, 1 << 18)?], [0, 0]);
    let patterns: [fn(u64) -> u64; 3] = [|row| row / 2, |row| row % (1 << 17), |row| row.min(258_000)];
    for pattern in patterns {
        assert!(repeats(pattern, 1 << 18)? >= REPEATS_WORTH_COMBINING);
    }
    Ok(())
}

fn rows_of_any_width_move(device: &Device) -> Result<()> {
    let (mut random, widths, count) = (Rng::with_seed(2), [8, 1, 3, 2, 4, 12, 16], 1000);
    let sources = widths.map(|width| Vec::from_iter((0..count * width).map(|_| random.u8(..))));
    let mut order = Vec::from_iter(0..count as u64);
    random.shuffle(&mut order);
    (order[5], order[6]) = (u64::MAX, count as u64);
    for scatters in [false, true] {
        let mut outputs =
            widths.map(|width| lanework_core::Buffer::<u8>::zeroed(device, count * width).unwrap());
        let columns = sources.iter().zip(&mut outputs).map(|(source, to)| {
            let (first, second) = source.split_at(source.len() / 4);
            Moved { from: [first.into(), second.into()], to: to.into() }
        });
        (if scatters { scatter } else { gather })(device, columns.collect(), (&order).into())?;
        for ((source, output), width) in sources.iter().zip(outputs).zip(widths) {
            let mut expected = vec![0; count * width];
            for (i, index) in
                order.iter().map(|&index| index as usize).enumerate().filter(|&(_, index)| index < count)
            {
                let (from, to) = if scatters { (i, index) } else { (index, i) };
                expected[to * width..][..width].copy_from_slice(&source[from * width..][..width]);
            }
            assert_eq!(output.to_vec()?, expected);
        }
    }
    Ok(())
}

fn runs_merge_as_a_stable_sort_would(device: &Device) -> Result<()> {
    let mut random = Rng::with_seed(3);
    let of_query = Vec::from_iter((0..300).map(|_| random.u64(..5)));
    let lengths = Vec::from_iter((0..of_query.iter().sum()).map(|_: u64| random.u64(..4) * random.u64(..9)));
    let (mut starts, mut distances) = (vec![0; lengths.len()], Vec::new());
    for (start, &length) in starts.iter_mut().zip(&lengths).rev() {
        *start = distances.len() as u64;
        distances.extend((0..length).map(|_| f64::from(random.i8(-3..3))));
        distances[*start as usize..].sort_by(f64::total_cmp);
    }
    for (limit, by_distance) in [(0, true), (7, true), (7, false), (u64::MAX, true), (u64::MAX, false)] {
        let (mut offsets, mut merged) =
            (vec![0; of_query.len() + 1], lanework_core::Buffer::zeroed(device, distances.len())?);
        let runs = Runs {
            of_query: (&of_query).into(),
            starts: (&starts).into(),
            lengths: (&lengths).into(),
            distances: by_distance.then_some((&distances).into()),
        };
        merge(device, runs, limit, (&mut offsets).into(), (&mut merged).into())?;
        let merged = merged.to_vec()?;
        let mut runs = starts.iter().zip(&lengths).map(|(&start, length)| start..start + length);
        for (ends, &count) in offsets.windows(2).zip(&of_query) {
            let mut rows = Vec::from_iter(runs.by_ref().take(count as usize).flatten());
            if by_distance {
                rows.sort_by_key(|&row| distances[row as usize] as i64);
            }
            rows.truncate(limit as usize);
            assert_eq!(merged[ends[0] as usize..ends[1] as usize], rows);
        }
    }
    Ok(())
}

fn runs_that_do_not_add_up_stay_in_bounds(device: &Device) -> Result<()> {
    let (wild, distances) = ([3, u64::MAX, 1 << 40, 2], [2.0, f64::NAN, 1.0, 0.0, 5.0]);
    let runs = Runs {
        of_query: (&wild).into(),
        starts: (&wild).into(),
        lengths: (&wild).into(),
        distances: Some((&distances).into()),
    };
    let mut merged = lanework_core::Buffer::zeroed(device, 5)?;
    merge(device, runs, u64::MAX, (&mut [0; 5]).into(), (&mut merged).into())?;
    assert!(merged.to_vec()?.iter().all(|&row| row < 5));
    Ok(())
}
