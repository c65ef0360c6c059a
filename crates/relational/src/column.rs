//! Input columns, whose types are values.

use std::fmt;

use bytemuck::Pod;
use lanework_core::raw::ffi::{lw_byte_strings, lw_validity};
use lanework_core::raw::{Call, Validity};
use lanework_core::{Buffer, ByteStringBuffer, ByteStrings, Result, Value, Values, View};

use crate::ffi::lw_key_column;
use crate::invalid;

mod sealed {
    pub trait Sealed {}
}

/// A number that a column can hold: an integer of 8 to 64 bits, `f32` or `f64`.
pub trait Element: Pod + Send + Sync + sealed::Sealed {
    /// The type, as a value.
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($variant:ident $type:ty, $name:literal;)*) => {
        /// The type of an [`Element`].
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[allow(missing_docs)]
        #[non_exhaustive]
        pub enum ElementType {
            $($variant),*
        }

        impl ElementType {
            /// As NumPy spells it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }

            /// Its size.
            pub const fn bytes(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$type>()),*
                }
            }
        }

        $(impl sealed::Sealed for $type {}

        impl Element for $type {
            const TYPE: ElementType = ElementType::$variant;
        })*
    };
}

elements! {
    U8 u8, "uint8";
    I8 i8, "int8";
    U16 u16, "uint16";
    I16 i16, "int16";
    U32 u32, "uint32";
    I32 i32, "int32";
    F32 f32, "float32";
    U64 u64, "uint64";
    I64 i64, "int64";
    F64 f64, "float64";
}

/// What each row of a column holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// So many numbers, which is one unless the column is a matrix.
    Numbers(ElementType, usize),
    /// A byte string.
    Strings,
}

impl Shape {
    /// Of a row, or 0 for strings.
    pub(crate) fn bytes(self) -> usize {
        if let Self::Numbers(element, width) = self { element.bytes() * width } else { 0 }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbers(element, 1) => formatter.write_str(element.name()),
            Self::Numbers(element, width) => write!(formatter, "rows of {width} {}", element.name()),
            Self::Strings => formatter.write_str("bytes"),
        }
    }
}

/// An input column, on the host or the device. It converts from a slice, array, vector, [`Buffer`], [`View`] or [`Values`] of
/// [`Element`]s, from strings, and from a result's [`OwnedColumn`](crate::OwnedColumn).
#[derive(Debug, Clone, Copy)]
pub struct Column<'a> {
    cells: Cells<'a>,
    shape: Shape,
    validity: Option<Validity<'a>>,
}

#[derive(Debug, Clone, Copy)]
enum Cells<'a> {
    Numbers(View<'a, u8>),
    Strings(ByteStrings<'a>),
}

impl<'a> Column<'a> {
    /// A column of anything that converts to a [`View`], such as a cudarc slice.
    pub fn of<T: Element>(numbers: impl Into<View<'a, T>>) -> Self {
        let numbers = numbers.into();
        let column = Self::over(numbers.without_validity().into_bytes(), Shape::Numbers(T::TYPE, 1));
        Self { validity: numbers.validity(), ..column }
    }

    /// A matrix in row-major order, each of whose rows is one cell.
    ///
    /// # Errors
    /// If `width` is zero or doesn't divide the numbers, or if they have validity, which belongs to the rows.
    pub fn matrix<T: Element>(numbers: impl Into<View<'a, T>>, width: usize) -> Result<Self> {
        let numbers = numbers.into();
        if numbers.len().checked_rem(width) != Some(0) || width > u32::MAX as usize {
            return invalid(format!("{} numbers can't be cut into rows of {width}", numbers.len()));
        }
        if numbers.validity().is_some() {
            return invalid("validity belongs to a matrix's rows, and not to its numbers");
        }
        Ok(Self::over(numbers.into_bytes(), Shape::Numbers(T::TYPE, width)))
    }

    /// The bytes are whole rows, and are aligned for their numbers.
    pub(crate) fn over(bytes: View<'a, u8>, shape: Shape) -> Self {
        Self { cells: Cells::Numbers(bytes), shape, validity: None }
    }

    /// The same column, whose rows are null where Arrow's validity bitmap has a clear bit.
    ///
    /// # Errors
    /// If there are too few bits.
    pub fn with_validity(self, bits: impl Into<View<'a, u8>>) -> Result<Self> {
        Ok(Self { validity: Some(Validity::new(bits.into(), self.len())?), ..self })
    }

    /// What each row holds.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match self.cells {
            Cells::Numbers(bytes) => bytes.len() / self.shape.bytes(),
            Cells::Strings(strings) => strings.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn input_of(self, call: &Call<'a>) -> Result<Resident> {
        let (cells, longest) = match self.cells {
            Cells::Strings(strings) => (strings.input_of(call)?, strings.longest()),
            Cells::Numbers(bytes) => {
                let (width, count) = (self.shape.bytes() as u64, self.len() as u64);
                (lw_byte_strings { bytes: call.input(bytes)? as u64, offsets: 0, width, count }, 0)
            }
        };
        let (number_bytes, is_float) = match self.shape {
            Shape::Numbers(element, _) => {
                (element.bytes(), matches!(element, ElementType::F32 | ElementType::F64))
            }
            Shape::Strings => (0, false),
        };
        let validity =
            self.validity.map_or(Ok(lw_validity::default()), |validity| validity.input_of(call))?;
        let raw =
            lw_key_column { cells, validity, number_bytes: number_bytes as u32, is_float: is_float.into() };
        Ok(Resident { raw, shape: self.shape, longest })
    }
}

/// A column that one call's kernels can read.
#[derive(Clone, Copy)]
pub(crate) struct Resident {
    pub(crate) raw: lw_key_column,
    pub(crate) shape: Shape,
    /// No string has more bytes.
    pub(crate) longest: usize,
}

macro_rules! columns_of_views {
    ($([$($generics:tt)*] $source:ty;)*) => {$(
        impl<'a, T: Element $($generics)*> From<$source> for Column<'a> {
            fn from(numbers: $source) -> Self {
                Self::of::<T>(numbers)
            }
        }
    )*};
}

columns_of_views! {
    [] View<'a, T>;
    [] &'a [T];
    [, const N: usize] &'a [T; N];
    [] &'a Vec<T>;
    [] &'a Buffer<T>;
    [+ Value] &'a Values<T>;
}

impl<'a> From<ByteStrings<'a>> for Column<'a> {
    fn from(strings: ByteStrings<'a>) -> Self {
        let (strings, validity) = strings.split_validity();
        Self { cells: Cells::Strings(strings), shape: Shape::Strings, validity }
    }
}

impl<'a> From<&'a ByteStringBuffer> for Column<'a> {
    fn from(strings: &'a ByteStringBuffer) -> Self {
        strings.view().into()
    }
}
