//! A query of TPC-H's kind, with two joins and a group-by, and no kernel of its own:
//!
//! ```sql
//! SELECT nation, year, sum(cents), count(*)
//! FROM items JOIN orders USING (order_id) JOIN customers USING (customer_id)
//! GROUP BY nation, year
//! ```

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use lanework_examples::{device, report, sized, timed, timed_once};
use lanework_relational::{Buffer, ByteStringBuffer, Device, Join, Reduction, View, factorize, join, take};

const NATIONS: [&str; 6] = ["Brazil", "Egypt", "France", "India", "Japan", "Peru"];

struct Tables {
    customer_ids: Vec<u32>,
    nations: Vec<&'static str>,
    order_ids: Vec<u64>,
    /// A guest's order has no customer. It holds 0, which is some customer's id.
    buyers: Vec<Option<u32>>,
    years: Vec<u16>,
    item_orders: Vec<u64>,
    cents: Vec<u64>,
}

/// The cents and the items of each nation and year.
type Revenue = BTreeMap<(Vec<u8>, u16), (u64, u64)>;

fn generate(customers: u32) -> Tables {
    let (orders, mut random) = (10 * u64::from(customers), fastrand::Rng::with_seed(1));
    Tables {
        customer_ids: (0..customers).map(|i| 7 * i).collect(),
        nations: (0..customers).map(|_| NATIONS[random.usize(..NATIONS.len())]).collect(),
        order_ids: (0..orders).map(|i| i << 20).collect(),
        buyers: (0..orders).map(|_| (random.u8(..10) != 0).then(|| 7 * random.u32(..customers))).collect(),
        years: (0..orders).map(|_| random.u16(1992..1999)).collect(),
        item_orders: (0..4 * orders).map(|_| random.u64(..orders) << 20).collect(),
        cents: (0..4 * orders).map(|_| random.u64(1..100_000)).collect(),
    }
}

fn query(device: &Device, tables: &Tables) -> Result<(Revenue, std::time::Duration)> {
    let has_buyer = |eight: &[Option<u32>]| {
        eight.iter().rev().fold(0, |bits, buyer| bits << 1 | u8::from(buyer.is_some()))
    };
    let validity = Buffer::from_slice(device, &Vec::from_iter(tables.buyers.chunks(8).map(has_buyer)))?;
    let buyers =
        Buffer::from_slice(device, &Vec::from_iter(tables.buyers.iter().map(|buyer| buyer.unwrap_or(0))))?;
    let buyers: View<u32> = buyers.view().with_validity(&validity)?;
    let (customer_ids, years) =
        (Buffer::from_slice(device, &tables.customer_ids)?, Buffer::from_slice(device, &tables.years)?);
    let (order_ids, item_orders) =
        (Buffer::from_slice(device, &tables.order_ids)?, Buffer::from_slice(device, &tables.item_orders)?);
    let (nations, cents) = (
        ByteStringBuffer::from_strings(device, &tables.nations)?,
        Buffer::from_slice(device, &tables.cents)?,
    );

    timed(device, || {
        let bought = join(device, buyers, &customer_ids, Join::Inner)?;
        let sold = join(device, &item_orders, &take(device, &order_ids, bought.left())?, Join::Inner)?;
        let (order_rows, customer_rows) =
            (take(device, bought.left(), sold.right())?, take(device, bought.right(), sold.right())?);
        let (nation, year) =
            (take(device, &nations, customer_rows.view()?)?, take(device, &years, order_rows.view()?)?);
        let groups = factorize(device, (&nation, &year))?;
        let sums = groups.reduce(take(device, &cents, sold.left())?.view::<u64>()?, Reduction::Add)?;

        let keys = groups.uniques()[0].to_strings()?.into_iter().zip(groups.uniques()[1].to_vec()?);
        Ok(keys.zip(sums.to_vec()?.into_iter().zip(groups.counts()?.to_vec()?)).collect())
    })
}

fn simple_query(tables: &Tables) -> Revenue {
    let nations: HashMap<_, _> = tables.customer_ids.iter().zip(&tables.nations).collect();
    let orders: HashMap<_, _> =
        tables.order_ids.iter().zip(tables.buyers.iter().zip(&tables.years)).collect();
    let mut groups = HashMap::<_, (u64, u64)>::new();
    for (order, cents) in tables.item_orders.iter().zip(&tables.cents) {
        if let (Some(buyer), &year) = orders[order] {
            let (sum, items) = groups.entry((nations[buyer], year)).or_default();
            (*sum, *items) = (*sum + cents, *items + 1);
        }
    }
    groups.into_iter().map(|((nation, year), totals)| ((nation.as_bytes().to_vec(), year), totals)).collect()
}

fn main() -> Result<()> {
    let device = device()?;
    let tables = generate(sized(&device, 15_000, 150_000));
    let (revenue, ours) = query(&device, &tables)?;
    let (expected, simple) = timed_once(|| simple_query(&tables));
    ensure!(revenue == expected, "the revenue is wrong");
    report(
        &format!(
            "Joining {} items to their orders and customers, into {} groups",
            tables.cents.len(),
            revenue.len()
        ),
        ours,
        simple,
    );
    Ok(())
}
