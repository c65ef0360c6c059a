//! The types of elements that cross the boundary.

use dlpark::ffi::{DLDataType, DLDataTypeCode};
use lanework_core::raw::Scalar;
use pyo3::PyResult;
use pyo3::exceptions::PyTypeError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dtype {
    Bool,
    Byte,
    I8,
    U16,
    I16,
    F16,
    Bf16,
    Number(Scalar),
}

impl Dtype {
    fn all() -> impl Iterator<Item = Self> {
        Scalar::ALL.into_iter().map(Self::Number).chain([
            Self::Bool,
            Self::Byte,
            Self::I8,
            Self::U16,
            Self::I16,
            Self::F16,
            Self::Bf16,
        ])
    }

    pub fn named(name: &str) -> PyResult<Self> {
        Self::all().find(|dtype| dtype.name() == name).ok_or_else(|| unsupported(name))
    }

    pub fn of(dlpack: DLDataType) -> PyResult<Self> {
        let found = Self::all().find(|dtype| dtype.dlpack() == dlpack);
        found.ok_or_else(|| unsupported(&format!("DLPack's type {} of {} bits", dlpack.code.0, dlpack.bits)))
    }

    /// As NumPy spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Byte => "uint8",
            Self::I8 => "int8",
            Self::U16 => "uint16",
            Self::I16 => "int16",
            Self::F16 => "float16",
            Self::Bf16 => "bfloat16",
            Self::Number(scalar) => scalar.name(),
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::Byte | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::Number(scalar) => scalar.bytes(),
        }
    }

    pub fn dlpack(self) -> DLDataType {
        let code = match self {
            Self::Bool => DLDataTypeCode::BOOL,
            Self::Byte | Self::U16 | Self::Number(Scalar::U32 | Scalar::U64) => DLDataTypeCode::UINT,
            Self::I8 | Self::I16 | Self::Number(Scalar::I32 | Scalar::I64) => DLDataTypeCode::INT,
            Self::F16 | Self::Number(Scalar::F32 | Scalar::F64) => DLDataTypeCode::FLOAT,
            Self::Bf16 => DLDataTypeCode::BFLOAT,
        };
        DLDataType::scalar(code, 8 * self.bytes() as u8)
    }

    pub fn scalar(self) -> PyResult<Scalar> {
        if let Self::Number(scalar) = self { Ok(scalar) } else { Err(unsupported(self.name())) }
    }
}

pub fn scalar_named(name: &str) -> PyResult<Scalar> {
    Dtype::named(name)?.scalar()
}

pub fn unsupported(name: &str) -> pyo3::PyErr {
    PyTypeError::new_err(format!("{name} can't be used here"))
}
