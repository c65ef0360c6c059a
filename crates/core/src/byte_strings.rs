use bytemuck::{Pod, Zeroable};

use crate::raw::ffi::{lw_byte_strings, lw_offset_findings};
use crate::raw::{Call, Validity, core_functions};
use crate::{Buffer, Device, Error, Result, View};

/// An input column of byte strings, on the host or the device.
#[derive(Debug, Clone, Copy)]
pub struct ByteStrings<'a> {
    bytes: View<'a, u8>,
    layout: Layout<'a>,
    /// No string has more bytes.
    longest: usize,
    validity: Option<Validity<'a>>,
}

#[derive(Debug, Clone, Copy)]
enum Layout<'a> {
    Width(usize),
    /// With the bytes of each.
    Offsets(View<'a, u8>, usize),
}

/// What a kernel takes by value, as `lanework::ByteStringsRef`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct ByteStringsRef(lw_byte_strings);

crate::kernel_argument!(ByteStringsRef);

impl<'a> ByteStrings<'a> {
    /// Strings in Arrow's layout: string `i` is the bytes from `offsets[i]` to before `offsets[i + 1]`. This checks the
    /// offsets on `device`, and waits for that.
    ///
    /// # Errors
    /// If there are no offsets, or one is less than the one before it or lies past the bytes.
    pub fn new(
        device: &Device,
        offsets: impl Into<View<'a, u64>>,
        bytes: impl Into<View<'a, u8>>,
    ) -> Result<Self> {
        Self::checked(device, offsets.into(), bytes.into())
    }

    /// Likewise, with the 32-bit offsets of Arrow's `Utf8` and `Binary`.
    pub fn with_i32_offsets(
        device: &Device,
        offsets: impl Into<View<'a, i32>>,
        bytes: impl Into<View<'a, u8>>,
    ) -> Result<Self> {
        Self::checked(device, offsets.into(), bytes.into())
    }

    fn checked<O: Pod>(device: &Device, offsets: View<'a, O>, bytes: View<'a, u8>) -> Result<Self> {
        refuse_null_bytes(bytes)?;
        if offsets.is_empty() {
            return Err(Error::InvalidInput(
                "there must be one more offset than strings, and there are none".into(),
            ));
        }
        if offsets.is_written_by_graph() {
            return Err(Error::InvalidInput(
                "offsets that a graph rewrites can't be checked: copy them".into(),
            ));
        }
        let (call, count, most) =
            (Call::new(device, "ByteStrings::new")?, offsets.len() as u64, bytes.len() as u64);
        let (check, mut findings) =
            (core_functions(device).check_offsets.unwrap(), lw_offset_findings::default());
        let width = size_of::<O>();
        let raw = lw_byte_strings {
            bytes: 0,
            offsets: call.input(offsets)? as u64,
            width: width as u64,
            count: count - 1,
        };
        // SAFETY: the call reads only these offsets.
        unsafe { call.run(|queue| check(queue, raw, most, &mut findings)) }?;
        if findings.bad_from_end != 0 {
            let bad = count - findings.bad_from_end;
            return Err(Error::InvalidInput(format!(
                "offset {bad} is less than the one before it, or lies past the {most} bytes"
            )));
        }
        let layout = Layout::Offsets(offsets.without_validity().into_bytes(), width);
        Ok(Self { bytes, layout, longest: findings.longest as usize, validity: None })
    }

    /// # Safety
    /// As for [`ByteStringBuffer::from_parts`].
    #[doc(hidden)]
    pub unsafe fn from_parts(offsets: View<'a, u64>, bytes: View<'a, u8>, longest: usize) -> Self {
        Self { bytes, layout: Layout::Offsets(offsets.into_bytes(), 8), longest, validity: None }
    }

    /// Strings of `width` bytes each, end to end.
    ///
    /// # Errors
    /// If `width` is zero or doesn't divide the bytes.
    pub fn fixed(width: usize, bytes: impl Into<View<'a, u8>>) -> Result<Self> {
        let bytes = bytes.into();
        refuse_null_bytes(bytes)?;
        if bytes.len().checked_rem(width) != Some(0) {
            return Err(Error::InvalidInput(format!(
                "{} bytes can't be cut into strings of {width}",
                bytes.len()
            )));
        }
        Ok(Self { bytes, layout: Layout::Width(width), longest: width, validity: None })
    }

    /// The same strings, with nulls, as for [`View::with_validity`].
    pub fn with_validity(self, bits: impl Into<View<'a, u8>>) -> Result<Self> {
        Ok(Self { validity: Some(Validity::new(bits.into(), self.len())?), ..self })
    }

