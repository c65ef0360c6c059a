//! Drops owners in every order while their work is still queued.

use lanework_core::raw::Meter;
use lanework_core::{Buffer, Device, Result, Values};

use crate::{racecheck_thinned, scattered, sized};

/// Owns something, and says whether it is still right.
pub type Owner = Box<dyn FnOnce() -> Result<bool>>;

/// The two streams are owners too, and only `make`'s owners keep them otherwise. The last owner is checked.
pub fn in_every_order(
    device: &Device,
    make: impl Fn(&Device, &Device, &[u32]) -> Result<Vec<Owner>>,
) -> Result<()> {
    let keys = scattered(0..sized(device, 300, 1 << 17));
    for order in racecheck_thinned(0.., 7) {
        let (first, meter) = Meter::attach(device)?;
        let second = first.new_stream()?;
        let mut owners = make(&first, &second, &keys)?;
        owners.push(Box::new(move || first.synchronize().and(second.synchronize()).map(|()| true)));
        if order >= (1..=owners.len()).product::<usize>() {
            break;
        }
        let mut digits = order;
        while owners.len() > 1 {
            let count = owners.len();
            drop(owners.swap_remove(digits % count));
            digits /= count;
            // Memory that was freed too soon would now be overwritten.
            Buffer::<u32>::zeroed(device, keys.len())?;
        }
        assert!(owners.remove(0)()?, "order {order} spoiled what was left");
        assert_eq!(meter.bytes(), 0, "order {order} leaked");
    }
    Ok(())
}

/// Every key has itself as its value.
pub fn finding(keys: &[u32], get: impl FnOnce(&[u32]) -> Result<Values<u32>> + 'static) -> Owner {
    let keys = keys.to_vec();
    Box::new(move || Ok(get(&keys)?.to_vec()?.into_iter().eq(keys.into_iter().map(Some))))
}

/// The buffer holds the keys.
pub fn holding(keys: &[u32], buffer: Buffer<u32>) -> Owner {
    let keys = keys.to_vec();
    Box::new(move || Ok(buffer.to_vec()? == keys))
}

/// Defines a test of a map from `u32` to `u32`, its input, a result and a second stream.
#[macro_export]
macro_rules! map_in_every_order {
    ($test:ident, $map:ty) => {
        fn $test(device: &Device) -> Result<()> {
            use $crate::drops::{finding, holding, in_every_order};
            in_every_order(device, |first, second, keys| {
                let (map, input) = (<$map>::new(first)?, lanework_core::Buffer::from_slice(first, keys)?);
                let elsewhere = map.on(second)?;
                map.insert(&input, &input)?;
                let found = elsewhere.get(&input)?;
                Ok(vec![
                    finding(keys, move |keys| map.validate().and(map.get(keys))),
                    finding(keys, move |keys| elsewhere.get(keys)),
                    finding(keys, |_| Ok(found)),
                    holding(keys, input),
                ])
            })
        }
    };
}
