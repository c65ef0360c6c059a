//! Results in the caller's arrays, and what a call waits for and allocates.

use lanework_core::raw::Meter;
use lanework_select::{Buffer, Device, Error, Result, TopK};
use lanework_testing::{on_both_back_ends, racecheck_thinned, scattered};

use crate::{misleading, smallest_of_rows};

on_both_back_ends!(
    only_the_start_of_an_output_is_written,
    a_short_output_is_refused,
    no_call_waits_or_takes_scratch_again
);

fn only_the_start_of_an_output_is_written(device: &Device) -> Result<()> {
    let (keys, top) = ([5, -1, 5, 9, 9, 2], TopK::largest(2).in_rows_of(3));
    let (mut chosen, mut indices) = (Buffer::from_slice(device, &[77; 5])?, [77; 6]);
    top.with_indices_into(device, &keys, &mut chosen, &mut indices)?;
    assert_eq!((chosen.to_vec()?, indices), (vec![5, 5, 9, 9, 77], [0, 2, 0, 1, 77, 77]));

    let (mut on_host, mut payload) = ([77; 4], Buffer::from_slice(device, &[7.0f32; 5])?);
    top.with_payload_into(device, &keys, &[0.5, 1.5, 2.5, 3.5, 4.5, 5.5], &mut on_host, &mut payload)?;
    assert_eq!((on_host, payload.to_vec()?), ([5, 5, 9, 9], vec![0.5, 2.5, 3.5, 4.5, 7.0]));

    TopK::smallest(1).in_rows_of(3).kth_into(device, &keys, &mut on_host)?;
    assert_eq!(on_host, [-1, 2, 9, 9]);
    Ok(())
}

fn a_short_output_is_refused(device: &Device) -> Result<()> {
    let (keys, top) = ([1u32, 2, 3, 4], TopK::smallest(2).in_rows_of(2));
    let (mut short, mut long, mut indices) = ([7; 3], [7; 4], [7; 4]);
    let faults = [
        (top.with_indices_into(device, &keys, &mut short, &mut indices), "keys"),
        (top.with_indices_into(device, &keys, &mut long, &mut indices[..3]), "indices"),
        (top.with_payload_into(device, &keys, &keys, &mut long, &mut short), "payload"),
        (top.kth_into(device, &keys, &mut short[..1]), "keys"),
    ];
    for (outcome, output) in faults {
        assert!(
            matches!(&outcome, Err(Error::InvalidInput(message)) if message.contains(output)),
            "{outcome:?}"
        );
    }
    assert_eq!((short, long, indices), ([7; 3], [7; 4], [7; 4]));
    Ok(())
}

fn no_call_waits_or_takes_scratch_again(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let cost_of = |call: &mut dyn FnMut() -> Result<()>| {
        let waits = meter.waits();
        call()?;
        let allocations = meter.allocations();
        call()?;
        Ok::<_, Error>((meter.waits() - waits, meter.allocations() - allocations))
    };
    for (len, k) in [(1000, 10), (200_000, 6000), (2_200_000, 1000)] {
        let mut inputs = vec![scattered(0..len)];
        if len > 1000 {
            inputs.extend(misleading(&device, len, k)?);
        }
        for input in racecheck_thinned(inputs, 9) {
            let (top, keys) = (TopK::smallest(k), Buffer::from_slice(&device, &input)?);
            let (mut chosen, mut indices) = (Buffer::zeroed(&device, k)?, Buffer::zeroed(&device, k)?);
            assert_eq!(cost_of(&mut || top.kth_into(&device, &keys, &mut chosen))?, (0, 0));
            assert_eq!(cost_of(&mut || top.with_indices(&device, &keys).map(drop))?, (0, 2));
            assert_eq!(
                cost_of(&mut || top.with_indices_into(&device, &keys, &mut chosen, &mut indices))?,
                (0, 0)
            );
            assert!(chosen.to_vec()?.into_iter().zip(indices.to_vec()?).eq(smallest_of_rows(&input, len, k)));
        }
    }
    Ok(())
}
