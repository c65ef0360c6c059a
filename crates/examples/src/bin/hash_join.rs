//! `SELECT city, sum(cents) FROM orders JOIN customers USING (customer) GROUP BY city`, in one kernel over two maps. On a GPU
//! the tables are in cudarc's slices, on a stream of the program's own, and are never copied.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use lanework_cuckoo::kernel::{ReadRef, WriteRef, import_functions};
use lanework_cuckoo::{CuckooMap, Device, View};
use lanework_examples::{device, report, timed, timed_once};

const CITIES: u32 = 100_000;

import_functions! {
    fn join_and_sum(cities: ReadRef<CuckooMap<u32, u32>>, totals: WriteRef<CuckooMap<u32, u64>>, buyers: View<u32>, cents: View<u32>);
}

/// The customers' ids and cities, and the orders' buyers and prices.
type Tables<Column> = [Column; 4];
type Totals = HashMap<u32, u64>;

fn generate(customers: u32, orders: u32) -> Tables<Vec<u32>> {
    let (id, mut random) = (|i: u32| i.wrapping_mul(0x9e37_79b1), fastrand::Rng::with_seed(1));
    [
        (0..customers).map(id).collect(),
        (0..customers).map(|_| random.u32(..CITIES)).collect(),
        // One order in five has no customer.
        (0..orders).map(|_| id(random.u32(..customers / 4 * 5))).collect(),
        (0..orders).map(|_| random.u32(1..100_000)).collect(),
    ]
}

fn query(device: &Device, [ids, homes, buyers, cents]: Tables<View<u32>>) -> Result<(Totals, Duration)> {
    let (totals, time) = timed(device, || {
        let (cities, totals) = (CuckooMap::new(device)?, CuckooMap::new(device)?);
        cities.insert(ids, homes)?;
        cities.read_scope(|cities| {
            // SAFETY: the declaration matches the C++ function, and the orders' columns are equally long.
            totals.write_scope(CITIES.into(), |totals| unsafe {
                join_and_sum(device, cities.device_ref(), totals.device_ref(), buyers, cents)
            })
        })?;
        Ok(totals.export()?.to_vec()?)
    })?;
    Ok((totals.into_iter().collect(), time))
}

fn query_where_the_tables_are(device: &Device, tables: &Tables<Vec<u32>>) -> Result<(Totals, Duration)> {
    #[cfg(feature = "cuda")]
    if let Some(stream) = device.cuda_stream() {
        let stream = stream.context().new_stream()?;
        let slices = tables.iter().map(|column| stream.clone_htod(column)).collect::<Result<Vec<_>, _>>()?;
        return query(&Device::try_from(stream)?, std::array::from_fn(|i| View::from(&slices[i])));
    }
    query(device, tables.each_ref().map(View::from))
}

fn simple_query([ids, homes, buyers, cents]: &Tables<Vec<u32>>) -> Totals {
    let (cities, mut totals): (HashMap<_, _>, _) = (ids.iter().zip(homes).collect(), Totals::new());
    for (buyer, &cents) in buyers.iter().zip(cents) {
        if let Some(&&city) = cities.get(buyer) {
            *totals.entry(city).or_default() += u64::from(cents);
        }
    }
    totals
}

fn main() -> Result<()> {
    let device = device()?;
    let (customers, orders) = if device.is_gpu() { (1 << 22, 1 << 25) } else { (1 << 17, 1 << 20) };
    let tables = generate(customers, orders);
    let (totals, ours) = query_where_the_tables_are(&device, &tables)?;
    let (expected, simple) = timed_once(|| simple_query(&tables));
    ensure!(totals == expected, "the totals are wrong");
    report(
        &format!("Joining {orders} orders to {customers} customers, into {} groups", totals.len()),
        ours,
        simple,
    );
    Ok(())
}
