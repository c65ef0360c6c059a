//! Seeded keys of every kind, and the answers for them.

use std::collections::HashMap;

use lanework_relational::{ByteStrings, Column, Device, Element, Keys, Result};
use lanework_testing::sized;

/// Each row's key as a number, or a null. A [`Kind`] spells them.
pub type Ids = Vec<Option<u64>>;

/// Batches that have broken hash tables before. The last is past the size at which a table's size is estimated.
pub fn batches(device: &Device) -> Vec<Ids> {
    let (len, mut random) = (sized(device, 3001, 200_001) as u64, fastrand::Rng::with_seed(1));
    let large = sized(device, 400_000, 6_000_000);
    vec![
        vec![],
        vec![Some(0)],
        vec![None; 70],
        vec![Some(5); len as usize],
        (0..len).map(Some).collect(),
        (0..len).rev().map(|i| Some(i / 100)).collect(),
        (0..len).map(|_| Some(random.u64(..256) << 56)).collect(),
        (0..len).map(|_| (random.u8(..4) != 0).then(|| random.u64(..len / 2))).collect(),
        (0..large).map(|_| (random.u8(..50) != 0).then(|| (12.0 * random.f64()).exp() as u64)).collect(),
    ]
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Number,
    Pair,
    Matrix,
    Text,
}

pub const KINDS: [Kind; 4] = [Kind::Number, Kind::Pair, Kind::Matrix, Kind::Text];

/// Arrow's arrays on the host. A null row holds key 0, which must not be found for it.
pub struct Spelled {
    kind: Kind,
    numbers: Vec<u64>,
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    validity: Vec<u8>,
}

impl Spelled {
    pub fn new(kind: Kind, ids: &[Option<u64>]) -> Self {
        let (all, validity) =
            (ids.iter().map(|id| id.unwrap_or(0)), lanework_testing::bitmap(ids.iter().map(Option::is_some)));
        let mut spelled = Self { kind, numbers: vec![], bytes: vec![], offsets: vec![0], validity };
        for id in all {
            match kind {
                Kind::Number => spelled.numbers.push(id),
                Kind::Matrix => spelled.numbers.extend([7, id / 3, id % 3]),
                Kind::Pair => {
                    spelled.numbers.push(id / 3);
                    spelled.bytes.push((id % 3) as u8);
                }
                // Some are empty, and some differ only in a last zero byte.
                Kind::Text => {
                    spelled
                        .bytes
                        .extend(if id > 1 { format!("https://a/{}", id / 2) } else { String::new() }.bytes());
                    spelled.bytes.extend((id % 2 == 1).then_some(0));
                    spelled.offsets.push(spelled.bytes.len() as i32);
                }
            }
        }
        spelled
    }

    pub fn keys(&self, device: &Device) -> Result<Keys<'_>> {
        Ok(match self.kind {
            Kind::Number => Column::of(&self.numbers).with_validity(&self.validity)?.into(),
            Kind::Matrix => Column::matrix(&self.numbers, 3)?.with_validity(&self.validity)?.into(),
            Kind::Pair => (&self.numbers, Column::of(&self.bytes).with_validity(&self.validity)?).into(),
            Kind::Text => ByteStrings::with_i32_offsets(device, &self.offsets, &self.bytes)?
                .with_validity(&self.validity)?
                .into(),
        })
    }

    /// Checks that a result's columns hold these keys.
    pub fn assert_is(&self, columns: &[lanework_relational::OwnedColumn]) -> Result<()> {
        fn holds<T: Element + PartialEq>(column: &lanework_relational::OwnedColumn, expected: &[T]) -> bool {
            column.to_vec::<T>().unwrap() == expected
        }
        let strings = self.offsets.windows(2).map(|ends| &self.bytes[ends[0] as usize..ends[1] as usize]);
        assert!(match self.kind {
            Kind::Number | Kind::Matrix => columns.len() == 1 && holds(&columns[0], &self.numbers),
            Kind::Pair => holds(&columns[0], &self.numbers) && holds(&columns[1], &self.bytes),
            Kind::Text => columns[0].to_strings()?.iter().eq(strings),
        });
        Ok(())
    }
}

/// Each row's code, and each code's first row.
pub fn codes_of(ids: &[Option<u64>]) -> (Vec<i64>, Vec<i64>) {
    let (mut known, mut first_rows) = (HashMap::new(), Vec::new());
    let mut code_of = |row: usize, id| {
        *known.entry(id).or_insert_with(|| {
            first_rows.push(row as i64);
            first_rows.len() as i64 - 1
        })
    };
    (ids.iter().enumerate().map(|(row, id)| id.map_or(-1, |id| code_of(row, id))).collect(), first_rows)
}

pub fn at_rows(ids: &[Option<u64>], rows: &[i64]) -> Ids {
    rows.iter().map(|&row| ids[row as usize]).collect()
}