    /// The strings as if none were null, and which are.
    #[doc(hidden)]
    pub fn split_validity(self) -> (Self, Option<Validity<'a>>) {
        (Self { validity: None, ..self }, self.validity)
    }

    /// The number of strings.
    pub fn len(&self) -> usize {
        match self.layout {
            Layout::Width(width) => self.bytes.len() / width,
            Layout::Offsets(offsets, width) => offsets.len() / width - 1,
        }
    }

    /// Whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// At least the bytes of the longest string.
    #[doc(hidden)]
    pub fn longest(&self) -> usize {
        self.longest
    }

    /// The size of the array that the strings lie in.
    #[doc(hidden)]
    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    /// Makes the strings an input of a call.
    #[doc(hidden)]
    pub fn input_of(self, call: &Call<'a>) -> Result<lw_byte_strings> {
        call.note_validity(self.validity)?;
        let (offsets, width) = match self.layout {
            Layout::Width(width) => (0, width as u64),
            Layout::Offsets(offsets, width) => (call.input(offsets)? as u64, width as u64),
        };
        Ok(lw_byte_strings {
            bytes: call.input(self.bytes)? as u64,
            offsets,
            width,
            count: self.len() as u64,
        })
    }

    /// Lends the strings to the kernels that `launch` queues on `device`'s stream.
    ///
    /// # Errors
    /// If one is null.
    pub fn lend<T>(&self, device: &Device, launch: impl FnOnce(ByteStringsRef) -> Result<T>) -> Result<T> {
        self.validity.map_or(Ok(()), |validity| validity.refuse_nulls(device))?;
        let (bytes, count) = (self.bytes.resident_on(device)?, self.len() as u64);
        let (offsets, width) = match self.layout {
            Layout::Width(width) => (None, width as u64),
            Layout::Offsets(offsets, width) => (Some(offsets.resident_on(device)?), width as u64),
        };
        let address = offsets.as_ref().map_or(0, |offsets| offsets.as_ptr() as u64);
        launch(ByteStringsRef(lw_byte_strings {
            bytes: bytes.as_ptr() as u64,
            offsets: address,
            width,
            count,
        }))
    }
}

fn refuse_null_bytes(bytes: View<'_, u8>) -> Result<()> {
    bytes.validity().map_or(Ok(()), |_| {
        Err(Error::InvalidInput("validity belongs to strings, and not to their bytes".into()))
    })
}

/// Byte strings in a device's memory.
#[derive(Debug)]
pub struct ByteStringBuffer {
    offsets: Buffer<u64>,
    bytes: Buffer<u8>,
    longest: usize,
}

impl ByteStringBuffer {
    /// A copy of the host's strings.
    pub fn from_strings(
        device: &Device,
        strings: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Self> {
        let (mut offsets, mut bytes, mut longest) = (vec![0], Vec::new(), 0);
        for string in strings {
            let string = string.as_ref();
            bytes.extend_from_slice(string);
            longest = string.len().max(longest);
            offsets.push(bytes.len() as u64);
        }
        Ok(Self {
            offsets: Buffer::from_slice(device, &offsets)?,
            bytes: Buffer::from_slice(device, &bytes)?,
            longest,
        })
    }

    /// # Safety
    /// There is at least one offset. They ascend, and lie within the bytes. No string is longer than `longest`.
    #[doc(hidden)]
    pub unsafe fn from_parts(offsets: Buffer<u64>, bytes: Buffer<u8>, longest: usize) -> Self {
        Self { offsets, bytes, longest }
    }

    /// String `i` is the bytes from `offsets[i]` to before `offsets[i + 1]`.
    pub fn offsets(&self) -> &Buffer<u64> {
        &self.offsets
    }

    /// All the strings, end to end.
    pub fn bytes(&self) -> &Buffer<u8> {
        &self.bytes
    }

    /// Waits for the buffer's stream, and copies the strings to the host.
    pub fn to_vec(&self) -> Result<Vec<Vec<u8>>> {
        let (offsets, bytes) = (self.offsets.to_vec()?, self.bytes.to_vec()?);
        Ok(offsets.windows(2).map(|ends| bytes[ends[0] as usize..ends[1] as usize].to_vec()).collect())
    }

    /// The strings, as an input.
    pub fn view(&self) -> ByteStrings<'_> {
        // SAFETY: they were checked, or vouched for, when this was made.
        unsafe { ByteStrings::from_parts(self.offsets.view(), self.bytes.view(), self.longest) }
    }
}
