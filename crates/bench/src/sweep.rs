//! `lanework-bench sweep`: each structure's rate at every power of two, with three kinds of keys. It also runs the
//! curves of [`sweeps`].

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use lanework_btree::{BTree, Op, Operations};
use lanework_core::kernel::{Output, import_functions};
use lanework_core::{Buffer, Device, Values, View};
use lanework_cuckoo::CuckooMap;
use lanework_mvbtree::VersionedBTree;
use lanework_select::TopK;
use lanework_skiplist::SkipList;
use lanework_vector::{Metric, Schema, Search, VectorIndex, Vectors};

use crate::everyday::{counted, sweeps};
use crate::kernels::{self, Caller};
use crate::measure::{Figure, Timer};
use crate::output::{Failures, JsonLines, choose};

/// In the order of C++'s `Keys`.
const KEYS: [&str; 3] = ["uniform", "sorted", "zipf"];
const K: usize = 100;

#[derive(Args)]
pub struct Options {
    /// Sweep the curves whose names start with one of these [default: all]
    prefixes: Vec<String>,
    /// Also write the results to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Go from 2^10 elements to 2^N. The `batch` curves use structures of 2^(N-3) pairs, and the `size` curves end at 2^(N-1)
    #[arg(long, value_name = "N", default_value_t = 29, value_parser = value_parser!(u32).range(10..=30))]
    size: u32,
    /// End a curve once one call takes this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 0.5)]
    patience: f64,
}

import_functions! {
    fn make_sweep_data(kind: u32, keys: Output<u32>, values: Output<u32>, queries: Output<u32>);
    fn count_wrong_values(keys: View<u32>, queries: View<u32>, values: View<u32>, validity: View<u8>, wrong: Output<u64>);
    fn count_below(keys: View<u32>, by_bits: u32, bound: u64, count: Output<u64>);
}

/// One point of a curve. Pair `i` has the value `i`.
struct Point<'a> {
    timer: Timer<'a>,
    keys: Buffer<u32>,
    values: Buffer<u32>,
    queries: Buffer<u32>,
}

impl<'a> Point<'a> {
    fn new(timer: Timer<'a>, kind: u32, len: usize) -> Result<Self> {
        let column = || Buffer::zeroed(timer.device, len);
        let (mut keys, mut values, mut queries) = (column()?, column()?, column()?);
        // SAFETY: the columns have one length.
        unsafe {
            make_sweep_data(
                timer.device,
                kind,
                (&mut keys).into(),
                (&mut values).into(),
                (&mut queries).into(),
            )
        }?;
        Ok(Self { timer, keys, values, queries })
    }

    fn len(&self) -> u64 {
        self.keys.len() as u64
    }

    fn check(&self, found: &Values<u32>) -> Result<()> {
        let (keys, queries) = (self.keys.view(), self.queries.view());
        assert_eq!(found.len(), queries.len());
        // SAFETY: there is an answer for each query.
        let wrong = counted(self.timer.device, |wrong| unsafe {
            count_wrong_values(
                self.timer.device,
                keys,
                queries,
                found.values().view(),
                found.validity().view(),
                wrong,
            )
        })?;
        ensure!(wrong == 0, "{wrong} lookups gave wrong answers");
        Ok(())
    }

    fn check_kth(&self, by_bits: bool, kth: u64) -> Result<()> {
        let below = |bound| {
            // SAFETY: the kernel only reads the keys.
            counted(self.timer.device, |count| unsafe {
                count_below(self.timer.device, self.keys.view(), by_bits.into(), bound, count)
            })
        };
        ensure!(below(kth)? < K as u64 && below(kth + 1)? >= K as u64, "the {K}th answer is wrong");
        Ok(())
    }

    fn time_fill<M, T>(
        &self,
        empty: impl Fn(&Self) -> Result<M>,
        fill: impl Fn(&M) -> Result<T>,
        get: impl Fn(&M) -> Result<Values<u32>>,
    ) -> Result<f64> {
        let (seconds, map, _) = self.timer.time(|| empty(self), |map| fill(map))?;
        self.check(&get(&map)?).map(|()| seconds)
    }

    fn time_get(&self, get: impl Fn() -> lanework_core::Result<Values<u32>>) -> Result<f64> {
        let (seconds, found) = self.timer.time_read(|| Ok(get()?))?;
        self.check(&found).map(|()| seconds)
    }

    fn tree(&self) -> Result<BTree<u32, u32>> {
        Ok(BTree::builder().capacity(self.len() * 5 / 4).build(self.timer.device)?)
    }

    fn versioned_tree(&self) -> Result<VersionedBTree<u32, u32>> {
        Ok(VersionedBTree::builder().capacity(self.len() * 5 / 4).build(self.timer.device)?)
    }

    fn hash_map(&self) -> Result<CuckooMap<u32, u32>> {
        Ok(CuckooMap::builder().seed(0).capacity(self.len()).build(self.timer.device)?)
    }

    fn list(&self) -> Result<SkipList<u32, u32>> {
        let list = SkipList::<u32, u32>::new(self.timer.device)?;
        Ok(list.reserve(self.len()).map(|()| list)?)
    }

    fn top_k(&self) -> Result<f64> {
        let (seconds, top) =
            self.timer.time_read(|| Ok(TopK::smallest(K).with_indices(self.timer.device, &self.keys)?))?;
        self.check_kth(false, top.to_vec()?[K - 1].0.into()).map(|()| seconds)
    }

