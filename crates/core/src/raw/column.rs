//! Columns whose type is a value, so that a structure's host code is compiled once.

use super::ffi::lw_key_order;
use crate::{Buffer, Error, Output, Result, Value, View};

/// The type of a key or a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Scalar {
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
}

struct Description {
    name: &'static str,
    bytes: usize,
    is_signed: bool,
    is_float: bool,
}

impl Scalar {
    /// Every one.
    pub const ALL: [Self; 6] = [Self::U32, Self::I32, Self::F32, Self::U64, Self::I64, Self::F64];

    const fn description(self) -> Description {
        let (name, bytes, is_signed, is_float) = match self {
            Self::U32 => ("uint32", 4, false, false),
            Self::I32 => ("int32", 4, true, false),
            Self::F32 => ("float32", 4, true, true),
            Self::U64 => ("uint64", 8, false, false),
            Self::I64 => ("int64", 8, true, false),
            Self::F64 => ("float64", 8, true, true),
        };
        Description { name, bytes, is_signed, is_float }
    }

    /// As NumPy spells it.
    pub const fn name(self) -> &'static str {
        self.description().name
    }

    /// Its size.
    pub const fn bytes(self) -> usize {
        self.description().bytes
    }

    /// The type that its sums have.
    pub const fn of_sums(self) -> Self {
        match self {
            Self::U32 | Self::U64 => Self::U64,
            Self::I32 | Self::I64 => Self::I64,
            Self::F32 | Self::F64 => Self::F64,
        }
    }

    /// Whether it is a float.
    pub const fn is_float(self) -> bool {
        self.description().is_float
    }

    /// Maps its bits onto an unsigned integer with the same order.
    pub const fn order(self) -> lw_key_order {
        let Description { bytes, is_signed, is_float, .. } = self.description();
        let sign = 1 << (8 * bytes - 1);
        lw_key_order {
            flip_always: if is_signed { sign } else { 0 },
            flip_if_negative: if is_float { sign - 1 } else { 0 },
        }
    }

    /// The unsigned integer that stands for these bits in an ordered structure.
    pub const fn encode(self, bits: u64) -> u64 {
        let order = self.order();
        bits ^ order.flip_always ^ if bits & order.flip_always != 0 { order.flip_if_negative } else { 0 }
    }

    /// The inverse of [`encode`](Self::encode).
    pub const fn decode(self, stored: u64) -> u64 {
        let order = self.order();
        stored ^ order.flip_always ^ if stored & order.flip_always == 0 { order.flip_if_negative } else { 0 }
    }

    /// The number that has these bits, as `Debug` shows it.
    pub fn show(self, bits: u64) -> String {
        match self {
            Self::U32 | Self::U64 => bits.to_string(),
            Self::I32 => (bits as i32).to_string(),
            Self::I64 => (bits as i64).to_string(),
            Self::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Self::F64 => format!("{:?}", f64::from_bits(bits)),
        }
    }

    fn check(self, given: Self) -> Result<()> {
        if given == self {
            return Ok(());
        }
        Err(Error::InvalidInput(format!("a column of {} was given for one of {}", given.name(), self.name())))
    }
}

/// An input of any [`Scalar`].
#[derive(Debug, Clone, Copy)]
pub struct Column<'a> {
    bytes: View<'a, u8>,
    scalar: Scalar,
}

impl<'a> Column<'a> {
    /// Erases the type.
    pub fn of<T: Value>(view: impl Into<View<'a, T>>) -> Self {
        Self { bytes: view.into().into_bytes(), scalar: T::SCALAR }
    }

    /// Its type.
    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.scalar.bytes()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Its bytes, if it has this type.
    pub fn holding(self, scalar: Scalar) -> Result<View<'a, u8>> {
        scalar.check(self.scalar).map(|()| self.bytes)
    }
}

/// An output of any [`Scalar`].
#[derive(Debug)]
pub struct ColumnMut<'a> {
    bytes: Output<'a, u8>,
    scalar: Scalar,
}

impl<'a> ColumnMut<'a> {
    /// Erases the type.
    pub fn of<T: Value>(output: impl Into<Output<'a, T>>) -> Self {
        Self { bytes: output.into().into_bytes(), scalar: T::SCALAR }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.scalar.bytes()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Its type.
    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    pub(super) fn into_bytes(self) -> Output<'a, u8> {
        self.bytes
    }

    /// Its bytes, if it has this type.
    pub fn holding(self, scalar: Scalar) -> Result<Output<'a, u8>> {
        scalar.check(self.scalar).map(|()| self.bytes)
    }
}

/// A result of any [`Scalar`].
#[derive(Debug)]
pub struct OwnedColumn {
    bytes: Buffer<u8>,
    scalar: Scalar,
}

impl<T: Value> From<Buffer<T>> for OwnedColumn {
    fn from(buffer: Buffer<T>) -> Self {
        let bytes = buffer.len() * size_of::<T>();
        Self { bytes: Buffer::over(buffer.memory, bytes), scalar: T::SCALAR }
    }
}

impl OwnedColumn {
    /// The inverse of [`into_parts`](Self::into_parts).
    ///
    /// # Panics
    /// If the bytes are not whole elements.
    pub fn from_parts(scalar: Scalar, bytes: Buffer<u8>) -> Self {
        assert!(bytes.len().is_multiple_of(scalar.bytes()));
        Self { bytes, scalar }
    }

    /// A column for a kernel to fill.
    ///
    /// # Safety
    /// No element may be read before it is written.
    pub unsafe fn uninitialized(device: &crate::Device, scalar: Scalar, len: usize) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        let bytes = unsafe { Buffer::uninitialized(device, len.saturating_mul(scalar.bytes())) }?;
        Ok(Self { bytes, scalar })
    }

    /// Like [`Call::adopt`](super::Call::adopt).
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn adopt(
        call: &super::Call<'_>,
        scalar: Scalar,
        address: *const std::ffi::c_void,
        len: usize,
    ) -> Self {
        // SAFETY: the caller's promise is passed on.
        Self { bytes: unsafe { call.adopt(address, len * scalar.bytes()) }, scalar }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.scalar.bytes()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The column, as an input.
    pub fn column(&self) -> Column<'_> {
        Column { bytes: self.bytes.view(), scalar: self.scalar }
    }

    /// The column, as an output.
    pub fn column_mut(&mut self) -> ColumnMut<'_> {
        ColumnMut { bytes: (&mut self.bytes).into(), scalar: self.scalar }
    }

    /// Its type and its bytes.
    pub fn into_parts(self) -> (Scalar, Buffer<u8>) {
        (self.scalar, self.bytes)
    }

    /// Gives it its type back.
    ///
    /// # Panics
    /// If that is not `T`.
    pub fn typed<T: Value>(self) -> Buffer<T> {
        assert_eq!(self.scalar, T::SCALAR);
        let len = self.len();
        Buffer::over(self.bytes.memory, len)
    }
}
