//! A kernel in a `.cu` file, which `build.rs` compiles for both back ends. It counts words, given as numbers.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use lanework_cuckoo::kernel::{WriteRef, import_functions};
use lanework_cuckoo::{Buffer, CuckooMap, View};
use lanework_examples::{device, report, timed, timed_once};

const VOCABULARY: u64 = 1 << 20;

import_functions! {
    fn count_words(counts: WriteRef<CuckooMap<u64, u32>>, words: View<u64>);
}

fn main() -> Result<()> {
    let (device, mut random) = (device()?, fastrand::Rng::with_seed(1));
    let len = if device.is_gpu() { 1 << 25 } else { 1 << 20 };
    let text: Vec<u64> = (0..len).map(|_| random.u64(..VOCABULARY)).collect();
    let words = Buffer::from_slice(&device, &text)?;

    let (counts, ours) = timed(&device, || {
        let counts = CuckooMap::new(&device)?;
        // SAFETY: the declaration matches the C++ function.
        counts.write_scope(VOCABULARY, |scope| unsafe {
            count_words(scope.device(), scope.device_ref(), words.view())
        })?;
        Ok(counts)
    })?;

    let mut expected = HashMap::new();
    let ((), simple) = timed_once(|| text.iter().for_each(|&word| *expected.entry(word).or_insert(0) += 1));
    ensure!(HashMap::from_iter(counts.export()?.to_vec()?) == expected, "the counts are wrong");
    report(&format!("Counting {len} words"), ours, simple);
    Ok(())
}