    /// The keys are 32-bit codes, and the query is all zeroes.
    fn search(&self) -> Result<f64> {
        let index = VectorIndex::new(self.timer.device, Schema::bits(32, Metric::Hamming)?)?;
        index.add(Vectors::bits(32, bytemuck::cast_slice::<u32, u8>(&self.keys.to_vec()?)))?;
        let (seconds, found) =
            self.timer.time_read(|| Ok(index.search(Vectors::bits(32, &[0u8; 4]), &Search::nearest(K))?))?;
        self.check_kth(true, found.to_vec()?[0][K - 1].distance as u64).map(|()| seconds)
    }
}

/// Times one call over all of a point's elements, in seconds.
type Curve = fn(&Point<'_>) -> Result<f64>;

macro_rules! filling {
    ($empty:ident, |$point:ident, $map:ident| $fill:expr) => {
        |$point| $point.time_fill(Point::$empty, |$map| Ok($fill?), |map| Ok(map.get(&$point.queries)?))
    };
    ($empty:ident) => {
        filling!($empty, |point, map| map.insert(&point.keys, &point.values))
    };
}

macro_rules! applying {
    ($empty:ident) => {
        |point| {
            let ops = Buffer::from_slice(point.timer.device, &vec![Op::INSERT; point.keys.len()])?;
            let inserts = Operations::new(&ops, &point.keys).values(&point.values);
            point.time_fill(
                Point::$empty,
                |tree| Ok(tree.apply(inserts)?),
                |tree| Ok(tree.get(&point.queries)?),
            )
        }
    };
}

macro_rules! finding {
    ($empty:ident) => {
        |point| {
            let map = point.$empty()?;
            map.insert(&point.keys, &point.values)?;
            point.time_get(|| map.get(&point.queries))
        }
    };
}

const CURVES: [(&str, Curve); 13] = [
    ("btree.insert", filling!(tree)),
    ("btree.find", finding!(tree)),
    ("btree.apply", applying!(tree)),
    ("mvbtree.insert", filling!(versioned_tree)),
    ("mvbtree.find", finding!(versioned_tree)),
    ("mvbtree.apply", applying!(versioned_tree)),
    ("cuckoo.insert", filling!(hash_map)),
    ("cuckoo.find", finding!(hash_map)),
    (
        "cuckoo.in_kernel",
        filling!(hash_map, |point, map| kernels::insert_each(
            map,
            &point.keys,
            &point.values,
            Caller::Thread
        )),
    ),
    ("skiplist.insert", filling!(list)),
    ("skiplist.find", finding!(list)),
    ("select.top_100", |point| point.top_k()),
    ("vector.nearest_100", |point| point.search()),
];

enum Kind {
    /// One call takes all of a structure's elements.
    Rate(Curve),
    Time(sweeps::Curve),
}

pub fn sweep(device: &Device, options: &Options) -> Result<()> {
    let times = sweeps::CURVES.map(|(name, curve)| (name, Kind::Time(curve)));
    let all = times.into_iter().chain(CURVES.map(|(name, curve)| (name, Kind::Rate(curve))));
    let curves = choose(all.collect(), &options.prefixes)?;
    let (mut json, mut failures) = (JsonLines::create(options.json.as_deref())?, Failures::default());
    writeln!(io::stdout(), "{device}")?;
    for (name, kind) in curves {
        failures.attempt(name, || match kind {
            Kind::Rate(curve) => sweep_rates(device, options, name, curve, &mut json),
            Kind::Time(curve) => sweep_times(device, options, name, curve, &mut json),
        })?;
    }
    failures.finish()
}

fn sweep_times(
    device: &Device,
    options: &Options,
    name: &str,
    curve: sweeps::Curve,
    json: &mut JsonLines,
) -> Result<()> {
    let mut line = String::new();
    curve(device, options.size, &mut |keys, size, figure| {
        if line != keys {
            line = keys.into();
            write!(io::stdout(), "\n{name}, {keys}, as size:us ")?;
        }
        let size_in_short = match size >> size.trailing_zeros() {
            _ if size < 1024 => size.to_string(),
            1 => format!("2^{}", size.ilog2()),
            odd => format!("{odd}x2^{}", size.trailing_zeros()),
        };
        write!(io::stdout(), " {size_in_short}:{:.1}", figure.value)?;
        json.write(&format!("{name}/{keys}@{size}"), device, &figure, None)?;
        Ok(figure.value <= options.patience * 1e6)
    })?;
    Ok(writeln!(io::stdout())?)
}

fn sweep_rates(
    device: &Device,
    options: &Options,
    name: &str,
    curve: Curve,
    json: &mut JsonLines,
) -> Result<()> {
    for (kind, keys) in (0..).zip(KEYS) {
        write!(io::stdout(), "{name:<20}{keys:<8}G/s from 2^10 on")?;
        let mut seconds = 0.0;
        for size in 10..=options.size {
            let (name, runs) = (format!("{name}/{keys}@2^{size}"), if seconds < 0.01 { 5 } else { 1 });
            seconds = curve(&Point::new(Timer { device, runs }, kind, 1 << size)?)
                .with_context(|| format!("at {name}"))?;
            let figure = Figure::rate(1 << size, seconds);
            write!(io::stdout(), "{:>8.3}", figure.value)?;
            json.write(&name, device, &figure, None)?;
            if seconds > options.patience {
                break;
            }
        }
        writeln!(io::stdout())?;
    }
    Ok(())
}
