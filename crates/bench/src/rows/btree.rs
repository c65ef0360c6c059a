use anyhow::{Result, ensure};
use lanework_btree::{BTree, Buffer, Op, Operations};
use rayon::prelude::*;

use super::baseline;
use crate::kernels;
use crate::measure::Figure;
use crate::workload::{Unsigned, Workload, check_contents, key, sorted, value, within};

fn empty<W: Unsigned>(workload: &Workload<W>) -> Result<BTree<W, W>> {
    Ok(BTree::builder().capacity(workload.len as u64 * 5 / 4).build(workload.device())?)
}

fn fill<W: Unsigned>(workload: &Workload<W>, tree: &BTree<W, W>) -> Result<()> {
    let data = workload.data()?;
    Ok(workload
        .batches()
        .try_for_each(|batch| tree.insert(data.keys.slice(batch.clone()), data.values.slice(batch)))?)
}

fn filled<W: Unsigned>(workload: &Workload<W>) -> Result<BTree<W, W>> {
    let tree = empty(workload)?;
    fill(workload, &tree)?;
    Ok(tree)
}

/// Times a way to get all the pairs into an empty tree.
fn build<W: Unsigned, T>(
    workload: &Workload<W>,
    insert: impl Fn(&BTree<W, W>) -> Result<T>,
) -> Result<Figure> {
    let data = workload.data()?;
    let (seconds, tree, _) = workload.timer.time(|| empty(workload), |tree| insert(tree))?;
    check_contents(&tree.export()?, &data.sorted)?;
    Ok(Figure::rate(workload.len, seconds))
}

pub fn find<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (data, tree) = (workload.data()?, filled(workload)?);
    let (seconds, found) = workload.timer.time_read(|| Ok(tree.get(&data.queries)?))?;
    data.check_found(&found)?;
    baseline::beside_find(workload, Figure::rate(workload.len, seconds))
}

pub fn insert_in_kernel<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (data, ops) =
        (workload.data()?, Buffer::from_slice(workload.device(), &vec![Op::INSERT; workload.len])?);
    build(workload, |tree| Ok(tree.apply(Operations::new(&ops, &data.keys).values(&data.values))?))
}

pub fn insert_by_threads<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let data = workload.data()?;
    build(workload, |tree| kernels::insert_by_threads(tree, &data.keys, &data.values))
}

pub fn insert<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let data = workload.data()?;
    baseline::beside_build(workload, build(workload, |tree| Ok(tree.insert(&data.keys, &data.values)?))?)
}

pub fn insert_batches<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    build(workload, |tree| fill(workload, tree))
}

#[derive(Clone, Copy)]
pub enum Run {
    Ascending,
    Descending,
    /// 64 dense runs among the keys that the tree holds, interleaved in the batch.
    Clustered,
}

/// Doubles a tree with a batch that lands in one leaf, or in a few.
pub fn insert_run<W: Unsigned>(workload: &Workload<W>, run: Run) -> Result<Figure> {
    let count = workload.len / 8;
    let key_at = |i: usize| match run {
        Run::Ascending => i,
        Run::Descending => 2 * count - i,
        Run::Clustered if i < count => i % 64 * (count / 8) + i / 64 * 4,
        Run::Clustered => i % 64 * (count / 8) + 3 * count / 32 + (i - count) / 64,
    };
    let (keys, values) =
        (workload.column(0..2 * count, |i| value(key_at(i)))?, workload.column(0..2 * count, value)?);
    let half_full = || {
        let tree = BTree::builder().capacity(2 * count as u64).build(workload.device())?;
        tree.insert(keys.slice(..count), values.slice(..count))?;
        Ok(tree)
    };
    let (seconds, tree, ()) = workload
        .timer
        .time(half_full, |tree| Ok(tree.insert(keys.slice(count..), values.slice(count..))?))?;
    let mut expected: Vec<(W, W)> = (0..2 * count).map(|i| (value(key_at(i)), value(i))).collect();
    expected.par_sort_unstable();
    check_contents(&tree.export()?, &expected)?;
    Ok(Figure::rate(count, seconds))
}

/// The time for each batch of new keys into a full-sized tree, over 16 batches in a row.
pub fn insert_small<W: Unsigned>(workload: &Workload<W>, size: usize) -> Result<Figure> {
    const BATCHES: usize = 16;
    let size = size.min(workload.len);
    let added = workload.len..workload.len + (workload.timer.runs + 1) * BATCHES * size;
    let (tree, keys, values) =
        (filled(workload)?, workload.column(added.clone(), key)?, workload.column(added.clone(), value)?);
    tree.reserve(added.len() as u64)?;
    let mut starts = (0..).step_by(size);
    let (seconds, ()) = workload.timer.time_read(|| {
        let mut batches = starts.by_ref().take(BATCHES).map(|start| start..start + size);
        Ok(batches.try_for_each(|batch| tree.insert(keys.slice(batch.clone()), values.slice(batch)))?)
    })?;
    ensure!(tree.len()? == added.end as u64, "the tree has the wrong size");
    ensure!(
        tree.get(&keys)?.to_vec()?.into_iter().eq(added.map(|i| Some(value(i)))),
        "an inserted key is missing"
    );
    baseline::beside_small_inserts(workload, BATCHES, size, Figure::microseconds(seconds / BATCHES as f64))
}

pub fn erase<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let (data, half) = (workload.data()?, workload.len / 2);
    let (seconds, tree, ()) =
        workload.timer.time(|| filled(workload), |tree| Ok(tree.erase(data.queries.slice(..half))?))?;
    check_contents(&tree.export()?, &sorted(data.shuffled[half..].par_iter().copied()))?;
    Ok(Figure::rate(half, seconds))
}

pub fn ranges<W: Unsigned>(workload: &Workload<W>, pairs: u64) -> Result<Figure> {
    let (data, tree, count) = (workload.data()?, filled(workload)?, workload.len / 8);
    let bounds: Vec<_> = (0..count).map(|i| workload.range(i, pairs)).collect();
    let (from, to) =
        (workload.column(0..count, |i| bounds[i].0)?, workload.column(0..count, |i| bounds[i].1)?);
    let (seconds, rows) = workload.timer.time_read(|| Ok(tree.range(&from, &to)?))?;
    let (offsets, rows, all) = (rows.offsets().to_vec()?, rows.pairs().to_vec()?, &data.sorted);
    let is_right =
        |(at, &(from, to)): (&[u64], _)| rows[at[0] as usize..at[1] as usize] == *within(all, from, to);
    ensure!(offsets.par_windows(2).zip_eq(&bounds).all(is_right), "a range gave wrong rows");
    Ok(Figure::rate(count, seconds))
}

/// One range of everything, in pairs a second.
pub fn export<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let tree = filled(workload)?;
    let (seconds, pairs) = workload.timer.time_read(|| Ok(tree.export()?))?;
    check_contents(&pairs, &workload.data()?.sorted)?;
    Ok(Figure::rate(workload.len, seconds))
}

pub fn bytes_per_pair<W: Unsigned>(workload: &Workload<W>) -> Result<Figure> {
    let stats = filled(workload)?.stats()?;
    ensure!(stats.len == workload.len as u64, "the tree has the wrong size");
    Ok(Figure::new(stats.bytes_in_use as f64 / stats.len as f64, "B"))
}
