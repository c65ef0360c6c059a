use anyhow::{Result, ensure};
use lanework_mvbtree::{Buffer, Op, Operations, Snapshot, VersionedBTree};
use rayon::prelude::*;

use super::baseline;
use crate::kernels;
use crate::measure::Figure;
use crate::workload::{Unsigned, Workload, check_contents, key, sorted, value, within};

/// With room for a copy of every leaf.
fn filled<W: Unsigned>(workload: &Workload<W>) -> Result<VersionedBTree<W, W>> {
    let data = workload.data()?;
    let tree = VersionedBTree::builder().capacity(workload.len as u64 * 5 / 2).build(workload.device())?;
    workload
        .batches()
        .try_for_each(|batch| tree.insert(data.keys.slice(batch.clone()), data.values.slice(batch)))?;
    Ok(tree)
}

fn alternating<W: Unsigned>(workload: &Workload<W>, ops: [Op; 2]) -> Result<Buffer<Op>> {
    Ok(Buffer::from_slice(workload.device(), &ops.repeat(workload.len / 8))?)
}

pub fn find<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (data, tree) = (workload.data()?, filled(workload)?);
    let (seconds, found) = workload.timer.time_read(|| Ok(tree.get(&data.queries)?))?;
    data.check_found(&found)?;
    baseline::beside_find(workload, Figure::rate(workload.len, seconds))
}

/// New pairs at even positions, and ranges of about 8 at odd ones.
struct InsertsAndRanges<W> {
    bounds: Vec<(W, W)>,
    keys: Buffer<W>,
    values: Buffer<W>,
    ends: Buffer<W>,
    afterwards: Vec<(W, W)>,
}

impl<W: Unsigned> InsertsAndRanges<W> {
    fn new(workload: &Workload<W>) -> Result<Self> {
        let (len, count) = (workload.len, workload.len / 8);
        let bounds: Vec<_> = (0..count).map(|i| workload.range(i, 8)).collect();
        Ok(Self {
            keys: workload
                .column(0..2 * count, |i| if i % 2 == 0 { key(len + i / 2) } else { bounds[i / 2].0 })?,
            values: workload.column(0..2 * count, |i| value(len + i / 2))?,
            ends: workload.column(0..2 * count, |i| bounds[i / 2].1)?,
            afterwards: sorted(0..len + count),
            bounds,
        })
    }
}

pub fn mixed_insert_range<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (batch, ops) = (InsertsAndRanges::new(workload)?, alternating(workload, [Op::INSERT, Op::RANGE])?);
    let operations = Operations::new(&ops, &batch.keys).values(&batch.values).ends(&batch.ends);
    let (seconds, tree, answers) =
        workload.timer.time(|| filled(workload), |tree| Ok(tree.apply(operations)?))?;
    check_contents(&tree.export()?, &batch.afterwards)?;

    let rows = answers.rows().expect("the batch has ranges");
    let (offsets, rows, old_values) = (rows.offsets().to_vec()?, rows.pairs().to_vec()?, workload.len as u64);
    let is_right = |(i, &(from, to)): (usize, _)| {
        // It must have every old pair, may have new ones, and has nothing else.
        let mut seen = rows[offsets[2 * i + 1] as usize..offsets[2 * i + 2] as usize].iter().peekable();
        let mut possible = within(&batch.afterwards, from, to).iter();
        possible.all(|pair| seen.next_if_eq(&pair).is_some() || pair.1.widen() >= old_values)
            && seen.next().is_none()
    };
    ensure!(batch.bounds.par_iter().enumerate().all(is_right), "a range gave wrong rows");
    Ok(Figure::rate(ops.len(), seconds))
}

/// The worst case for versioning: every range takes a snapshot, so nearly every insert copies and retires a leaf.
pub fn mixed_insert_snapshot<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (batch, before) = (InsertsAndRanges::new(workload)?, &workload.data()?.sorted);
    let run = |tree: &mut _| kernels::insert_and_snapshot(tree, [&batch.keys, &batch.values, &batch.ends]);
    let (seconds, tree, counts) = workload.timer.time(|| filled(workload), run)?;
    check_contents(&tree.export()?, &batch.afterwards)?;
    let is_right = |(count, &(from, to)): (u64, _)| {
        (within(before, from, to).len()..=within(&batch.afterwards, from, to).len())
            .contains(&(count as usize))
    };
    ensure!(
        counts.to_vec()?.into_par_iter().zip_eq(&batch.bounds).all(is_right),
        "a range has the wrong size"
    );
    Ok(Figure::rate(batch.keys.len(), seconds))
}

pub fn mixed_find_erase<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (data, count) = (workload.data()?, workload.len / 8);
    // The first pairs are erased, and any may be looked up.
    let shuffled = &data.shuffled;
    let pair_at = |i: usize| if i.is_multiple_of(2) { shuffled[i / 2] } else { i / 2 };
    let (ops, keys) =
        (alternating(workload, [Op::GET, Op::ERASE])?, workload.column(0..2 * count, |i| key(pair_at(i)))?);
    let (seconds, tree, answers) =
        workload.timer.time(|| filled(workload), |tree| Ok(tree.apply(Operations::new(&ops, &keys))?))?;
    check_contents(&tree.export()?, &sorted(count..workload.len))?;
    let is_right = |(i, found): (usize, Option<W>)| {
        found.map_or(i % 2 == 0 && pair_at(i) < count, |found| found == value(pair_at(i)))
    };
    ensure!(
        answers.values().to_vec()?.into_iter().enumerate().all(is_right),
        "an operation gave a wrong answer"
    );
    Ok(Figure::rate(ops.len(), seconds))
}

/// Gives half of the keys new values under a snapshot. Returns the time, and the snapshot.
fn update_half<W: Unsigned>(workload: &Workload<W>) -> Result<(f64, Snapshot<W, W>)> {
    let (data, len) = (workload.data()?, workload.len);
    let values = workload.column(len..len + len / 2, value)?;
    let held = || filled(workload).and_then(|tree| Ok((tree.snapshot()?, tree)));
    let update =
        |(_, tree): &mut (_, VersionedBTree<W, W>)| Ok(tree.insert(data.queries.slice(..len / 2), &values)?);
    let (seconds, (snapshot, tree), ()) = workload.timer.time(held, update)?;
    let expected = (0..len).map(|i| Some(value(if i < len / 2 { len + i } else { data.shuffled[i] })));
    ensure!(tree.get(&data.queries)?.to_vec()?.into_iter().eq(expected), "the tree has wrong values");
    check_contents(&snapshot.export()?, &data.sorted)?;
    Ok((seconds, snapshot))
}

pub fn update<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    Ok(Figure::rate(workload.len / 2, update_half(workload)?.0))
}

pub fn find_snapshot<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (data, (_, snapshot)) = (workload.data()?, update_half(workload)?);
    let (seconds, found) = workload.timer.time_read(|| Ok(snapshot.get(&data.queries)?))?;
    data.check_found(&found)?;
    Ok(Figure::rate(workload.len, seconds))
}
