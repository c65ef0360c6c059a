//! A tree across streams and devices.

use lanework_btree::BTree;
use lanework_core::{Buffer, Device, Error, Result};
use lanework_testing::{counting, on_both_back_ends, scattered, sized};

on_both_back_ends!(work_on_other_streams_takes_effect_in_call_order);

fn work_on_other_streams_takes_effect_in_call_order(device: &Device) -> Result<()> {
    let (tree, count) = (BTree::<u32, u32>::new(device)?, sized(device, 1 << 14, 1 << 22));
    let (writer, reader) = (tree.on(&device.new_stream()?)?, tree.on(&device.new_stream()?)?);
    let keys = Buffer::from_slice(device, &scattered(0..count))?;
    let mut answers = Vec::new();
    for round in 0..4 {
        // The buffer is dropped while the writer's stream may still be reading it.
        writer.insert(&keys, &Buffer::from_slice(device, &counting(round..round + count))?)?;
        answers.push(reader.get(&keys)?);
    }
    drop((tree, writer, reader, keys));
    for (round, found) in answers.iter().enumerate() {
        assert!(found.values().to_vec()? == counting(round..round + count));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn memory_of_another_device_is_refused() -> Result<()> {
    let (cpu, gpu) = (Device::cpu(), Device::cuda(0)?);
    for (home, away) in [(&cpu, &gpu), (&gpu, &cpu)] {
        let tree = BTree::<u32, u32>::new(home)?;
        assert!(matches!(tree.get(&Buffer::zeroed(away, 1)?), Err(Error::InvalidInput(_))));
        assert!(matches!(tree.on(away), Err(Error::InvalidInput(_))));
    }
    Ok(())
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a GPU"]
fn streams_that_are_done_with_are_released() -> Result<()> {
    let device = Device::cuda(0)?;
    let (tree, keys) = (BTree::<u32, u32>::new(&device)?, Buffer::from_slice(&device, &[1])?);
    let mut streams = Vec::new();
    for _ in 0..20 {
        let stream = device.new_stream()?;
        streams.extend(stream.cuda_stream().map(std::sync::Arc::downgrade));
        assert_eq!((tree.on(&stream)?.get(&keys)?.to_vec()?, tree.on(&stream)?.len()?), (vec![None], 0));
        stream.synchronize()?;
    }
    assert!(streams[..16].iter().all(|stream| stream.strong_count() == 0));
    Ok(())
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a GPU"]
fn cudarc_slices_and_streams_work_as_they_are() -> Result<()> {
    let context = lanework_core::cudarc::driver::CudaContext::new(0)?;
    let (theirs, other) = (context.default_stream(), context.new_stream()?);
    let tree = BTree::<u32, u32>::new(&Device::try_from(theirs.clone())?)?;
    let (keys, values) = (theirs.clone_htod(&scattered(0..5000))?, other.clone_htod(&counting(0..5000))?);
    tree.insert(&keys, &values)?;
    drop(values);
    assert_eq!(tree.get(&keys.slice(7..9))?.to_vec()?, [Some(7), Some(8)]);
    assert!(matches!(BTree::<u32, u32>::new(&Device::cpu())?.get(&keys), Err(Error::InvalidInput(_))));
    assert!(matches!(Device::try_from(context.per_thread_stream()), Err(Error::InvalidInput(_))));
    Ok(())
}
