//! How much one pass over the rows does, and whose turn it is.
//!
//! A pass can't be stopped, so it takes only a slice of a large query's vectors. Half the work goes to the queries with the least
//! left, so that a small one waits for at most two slices. The other half goes round all of them, so that none starves.

use std::thread;

use lanework_vector::{Element, Schema};

/// What a device does in some tens of milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Slice {
    /// In pairs of a query vector and a row, each by its cost.
    work: u64,
    cost_of_pair: u64,
    /// The scan takes about this many vectors for each row that it reads, so fewer would only waste passes.
    step: usize,
}

impl Slice {
    /// The costs follow the batches in `docs/performance.md`.
    pub(crate) fn new(is_gpu: bool, schema: Schema) -> Self {
        let (width, is_bits) = (schema.width() as u64, schema.element() == Element::Bit);
        if is_gpu {
            let cost_of_pair = 64 + if is_bits { width / 8 } else { 4 * width };
            return Self { work: 1 << 43, cost_of_pair, step: 64 };
        }
        let cores = thread::available_parallelism().map_or(1, usize::from) as u64;
        Self { work: cores << 28, cost_of_pair: 8 + if is_bits { width / 8 } else { width }, step: 8 }
    }

    pub(crate) fn vectors(self, rows: u64) -> usize {
        // Each vector also has work of its own, however few the rows.
        let vectors = self.work.div_ceil(self.cost_of_pair * (rows + 4096));
        (vectors as usize).next_multiple_of(self.step)
    }
}

#[derive(Default)]
pub(crate) struct Scheduler {
    /// The vectors that the shortest queries have had since the oldest had a turn.
    spent: usize,
}

impl Scheduler {
    /// Which query leads the next pass, given the vectors that each has left, with the longest waiting first.
    pub(crate) fn leader(&self, left: impl Iterator<Item = usize>, slice: usize) -> usize {
        let shortest = left.enumerate().min_by_key(|&(_, left)| left);
        shortest.filter(|_| self.spent < slice).map_or(0, |(place, _)| place)
    }

    /// Counts that pass. However few its vectors, it reads all the rows.
    pub(crate) fn spend(&mut self, vectors: usize, slice: usize) {
        self.spent = if self.spent < slice { self.spent + vectors.max(slice / 32) } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use lanework_vector::Metric;

    use super::*;

    #[test]
    fn a_gpu_keeps_the_batches_that_make_it_fast() {
        let vectors = |element, width, rows| {
            Slice::new(true, Schema::new(element, width, Metric::Cosine).unwrap()).vectors(rows)
        };
        assert_eq!(vectors(Element::Bit, 64, 500_000_000), 256);
        assert_eq!(vectors(Element::Bit, 64, 4_000_000_000), 64);
        assert_eq!(vectors(Element::Bit, 256, 100_000_000), 960);
        assert_eq!(vectors(Element::F32, 128, 10_000_000), 1536);
        assert!(vectors(Element::F32, 128, 1_000_000) > 4096);
    }

    /// Gives one pass to a query, which goes to the back if it has more. Returns what it had left.
    fn pass(scheduler: &mut Scheduler, waiting: &mut Vec<usize>) -> usize {
        let left = waiting.remove(scheduler.leader(waiting.iter().copied(), 100));
        scheduler.spend(left.min(100), 100);
        waiting.extend(left.checked_sub(100).filter(|&rest| rest > 0));
        left
    }

    #[test]
    fn a_small_query_lets_at_most_one_more_slice_start() {
        for head_start in 0..10 {
            let (mut scheduler, mut waiting) = (Scheduler::default(), vec![4000; 30]);
            for _ in 0..head_start {
                pass(&mut scheduler, &mut waiting);
            }
            waiting.push(1);
            assert!((0..2).any(|_| pass(&mut scheduler, &mut waiting) == 1));
        }
    }

    #[test]
    fn endless_smaller_queries_starve_nobody() {
        let (mut scheduler, mut waiting) = (Scheduler::default(), vec![1001, 1002, 1003]);
        // Each of the 33 slices waits for a turn of its own, and one of a newcomer.
        for _ in 0..4 * 33 {
            if !waiting.contains(&100) {
                waiting.push(100);
            }
            pass(&mut scheduler, &mut waiting);
        }
        assert!(waiting.iter().all(|&left| left == 100), "{waiting:?}");
    }
}
