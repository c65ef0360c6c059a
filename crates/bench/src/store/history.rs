//! Reads of snapshots, and of long ranges.

use std::thread;

use anyhow::{Result, ensure};
use lanework_core::Buffer;
use lanework_mvbtree::Store;

use crate::everyday::{Batch, Draw, Filled, Keys, Scale, Selection, Tree};
use crate::measure::{Figure, Timer};

fn in_store(at: &Scale) -> Result<(Tree, Batch)> {
    let pairs = Batch::new(at.timer.device, Draw::in_order(Keys::Random, 0), at.tree)?;
    let tree = Store::new(at.timer.device).tree("pairs")?;
    tree.insert(&pairs.keys, &pairs.values)?;
    Ok((tree, pairs))
}

/// A store's snapshots are always read in the way that allows for writers.
pub fn find_snapshot(at: &Scale) -> Result<Figure> {
    let (tree, pairs) = in_store(at)?;
    let (snapshot, asked) = (
        tree.snapshot()?,
        Batch::new(at.timer.device, Draw::among(Keys::Random, 0..at.tree, 0), at.tree / 4)?,
    );
    tree.insert(pairs.keys.slice(..at.tree / 8), pairs.keys.slice(..at.tree / 8))?;
    let (seconds, found) = at.timer.time_read(|| Ok(snapshot.get(&asked.keys)?))?;
    asked.check_found(&found).map(|()| Figure::rate(asked.keys.len(), seconds))
}

/// Each batch has new keys, and the tree grows as it goes.
pub fn read_beside_write(at: &Scale) -> Result<Figure> {
    const BATCHES: usize = 6;
    let (device, len) = (at.timer.device, at.batch(1 << 10));
    let (tree, _) = in_store(at)?;
    tree.reserve((BATCHES * at.tree) as u64)?;
    let batches =
        (1..=BATCHES).map(|nth| Batch::new(device, Draw::in_order(Keys::Random, nth * at.tree), at.tree));
    let (batches, beside) = (batches.collect::<Result<Vec<_>>>()?, device.new_stream()?);
    let (snapshot, timer) = (tree.snapshot()?.on(&beside)?, Timer { device: &beside, runs: 0 });
    let (mut asked, mut seconds) = (Batch::new(&beside, Draw::in_order(Keys::Random, 0), len)?, Vec::new());
    // The driver loads each kernel at its first launch, and waits for the device to do so.
    asked.check_found(&snapshot.get(&asked.keys)?)?;
    device.synchronize()?;
    thread::scope(|threads| {
        let writer = threads.spawn(|| {
            batches.iter().try_for_each(|batch| tree.insert(&batch.keys, &batch.values))?;
            device.synchronize()
        });
        // Checks come afterwards, so that reads are in flight nearly all the time.
        let mut answers = Vec::new();
        while answers.is_empty() || !writer.is_finished() {
            let (time, found) = timer.once(|| Ok(snapshot.get(&asked.keys)?))?;
            seconds.push(time);
            answers.push(found);
        }
        writer.join().expect("the writer doesn't panic")?;
        answers.iter().try_for_each(|found| asked.check_found(found))
    })?;
    asked.redraw(Draw::in_order(Keys::Random, BATCHES * at.tree))?;
    asked.check_found(&tree.get(&asked.keys)?)?;
    seconds.sort_by(f64::total_cmp);
    Ok(Figure::microseconds(seconds[seconds.len() * 99 / 100])
        .beside("the slowest", Figure::microseconds(seconds[seconds.len() - 1])))
}

pub fn range_sum(at: &Scale) -> Result<Figure> {
    let (device, half) = (at.timer.device, u64::MAX / 4..=u64::MAX / 4 * 3);
    let tree = Filled::<Tree>::new(device, Keys::Random, at.large_tree, 0)?.structure;
    let ends = Buffer::from_slice(device, &[*half.start(), *half.end()])?;
    let (seconds, sum) = at.timer.time_read(|| Ok(tree.sum(ends.slice(..1), ends.slice(1..))?))?;
    let selection = Selection::new(Keys::Random, 0..at.large_tree, half);
    ensure!(sum.to_vec()? == [selection.sum(device)?], "the sum is wrong");
    Ok(Figure::rate(selection.count(device)? as usize, seconds))
}

pub fn get_100_back(at: &Scale) -> Result<Figure> {
    let mut filled = Filled::<Tree>::new(at.timer.device, Keys::Random, at.tree, 0)?;
    let (asked, tree, mut snapshots) = (filled.held_batch(at.batch(1 << 20))?, &filled.structure, Vec::new());
    for _ in 0..100 {
        snapshots.push(tree.snapshot()?);
        tree.insert(&asked.keys, &asked.keys)?;
    }
    let (seconds, found) = at.timer.time_read(|| Ok(snapshots[0].get(&asked.keys)?))?;
    asked.check_found(&found)?;
    // A search's length depends on where in the chain it ends.
    let mut slowest = seconds;
    for snapshot in &snapshots[1..] {
        slowest = slowest.max(at.timer.once(|| Ok(snapshot.get(&asked.keys)?))?.0);
    }
    Ok(Figure::microseconds(seconds).beside("the slowest of the 100", Figure::microseconds(slowest)))
}
