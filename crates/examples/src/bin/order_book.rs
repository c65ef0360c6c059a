//! An order book: a tree from price to quantity. A thread for each side writes batches, on a stream of its own. Meanwhile the
//! main thread takes snapshots, sums their price bands in a kernel, and keeps a replica up to date with `diff`.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use lanework_examples::{device, report, timed_once};
use lanework_mvbtree::kernel::{Output, ReadRef, import_functions};
use lanework_mvbtree::{Buffer, Snapshot, SnapshotRef, VersionedBTree};

const BAND: u32 = 256;
const ROUNDS: usize = 40;
/// For each side, the key that holds the number of its last batch.
const ROUND_KEYS: [u32; 2] = [u32::MAX - 1, u32::MAX];

type Book = VersionedBTree<u32, u64>;

import_functions! {
    fn sum_bands(book: ReadRef<Book>, snapshot: SnapshotRef, band: u32, depths: Output<u64>);
}

/// New quantities for some prices, and then the prices that have none left.
struct Batch {
    prices: Vec<u32>,
    quantities: Vec<u64>,
    emptied: Vec<u32>,
}

/// One side's batches, and what the simple version makes of them.
#[derive(Default)]
struct Side {
    batches: Vec<Batch>,
    /// Before the first batch, and after each.
    depths: Vec<Vec<u64>>,
    book: BTreeMap<u32, u64>,
    writing: Duration,
    summing: Duration,
}

impl Side {
    fn simulate(number: u32, levels: u32) -> Self {
        let (mut side, mut random) = (Self::default(), fastrand::Rng::with_seed(number.into()));
        let prices = number * levels..(number + 1) * levels;
        side.depths.push(vec![0; (levels / BAND) as usize]);
        for round in 1..=ROUNDS as u64 {
            let orders = (0..levels / 16).map(|_| (random.u32(prices.clone()), random.u64(..8) * 100));
            let orders: BTreeMap<_, _> = orders.chain([(ROUND_KEYS[number as usize], round)]).collect();
            let emptied =
                orders.iter().filter(|&(_, &quantity)| quantity == 0).map(|(&price, _)| price).collect();
            let batch = Batch {
                prices: orders.keys().copied().collect(),
                quantities: orders.into_values().collect(),
                emptied,
            };

            side.writing += timed_once(|| {
                side.book.extend(batch.prices.iter().zip(&batch.quantities));
                batch.emptied.iter().for_each(|price| _ = side.book.remove(price));
            })
            .1;
            let depth = |first| side.book.range(first..first + BAND).map(|(_, quantity)| quantity).sum();
            let (depths, time) = timed_once(|| prices.clone().step_by(BAND as usize).map(depth).collect());
            side.summing += time;
            side.depths.push(depths);
            side.batches.push(batch);
        }
        side
    }

    fn write(&self, book: &Book) -> Result<()> {
        let book = book.on(&book.device().new_stream()?)?;
        for batch in &self.batches {
            book.insert(&batch.prices, &batch.quantities)?;
            book.erase(&batch.emptied)?;
        }
        Ok(book.device().synchronize()?)
    }
}

fn depths(book: &Book, snapshot: &Snapshot<u32, u64>, bands: usize) -> Result<Vec<u64>> {
    let mut depths = Buffer::zeroed(book.device(), bands)?;
    // SAFETY: the declaration matches the C++ function.
    book.read_scope(|scope| unsafe {
        sum_bands(scope.device(), scope.device_ref(), snapshot.device_ref(scope)?, BAND, (&mut depths).into())
    })?;
    Ok(depths.to_vec()?)
}

/// Follows the book until both sides have ended. Returns the replica, and the time of each snapshot's sums.
fn follow(
    book: &Book,
    mut last: Snapshot<u32, u64>,
    sides: &[Side; 2],
    has_ended: impl Fn() -> bool,
) -> Result<(BTreeMap<u32, u64>, Vec<Duration>)> {
    let (mut replica, mut times) = (BTreeMap::new(), Vec::new());
    loop {
        let (is_final, snapshot) = (has_ended(), book.snapshot()?);
        let rounds = snapshot.get(&ROUND_KEYS)?.values().to_vec()?;
        let expected = [0, 1].map(|side| &sides[side].depths[rounds[side] as usize][..]).concat();
        let (found, time) = timed_once(|| depths(book, &snapshot, expected.len()));
        ensure!(found? == expected, "the snapshot of rounds {rounds:?} has wrong sums");
        times.push(time);

        let changes = book.diff(&last, &snapshot)?;
        replica.extend(changes.added().to_vec()?);
        replica.extend(changes.changed().to_vec()?);
        changes.removed().keys().to_vec()?.iter().for_each(|price| _ = replica.remove(price));
        last = snapshot;
        if is_final {
            return Ok((replica, times));
        }
    }
}

fn main() -> Result<()> {
    let device = device()?;
    let levels = if device.is_gpu() { 1 << 22 } else { 1 << 16 };
    let sides = [0, 1].map(|number| Side::simulate(number, levels));
    let book = Book::builder().capacity(4 * u64::from(levels)).build(&device)?;
    let empty = book.snapshot()?;

    let (followed, written) = thread::scope(|threads| {
        let writers = sides.each_ref().map(|side| threads.spawn(|| timed_once(|| side.write(&book))));
        let followed = follow(&book, empty, &sides, || writers.iter().all(|writer| writer.is_finished()));
        (followed, writers.map(|writer| writer.join().expect("a writer doesn't panic")))
    });
    let ((replica, mut times), [(bids, bid_time), (asks, ask_time)]) = (followed?, written);
    bids.and(asks)?;

    let expected: BTreeMap<_, _> = sides.iter().flat_map(|side| side.book.clone()).collect();
    ensure!(replica == expected, "the replica is wrong");
    println!(
        "{} snapshots had the right sums, and their differences rebuilt {} prices.",
        times.len(),
        replica.len()
    );
    report(
        &format!("{} batches of about {} orders", 2 * ROUNDS, levels / 16),
        bid_time.max(ask_time),
        sides[0].writing + sides[1].writing,
    );
    times.sort();
    report(
        "The sums of one snapshot",
        times[times.len() / 2],
        (sides[0].summing + sides[1].summing) / ROUNDS as u32,
    );
    Ok(())
}
