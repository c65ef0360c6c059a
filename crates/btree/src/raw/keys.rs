//! Converts between the user's keys and the stored ones. A single number needs none of this, as the kernels do it.

use std::ffi::c_void;
use std::ptr;

use lanework_core::raw::{self, Call, KeyType, OwnedColumn, OwnedKeys, RawKeys, RawKeysMut};
use lanework_core::{Buffer, ByteStringBuffer, ByteStrings, Device, Result, per_backend};

use super::invalid;
use crate::ffi::{self, lw_key_field, lw_key_fields, lw_key_functions};

const LONGEST_STRING: usize = ffi::LW_LONGEST_STRING_KEY as usize;

pub(super) fn functions(device: &Device) -> &'static lw_key_functions {
    // SAFETY: these return the address of a constant.
    unsafe { raw::table_for(device, per_backend!(ffi::lw_keys_cpu, ffi::lw_keys_cuda)) }
}

/// For columns at these addresses: one for each field of a tuple, or one for both halves of any other key.
fn describe(kind: KeyType, columns: &[u64]) -> Result<lw_key_fields> {
    let mut fields = lw_key_fields {
        count: kind.fields().len() as u32,
        stored_bytes: kind.bytes() as u32,
        ..Default::default()
    };
    for (number, (field, scalar)) in fields.at.iter_mut().zip(kind.fields()).enumerate() {
        let (address, stride) = match kind {
            KeyType::Bytes16 => (columns[0] + 8 * number as u64, 16),
            KeyType::U128 | KeyType::I128 => (columns[0] + 8 - 8 * number as u64, 16),
            _ => (columns[number], scalar.bytes() as u32),
        };
        let (bytes, is_big_endian) = (scalar.bytes() as u32, kind == KeyType::Bytes16);
        if !is_big_endian && !address.is_multiple_of(bytes.into()) {
            return invalid(format!("keys of {kind} must be aligned to {bytes} bytes"));
        }
        *field = lw_key_field {
            address,
            stride,
            bytes,
            order: scalar.order(),
            is_big_endian: is_big_endian.into(),
        };
    }
    Ok(fields)
}

/// Makes keys readable by a tree's kernels. Any but numbers are then in the call's scratch.
pub(super) fn input<'c>(call: &Call<'c>, kind: KeyType, keys: RawKeys<'c>) -> Result<*const c_void> {
    keys.check(kind)?;
    match keys {
        RawKeys::Numbers([Some(column), None, None, None]) => {
            Ok(call.input(column.holding(column.scalar())?)?.cast())
        }
        RawKeys::Rows(rows) => {
            call.refuse_capture(" with keys in host memory")?;
            pack_into(call, rows.upload(call.device())?.keys(), kind)
        }
        _ => pack(call, call, kind, keys),
    }
}

/// Converts keys that needn't outlive the call into its scratch.
pub(super) fn pack_into(call: &Call<'_>, keys: RawKeys<'_>, kind: KeyType) -> Result<*const c_void> {
    keys.check(kind)?;
    pack(call, &Call::new(call.device(), "BTree::pack_keys")?, kind, keys)
}

/// `inputs` holds the keys until the launch is queued.
fn pack<'k>(call: &Call<'_>, inputs: &Call<'k>, kind: KeyType, keys: RawKeys<'k>) -> Result<*const c_void> {
    let columns = match keys {
        RawKeys::Strings(strings) => return pack_strings(call, inputs, strings, false),
        RawKeys::Wide(_, bytes) => vec![inputs.input(bytes)? as u64],
        RawKeys::Numbers(columns) => {
            let addresses = columns
                .iter()
                .flatten()
                .map(|column| Ok(inputs.input(column.holding(column.scalar())?)? as u64));
            addresses.collect::<Result<_>>()?
        }
        RawKeys::Rows(_) => unreachable!("rows are uploaded first"),
    };
    let (stored, count) = (call.scratch::<u8>(keys.len() * kind.bytes())?.cast(), keys.len() as u64);
    if count > 0 {
        let (fields, pack) = (describe(kind, &columns)?, functions(call.device()).pack.unwrap());
        // SAFETY: the columns are resident and aligned, and they and the scratch have so many keys.
        unsafe { call.launch(move |queue| pack(queue, &fields, count, stored)) }?;
    }
    Ok(stored)
}

fn pack_strings<'k>(
    call: &Call<'_>,
    inputs: &Call<'k>,
    strings: ByteStrings<'k>,
    as_prefixes: bool,
) -> Result<*const c_void> {
    if strings.longest() > LONGEST_STRING {
        return invalid(format!(
            "a key has at most {LONGEST_STRING} bytes, and one has {}",
            strings.longest()
        ));
    }
    let (raw, pack) = (strings.input_of(inputs)?, functions(call.device()).pack_strings.unwrap());
    let (records, stored) = (
        call.scratch::<u64>(strings.byte_len() / 8 + strings.len() + 1)?,
        call.scratch::<u128>(strings.len())?.cast(),
    );
    // SAFETY: the strings are resident and checked, and the scratch is as `abi.h` asks.
    unsafe { call.launch(move |queue| pack(queue, &raw, as_prefixes.into(), records, stored)) }?;
    Ok(stored)
}

