//! Top-k against a sort.

use lanework_core::Word;
use lanework_select::{Buffer, Device, Error, Key, Result, TopK};
use lanework_select_test_kernels::sampled_positions;
use lanework_testing::{is_under_sanitizer, kernels, on_both_back_ends, racecheck_thinned, sized, thinned};

on_both_back_ends!(
    every_key_type_matches_a_sort,
    ordered_equal_and_crowded_keys_stay_exact,
    rows_are_selected_one_by_one,
    input_that_misleads_the_sample_stays_exact,
    only_some_rows_may_mislead_the_sample,
    a_few_rows_are_shared_among_blocks,
    a_slice_may_start_and_end_anywhere,
    floats_are_in_total_order,
    a_payload_follows_its_key,
    nothing_to_choose_gives_nothing,
    bad_shapes_are_refused,
);

/// Checks both directions and the kth key, for each `k`.
fn check<K: Key>(device: &Device, keys: &[K], row_len: usize, ks: &[usize]) -> Result<()> {
    let resident = Buffer::from_slice(device, keys)?;
    for (top, flip) in thinned([(TopK::smallest as fn(usize) -> TopK, 0), (TopK::largest, u64::MAX)], 2) {
        let ranked = |key: K, index: u64| (key.to_stored().widen() ^ flip, index);
        let sort = |row: &[K]| {
            let mut row: Vec<_> = row.iter().zip(0..).map(|(&key, index)| ranked(key, index)).collect();
            row.sort_unstable();
            row
        };
        let sorted: Vec<_> = keys.chunks(row_len).map(sort).collect();
        for &k in ks {
            let (top, taken) = (top(k).in_rows_of(row_len), k.min(row_len));
            let chosen = top.with_indices(device, &resident)?.to_vec()?;
            let expected = sorted.iter().flat_map(|row| row[..taken].iter().copied());
            assert!(chosen.iter().map(|&(key, index)| ranked(key, index)).eq(expected), "{top:?}");
            let last = top.kth(device, &resident)?.to_vec()?;
            let expected = sorted.iter().map(|row| row[taken - 1].0);
            assert!(last.iter().map(|&key| ranked(key, 0).0).eq(expected), "the kth of {top:?}");
        }
    }
    Ok(())
}

fn random<K: Key>(len: usize) -> Vec<K> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| K::from_stored(Word::narrow(random.u64(..)))).collect()
}

fn every_key_type_matches_a_sort(device: &Device) -> Result<()> {
    fn check_type<K: Key>(device: &Device) -> Result<()> {
        for len in racecheck_thinned([1, 33, 4096, 4097, sized(device, 70_001, 3_000_001)], 3) {
            check(
                device,
                &random::<K>(len),
                len,
                &[1, 100, 2048, 2049, 4096, 4097, len / 2 + 1, usize::MAX],
            )?;
        }
        Ok(())
    }
    check_type::<u32>(device)?;
    check_type::<i32>(device)?;
    check_type::<f32>(device)?;
    check_type::<u64>(device)?;
    check_type::<i64>(device)?;
    check_type::<f64>(device)
}

fn ordered_equal_and_crowded_keys_stay_exact(device: &Device) -> Result<()> {
    let len = sized(device, 100_000, 5_000_000);
    let shapes: [fn(u32) -> u32; 7] = [
        |i| i,
        |i| !i,
        |_| 0,
        |_| u32::MAX,
        |i| i.wrapping_mul(0x9e37_79b1) >> 28,
        |i| 0x3f80_0000 + (i.wrapping_mul(0x9e37_79b1) >> 21),
        |i| i % 1000,
    ];
    for shape in thinned(shapes, 4) {
        let keys: Vec<u32> = (0..len as u32).map(shape).collect();
        check(device, &keys, len, &[1, 1000, 5000])?;
        let wide: Vec<u64> = keys.iter().map(|&key| u64::from(key) * 0x1_0000_0001).collect();
        check(device, &wide, len, &[1000, 5000])?;
    }
    Ok(())
}

fn rows_are_selected_one_by_one(device: &Device) -> Result<()> {
    for (rows, len) in [(1000, 1), (300, 7), (70, 4099), (3, 70_001), (sized(device, 2, 300), 30_001)] {
        check(device, &random::<f32>(rows * len), len, &[1, 100, 3000])?;
        check(device, &random::<i64>(rows * len), len, &[100, 3000])?;
    }
    Ok(())
}

/// With 32 rows and the greatest `k`, many of the spans are too long for their blocks.
fn a_few_rows_are_shared_among_blocks(device: &Device) -> Result<()> {
    for (rows, len) in thinned([(2, 50_000), (32, 8000), (64, 8000), (65, 8000), (129, 5000)], 5) {
        check(device, &random::<u32>(rows * len), len, &[1, 100, 2048, 4096])?;
        check(device, &random::<f64>(rows * len), len, &[1, 2048])?;
    }
    Ok(())
}

/// The sample sees only keys that are below all the others, or only keys that are above them.
fn input_that_misleads_the_sample_stays_exact(device: &Device) -> Result<()> {
    for (len, k) in [(200_000, 1000), (200_000, 6000), (2_200_000, 1000)] {
        let mut keys: Vec<u32> = random::<u32>(len).iter().map(|key| key | 1 << 31).collect();
        let sampled = sampled_positions(device, len, k)?;
        assert!(!sampled.is_empty());
        sampled.iter().for_each(|&position| keys[position] >>= 1);
        check(device, &keys, len, &[k])?;
    }
    Ok(())
}

