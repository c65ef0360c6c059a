//! The calls that only a tree has. Each row takes the pairs to build from, and the pairs in a call.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use lanework_mvbtree::{Buffer, Op, Operations};

use super::data::{Batch, Draw, Keys, Selection};
use super::filled::{Filled, Tree};
use crate::measure::{Figure, Timer};

const ALL_KEYS: RangeInclusive<u64> = 0..=u64::MAX;

pub fn erase(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    let mut filled = Filled::<Tree>::new(timer.device, Keys::Random, built, 0)?;
    let seconds = timer.median(|| {
        let batch = filled.held_batch(len)?;
        Ok(timer.once(|| Ok(filled.structure.erase(&batch.keys)?))?.0)
    })?;
    filled.check_writes(filled.drawn).map(|()| Figure::microseconds(seconds))
}

/// Inserts and gets take turns in the batch.
pub fn apply(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    let (device, half) = (timer.device, len / 2);
    let mut filled = Filled::<Tree>::new(device, Keys::Random, built, timer.calls() * len)?;
    let ops = Buffer::from_slice(device, &[Op::INSERT, Op::GET].repeat(half))?;
    let interleaved = |even: &Buffer<u64>, odd: &Buffer<u64>| {
        let pairs = even.to_vec()?.into_iter().zip(odd.to_vec()?);
        Buffer::from_slice(device, &pairs.flat_map(<[u64; 2]>::from).collect::<Vec<_>>())
    };
    let seconds = timer.median(|| {
        let (new, held) = (filled.new_batch(half)?, filled.held_batch(half)?);
        let (keys, values) = (interleaved(&new.keys, &held.keys)?, interleaved(&new.values, &new.values)?);
        let (seconds, answers) =
            timer.once(|| Ok(filled.structure.apply(Operations::new(&ops, &keys).values(&values))?))?;
        let expected = held.values.to_vec()?.into_iter().flat_map(|value| [None, Some(value)]);
        ensure!(answers.values().to_vec()?.into_iter().eq(expected), "a mixed batch gave a wrong answer");
        Ok(seconds)
    })?;
    filled.check_writes(0).map(|()| Figure::microseconds(seconds))
}

pub fn commit(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    let mut filled = Filled::<Tree>::new(timer.device, Keys::Random, built, timer.calls() * len)?;
    let mut last = filled.structure.snapshot()?;
    let seconds = timer.median(|| {
        let (batch, tree) = (filled.new_batch(len)?, &filled.structure);
        let (seconds, changes) = timer.once(|| {
            tree.insert(&batch.keys, &batch.values)?;
            let older = std::mem::replace(&mut last, tree.snapshot()?);
            Ok(tree.diff(&older, &last)?)
        })?;
        ensure!(changes.changed().is_empty() && changes.removed().is_empty(), "the diff has rows too many");
        let (end, added) = (built + filled.added, changes.added());
        Selection::new(Keys::Random, end - len..end, ALL_KEYS).check_rows(
            timer.device,
            added.keys().view(),
            added.values().view(),
        )?;
        Ok(seconds)
    })?;
    filled.check_writes(0).map(|()| Figure::microseconds(seconds))
}

/// A range for each call, that holds about `len` of the `built` random keys. They are spread over all keys, and overlap
/// only if together they would hold more than the tree does.
fn ranges(timer: &Timer, built: usize, len: usize) -> Vec<RangeInclusive<u64>> {
    let width = u64::MAX / built as u64 * len as u64;
    let step = (u64::MAX - width) / timer.calls() as u64;
    let mut ranges: Vec<_> = (0..timer.calls() as u64).map(|i| i * step..=i * step + width).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut ranges);
    ranges
}

