//! Beside other users of CUDA: their captures, their contexts and their slow kernels. Each test disturbs the whole
//! process, so they have one to themselves, and take turns.
#![cfg(feature = "cuda")]

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use lanework_btree::{BTree, Op, Operations};
use lanework_core::cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL as GLOBAL;
use lanework_core::cudarc::driver::{result, sys};
use lanework_core::{Buffer, Device, Error, Result};
use lanework_testing::{counting, scattered};

const NO_FLAGS: sys::CUgraphInstantiate_flags = sys::CUgraphInstantiate_flags(0);

static TURN: Mutex<()> = Mutex::new(());

#[test]
#[ignore = "needs a GPU"]
fn a_capture_that_cuda_began_is_replayed() -> Result<()> {
    let _turn = TURN.lock();
    let device = Device::cuda(0)?;
    let (tree, mut keys) = (BTree::<u32, u32>::new(&device)?, Buffer::zeroed(&device, 5000)?);
    let (stream, dropped) = (device.cuda_stream().unwrap(), BTree::<u32, u32>::new(&device)?);
    tree.reserve(15_000)?;
    stream.begin_capture(GLOBAL)?;
    drop(dropped);
    let refused = [tree.len().err(), device.synchronize().err()];
    let found = tree.insert(&keys, &keys).and_then(|()| tree.get(&keys))?;
    let graph = stream.end_capture(NO_FLAGS)?.unwrap();
    assert!(refused.iter().all(|error| matches!(error, Some(Error::NotCapturable { .. }))), "{refused:?}");
    for round in 0..3 {
        let batch = scattered(round * 5000..(round + 1) * 5000);
        keys.copy_from(&batch)?;
        graph.launch()?;
        assert!(found.values().to_vec()? == batch);
        assert_eq!(tree.len()?, 5000 * (round as u64 + 1));
    }
    tree.check().and(tree.validate())?;
    drop((tree, keys));
    graph.launch()?;
    assert!(found.values().to_vec()? == scattered(10_000..15_000));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn calls_leave_another_threads_capture_and_the_current_context_alone() -> Result<()> {
    let _turn = TURN.lock();
    let theirs = Device::cuda(0)?;
    let stream = theirs.cuda_stream().unwrap();
    stream.begin_capture(GLOBAL)?;
    let ours = std::thread::spawn(|| {
        let (device, keys) = (Device::cuda(0)?, counting(0..1 << 24));
        let tree = BTree::<u32, u32>::new(&device)?;
        tree.insert(&keys, &keys)?;
        assert_eq!(tree.get(&keys[..2])?.to_vec()?, [Some(0), Some(1)]);
        tree.compact().and_then(|()| tree.clear())?;
        drop(tree);
        device.trim()?;
        drop(device);
        assert_eq!(result::ctx::get_current()?, None);
        Ok::<_, Error>(())
    });
    let outcome = ours.join();
    assert!(stream.end_capture(NO_FLAGS)?.is_some());
    outcome.unwrap()
}

/// A hidden wait, in the driver too, would never end.
#[test]
#[ignore = "needs a GPU"]
fn calls_return_while_the_stream_is_held_up() -> Result<()> {
    static IS_RELEASED: AtomicBool = AtomicBool::new(false);
    extern "C" fn hold(_: *mut std::ffi::c_void) {
        let start = std::time::Instant::now();
        while !IS_RELEASED.load(Ordering::Acquire) && start.elapsed().as_secs() < 30 {
            std::thread::yield_now();
        }
        IS_RELEASED.store(true, Ordering::Release);
    }

    let _turn = TURN.lock();
    let device = Device::cuda(0)?;
    let tree = BTree::<u32, u32>::builder().capacity(1 << 23).build(&device)?;
    let keys = Buffer::from_slice(&device, &scattered(0..1 << 20))?;
    let kinds = Buffer::from_slice(&device, &[Op::INSERT; 4096])?;
    let calls = || {
        for count in [1 << 10, 1 << 16, 1 << 20] {
            tree.insert(keys.slice(..count), keys.slice(..count))?;
            tree.get(keys.slice(..count))?;
            tree.erase(keys.slice(..count / 2))?;
        }
        tree.apply(Operations::new(&kinds, keys.slice(..4096)).values(keys.slice(..4096)))?;
        tree.erase_range(0, 1 << 20)
    };
    // The driver loads a kernel at its first launch, which may wait.
    calls().and_then(|()| calls()).and_then(|()| device.synchronize())?;
    let stream = device.cuda_stream().unwrap();
    stream.context().bind_to_thread()?;
    // SAFETY: the function takes no data, and doesn't call CUDA.
    unsafe { sys::cuLaunchHostFunc(stream.cu_stream(), Some(hold), std::ptr::null_mut()) }.result()?;
    calls()?;
    assert!(!IS_RELEASED.swap(true, Ordering::AcqRel), "a call waited for the stream");
    tree.validate()
}
