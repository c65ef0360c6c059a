//! Which rows of an input are null, and Arrow's bitmaps as arrays of bool.

use std::fmt;

use super::ffi::{self, lw_core_functions, lw_validity};
use super::{Call, table_for};
use crate::view::Source;
use crate::{Device, Error, Output, Result, View, per_backend};

pub(crate) fn core_functions(device: &Device) -> &'static lw_core_functions {
    // SAFETY: these return the address of a constant.
    unsafe { table_for(device, per_backend!(ffi::lw_core_cpu, ffi::lw_core_cuda)) }
}

/// A bit for each row of an input, which is clear where it is null.
#[derive(Clone, Copy)]
pub struct Validity<'a> {
    bits: Source<'a>,
    first: usize,
    len: usize,
}

impl<'a> Validity<'a> {
    /// Fails unless there is a bit for each of `len` rows.
    pub fn new(bits: View<'a, u8>, len: usize) -> Result<Self> {
        if bits.len() < len.div_ceil(8) || bits.validity().is_some() {
            return Err(Error::InvalidInput(format!(
                "the validity of {len} rows needs {} plain bytes, and has {}",
                len.div_ceil(8),
                bits.len()
            )));
        }
        let (bits, start) = bits.place();
        Ok(Self { bits, first: 8 * start, len })
    }

    pub(crate) fn slice(self, start: usize, len: usize) -> Self {
        assert!(start + len <= self.len);
        Self { first: self.first + start, len, ..self }
    }

    fn bytes(self) -> View<'a, u8> {
        let end = (self.first + self.len).div_ceil(8);
        View::new(self.bits, end).slice(self.first / 8..)
    }

    /// Makes it an input of a call.
    pub fn input_of(self, call: &Call<'a>) -> Result<lw_validity> {
        Ok(lw_validity { bits: call.input(self.bytes())? as u64, first: self.first as u64 % 8 })
    }

    /// Fails if a row is null. For bits on a GPU, it waits.
    pub(crate) fn refuse_nulls(self, device: &Device) -> Result<()> {
        let call = Call::capturable(device, "a check for nulls")?;
        call.refuse_capture(", which a write needs for an input with validity,")?;
        let mut row = self.len as u64;
        if let Some(bytes) = self.bytes().as_host_slice() {
            let is_null = |bit: usize| bytes[bit / 8] >> (bit % 8) & 1 == 0;
            row = (self.first % 8..).take(self.len).position(is_null).map_or(row, |row| row as u64);
        } else {
            let (validity, find) = (self.input_of(&call)?, core_functions(device).find_null.unwrap());
            // SAFETY: the bitmap is this call's, and has a bit for each row.
            unsafe { call.run(|queue| find(queue, validity, self.len as u64, &mut row)) }?;
        }
        if row == self.len as u64 {
            return Ok(());
        }
        Err(Error::InvalidInput(format!("row {row} is null, and only a key that is looked up can be")))
    }
}

impl fmt::Debug for Validity<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Validity").field("len", &self.len).finish()
    }
}

/// Writes the first `len` bits as bools. It can be captured.
///
/// # Panics
/// If there are fewer.
pub fn expand_bits(device: &Device, bits: View<'_, u8>, len: usize, bools: Output<'_, u8>) -> Result<()> {
    let (call, expand) =
        (Call::capturable(device, "expand bits")?, core_functions(device).expand_bits.unwrap());
    let (bits, bools) = (call.input(bits.slice(..len.div_ceil(8)))?, call.output("bools", bools, len)?);
    // SAFETY: both addresses are this call's, with a bit and a byte for each element.
    unsafe { call.launch(move |queue| expand(queue, bits, len as u64, bools)) }?;
    call.finish()
}

/// The reverse.
pub fn pack_bools(device: &Device, bools: View<'_, u8>, bits: Output<'_, u8>) -> Result<()> {
    let (call, pack) = (Call::capturable(device, "pack bools")?, core_functions(device).pack_bools.unwrap());
    let len = bools.len();
    let (bools, bits) = (call.input(bools)?, call.output("bits", bits, len.div_ceil(8))?);
    // SAFETY: as above.
    unsafe { call.launch(move |queue| pack(queue, bools, len as u64, bits)) }?;
    call.finish()
}
