use std::fmt::Debug;

use bytemuck::Pod;

use crate::raw::Scalar;
use crate::raw::ffi::lw_key_order;

mod sealed {
    pub trait Sealed {}
}

/// The unsigned integers that structures store keys and values as.
pub trait Word: Pod + Ord + Debug + Send + Sync + sealed::Sealed {
    /// All ones.
    const MAX: Self;

    /// The low 64 bits.
    #[doc(hidden)]
    fn widen(self) -> u64;

    /// As many low bits as fit.
    #[doc(hidden)]
    fn narrow(bits: u64) -> Self;
}

macro_rules! words {
    ($($word:ty),*) => {$(
        impl Word for $word {
            const MAX: Self = <$word>::MAX;

            fn widen(self) -> u64 {
                self.into()
            }

            fn narrow(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}

words!(u32, u64);

/// What a structure can hold as a value: `u32`, `i32`, `f32`, `u64`, `i64` or `f64`. Every bit pattern is legal.
pub trait Value: Pod + Debug + Send + Sync + sealed::Sealed {
    /// What its sums are: `u64`, `i64` or `f64`.
    type Sum: Value;

    /// The unsigned integer of the same size.
    #[doc(hidden)]
    type Bits: Word;

    #[doc(hidden)]
    const SCALAR: Scalar;

    #[doc(hidden)]
    const ORDER: lw_key_order = Self::SCALAR.order();

    /// Its bits, with zeroes above them.
    #[doc(hidden)]
    fn bits(self) -> u64 {
        bytemuck::cast::<Self, Self::Bits>(self).widen()
    }
}

/// What a structure can hold as a key: the same types as [`Value`].
///
/// Floats are ordered as by `total_cmp`, so `-0.0` and `0.0` are different keys, and so are different NaNs.
pub trait Key: Value {
    /// The key that comes before all others. For floats, it is a NaN.
    const LEAST: Self;
    /// The key that comes after all others. For floats, it is a NaN.
    const GREATEST: Self;

    /// The unsigned integer that stands for this key in a structure.
    #[doc(hidden)]
    fn to_stored(self) -> Self::Bits {
        Word::narrow(Self::SCALAR.encode(self.bits()))
    }

    #[doc(hidden)]
    fn from_stored(stored: Self::Bits) -> Self {
        bytemuck::cast(Self::Bits::narrow(Self::SCALAR.decode(stored.widen())))
    }
}

macro_rules! keys {
    ($($key:ty: $bits:ty, $sum:ty, $scalar:ident, $least:expr, $greatest:expr;)*) => {$(
        impl sealed::Sealed for $key {}

        impl Value for $key {
            type Sum = $sum;
            type Bits = $bits;
            const SCALAR: Scalar = Scalar::$scalar;
        }

        impl Key for $key {
            const LEAST: Self = $least;
            const GREATEST: Self = $greatest;
        }
    )*};
}

keys! {
    u32: u32, u64, U32, 0, u32::MAX;
    u64: u64, u64, U64, 0, u64::MAX;
    i32: u32, i64, I32, i32::MIN, i32::MAX;
    i64: u64, i64, I64, i64::MIN, i64::MAX;
    f32: u32, f64, F32, f32::from_bits(u32::MAX), f32::from_bits(u32::MAX >> 1);
    f64: u64, f64, F64, f64::from_bits(u64::MAX), f64::from_bits(u64::MAX >> 1);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_stored_in_order<K: Key>(inner: &[K]) {
        let keys = [&[K::LEAST], inner, &[K::GREATEST]].concat();
        let stored: Vec<u64> = keys.iter().map(|key| key.to_stored().widen()).collect();
        assert!(stored.is_sorted_by(|a, b| a < b), "{keys:?} are stored as {stored:?}");
        assert_eq!((stored[0], stored[stored.len() - 1]), (0, K::Bits::MAX.widen()));
        for key in keys {
            assert_eq!(bytemuck::bytes_of(&K::from_stored(key.to_stored())), bytemuck::bytes_of(&key));
        }
    }

    #[test]
    fn stored_keys_keep_their_order_and_their_bits() {
        assert_stored_in_order(&[1u32, 1 << 31]);
        assert_stored_in_order(&[-1i32, 0, 1]);
        assert_stored_in_order(&[-1i64, 0, 1 << 40]);
        assert_stored_in_order(&[f32::NEG_INFINITY, -2.0, -1.0, -0.0, 0.0, 1.0, f32::INFINITY, f32::NAN]);
        assert_stored_in_order(&[f64::NEG_INFINITY, -2.0, -1.0, -0.0, 0.0, 1.0, f64::INFINITY, f64::NAN]);
    }
}
