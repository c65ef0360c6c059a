//! How a type of key is ordered.

use lanework_core::Score;
use lanework_core::raw::ffi::lw_key_order;

#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub(crate) bytes: usize,
    is_signed: bool,
    fraction_bits: u32,
}

impl Format {
    pub(crate) fn of<K: Score>() -> Self {
        Self { bytes: size_of::<K>(), is_signed: K::IS_SIGNED, fraction_bits: K::FRACTION_BITS }
    }

    fn sign(self) -> u64 {
        1 << (8 * self.bytes - 1)
    }

    fn fraction(self) -> u64 {
        (1 << self.fraction_bits) - 1
    }

    /// A key of 16 bits is ordered as the upper half of one of 32.
    fn widen(self, bits: u64) -> u64 {
        if self.bytes == 2 { bits << 16 } else { bits }
    }

    pub(crate) fn order(self) -> lw_key_order {
        let sign = self.widen(self.sign());
        lw_key_order {
            flip_always: if self.is_signed { sign } else { 0 },
            flip_if_negative: if self.fraction_bits == 0 { 0 } else { sign - 1 },
        }
    }

    /// The part of the order that they take, with one for each fraction but zero.
    pub(crate) fn negative_nans(self) -> u64 {
        self.widen(self.fraction())
    }

    /// The bits of the number that is chosen last: an infinity, or the least or greatest integer.
    pub(crate) fn worst(self, takes_largest: bool) -> u64 {
        let (sign, greatest) = (self.sign(), self.sign() - 1 - self.fraction());
        match (takes_largest, self.is_signed) {
            (true, true) if self.fraction_bits != 0 => sign | greatest,
            (true, true) => sign,
            (true, false) => 0,
            (false, true) => greatest,
            (false, false) => sign | greatest,
        }
    }
}