/// The least and the greatest key that starts with each string.
pub(super) fn prefix_ranges(call: &Call<'_>, prefixes: RawKeys<'_>) -> Result<[*const c_void; 2]> {
    prefixes.check(KeyType::String)?;
    match prefixes {
        RawKeys::Rows(rows) => prefix_ranges(call, rows.upload(call.device())?.keys()),
        RawKeys::Strings(strings) => {
            let inputs = Call::new(call.device(), "BTree::scan_prefix")?;
            Ok([pack_strings(call, &inputs, strings, false)?, pack_strings(call, &inputs, strings, true)?])
        }
        _ => unreachable!("the type was checked"),
    }
}

/// Where a kernel writes keys, and how they then reach the user's columns.
#[derive(Clone, Copy)]
pub(super) struct KeyTarget {
    pub(super) stored: *mut c_void,
    len: usize,
    columns: Option<lw_key_fields>,
}

impl KeyTarget {
    pub(super) fn new<'c, 'o: 'c>(
        call: &Call<'c>,
        kind: KeyType,
        keys: RawKeysMut<'o>,
        len: usize,
    ) -> Result<Self> {
        let mut columns = Vec::new();
        for (column, scalar) in keys.holding(kind)?.into_iter().flatten().zip(kind.fields()) {
            let bytes = if let KeyType::Tuple(_) = kind { scalar.bytes() } else { kind.bytes() };
            columns.push(call.output("keys", column, len * bytes)? as u64);
        }
        if let KeyType::Number(_) = kind {
            return Ok(Self { stored: columns[0] as *mut c_void, len, columns: None });
        }
        let columns = (len > 0).then(|| describe(kind, &columns)).transpose()?;
        Ok(Self { stored: call.scratch::<u8>(len * kind.bytes())?.cast(), len, columns })
    }

    /// # Safety
    /// The kernel that writes the keys is queued. `validity` is null, or has a bit for each.
    pub(super) unsafe fn deliver(self, call: &Call<'_>, validity: *const u8) -> Result<()> {
        let (Some(fields), unpack) = (self.columns, functions(call.device()).unpack.unwrap()) else {
            return Ok(());
        };
        // SAFETY: `new` checked the columns, and the caller vouches for the rest.
        unsafe { call.launch(move |queue| unpack(queue, self.stored, validity, self.len as u64, &fields)) }
    }
}

/// The user's form of a column of stored keys.
///
/// # Safety
/// They are a tree's of this type, and `validity` is null or has a bit for each. No strings move until this call's work ends.
pub unsafe fn unpack(
    call: &Call<'_>,
    kind: KeyType,
    stored: Buffer<u8>,
    validity: *const u8,
) -> Result<OwnedKeys> {
    let (device, len) = (call.device(), stored.len() / kind.bytes());
    // SAFETY: the conversion fills the new columns, and the caller vouches for its input.
    unsafe {
        let mut keys = match kind {
            KeyType::Number(scalar) => {
                return Ok(OwnedKeys::Numbers(vec![OwnedColumn::from_parts(scalar, stored)]));
            }
            KeyType::String => {
                return unpack_strings(call, stored.as_ptr().cast(), len).map(OwnedKeys::Strings);
            }
            KeyType::Tuple(_) => OwnedKeys::Numbers(
                kind.fields()
                    .iter()
                    .map(|&field| OwnedColumn::uninitialized(device, field, len))
                    .collect::<Result<_>>()?,
            ),
            _ => OwnedKeys::Wide(kind, Buffer::uninitialized(device, 16 * len)?),
        };
        let converting = Call::capturable(device, "BTree::unpack_keys")?;
        let columns: Result<Vec<_>> = match &mut keys {
            OwnedKeys::Numbers(columns) => (columns.iter_mut().zip(kind.fields()))
                .map(|(column, &field)| {
                    Ok(converting.output("keys", column.column_mut().holding(field)?, 0)? as u64)
                })
                .collect(),
            OwnedKeys::Wide(_, bytes) => {
                converting.output::<u8>("keys", bytes.into(), 0).map(|address| vec![address as u64])
            }
            OwnedKeys::Strings(_) => unreachable!("strings have returned"),
        };
        let stored = converting.input(stored.view())?.cast_mut().cast();
        KeyTarget { stored, len, columns: Some(describe(kind, &columns?)?) }.deliver(call, validity)?;
        drop(converting);
        Ok(keys)
    }
}

/// Waits, to learn their size.
unsafe fn unpack_strings(call: &Call<'_>, stored: *const c_void, len: usize) -> Result<ByteStringBuffer> {
    let (functions, mut total) = (functions(call.device()), 0);
    // SAFETY: the first call fills the offsets, and the second the bytes that they span.
    unsafe {
        let mut offsets = Buffer::uninitialized(call.device(), len + 1)?;
        let ends = offsets.as_mut_ptr()?;
        call.run(|queue| {
            functions.measure_strings.unwrap()(queue, stored, ptr::null(), len as u64, 1, ends, &mut total)
        })?;
        let mut bytes = Buffer::uninitialized(call.device(), total as usize)?;
        let out = bytes.as_mut_ptr()?;
        call.run(|queue| functions.unpack_strings.unwrap()(queue, stored, len as u64, ends, out))?;
        Ok(ByteStringBuffer::from_parts(offsets, bytes, LONGEST_STRING.min(total as usize)))
    }
}
