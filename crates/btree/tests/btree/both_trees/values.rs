//! Values of every type, which a model holds as `u64`s, and what their folds must be.

use lanework_core::{Key, Word};

pub fn encode<V: Key>(value: V) -> u64 {
    value.to_stored().widen()
}

pub fn decode<V: Key>(stored: u64) -> V {
    V::from_stored(Word::narrow(stored))
}

pub fn decode_all<V: Key>(stored: &[u64]) -> Vec<V> {
    stored.iter().map(|&stored| decode(stored)).collect()
}

pub trait TestValue: Key + PartialOrd {
    fn from_small(number: i16) -> Self;
    fn can_sum_to(values: &[Self], sum: Self::Sum) -> bool;
}

macro_rules! integers {
    ($($value:ty),*) => {$(
        impl TestValue for $value {
            fn from_small(number: i16) -> Self {
                number as Self
            }

            fn can_sum_to(values: &[Self], sum: Self::Sum) -> bool {
                values.iter().fold(sum, |rest, &value| rest.wrapping_sub(value.into())) == 0
            }
        }
    )*};
}

macro_rules! floats {
    ($($value:ty),*) => {$(
        impl TestValue for $value {
            fn from_small(number: i16) -> Self {
                number.into()
            }

            fn can_sum_to(values: &[Self], sum: f64) -> bool {
                floats_can_sum_to(&Vec::from_iter(values.iter().map(|&value| f64::from(value))), sum)
            }
        }
    )*};
}

integers!(u32, i32, u64, i64);
floats!(f32, f64);

/// In any order.
fn floats_can_sum_to(values: &[f64], sum: f64) -> bool {
    let (in_order, size) = (values.iter().sum::<f64>(), values.iter().map(|value| value.abs()).sum::<f64>());
    match size.is_finite() {
        true => (sum - in_order).abs() <= size * f64::EPSILON * values.len() as f64,
        false => !size.is_nan() || sum.is_nan(),
    }
}

#[track_caller]
pub fn check_folds<V: TestValue>(values: &[V], sum: V::Sum, extremes: [Option<V>; 2]) {
    assert!(V::can_sum_to(values, sum), "{sum:?} is not the sum of {} values", values.len());
    let (is_nan, stored) =
        (|value: &V| value.partial_cmp(value).is_none(), values.iter().copied().map(encode));
    if values.iter().any(is_nan) {
        assert!(
            extremes.iter().all(|extreme| extreme.as_ref().is_some_and(is_nan)),
            "{extremes:?} hide a NaN"
        );
    } else {
        assert_eq!(extremes.map(|extreme| extreme.map(encode)), [stored.clone().min(), stored.max()]);
    }
}
