//! Codes, for one batch and across many.

use std::collections::HashSet;

use lanework_relational::{Column, Device, Element, Factorizer, Reduction, Result, factorize, isin};
use lanework_testing::on_both_back_ends;

use crate::data::{KINDS, Spelled, at_rows, batches, codes_of};

on_both_back_ends!(
    codes_follow_first_appearance,
    batches_get_the_codes_of_their_whole,
    isin_agrees_whichever_side_is_shorter,
    zeroes_are_one_key_and_so_are_nans,
    narrow_integers_keep_their_types,
    threads_agree_on_every_code,
);

fn codes_follow_first_appearance(device: &Device) -> Result<()> {
    for ids in batches(device) {
        let ((codes, first_rows), values) =
            (codes_of(&ids), Vec::from_iter((0..ids.len() as i32).map(|row| 500 - row % 1009)));
        let (mut counts, mut sums, mut least) =
            (vec![0; first_rows.len()], vec![0i32; first_rows.len()], vec![i32::MAX; first_rows.len()]);
        for (&code, &value) in codes.iter().zip(&values).filter(|(code, _)| **code >= 0) {
            let code = code as usize;
            (counts[code], sums[code], least[code]) =
                (counts[code] + 1, sums[code] + value, least[code].min(value));
        }
        for kind in KINDS {
            let got = factorize(device, Spelled::new(kind, &ids).keys(device)?)?;
            assert!(
                got.codes().to_vec()? == codes && got.first_rows().to_vec()? == first_rows,
                "{kind:?}, {}",
                ids.len()
            );
            Spelled::new(kind, &at_rows(&ids, &first_rows)).assert_is(got.uniques())?;
            assert!(
                got.counts()?.to_vec()? == counts && got.reduce(&values, Reduction::Add)?.to_vec()? == sums
            );
            assert!(got.reduce(&values, Reduction::Min)?.to_vec()? == least);
        }
    }
    Ok(())
}

fn batches_get_the_codes_of_their_whole(device: &Device) -> Result<()> {
    let batches = batches(device);
    let whole = batches.concat();
    let (codes, first_rows) = codes_of(&whole);
    for kind in KINDS {
        let (factorizer, mut done) = (Factorizer::new(device), 0);
        for ids in &batches {
            let (spelled, expected, known) =
                (Spelled::new(kind, ids), &codes[done..][..ids.len()], factorizer.len() as i64);
            let before = expected.iter().map(|&code| if code < known { code } else { -1 });
            assert!(factorizer.get(spelled.keys(device)?)?.to_vec()?.into_iter().eq(before));
            assert!(
                factorizer.on(&device.new_stream()?)?.factorize(spelled.keys(device)?)?.to_vec()? == expected,
                "{kind:?}"
            );
            done += ids.len();
        }
        Spelled::new(kind, &at_rows(&whole, &first_rows)).assert_is(&factorizer.uniques()?)?;
    }
    Ok(())
}

fn isin_agrees_whichever_side_is_shorter(device: &Device) -> Result<()> {
    let batches = batches(device);
    let (small, large) = batches.split_at(batches.len() - 1);
    let pairs = small.iter().flat_map(|keys| small.iter().map(move |among| (keys, among)));
    let pairs = pairs.chain([(&small[7], &large[0]), (&large[0], &small[7]), (&large[0], &large[0])]);
    for (turn, (keys, among)) in pairs.enumerate() {
        let members: HashSet<_> = among.iter().flatten().collect();
        for kind in [KINDS[0], KINDS[1 + turn % 3]] {
            let found = isin(
                device,
                Spelled::new(kind, keys).keys(device)?,
                Spelled::new(kind, among).keys(device)?,
            )?;
            assert!(
                found
                    .to_vec()?
                    .into_iter()
                    .eq(keys.iter().map(|id| id.is_some_and(|id| members.contains(&id)))),
                "{kind:?}, {turn}"
            );
        }
    }
    Ok(())
}

fn zeroes_are_one_key_and_so_are_nans(device: &Device) -> Result<()> {
    let doubles =
        [-0.0, f64::NAN, 0.0, -f64::NAN, f64::INFINITY, f64::from_bits(u64::MAX), f64::NEG_INFINITY, 1e-40];
    let (singles, expected) = (doubles.map(|number| number as f32), [0, 1, 0, 1, 2, 1, 3, 4]);
    let twice = doubles.map(|number| [number, -number]).concat();
    for keys in [
        (&doubles).into(),
        (&singles).into(),
        (&singles, &doubles).into(),
        lanework_relational::Keys::from(Column::matrix(&twice, 2)?),
    ] {
        assert_eq!(factorize(device, keys)?.codes().to_vec()?, expected);
    }
    assert!(factorize(device, &doubles)?.uniques()[0].to_vec::<f64>()?[0].is_sign_negative());
    assert_eq!(isin(device, &[0.0, f32::NAN, 1.0], &[-f32::NAN, -0.0])?.to_vec()?, [true, true, false]);
    Ok(())
}

fn narrow_integers_keep_their_types(device: &Device) -> Result<()> {
    fn check<T: Element + PartialEq + std::fmt::Debug>(device: &Device, all: Vec<T>) -> Result<()> {
        let got = factorize(device, &all.repeat(3))?;
        assert!(got.uniques()[0].to_vec::<T>()? == all);
        assert!(got.codes().to_vec()? == Vec::from_iter(0..all.len() as i64).repeat(3));
        Ok(())
    }
    check(device, (i8::MIN..=i8::MAX).collect())?;
    check(device, (0..=u8::MAX).rev().collect())?;
    check(device, (i16::MIN..=i16::MAX).collect())?;
    check(device, vec![u32::MAX, 0, 1, 1 << 31])?;
    check(device, vec![-1, 0, 1, i64::MIN])
}

fn threads_agree_on_every_code(device: &Device) -> Result<()> {
    let (factorizer, keys) = (Factorizer::new(device), lanework_testing::scattered(0..4000));
    let work = |thread: usize| {
        let own = factorizer.on(&device.new_stream()?)?;
        let mut codes = vec![0; keys.len()];
        for first in (0..40).map(|turn| (turn * 7 + thread * 3) % 40 * 100) {
            codes[first..][..100].copy_from_slice(&own.factorize(&keys[first..][..100])?.to_vec()?);
        }
        Ok(codes)
    };
    let seen: Result<Vec<_>> = std::thread::scope(|scope| {
        [0, 1, 2]
            .map(|thread| scope.spawn(move || work(thread)))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    let uniques = factorizer.uniques()?[0].to_vec::<u32>()?;
    assert!(
        uniques.len() == keys.len()
            && seen?.iter().all(|codes| codes.iter().map(|&code| &uniques[code as usize]).eq(&keys))
    );
    Ok(())
}
