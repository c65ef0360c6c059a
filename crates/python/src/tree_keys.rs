//! A tree's keys, as the package passes and gets them. What the arrays mean depends on the tree's type.

use lanework_core::Device;
use lanework_core::raw::{KeyType, MOST_FIELDS, OneKey, OwnedKeys, RawKeys, RawKeysMut, Scalar};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::array::Array;
use crate::dtype::{Dtype, scalar_named};
use crate::errors::{Outcome, invalid};
use crate::strings::{arrays_of, strings_in};
use crate::tensor::Tensor;

const WIDE: [KeyType; 3] = [KeyType::U128, KeyType::I128, KeyType::Bytes16];

#[derive(FromPyObject, IntoPyObject)]
pub enum KeyName {
    One(String),
    Tuple(Vec<String>),
}

impl KeyName {
    pub fn of(kind: KeyType) -> Self {
        match kind {
            KeyType::Tuple(_) => Self::Tuple(kind.fields().iter().map(|field| field.name().into()).collect()),
            _ => Self::One(kind.to_string()),
        }
    }

    pub fn kind(&self) -> PyResult<KeyType> {
        match self {
            Self::One(name) => {
                let other = WIDE.into_iter().chain([KeyType::String]).find(|kind| kind.to_string() == *name);
                other.map_or_else(|| scalar_named(name).map(KeyType::Number), Ok)
            }
            Self::Tuple(names) => {
                let fields = names.iter().map(|name| scalar_named(name)).collect::<PyResult<Vec<_>>>()?;
                KeyType::of_numbers(&fields).filter(|_| fields.len() > 1).ok_or_else(|| {
                    PyTypeError::new_err(format!(
                        "keys can't be ({}): a tuple has two or more numbers, of up to 16 bytes in all",
                        names.join(", ")
                    ))
                })
            }
        }
    }
}

#[derive(FromPyObject)]
pub enum KeysIn {
    /// Numbers, or the rows of keys that have 16 bytes.
    One(Py<Tensor>),
    /// A tuple's fields, or the offsets and the bytes of strings.
    Several(Vec<Py<Tensor>>),
}

impl KeysIn {
    pub fn raw(&self, kind: KeyType, device: &Device) -> Outcome<RawKeys<'_>> {
        Ok(match (self, kind) {
            (Self::One(numbers), KeyType::Number(_)) => numbers.get().column()?.into(),
            (Self::One(rows), _) => RawKeys::Wide(kind, rows.get().wide_keys()?),
            (Self::Several(arrays), KeyType::String) if arrays.len() == 2 => {
                RawKeys::Strings(strings_in(device, arrays[0].get(), arrays[1].get())?)
            }
            (Self::Several(fields), _) if fields.len() <= MOST_FIELDS => RawKeys::numbers(
                fields.iter().map(|field| field.get().column()).collect::<Outcome<Vec<_>>>()?,
            ),
            (Self::Several(arrays), _) => {
                return invalid(format!("{} arrays are not keys of {kind}", arrays.len()));
            }
        })
    }
}

/// Of arrays that came from [`Tensor::for_output`].
pub fn room_for_keys(kind: KeyType, arrays: &[Tensor]) -> Outcome<RawKeysMut<'_>> {
    match arrays {
        [rows] if WIDE.contains(&kind) => Ok(RawKeysMut::Wide(kind, rows.bytes_output()?)),
        _ => Ok(RawKeysMut::numbers(arrays.iter().map(Tensor::column_mut).collect::<Outcome<Vec<_>>>()?)),
    }
}

/// Laid out as in [`KeysIn`].
#[derive(IntoPyObject)]
pub enum KeysOut {
    One(Array),
    Several(Vec<Array>),
}

impl From<OwnedKeys> for KeysOut {
    fn from(keys: OwnedKeys) -> Self {
        match keys {
            OwnedKeys::Numbers(mut fields) if fields.len() == 1 => Self::One(fields.remove(0).into()),
            OwnedKeys::Numbers(fields) => Self::Several(fields.into_iter().map(Array::from).collect()),
            OwnedKeys::Wide(KeyType::Bytes16, bytes) => Self::One(Array::rows(bytes, Dtype::Byte, 16)),
            OwnedKeys::Wide(_, bytes) => Self::One(Array::rows(bytes, Dtype::Number(Scalar::U64), 2)),
            OwnedKeys::Strings(strings) => Self::Several(<[_; 2]>::from(arrays_of(&strings)).into()),
        }
    }
}

#[derive(FromPyObject)]
pub enum OneKeyIn {
    String(PyBackedBytes),
    /// The bits of each.
    Fields(Vec<u64>),
}

impl OneKeyIn {
    pub fn raw(&self) -> OneKey<'_> {
        match self {
            Self::String(bytes) => OneKey::String(bytes),
            Self::Fields(bits) => {
                OneKey::Fields(std::array::from_fn(|field| bits.get(field).copied().unwrap_or(0)))
            }
        }
    }
}
