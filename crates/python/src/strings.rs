//! Byte strings, as Arrow's two arrays.

use lanework_core::{ByteStringBuffer, ByteStrings, Device};
use pyo3::prelude::*;

use crate::array::Array;
use crate::dtype::Dtype;
use crate::errors::Outcome;
use crate::tensor::Tensor;

/// The offsets, and the bytes.
#[derive(FromPyObject)]
pub struct Strings(Py<Tensor>, Py<Tensor>);

pub type StringArrays = (Array, Array);

impl Strings {
    pub fn checked(&self, device: &Device) -> Outcome<ByteStrings<'_>> {
        strings_in(device, self.0.get(), self.1.get())
    }
}

pub fn strings_in<'a>(device: &Device, offsets: &'a Tensor, bytes: &'a Tensor) -> Outcome<ByteStrings<'a>> {
    let strings = if offsets.dtype().bytes() == 4 {
        ByteStrings::with_i32_offsets(device, offsets.elements()?, bytes.view::<u8>()?)
    } else {
        ByteStrings::new(device, offsets.elements()?, bytes.view::<u8>()?)
    }?;
    Ok(offsets.validity(strings.len())?.map_or(Ok(strings), |bits| strings.with_validity(bits))?)
}

/// Takes over part of a result, which the caller then drops.
pub fn arrays_of(strings: &ByteStringBuffer) -> StringArrays {
    (Array::counts(strings.offsets()), Array::taking(strings.bytes(), Dtype::Byte))
}
