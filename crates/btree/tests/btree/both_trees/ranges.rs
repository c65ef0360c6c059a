//! Descending ranges and folds, at lengths that the random model seldom draws.

use fastrand::Rng;
use lanework_core::{Device, Result};
use lanework_testing::{counting, on_both_back_ends, racecheck_divisor, racecheck_thinned, sized};

use super::keys::TestKey;
use super::oracle::{Model, Readable, Tree, check_reads, new_tree};
use super::values::TestValue;
use crate::Subject;

on_both_back_ends!(
    ranges_of_every_length_overlap,
    the_latest_of_each_customer,
    folds_of_special_values,
    no_ranges_give_no_answers
);

/// Ranges of every length from none to all, under limits from none to all.
pub fn check_overlapping_ranges(source: &dyn Readable, model: &Model, random: &mut Rng) -> Result<()> {
    let span = source.span();
    for limit in racecheck_thinned([0, 13, span as u64 / 7, u64::MAX], 3) {
        let lengths = (0..usize::BITS - span.leading_zeros()).map(|shift| span >> shift);
        let ranges = lengths.map(|length| (random.usize(..=span - length), length));
        let (from, to): (Vec<_>, Vec<_>) =
            ranges.map(|(from, length)| (from, from + length - 1)).chain([(span - 1, 0)]).unzip();
        check_reads(source, model, &from, &to, limit)?;
    }
    Ok(())
}

fn ranges_of_every_length_overlap(device: &Device) -> Result<()> {
    fn run<K: TestKey, V: TestValue>(device: &Device) -> Result<()> {
        fill_and_check(&new_tree::<K, V>(device, sized(device, 30_000, 400_000) / racecheck_divisor(4))?)
    }
    run::<u32, u32>(device)?;
    run::<i128, i32>(device)?;
    run::<i64, f32>(device)?;
    run::<u128, u64>(device)?;
    run::<Vec<u8>, i64>(device)?;
    run::<(f64, i64), f64>(device)
}

fn fill_and_check(tree: &dyn Tree) -> Result<()> {
    let (mut random, span) = (Rng::with_seed(2), tree.span());
    // A long stretch has no keys.
    let keys = Vec::from_iter((0..span).filter(|key| key % 5 != 0 && key * 10 / span != 6));
    let values = Vec::from_iter(keys.iter().map(|_| tree.value(random.u64(..), true)));
    tree.insert(&keys, &values)?;
    check_overlapping_ranges(tree, &keys.into_iter().zip(values).collect(), &mut random)
}

fn the_latest_of_each_customer(device: &Device) -> Result<()> {
    let (tree, customers) =
        (Subject::<(u32, i64), u32>::new(device)?, counting(0..sized(device, 500, 40_000)));
    let orders_of =
        |customer: u32| (0..customer % 40).map(move |order| ((customer, i64::from(order) - 20), order));
    let (keys, values): (Vec<_>, Vec<_>) = customers.iter().copied().flat_map(orders_of).unzip();
    tree.insert(&keys, &values)?;
    let [earliest, last] = [i64::MIN, i64::MAX].map(|time| vec![time; customers.len()]);
    let latest = tree.range_descending((&customers, &earliest), (&customers, &last), 10)?.to_vec()?;
    assert!(
        latest.into_iter().eq(customers.into_iter().map(|own| Vec::from_iter(orders_of(own).rev().take(10))))
    );
    Ok(())
}

fn folds_of_special_values(device: &Device) -> Result<()> {
    let (keys, last) = (counting(0..50_000), 49_999);
    let (floats, signed) = (Subject::<u32, f32>::new(device)?, Subject::<u32, i32>::new(device)?);
    floats.insert(&keys, &[1.0; 50_000])?;
    floats.insert(
        &[1, 2, 3, 4, 20_000, 40_000],
        &[-0.0, 0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -f32::NAN],
    )?;
    let (from, to) =
        ([1, 3, 4, 0, 5, 5, 20_000, 20_001, 9], [2, 3, 4, 19_999, 19_999, 30_000, 20_000, last, 8]);
    let shown = |values: Vec<Option<f32>>| format!("{:?}", Vec::from_iter(values.into_iter().flatten()));
    assert_eq!(shown(floats.min(&from, &to)?.to_vec()?), "[-0.0, inf, -inf, -inf, 1.0, NaN, NaN, NaN]");
    assert_eq!(shown(floats.max(&from, &to)?.to_vec()?), "[0.0, inf, -inf, inf, 1.0, NaN, NaN, NaN]");
    let sums = floats.sum(&from, &to)?.to_vec()?;
    assert_eq!(format!("{sums:?}"), "[0.0, inf, -inf, NaN, 19995.0, NaN, NaN, NaN, 0.0]");

    signed.insert(&keys, &[i32::MIN; 50_000])?;
    assert_eq!(signed.sum(&[0, 9], &[last, 8])?.to_vec()?, [50_000 * i64::from(i32::MIN), 0]);
    let greatest = signed.max(&[0, 9], &[last, 8])?;
    assert_eq!(
        (greatest.to_vec()?, greatest.values().to_vec()?),
        (vec![Some(i32::MIN), None], vec![i32::MIN, 0])
    );

    signed.insert(&[7], &[5])?;
    let (mut sums, mut extremes, mut found) = ([1; 2], [[1; 2]; 2], [[0]; 2]);
    signed.sum_into(&[7, 9], &[8, 8], &mut sums)?;
    signed.min_into(&[7, 9], &[8, 8], &mut extremes[0], &mut found[0])?;
    signed.max_into(&[7, 9], &[8, 8], &mut extremes[1], &mut found[1])?;
    assert_eq!((sums, extremes, found), ([i64::from(i32::MIN) + 5, 0], [[i32::MIN, 0], [5, 0]], [[1]; 2]));
    Ok(())
}

fn no_ranges_give_no_answers(device: &Device) -> Result<()> {
    let trees: [&dyn Tree; 3] = [
        &new_tree::<u32, u32>(device, 1000)?,
        &new_tree::<(f64, i64), f64>(device, 1000)?,
        &new_tree::<Vec<u8>, i64>(device, 1000)?,
    ];
    for tree in trees {
        check_reads(tree, &Model::new(), &[], &[], 5)?;
        check_reads(tree, &Model::new(), &[0, 7], &[tree.span() - 1, 7], 5)?;
        assert!(tree.insert_if_absent(&[], &[])?.is_empty() && tree.apply(&[])?.is_empty());
        assert!(tree.insert_returning(&[], &[])?.is_empty() && tree.erase_returning(&[])?.is_empty());
    }
    Ok(())
}
