//! Vectors as callers give and get them.

use std::ops::Range;

use bytemuck::{Pod, pod_collect_to_vec};
use half::{bf16, f16};
use lanework_core::View;

use crate::{Element, Error, Result, Schema};

mod sealed {
    pub trait Sealed {}
}

/// What vectors can be given as: `f32`, `f16`, `bf16`, `i8` or `u8`.
pub trait Number: Pod + Into<f32> + sealed::Sealed {
    /// The element that stores it as it is.
    const ELEMENT: Element;
}

macro_rules! numbers {
    ($($number:ty: $element:ident),*) => {$(
        impl sealed::Sealed for $number {}

        impl Number for $number {
            const ELEMENT: Element = Element::$element;
        }
    )*};
}

numbers!(f32: F32, f16: F16, bf16: Bf16, i8: I8, u8: U8);

/// One vector.
#[derive(Debug, Clone, PartialEq)]
pub enum Vector {
    /// Bits, packed as [`Vectors::bits`] takes them.
    Bits(Vec<u8>),
    /// Floats.
    Floats(Vec<f32>),
}

impl Vector {
    pub(crate) fn decode(schema: Schema, bytes: &[u8]) -> Self {
        fn floats<T: Number>(bytes: &[u8]) -> Vector {
            Vector::Floats(pod_collect_to_vec::<u8, T>(bytes).into_iter().map(T::into).collect())
        }
        match schema.element() {
            Element::Bit => Self::Bits(bytes.to_vec()),
            Element::F32 => floats::<f32>(bytes),
            Element::F16 => floats::<f16>(bytes),
            Element::Bf16 => floats::<bf16>(bytes),
            Element::I8 => floats::<i8>(bytes),
            Element::U8 => floats::<u8>(bytes),
        }
    }
}

/// The vectors of a write or a search.
#[derive(Debug, Clone)]
pub struct Vectors<'a>(Layout<'a>);

#[derive(Debug, Clone)]
enum Layout<'a> {
    /// `width` is in bits or dimensions, and `stride` in bytes.
    Flat {
        element: Element,
        width: usize,
        stride: usize,
        bytes: View<'a, u8>,
    },
    Rows {
        codes: Vec<&'a [u8]>,
        floats: Vec<&'a [f32]>,
    },
}

/// Some of a call's vectors.
pub(crate) enum Portion<'a> {
    /// With their stride in bytes.
    InPlace(View<'a, u8>, usize),
    Joined(Vec<u8>),
}

impl<'a> Vectors<'a> {
    /// Codes of `width` bits, end to end, on the host or the device.
    ///
    /// Each takes whole bytes. Its first bit is the highest of its first byte, as with `numpy.packbits`, and the spare bits
    /// of its last byte are zero.
    pub fn bits(width: usize, bytes: impl Into<View<'a, u8>>) -> Self {
        Self(Layout::Flat { element: Element::Bit, width, stride: width.div_ceil(8), bytes: bytes.into() })
    }

    /// Vectors of `dimensions` floats, end to end, on the host or the device.
    pub fn floats(dimensions: usize, floats: impl Into<View<'a, f32>>) -> Self {
        Self::numbers(dimensions, floats)
    }

    /// Likewise, of any [`Number`]. An index converts them to its own element, on its device.
    pub fn numbers<T: Number>(dimensions: usize, numbers: impl Into<View<'a, T>>) -> Self {
        Self::strided(dimensions, dimensions, numbers)
    }

    /// Likewise, where each starts `stride` numbers after the one before, as some columns of a wider matrix do.
    pub fn strided<T: Number>(dimensions: usize, stride: usize, numbers: impl Into<View<'a, T>>) -> Self {
        let (element, bytes) = (T::ELEMENT, numbers.into().into_bytes());
        Self(Layout::Flat { element, width: dimensions, stride: element.bytes_of(stride), bytes })
    }

