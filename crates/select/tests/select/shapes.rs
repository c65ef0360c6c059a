//! Short rows, rows with lengths or gaps, halves, and the unsorted form, against a sort.

use fastrand::Rng;
use lanework_select::half::{bf16, f16};
use lanework_select::{Buffer, Device, Error, Result, Score, TopK};
use lanework_testing::{on_both_back_ends, racecheck_divisor, sized, thinned};

on_both_back_ends!(
    every_shape_matches_a_sort,
    every_half_is_in_order,
    padding_is_the_worst_of_its_type,
    a_payload_has_the_same_gaps,
    replays_follow_their_lengths,
    bad_strides_and_lengths_are_refused,
);

#[derive(Debug, Clone, Copy)]
struct Shape {
    rows: usize,
    len: usize,
    stride: usize,
    is_ragged: bool,
}

fn check<K: Score + Into<f64>>(
    device: &Device,
    rng: &mut Rng,
    shape: Shape,
    convert: fn(f32) -> K,
) -> Result<()> {
    let Shape { rows, len, stride, is_ragged } = shape;
    // Distinct keys, a few values, and mostly masked.
    let mut draw = |row: usize| match row % 3 {
        0 => rng.f32() * 200.0 - 100.0,
        1 => rng.u8(..4).into(),
        _ if rng.u8(..) == 0 => rng.f32(),
        _ => f32::NEG_INFINITY,
    };
    let keys = Vec::from_iter((0..(rows - 1) * stride + len).map(|i| convert(draw(i / stride))));
    let lengths = Vec::from_iter((0..rows).map(|row| match row % 4 {
        _ if !is_ragged => len as u64,
        0 => rng.u64(..=len as u64),
        1 => rng.u64(..9),
        2 => u64::MAX,
        _ => rng.u64(..=len as u64 / 16),
    }));
    let resident = Buffer::from_slice(device, &keys)?;
    for (top, sign) in [(TopK::smallest as fn(usize) -> TopK, 1.0), (TopK::largest, -1.0)] {
        let order =
            |a: &(f64, u64), b: &(f64, u64)| (sign * a.0).total_cmp(&(sign * b.0)).then(a.1.cmp(&b.1));
        let sort = |(row, &length): (&[K], &u64)| {
            let mut row = Vec::from_iter(row.iter().map(|&key| key.into()).zip(0..length.min(len as u64)));
            row.sort_by(order);
            row.resize(len, (sign * f64::INFINITY, u64::MAX));
            row
        };
        let sorted = Vec::from_iter(keys.chunks(stride).zip(&lengths).map(sort));
        for k in thinned([1, 4, 8, 33, 128, 129, 600, 2048, 3000], 4).filter(|&k| k < 8 * len) {
            let (top, k) = (top(k).in_rows_of(len).with_stride(stride), k.min(len));
            let expected = Vec::from_iter(sorted.iter().flat_map(|row| row[..k].iter().copied()));
            for (top, is_sorted) in [(top, true), (top.unsorted(), false)] {
                let chosen = if is_ragged {
                    top.with_lengths(&lengths).with_indices(device, &resident)
                } else {
                    top.with_indices(device, &resident)
                };
                let mut chosen =
                    Vec::from_iter(chosen?.to_vec()?.into_iter().map(|(key, index)| (key.into(), index)));
                if !is_sorted {
                    chosen.chunks_mut(k).for_each(|row| row.sort_by(order));
                }
                assert!(chosen == expected, "{top:?} of {shape:?}");
            }
            let last = top.with_lengths(&lengths).kth(device, &resident)?.to_vec()?;
            assert!(
                last.into_iter().map(K::into).eq(sorted.iter().map(|row| row[k - 1].0)),
                "the kth of {top:?} of {shape:?}"
            );
        }
    }
    Ok(())
}

fn every_shape_matches_a_sort(device: &Device) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let lens =
        [1, 7, 16, 64, 100, 256, 512, 513, 2048, 2056, 4096, 5001, 16_384, sized(device, 20_000, 150_000)];
    for len in lens.into_iter().rev().step_by(racecheck_divisor(3)).rev() {
        let rows = if len > 600 { 5 } else { 37 };
        let layouts = [(0, false), (3, false), (8, true), (1, true)];
        for (gap, is_ragged) in thinned(layouts, 3) {
            let shape = Shape { rows, len, stride: len + gap, is_ragged };
            check(device, &mut rng, shape, f32::from)?;
            check(
                device,
                &mut rng,
                shape,
                if gap < 2 { bf16::from_f32 } else { |key| bf16::from_f32(key * 1e30) },
            )?;
            if gap % 2 == 0 {
                check(device, &mut rng, shape, f64::from)?;
            } else {
                check(device, &mut rng, shape, f16::from_f32)?;
            }
        }
    }
    Ok(())
}

