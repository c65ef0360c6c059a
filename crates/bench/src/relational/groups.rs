//! Work on skewed keys. Key `i` is `floor(e^(18 u))` times a large odd number, where `u` is `fmix64(i + 1)` scaled to below 1.

use anyhow::{Result, ensure};
use hashbrown::HashMap;
use lanework_core::kernel::{WriteRef, import_functions};
use lanework_core::{Buffer, ByteStrings, Device, Reduction, View};
use lanework_cuckoo::CuckooMap;
use rayon::prelude::*;

use crate::measure::{Figure, Timer};
use crate::workload::{column, key};

import_functions! {
    fn count_keys(counts: WriteRef<CuckooMap<u64, u64>>, keys: View<u64>);
}

/// The keys, and their answers as one core finds them.
struct Skewed {
    keys: Buffer<u64>,
    codes: Vec<i64>,
    uniques: Vec<u64>,
}

impl Skewed {
    fn new(device: &Device, len: usize) -> Result<Self> {
        let rank = |i| (18.0 * key::<u64>(i) as f64 / 2f64.powi(64)).exp() as u64;
        let keys: Vec<u64> =
            (0..len).into_par_iter().map(|i| rank(i).wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
        let (mut known, mut uniques) = (HashMap::new(), Vec::new());
        let code_of = |&key| {
            *known.entry(key).or_insert_with(|| {
                uniques.push(key);
                uniques.len() as i64 - 1
            })
        };
        let codes = keys.iter().map(code_of).collect();
        Ok(Self { keys: Buffer::from_slice(device, &keys)?, codes, uniques })
    }

    /// Checks pairs in any order against the sum of `value(row)` for each key.
    fn check_sums(&self, mut pairs: Vec<(u64, u64)>, value: impl Fn(usize) -> u64) -> Result<()> {
        let mut expected = Vec::from_iter(self.uniques.iter().map(|&key| (key, 0)));
        self.codes.iter().enumerate().for_each(|(row, &code)| expected[code as usize].1 += value(row));
        expected.par_sort_unstable();
        pairs.par_sort_unstable();
        ensure!(pairs == expected, "the sums are wrong");
        Ok(())
    }
}

/// In seconds.
pub fn factorize(timer: &Timer, len: usize) -> Result<f64> {
    let data = Skewed::new(timer.device, len)?;
    let (seconds, got) = timer.time_read(|| Ok(lanework_relational::factorize(timer.device, &data.keys)?))?;
    ensure!(
        got.codes().to_vec()? == data.codes && got.uniques()[0].to_vec::<u64>()? == data.uniques,
        "the codes are wrong"
    );
    Ok(seconds)
}

/// Each key is spelled as 16 hexadecimal digits.
pub fn factorize_strings(timer: &Timer, len: usize) -> Result<Figure> {
    let (device, data) = (timer.device, Skewed::new(timer.device, len)?);
    let spell =
        |key: u64| std::array::from_fn(|digit| b"0123456789abcdef"[(key >> (4 * digit)) as usize % 16]);
    let text: Vec<[u8; 16]> = data.keys.to_vec()?.into_par_iter().map(spell).collect();
    let (offsets, bytes) =
        (column(device, 0..len + 1, |i| 16 * i as u64)?, Buffer::from_slice(device, text.as_flattened())?);
    let strings = ByteStrings::new(device, &offsets, &bytes)?;
    let (seconds, got) = timer.time_read(|| Ok(lanework_relational::factorize(device, strings)?))?;
    ensure!(got.codes().to_vec()? == data.codes, "the codes are wrong");
    Ok(Figure::milliseconds(seconds))
}

/// It stops at each row's first row, and so does less than `factorize`.
pub fn first_rows_by_map(timer: &Timer, len: usize) -> Result<Figure> {
    let (data, rows) = (Skewed::new(timer.device, len)?, column(timer.device, 0..len, |row| row as u32)?);
    let (seconds, (firsts, _map)) = timer.time_read(|| {
        let map = CuckooMap::<u64, u32>::new(timer.device)?;
        map.insert_or_reduce(&data.keys, &rows, Reduction::Min)?;
        Ok((map.get(&data.keys)?, map))
    })?;
    let firsts = firsts.values().to_vec()?;
    let is_right =
        |(row, &first): (usize, &u32)| first as usize <= row && data.codes[first as usize] == data.codes[row];
    ensure!(firsts.par_iter().enumerate().all(is_right), "the first rows are wrong");
    Ok(Figure::milliseconds(seconds))
}

pub fn sum(timer: &Timer, len: usize) -> Result<Figure> {
    let (data, values) = (Skewed::new(timer.device, len)?, column(timer.device, 0..len, |row| row as u64)?);
    let (seconds, (sums, groups)) = timer.time_read(|| {
        let groups = lanework_relational::factorize(timer.device, &data.keys)?;
        Ok((groups.reduce(&values, Reduction::Add)?, groups))
    })?;
    data.check_sums(groups.uniques()[0].to_vec()?.into_iter().zip(sums.to_vec()?).collect(), |row| {
        row as u64
    })?;
    Ok(Figure::milliseconds(seconds))
}

pub fn sum_by_map(timer: &Timer, len: usize) -> Result<Figure> {
    let (data, values) = (Skewed::new(timer.device, len)?, column(timer.device, 0..len, |row| row as u64)?);
    let (seconds, (sums, _map)) = timer.time_read(|| {
        let map = CuckooMap::<u64, u64>::new(timer.device)?;
        map.insert_or_reduce(&data.keys, &values, Reduction::Add)?;
        Ok((map.export()?, map))
    })?;
    data.check_sums(sums.to_vec()?, |row| row as u64)?;
    Ok(Figure::milliseconds(seconds))
}

/// The map starts empty, with room for twice the distinct keys.
pub fn count_in_kernel(timer: &Timer, len: usize) -> Result<Figure> {
    let (device, data) = (timer.device, Skewed::new(timer.device, len)?);
    let distinct = data.uniques.len() as u64;
    let (seconds, map, ()) = timer.time(
        || Ok(CuckooMap::<u64, u64>::builder().capacity(2 * distinct).build(device)?),
        |map| {
            // SAFETY: the declaration matches the C++ function.
            let count = |map| unsafe { count_keys(device, map, data.keys.view()) };
            Ok(map.write_scope(distinct, |scope| count(scope.device_ref()))?)
        },
    )?;
    data.check_sums(map.export()?.to_vec()?, |_| 1)?;
    Ok(Figure::rate(len, seconds))
}