/// A few rows are each sampled as one array would be.
fn only_some_rows_may_mislead_the_sample(device: &Device) -> Result<()> {
    let (len, k) = (200_000, 20_000);
    let [too_few, too_many] = crate::misleading(device, len, k)?;
    check(device, &[random(len), too_few.clone(), too_many, random(len), too_few].concat(), len, &[k])
}

fn a_slice_may_start_and_end_anywhere(device: &Device) -> Result<()> {
    let keys: Vec<u32> = (0..20_008).collect();
    let resident = Buffer::from_slice(device, &keys)?;
    for (start, end) in (0..5).flat_map(|start| (20_003..20_008).map(move |end| (start, end))) {
        let slice = resident.slice(start as usize..end as usize);
        let first: Vec<_> = (start..start + 9).zip(0..).collect();
        assert_eq!(TopK::smallest(9).with_indices(device, slice)?.to_vec()?, first);
        let last: Vec<_> = (end - 9..end).rev().map(|key| (key, u64::from(key - start))).collect();
        assert_eq!(TopK::largest(9).with_indices(device, slice)?.to_vec()?, last);
    }
    Ok(())
}

fn floats_are_in_total_order(device: &Device) -> Result<()> {
    let keys = [f32::NAN, 0.0, f32::INFINITY, -0.0, -f32::NAN, f32::NEG_INFINITY, 1e-45];
    let chosen = TopK::smallest(7).with_indices(device, &keys)?.to_vec()?;
    assert_eq!(chosen.iter().map(|pair| pair.1).collect::<Vec<_>>(), [4, 5, 3, 1, 6, 2, 0]);
    let nans_last = TopK::smallest(7).with_all_nans_highest().with_indices(device, &keys)?.to_vec()?;
    assert_eq!(nans_last.iter().map(|pair| pair.1).collect::<Vec<_>>(), [5, 3, 1, 6, 2, 0, 4]);
    let has_its_bits = |&(key, index): &(f32, u64)| key.to_bits() == keys[index as usize].to_bits();
    assert!(chosen.iter().chain(&nans_last).all(has_its_bits));
    Ok(())
}

fn a_payload_follows_its_key(device: &Device) -> Result<()> {
    let (keys, top) = ([5, -1, 5, 9, 9, 2], TopK::largest(2).in_rows_of(3));
    let narrow = top.with_payload(device, &keys, &[0.5f32, 1.5, 2.5, 3.5, 4.5, 5.5])?;
    assert_eq!(narrow.to_vec()?, [(5, 0.5), (5, 2.5), (9, 3.5), (9, 4.5)]);
    let wide = top.with_payload(device, &keys, &[u64::MAX, 1, 2, 3, 4, 5])?;
    assert_eq!(wide.to_vec()?, [(5, u64::MAX), (5, 2), (9, 3), (9, 4)]);
    Ok(())
}

fn nothing_to_choose_gives_nothing(device: &Device) -> Result<()> {
    assert_eq!(TopK::smallest(0).with_indices(device, &[1u32, 2])?.to_vec()?, []);
    assert_eq!(TopK::smallest(3).with_indices(device, &[0u32; 0])?.to_vec()?, []);
    assert_eq!(TopK::smallest(3).in_rows_of(5).kth(device, &[0u32; 0])?.to_vec()?, [0u32; 0]);
    Ok(())
}

fn bad_shapes_are_refused(device: &Device) -> Result<()> {
    let (keys, top) = ([1u32, 2, 3], TopK::smallest(1));
    let faults = [
        (top.in_rows_of(2).with_indices(device, &keys).err(), "3 keys can't be cut into rows of 2"),
        (top.in_rows_of(0).with_indices(device, &keys).err(), "rows of 0"),
        (top.with_payload(device, &keys, &[1u32]).err(), "payload"),
        (TopK::smallest(0).kth(device, &keys).err(), "k counts from 1"),
        (top.kth(device, &keys[..0]).err(), "no keys"),
    ];
    for (error, cause) in faults {
        assert!(matches!(&error, Some(Error::InvalidInput(message)) if message.contains(cause)), "{error:?}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn indices_go_past_32_bits() -> Result<()> {
    const PERIOD: u64 = 1_000_003;
    let device = Device::cuda(0)?;
    let len = if is_under_sanitizer() { 3 * PERIOD } else { (1 << 32) + 3 * PERIOD };
    let mut keys = Buffer::<u32>::zeroed(&device, len as usize)?;

    // SAFETY: the kernel writes `len` keys, each its index modulo the period.
    unsafe { kernels::count_up(&device, (&mut keys).into())? };
    let holding = |key: u64| (key..len).step_by(PERIOD as usize).map(move |index| (key as u32, index));
    let expected: Vec<_> = holding(0).chain(holding(1).take(5)).collect();
    assert_eq!(TopK::smallest(expected.len()).with_indices(&device, &keys)?.to_vec()?, expected);
    assert_eq!(TopK::smallest(expected.len()).kth(&device, &keys)?.to_vec()?, [1]);
    assert_eq!(TopK::smallest(3).with_indices(&device, &keys)?.to_vec()?, expected[..3]);
    Ok(())
}
