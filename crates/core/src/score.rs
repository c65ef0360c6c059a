use std::fmt::Debug;

use bytemuck::Pod;

use crate::{Buffer, Key, PairedKey};

mod sealed {
    pub trait Sealed {}
}

/// What top-k can rank: any [`Key`], and `f16` and `bf16` of the `half` crate.
pub trait Score: Pod + Debug + Send + Sync + PairedKey<Column = Buffer<Self>> + sealed::Sealed {
    #[doc(hidden)]
    const IS_SIGNED: bool;
    /// The bits after a float's exponent, or 0 for an integer.
    #[doc(hidden)]
    const FRACTION_BITS: u32;
}

impl<K: Key> sealed::Sealed for K {}

impl<K: Key> Score for K {
    const IS_SIGNED: bool = K::ORDER.flip_always != 0;
    const FRACTION_BITS: u32 = match (K::SCALAR.is_float(), size_of::<K>()) {
        (false, _) => 0,
        (true, 4) => f32::MANTISSA_DIGITS - 1,
        (true, _) => f64::MANTISSA_DIGITS - 1,
    };
}

#[cfg(feature = "half")]
macro_rules! halves {
    ($($half:ty),*) => {$(
        impl sealed::Sealed for $half {}

        impl Score for $half {
            const IS_SIGNED: bool = true;
            const FRACTION_BITS: u32 = <$half>::MANTISSA_DIGITS - 1;
        }

        impl PairedKey for $half {
            type Column = Buffer<Self>;

            fn rows_in(column: &Buffer<Self>) -> usize {
                column.len()
            }

            fn column_to_vec(column: &Buffer<Self>) -> crate::Result<Vec<Self>> {
                column.to_vec()
            }
        }
    )*};
}

#[cfg(feature = "half")]
halves!(half::f16, half::bf16);