pub fn erase_range(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    ensure!((timer.calls() + 1) * len < built, "so many runs would empty the tree");
    let tree = Filled::<Tree>::new(timer.device, Keys::Random, built, 0)?.structure;
    let ranges = ranges(timer, built, len);
    let mut next = ranges.iter();
    let seconds = timer.median(|| {
        let range = next.next().expect("each call has a range");
        Ok(timer.once(|| Ok(tree.erase_range(*range.start(), *range.end())?))?.0)
    })?;
    let mut expected = built as u64;
    for range in ranges {
        ensure!(tree.count(&[*range.start()], &[*range.end()])?.to_vec()? == [0], "a range still has pairs");
        expected -= Selection::new(Keys::Random, 0..built, range).count(timer.device)?;
    }
    ensure!(tree.len()? == expected, "pairs outside the ranges were erased");
    Ok(Figure::microseconds(seconds))
}

/// Into the caller's room, which is about twice what the rows need.
pub fn range(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    let (device, room) = (timer.device, 2 * len + 100);
    let tree = Filled::<Tree>::new(device, Keys::Random, built, 0)?.structure;
    let column = |len| Buffer::<u64>::zeroed(device, len);
    let (mut offsets, mut keys, mut values) = (column(2)?, column(room)?, column(room)?);
    let mut ranges = ranges(timer, built, len);
    let seconds = timer.median(|| {
        let range = ranges.pop().expect("each call has a range");
        let ends = Buffer::from_slice(device, &[*range.start(), *range.end()])?;
        let (seconds, ()) = timer.once(|| {
            Ok(tree.range_into(ends.slice(..1), ends.slice(1..), &mut offsets, &mut keys, &mut values)?)
        })?;
        let rows = offsets.to_vec()?[1] as usize;
        ensure!(rows <= room, "a range has {rows} rows");
        Selection::new(Keys::Random, 0..built, range).check_rows(
            device,
            keys.slice(..rows),
            values.slice(..rows),
        )?;
        Ok(seconds)
    })?;
    Ok(Figure::microseconds(seconds))
}

pub fn window(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    let mut filled = Filled::<Tree>::new(timer.device, Keys::Ascending, built, timer.calls() * len)?;
    let seconds = timer.median(|| {
        let (oldest, batch, tree) = (filled.added as u64, filled.new_batch(len)?, &filled.structure);
        let slide = || {
            tree.insert(&batch.keys, &batch.values)?;
            Ok(tree.erase_range(oldest, oldest + len as u64 - 1)?)
        };
        Ok(timer.once(slide)?.0)
    })?;
    let (left, expected) = (filled.structure.export()?, filled.added..built + filled.added);
    Selection::new(Keys::Ascending, expected, ALL_KEYS).check_rows(
        timer.device,
        left.keys().view(),
        left.values().view(),
    )?;
    Ok(Figure::microseconds(seconds))
}

pub fn graph(timer: &Timer, built: usize, len: usize) -> Result<Figure> {
    let device = timer.device;
    ensure!(timer.calls() * len <= built / 2, "so many runs would erase keys that are looked up");
    let mut filled = Filled::<Tree>::new(device, Keys::Random, built, timer.calls() * len)?;
    let batch = || Batch::new(device, Draw::in_order(Keys::Random, 0), len);
    let (mut asked, mut new, mut old) = (batch()?, batch()?, batch()?);
    let (mut values, mut found) = (Buffer::zeroed(device, len)?, Buffer::zeroed(device, len.div_ceil(8))?);
    let tree = &filled.structure;
    let (graph, ()) = device.capture(|| {
        tree.get_into(&asked.keys, &mut values, &mut found)?;
        tree.insert(&new.keys, &new.values)?;
        tree.erase(&old.keys)
    })?;
    let seconds = timer.median(|| {
        asked.redraw(Draw::among(Keys::Random, 0..built, built / 2 + filled.drawn))?;
        new.redraw(filled.draw_new(len))?;
        old.redraw(filled.draw_held(len))?;
        let (seconds, ()) = timer.once(|| Ok(graph.replay()?))?;
        asked.check_lookups(true, values.view(), found.view()).map(|()| seconds)
    })?;
    filled.structure.check()?;
    filled.check_writes(filled.drawn).map(|()| Figure::microseconds(seconds))
}
