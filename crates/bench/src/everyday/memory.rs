//! How much memory the trees take, and how fast it is filled from the host.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use lanework_core::raw::Meter;
use lanework_core::{Buffer, Device};
use rayon::prelude::*;

use super::data::{Batch, Draw, Keys};
use super::filled::Tree;
use crate::measure::{Figure, Timer};
use crate::workload::key;

/// The memory that is taken after it is made. On a GPU the driver says, so what pools retain counts too.
struct Gauge {
    device: Device,
    meter: Arc<Meter>,
    at_first: u64,
}

impl Gauge {
    fn start(device: &Device) -> Result<Self> {
        // Memory that is retained from earlier work could be reused unseen.
        device.trim()?;
        let (device, meter) = Meter::attach(device)?;
        let gauge = Self { device, meter, at_first: 0 };
        Ok(Self { at_first: gauge.bytes()?, ..gauge })
    }

    fn bytes(&self) -> Result<u64> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = self.device.cuda_stream() {
            let (free, total) = stream.context().mem_get_info()?;
            return Ok(((total - free) as u64).saturating_sub(self.at_first));
        }
        Ok(self.meter.bytes() - self.at_first)
    }
}

pub fn small_trees(device: &Device, count: usize) -> Result<Figure> {
    let pairs = Batch::new(device, Draw::in_order(Keys::Random, 0), count)?;
    let gauge = Gauge::start(device)?;
    let mut trees = Vec::new();
    for i in 0..count {
        trees.push(Tree::new(&gauge.device)?);
        trees[i].insert(pairs.keys.slice(i..=i), pairs.values.slice(i..=i))?;
    }
    gauge.device.synchronize()?;
    let bytes = gauge.bytes()?;
    for (i, tree) in trees.iter().enumerate() {
        ensure!(tree.get(pairs.keys.slice(i..=i))?.to_vec()? == [Some(i as u64)], "tree {i} lost its pair");
    }
    Ok(Figure::new(bytes as f64 / count as f64 / 1024.0, "KiB"))
}

pub fn peak_of_build(device: &Device, len: usize) -> Result<Figure> {
    let pairs = Batch::new(device, Draw::in_order(Keys::Random, 0), len)?;
    let gauge = Gauge::start(device)?;
    let (tree, peak) = thread::scope(|threads| -> Result<_> {
        let builder = threads.spawn(|| {
            let tree = Tree::new(&gauge.device)?;
            tree.insert(&pairs.keys, &pairs.values)?;
            // Scratch is still taken here, and may go back in the wait.
            let when_queued = gauge.bytes()?;
            gauge.device.synchronize()?;
            anyhow::Ok((tree, when_queued.max(gauge.bytes()?)))
        });
        let mut polled = 0;
        while !builder.is_finished() {
            polled = polled.max(gauge.bytes()?);
            thread::sleep(Duration::from_micros(20));
        }
        let (tree, at_end) = builder.join().expect("building doesn't panic")?;
        Ok((tree, polled.max(at_end)))
    })?;
    ensure!(tree.len()? == len as u64, "the tree has the wrong size");
    pairs.check_found(&tree.get(&pairs.keys)?)?;
    Ok(Figure::new(peak as f64 / len as f64, "B"))
}

pub fn upload(timer: &Timer, words: usize) -> Result<Figure> {
    let host: Vec<u64> = (0..words).into_par_iter().map(key).collect();
    let mut buffer = Buffer::zeroed(timer.device, words)?;
    // The batch is large, so the fewest runs will do.
    let timer = Timer { runs: 5, ..*timer };
    let seconds = timer.median(|| Ok(timer.once(|| Ok(buffer.copy_from(&host)?))?.0))?;
    ensure!(
        buffer.to_vec()?.par_chunks(1 << 16).zip_eq(host.par_chunks(1 << 16)).all(|(a, b)| a == b),
        "the copy differs"
    );
    Ok(Figure::new(size_of_val(&host[..]) as f64 / seconds / 1e9, "GB/s"))
}
