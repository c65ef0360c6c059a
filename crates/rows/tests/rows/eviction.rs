//! Which keys go.

use std::collections::{BTreeMap, HashMap};

use lanework_rows::{Device, EvictedOutput, Result, RowTable};
use lanework_testing::{counting, on_both_back_ends};

use crate::rows_for;

on_both_back_ends!(
    the_hit_rate_is_near_that_of_exact_lru,
    a_get_is_a_use_and_contains_is_not,
    what_is_evicted_feeds_another_table,
    each_write_hands_back_into_the_callers_memory
);

/// Exact, and one key at a time within a batch. As in the table, a batch's hits are the keys held when it begins.
#[derive(Default)]
struct Lru {
    used_at: HashMap<u32, u64>,
    by_time: BTreeMap<u64, u32>,
    now: u64,
}

impl Lru {
    fn hits(&mut self, keys: &[u32], capacity: usize) -> usize {
        let hits = keys.iter().filter(|key| self.used_at.contains_key(key)).count();
        for &key in keys {
            self.now += 1;
            self.used_at.insert(key, self.now).and_then(|before| self.by_time.remove(&before));
            self.by_time.insert(self.now, key);
            if self.by_time.len() > capacity {
                self.used_at.remove(&self.by_time.pop_first().unwrap().1);
            }
        }
        hits
    }
}

fn the_hit_rate_is_near_that_of_exact_lru(device: &Device) -> Result<()> {
    const CAPACITY: usize = 4096;
    // A rank's chance is in proportion to its power of minus the skew.
    let cases = [(0.99, 4096), (0.7, 512), (0.99, 32), (0.99, 512), (1.2, 512)];
    for (skew, batch) in
        cases.into_iter().take(if lanework_testing::is_under_sanitizer() { 1 } else { usize::MAX })
    {
        let table = RowTable::<u32, u32>::builder(1).evicting(CAPACITY as u64).seed(1).build(device)?;
        let (mut random, mut exact, mut lead) = (fastrand::Rng::with_seed(2), Lru::default(), 0.0);
        let (power, turns) = (1.0 - skew, 32 * CAPACITY / batch);
        for _ in 0..turns {
            let keys = Vec::from_iter(
                (0..batch)
                    .map(|_| (1.0 + random.f64() * (2e5f64.powf(power) - 1.0)).powf(1.0 / power) as u32),
            );
            let hits =
                table.get_or_insert(&keys, &[0])?.0.found().to_vec()?.into_iter().filter(|&hit| hit).count();
            lead += 100.0 * (exact.hits(&keys, CAPACITY) as f64 - hits as f64) / (turns * batch) as f64;
        }
        println!("skew {skew}, batches of {batch}: exact LRU leads by {lead:.2} points");
        assert!(lead < 0.5 && table.len()? == CAPACITY as u64);
    }
    Ok(())
}

fn a_get_is_a_use_and_contains_is_not(device: &Device) -> Result<()> {
    let table = RowTable::<u32, u32>::builder(1).evicting(3000).build(device)?;
    table.insert(&counting(0..3000), &[1])?;
    table.get(&counting(0..3000))?;
    table.get(&counting(0..1500))?;
    table.contains(&counting(1500..3000))?;
    let evicted = table.insert(&counting(3000..4000), &[1])?.to_vec()?;
    assert!(evicted.len() == 1000 && evicted.iter().all(|(key, _)| (1500..3000).contains(key)));
    Ok(())
}

fn what_is_evicted_feeds_another_table(device: &Device) -> Result<()> {
    let (cache, rest) = (
        RowTable::<u32, u32>::builder(5).evicting(100).build(device)?,
        RowTable::<u32, u32>::new(device, 5)?,
    );
    for keys in counting(0..1000).chunks(70) {
        let evicted = cache.insert(keys, &rows_for(keys, 5))?;
        let (keys, rows) = evicted.views()?;
        assert!(rest.insert(keys, rows)?.is_empty()?);
    }
    let mut all = crate::contents(&rest)?;
    assert_eq!(all.len(), 900);
    all.extend(crate::contents(&cache)?);
    assert!(all.into_iter().eq((0..1000).map(|key| (key, vec![key; 5]))));
    Ok(())
}

fn each_write_hands_back_into_the_callers_memory(device: &Device) -> Result<()> {
    type Write = fn(&RowTable<u32, u32>, EvictedOutput<'_, u32, u32>) -> Result<()>;
    let writes: [(Write, _); 3] = [
        (|table, out| table.insert_into(&[2, 3], &[5, 6], out), [5, 6]),
        (|table, out| table.add_into(&[2, 3], &[5, 6], out), [25, 6]),
        (|table, out| table.get_or_insert_into(&[2, 3], &[5, 6], &mut [0; 2], &mut [0], Some(out)), [20, 6]),
    ];
    for (write, held) in writes {
        let table = RowTable::builder(1).evicting(2).build(device)?;
        table.insert(&[1, 2], &[10, 20])?;
        let (mut keys, mut rows, mut count) = ([0; 2], [0; 2], [0]);
        write(&table, EvictedOutput::new(&mut keys, &mut rows, &mut count))?;
        assert_eq!((count, keys[0], rows[0]), ([1], 1, 10));
        assert_eq!(table.get(&[2, 3])?.rows().to_vec()?, held);
    }
    Ok(())
}
