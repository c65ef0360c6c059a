//! A kernel in a Rust string, compiled at run time. Each thread records an event, and counts the events shortly before it in
//! a snapshot of its own.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use lanework_examples::{device, report, timed, timed_once};
use lanework_mvbtree::cudarc::driver::{LaunchConfig, PushKernelArg};
use lanework_mvbtree::{HEADERS, VersionedBTree, kernel};

const SOURCE: &str = r#"
#include <lanework/mvbtree/mvbtree.hpp>
using namespace lanework;

extern "C" __global__ void record(VersionedBTreeWriteRef<u32, u32> events, const u32* times, u32* recent, u32 len) {
  const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= len || events.insert(Solo{}, times[i], i).full) return;
  const auto snapshot = events.snapshot(Solo{});
  recent[i] = snapshot.count(Solo{}, times[i] - 20, times[i]);
}
"#;

fn main() -> Result<()> {
    let (device, len) = (device()?, 1 << 22);
    let module = kernel::compile(&device, SOURCE, &[HEADERS])?;
    let record = module.load_function("record")?;
    let stream = device.cuda_stream().expect("NVRTC compiles only for a GPU");

    let mut times: Vec<u32> = (0..len).map(|i| 100 + 3 * i).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut times);
    let (on_device, mut recent) = (stream.clone_htod(&times)?, stream.alloc_zeros::<u32>(times.len())?);
    let grid =
        LaunchConfig { grid_dim: (len.div_ceil(128), 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    let (events, ours) = timed(&device, || {
        let events = VersionedBTree::<u32, u32>::new(&device)?;
        events.write_scope(len.into(), |scope| {
            let (events, mut launch) = (scope.device_ref(), stream.launch_builder(&record));
            launch.arg(&events).arg(&on_device).arg(&mut recent).arg(&len);
            // SAFETY: these are the kernel's arguments, and it runs on the scope's stream.
            anyhow::Ok(unsafe { launch.launch(grid) }?)
        })?;
        Ok(events)
    })?;

    let mut expected = BTreeMap::new();
    let (_, simple) = timed_once(|| {
        let record = |(i, &time): (u32, &u32)| {
            expected.insert(time, i);
            expected.range(time - 20..=time).count()
        };
        std::hint::black_box(Vec::from_iter((0..).zip(&times).map(record)))
    });
    // Threads run in any order, so a snapshot has the thread's own event, and some of the others.
    let is_possible = |(&time, seen): (&u32, u32)| {
        (1..=expected.range(time - 20..=time).count()).contains(&(seen as usize))
    };
    ensure!(times.iter().zip(stream.clone_dtoh(&recent)?).all(is_possible), "a snapshot is wrong");
    ensure!(events.export()?.to_vec()?.into_iter().eq(expected), "the tree is wrong");
    report(&format!("{len} inserts, each with a snapshot and a count"), ours, simple);
    Ok(())
}
