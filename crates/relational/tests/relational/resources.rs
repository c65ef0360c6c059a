//! Memory that is refused or limited, owners that are dropped, and waits.

use lanework_core::raw::Meter;
use lanework_relational::{
    Buffer, ByteStringBuffer, Device, Error, Factorizer, Join, MultiMap, Result, factorize, isin, isin_into,
    join, take,
};
use lanework_testing::drops::{holding, in_every_order};
use lanework_testing::refusals::{Contents, Trials, contents_of};
use lanework_testing::{cost, on_both_back_ends, scattered, thinned};

use crate::data::{Ids, KINDS, Spelled};

on_both_back_ends!(
    refused_memory_changes_nothing,
    a_limit_keeps_every_code,
    owners_go_in_any_order,
    lookups_do_not_wait,
    other_threads_read_while_the_builders_stream_is_captured
);

fn refused_memory_changes_nothing(device: &Device) -> Result<()> {
    let [old, all]: [Ids; 2] =
        [(0..100).map(Some).collect(), (0..900).rev().map(|id| Some(id / 2)).collect()];
    for kind in thinned(KINDS, 3) {
        let (old, all) = (Spelled::new(kind, &old), Spelled::new(kind, &all));
        let make = |device: &Device| {
            let factorizer = Factorizer::new(device);
            factorizer.factorize(old.keys(device)?).map(|_| factorizer)
        };
        let contents = |factorizer: &Factorizer| -> Result<Contents> {
            let codes = factorizer.get(all.keys(factorizer.device())?)?.to_vec()?;
            Ok(contents_of(codes.into_iter().chain([factorizer.len() as i64]).enumerate()))
        };
        let (trials, keys) = (Trials { device, make: &make, contents: &contents }, all.keys(device)?);
        trials.of(|factorizer| factorizer.factorize(keys.clone())?.to_vec())?;
        trials.of(|on| factorize(on.device(), keys.clone())?.counts()?.to_vec())?;
        trials.of(|on| join(on.device(), keys.clone(), keys.clone(), Join::Left)?.to_vec())?;
        trials.of(|on| isin(on.device(), keys.clone(), old.keys(device)?)?.to_vec())?;
        trials.of(|factorizer| factorizer.get(keys.clone())?.to_vec())?;
        trials.of(|on| Ok(take(on.device(), &on.uniques()?[0], &[5, -1])?.len()))?;
    }
    Ok(())
}

fn a_limit_keeps_every_code(device: &Device) -> Result<()> {
    let ((device, meter), bytes) = (Meter::attach(device)?, 100_000);
    let factorizer = Factorizer::with_memory_limit(&device, bytes);
    let batch = |first: u64| {
        ByteStringBuffer::from_strings(&device, (first..first + 50).map(|id| format!("customer {id}")))
    };
    let error = (0..).find_map(|turn| batch(50 * turn).and_then(|keys| factorizer.factorize(&keys)).err());
    let len = factorizer.len();
    assert!(error == Some(Error::MemoryLimit { bytes }) && len > 2000 && meter.bytes() <= bytes, "{len}");
    assert!(factorizer.factorize(&batch(len - 50)?)?.to_vec()?.into_iter().eq(len as i64 - 50..len as i64));
    assert_eq!(factorizer.get(&batch(len)?)?.to_vec()?, [-1; 50]);
    Ok(())
}

fn owners_go_in_any_order(device: &Device) -> Result<()> {
    in_every_order(device, |first, second, keys| {
        let (input, len) = (Buffer::from_slice(first, keys)?, keys.len() as i64);
        let (map, factorizer) = (MultiMap::new(first, &input)?, Factorizer::new(first));
        factorizer.factorize(input.slice(..10))?;
        let (matches, codes) =
            (map.on(second)?.probe(&input, Join::Inner)?, factorizer.on(second)?.factorize(&input)?);
        Ok(vec![
            Box::new(move || Ok(matches.pairs()?.right().to_vec()?.into_iter().eq(0..len))),
            Box::new(move || Ok(codes.to_vec()?.into_iter().eq(0..len))),
            Box::new(move || Ok(factorizer.get(&map.uniques()[0])?.to_vec()?.into_iter().eq(0..len))),
            holding(keys, input),
        ])
    })
}

fn lookups_do_not_wait(device: &Device) -> Result<()> {
    let (device, meter) = Meter::attach(device)?;
    let (keys, mut found) =
        (Buffer::from_slice(&device, &scattered(0..5000))?, Buffer::zeroed(&device, 625)?);
    let factorizer = Factorizer::new(&device);
    assert_eq!(cost(&device, &meter, || factorizer.factorize(&keys).map(drop))?, [1, 1]);
    assert_eq!(cost(&device, &meter, || factorizer.get(&keys).map(drop))?, [0, 1]);
    assert_eq!(cost(&device, &meter, || isin_into(&device, &keys, &keys, &mut found))?, [0, 0]);
    assert_eq!(cost(&device, &meter, || factorize(&device, &keys).map(drop))?[0], 1);
    Ok(())
}

fn other_threads_read_while_the_builders_stream_is_captured(device: &Device) -> Result<()> {
    let (ids, table, other) =
        (Factorizer::new(device), MultiMap::new(device, &[7u64, 9])?, device.new_stream()?);
    ids.factorize(&[7u64, 9])?;
    let read = || -> Result<_> {
        Ok((ids.on(&other)?.get(&[9u64])?.to_vec()?, table.on(&other)?.join(&[9u64], Join::Inner)?.to_vec()?))
    };
    let (_, answers) =
        device.capture(|| std::thread::scope(|threads| threads.spawn(read).join().unwrap()))?;
    assert_eq!(answers, (vec![1], vec![(0, 1)]));
    Ok(())
}