fn every_half_is_in_order(device: &Device) -> Result<()> {
    fn check_all<K: Score + Into<f32>>(device: &Device, from_bits: fn(u16) -> K) -> Result<()> {
        let keys = Vec::from_iter((0..=u16::MAX).map(from_bits));
        let ascending = |top: TopK| -> Result<Vec<f32>> {
            let chosen = top.with_indices(device, &keys)?.to_vec()?;
            assert!(chosen.iter().all(|&(key, index)| bytemuck::cast::<K, u16>(key) == index as u16));
            Ok(chosen.into_iter().map(|(key, _)| key.into()).collect())
        };
        let nans = keys.iter().filter(|&&key| key.into().is_nan()).count();
        let rises = |numbers: &[f32]| {
            numbers.is_sorted_by(|a, b| a.total_cmp(b).is_lt() && !a.is_nan() && !b.is_nan())
        };
        assert!(rises(&ascending(TopK::smallest(1 << 16))?[nans / 2..(1 << 16) - nans / 2]));
        assert!(rises(&ascending(TopK::smallest(1 << 16).with_all_nans_highest())?[..(1 << 16) - nans]));
        Ok(())
    }
    check_all(device, f16::from_bits).and(check_all(device, bf16::from_bits))
}

fn padding_is_the_worst_of_its_type(device: &Device) -> Result<()> {
    fn paddings<K: Score>(device: &Device) -> Result<Vec<K>> {
        let of = |top: TopK| top.with_lengths(&[0]).kth(device, &[K::zeroed()])?.to_vec();
        Ok([of(TopK::largest(1))?, of(TopK::smallest(1))?].concat())
    }
    assert_eq!(paddings::<i32>(device)?, [i32::MIN, i32::MAX]);
    assert_eq!(paddings::<u64>(device)?, [0, u64::MAX]);
    // A real key beats padding even where they are equal.
    let chosen = TopK::smallest(2).with_lengths(&[1]).with_indices(device, &[u32::MAX, 0])?;
    assert_eq!(chosen.to_vec()?, [(u32::MAX, 0), (u32::MAX, u64::MAX)]);
    Ok(())
}

fn a_payload_has_the_same_gaps(device: &Device) -> Result<()> {
    let top = TopK::largest(2).in_rows_of(2).with_stride(3).with_lengths(&[2, 1]);
    let chosen = top.with_payload(device, &[1u32, 2, 9, 3, 4, 9], &[10u32, 20, 90, 30, 40, 90])?;
    assert_eq!(chosen.to_vec()?, [(2, 20), (1, 10), (3, 30), (0, 0)]);
    Ok(())
}

fn replays_follow_their_lengths(device: &Device) -> Result<()> {
    let keys = Buffer::from_slice(device, &Vec::from_iter((0..60_000).map(|key| key as f32)))?;
    let mut lengths = Buffer::zeroed(device, 2)?;
    let (graph, chosen) = device
        .capture(|| TopK::largest(1).in_rows_of(30_000).with_lengths(&lengths).with_indices(device, &keys))?;
    for given in [[30_000, 1], [17, 20_000]] {
        lengths.copy_from(&given)?;
        graph.replay()?;
        assert_eq!(chosen.values().to_vec()?, given.map(|length| length - 1));
    }
    Ok(())
}

fn bad_strides_and_lengths_are_refused(device: &Device) -> Result<()> {
    let (top, keys) = (TopK::largest(1).in_rows_of(3), [0u32; 9]);
    for (outcome, cause) in [
        (top.with_stride(2).kth(device, &keys), "can't be 2 apart"),
        (top.with_stride(4).kth(device, &keys), "rows of 3 that are 4 apart"),
        (top.with_lengths(&[1, 2]).kth(device, &keys), "3 rows but 2 lengths"),
    ] {
        assert!(matches!(outcome, Err(Error::InvalidInput(message)) if message.contains(cause)), "{cause}");
    }
    Ok(())
}
