//! Every form of top-k replays with new inputs, also with ones that mislead its sample.

use lanework_select::{Buffer, Device, Error, Result, TopK};
use lanework_testing::{on_both_back_ends, scattered};

use crate::{misleading, smallest_of_rows};

on_both_back_ends!(replays_follow_their_inputs, a_graph_keeps_its_buffers, host_memory_is_refused);

fn replays_follow_their_inputs(device: &Device) -> Result<()> {
    // Short rows, a block that recovers, the grid that does, and a sort of many.
    for (rows, len, k) in
        [(50, 100, 7), (1, 200_000, 1000), (1, 2_200_000, 1000), (1, 200_000, 6000), (3, 70_000, 3000)]
    {
        let (top, count) = (TopK::smallest(k).in_rows_of(len), rows * len);
        let payload = Buffer::from_slice(device, &Vec::from_iter((0..count).map(|i| !((i % len) as u32))))?;
        let mut keys = Buffer::<u32>::zeroed(device, count)?;
        let (mut chosen, mut indices) =
            (Buffer::zeroed(device, rows * k)?, Buffer::zeroed(device, rows * k)?);
        let (graph, (with_payload, kth)) = device.capture(|| {
            top.with_indices_into(device, &keys, &mut chosen, &mut indices)?;
            Ok::<_, Error>((top.with_payload(device, &keys, &payload)?, top.kth(device, &keys)?))
        })?;

        let mut inputs = vec![scattered(0..count), vec![7; count]];
        if rows == 1 {
            inputs.splice(1..1, misleading(device, len, k)?);
        }
        for input in inputs {
            keys.copy_from(&input)?;
            graph.replay()?;
            let expected = smallest_of_rows(&input, len, k);
            assert!(
                chosen.to_vec()?.into_iter().zip(indices.to_vec()?).eq(expected.iter().copied()),
                "{top:?}"
            );
            assert!(
                with_payload
                    .to_vec()?
                    .into_iter()
                    .eq(expected.iter().map(|&(key, index)| (key, !(index as u32))))
            );
            assert!(kth.to_vec()?.into_iter().eq(expected.chunks(k).map(|row| row[k - 1].0)));
        }
    }
    Ok(())
}

fn a_graph_keeps_its_buffers(device: &Device) -> Result<()> {
    let input = scattered(0..100_000);
    let keys = Buffer::from_slice(device, &input)?;
    let (graph, chosen) = device.capture(|| TopK::smallest(3000).with_indices(device, &keys))?;
    drop(keys);
    device.trim()?;
    let _in_their_place = Buffer::<u32>::zeroed(device, input.len())?;
    graph.replay()?;
    assert!(chosen.to_vec()? == smallest_of_rows(&input, input.len(), 3000));
    Ok(())
}

fn host_memory_is_refused(device: &Device) -> Result<()> {
    let (top, keys) = (TopK::smallest(2), Buffer::from_slice(device, &[3u32, 1, 2])?);
    let (graph, second) = device.capture(|| {
        assert!(matches!(top.kth(device, &[3u32, 1, 2]), Err(Error::NotCapturable(_))));
        assert!(matches!(top.kth_into(device, &keys, &mut [0]), Err(Error::NotCapturable(_))));
        top.kth(device, &keys)
    })?;
    graph.replay()?;
    assert_eq!(second.to_vec()?, [2]);
    Ok(())
}