    /// Codes that each have a slice of their own, packed as for [`Vectors::bits`].
    pub fn bit_rows<R: AsRef<[u8]> + ?Sized + 'a>(rows: impl IntoIterator<Item = &'a R>) -> Self {
        Self(Layout::Rows { codes: rows.into_iter().map(R::as_ref).collect(), floats: Vec::new() })
    }

    /// Vectors that each have a slice of their own.
    pub fn float_rows<R: AsRef<[f32]> + ?Sized + 'a>(rows: impl IntoIterator<Item = &'a R>) -> Self {
        Self(Layout::Rows { floats: rows.into_iter().map(R::as_ref).collect(), codes: Vec::new() })
    }

    /// Vectors that are all bits or all floats.
    pub fn of(vectors: impl IntoIterator<Item = &'a Vector>) -> Self {
        let (mut codes, mut floats) = (Vec::new(), Vec::new());
        for vector in vectors {
            match vector {
                Vector::Bits(bytes) => codes.push(bytes.as_slice()),
                Vector::Floats(values) => floats.push(values.as_slice()),
            }
        }
        Self(Layout::Rows { codes, floats })
    }

    /// The element and the width of the first, if anything shows them.
    pub(crate) fn shape(&self) -> Option<(Element, usize)> {
        match &self.0 {
            Layout::Flat { element, width, .. } => Some((*element, *width)),
            Layout::Rows { codes, floats } => codes
                .first()
                .map(|code| (Element::Bit, 8 * code.len()))
                .or(floats.first().map(|row| (Element::F32, row.len()))),
        }
    }

    /// The number of vectors, once their shape is known to be that of an index's.
    pub(crate) fn count(&self, schema: Schema) -> Result<usize> {
        self.count_like(schema, "the index")
    }

    /// Likewise, where errors name the schema's `owner`.
    pub(crate) fn count_like(&self, schema: Schema, owner: &str) -> Result<usize> {
        let (width, holds_bits) = (schema.width(), schema.element() == Element::Bit);
        let is_other_kind = match &self.0 {
            Layout::Flat { element, .. } => (*element == Element::Bit) != holds_bits,
            Layout::Rows { floats, .. } if holds_bits => !floats.is_empty(),
            Layout::Rows { codes, .. } => !codes.is_empty(),
        };
        if is_other_kind {
            let (held, given) = if holds_bits { ("bits", "floats") } else { ("floats", "bits") };
            return Err(Error::InvalidInput(format!("{owner} holds {held}, but the vectors are {given}")));
        }
        let wrong = |row, given, wanted, unit| {
            Err(Error::bad_row(row, format!("it has {given} {unit}, and {owner}'s vectors have {wanted}")))
        };
        let (len, unit) = if holds_bits { (schema.row_bytes(), "bytes") } else { (width, "dimensions") };
        match &self.0 {
            Layout::Flat { width: given, .. } if *given != width => {
                wrong(0, *given, width, if holds_bits { "bits" } else { unit })
            }
            Layout::Flat { element, stride, bytes, .. } => {
                let size = element.bytes_of(1);
                let (numbers, stride) = (bytes.len() / size, stride / size);
                if stride < len {
                    return Err(Error::InvalidInput(format!(
                        "vectors of {len} {unit} can't be {stride} apart"
                    )));
                }
                // The last needs no gap after it.
                match numbers % stride {
                    left if (1..len).contains(&left) => wrong(numbers / stride, left, len, unit),
                    _ => Ok(numbers.div_ceil(stride)),
                }
            }
            Layout::Rows { codes, floats } => {
                let lens = codes.iter().map(|code| code.len()).chain(floats.iter().map(|row| row.len()));
                match lens.enumerate().find(|&(_, given)| given != len) {
                    Some((row, given)) => wrong(row, given, len, unit),
                    None => Ok(codes.len() + floats.len()),
                }
            }
        }
    }

    /// Some rows that `count` has passed. There is at least one.
    pub(crate) fn portion(&self, rows: Range<usize>) -> Portion<'a> {
        match &self.0 {
            Layout::Flat { element, width, stride, bytes } => {
                let end = (rows.end - 1) * stride + element.bytes_of(*width);
                Portion::InPlace(bytes.without_validity().slice(rows.start * stride..end), *stride)
            }
            Layout::Rows { codes, floats } if floats.is_empty() => Portion::Joined(codes[rows].concat()),
            Layout::Rows { floats, .. } => Portion::Joined(
                Vec::from_iter(floats[rows].iter().map(|row| bytemuck::cast_slice(row))).concat(),
            ),
        }
    }

    pub(crate) fn validity(&self) -> Option<lanework_core::raw::Validity<'a>> {
        if let Layout::Flat { bytes, .. } = &self.0 { bytes.validity() } else { None }
    }
}

impl<'a> From<&'a Vector> for Vectors<'a> {
    fn from(vector: &'a Vector) -> Self {
        Self::of([vector])
    }
}
