//! Awkward keys of every type. A model names them by their ranks, so one model serves all types.

use fastrand::Rng;
use lanework_core::{Key, Keys, OrderedKey, Word};

pub trait TestKey: OrderedKey {
    /// About so many keys, with the extremes and many neighbours among them.
    fn samples(count: usize, random: &mut Rng) -> Vec<Self>;
    /// The order that the manual promises.
    fn order(&self) -> impl Ord;
    fn batch(keys: &[Self]) -> impl Keys<'_, Self>;
}

/// Distinct keys, ascending.
pub struct KeySpace<K>(pub Vec<K>);

impl<K: TestKey> KeySpace<K> {
    pub fn new(count: usize) -> Self {
        let mut keys = K::samples(count, &mut Rng::with_seed(1));
        keys.sort_by(|a, b| a.order().cmp(&b.order()));
        keys.dedup_by(|a, b| a.order() == b.order());
        Self(keys)
    }

    pub fn key(&self, rank: usize) -> K {
        self.0[rank].clone()
    }

    pub fn keys(&self, ranks: &[usize]) -> Vec<K> {
        ranks.iter().map(|&rank| self.key(rank)).collect()
    }

    /// It is quick if the rank is just after `near`.
    pub fn rank(&self, key: &K, near: usize) -> usize {
        let nearby = self.0[near..].iter().take(8).position(|own| own.order() == key.order());
        nearby.map(|distance| near + distance).unwrap_or_else(|| {
            let found = self.0.binary_search_by(|own| own.order().cmp(&key.order()));
            found.unwrap_or_else(|_| panic!("{key:?} was never given to the tree"))
        })
    }
}

/// Runs at both ends of the type and around its middle, where signs change, and some scattered numbers.
fn numbers<K: Key>(count: usize, random: &mut Rng) -> Vec<K> {
    let (greatest, run) = (K::GREATEST.to_stored().widen(), count as u64 / 4);
    let runs = [0, greatest / 2 + 1 - run / 2, greatest - run + 1].map(|start| start..=start + (run - 1));
    let stored = runs.into_iter().flatten().chain(std::iter::repeat_with(|| random.u64(..=greatest)));
    stored.take(count).map(|stored| K::from_stored(Word::narrow(stored))).collect()
}

/// Every pair of so many first fields and the rest.
fn product<A: Key, B: Clone>(count: usize, rest: Vec<B>, random: &mut Rng) -> impl Iterator<Item = (A, B)> {
    let firsts = numbers(count, random).into_iter();
    firsts.flat_map(move |first| rest.clone().into_iter().map(move |rest| (first, rest)))
}

fn pairs<A: Key, B: Key>(count: usize, random: &mut Rng) -> Vec<(A, B)> {
    let side = count.isqrt();
    product(side, numbers(count / side, random), random).collect()
}

fn triples<A: Key, B: Key, C: Key>(count: usize, random: &mut Rng) -> Vec<(A, B, C)> {
    product(12, pairs(count / 12, random), random).map(|(a, (b, c))| (a, b, c)).collect()
}

fn wide(count: usize, random: &mut Rng) -> impl Iterator<Item = u128> {
    pairs::<u64, u64>(count, random).into_iter().map(|(high, low)| u128::from(high) << 64 | u128::from(low))
}

pub fn url(number: usize) -> Vec<u8> {
    let host = ["www.example.com", "www.example.org", "a.example"][number % 3];
    format!("https://{host}/catalogue/{}/item?id={}", number / 3 % 41, number / 123).into_bytes()
}

fn strings(count: usize, random: &mut Rng) -> Vec<Vec<u8>> {
    let runs = (0..=40).flat_map(|len| [0, b'a', 0xff].map(|byte| vec![byte; len]));
    let others = (0..count).map(|i| {
        let mut string = match i % 100 {
            0 => vec![b'x'; 1020],
            1..50 => return url(i),
            // Prefixes of other keys, which may go on with zeroes.
            50..70 => url(random.usize(..count)).into_iter().take(random.usize(30..60)).collect(),
            _ => vec![[0, b'a', 0xff][i % 3]; random.usize(..22)],
        };
        string.extend((0..random.usize(..=4)).map(|_| [0, 1, b'/', 0x7f, 0x80, 0xff][random.usize(..6)]));
        string
    });
    runs.chain(others).collect()
}

macro_rules! test_keys {
    ($([$($field:ident),*] $key:ty: $samples:expr, $own:pat => $order:expr;)*) => {$(
        impl<$($field: Key),*> TestKey for $key {
            fn samples(count: usize, random: &mut Rng) -> Vec<Self> {
                Vec::from_iter($samples(count, random))
            }

            fn order(&self) -> impl Ord {
                let $own = self;
                $order
            }

            fn batch(keys: &[Self]) -> impl Keys<'_, Self> {
                keys
            }
        }
    )*};
}

// The unit tests of `Key` tie the order of stored numbers to the real one.
test_keys! {
    [] u32: numbers, key => *key;
    [] i32: numbers, key => *key;
    [] u64: numbers, key => *key;
    [] i64: numbers, key => *key;
    [] f32: numbers, key => key.to_stored();
    [] f64: numbers, key => key.to_stored();
    [] u128: wide, key => *key;
    [] i128: |count, random| wide(count, random).map(u128::cast_signed), key => *key;
    [] [u8; 16]: |count, random| wide(count, random).map(u128::to_le_bytes), key => *key;
    [] Vec<u8>: strings, key => key;
    [A, B] (A, B): pairs, (a, b) => (a.to_stored(), b.to_stored());
    [A, B, C] (A, B, C): triples, (a, b, c) => (a.to_stored(), b.to_stored(), c.to_stored());
    [A, B, C, D] (A, B, C, D):
        |count: usize, random: &mut Rng| {
            Vec::from_iter(product(8, triples(count / 8, random), random).map(|(a, (b, c, d))| (a, b, c, d)))
        },
        (a, b, c, d) => (a.to_stored(), b.to_stored(), c.to_stored(), d.to_stored());
}
