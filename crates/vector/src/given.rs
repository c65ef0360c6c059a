//! A call's vectors on the device, where they are checked and converted. Those that are there already stay in place.

use std::borrow::Cow;
use std::ops::Range;
use std::ptr;

use lanework_core::raw::{Call, Resident};
use lanework_core::{Buffer, Device, View};

use crate::ffi::{self, lw_vector_fault, lw_vector_matrix};
use crate::store::functions_of;
use crate::vectors::Portion;
use crate::{Element, Error, Result, Schema, Vectors};

enum Memory<'a> {
    Lent(Resident<'a, u8>),
    Own(Buffer<u8>),
}

/// Keep it until the work that reads it has been queued.
pub(crate) struct Given<'a> {
    device: &'a Device,
    /// With the element that the vectors have.
    schema: Schema,
    /// Among the call's.
    rows: Range<usize>,
    stride: usize,
    memory: Memory<'a>,
    on_host: Option<&'a [u8]>,
}

impl<'a> Given<'a> {
    /// Some rows that [`Vectors::count`] has passed for this schema. There is at least one.
    pub(crate) fn new(
        device: &'a Device,
        vectors: &Vectors<'a>,
        schema: Schema,
        rows: Range<usize>,
    ) -> Result<Self> {
        if let validity @ Some(_) = vectors.validity() {
            Call::new(device, "vectors with validity")?.note_validity(validity)?;
        }
        let schema = vectors.shape().map_or(schema, |(element, _)| schema.with_element(element));
        let (memory, stride, on_host) = match vectors.portion(rows.clone()) {
            Portion::InPlace(bytes, stride) => {
                (Memory::Lent(bytes.resident_on(device)?), stride, bytes.as_host_slice())
            }
            Portion::Joined(bytes) => {
                (Memory::Own(Buffer::from_slice(device, &bytes)?), schema.row_bytes(), None)
            }
        };
        Ok(Self { device, schema, rows, stride, memory, on_host })
    }

    fn bytes(&self) -> View<'_, u8> {
        match &self.memory {
            // SAFETY: the memory is readable on the device's stream for as long as it is resident.
            Memory::Lent(resident) => unsafe { View::from_raw_parts(resident.as_ptr(), resident.len()) },
            Memory::Own(buffer) => buffer.view(),
        }
    }

    pub(crate) fn matrix(&self) -> lw_vector_matrix {
        let address = match &self.memory {
            Memory::Lent(resident) => resident.as_ptr(),
            Memory::Own(buffer) => buffer.as_ptr(),
        };
        lw_vector_matrix { stride: self.stride as u64, ..self.schema.matrix_at(address as u64) }
    }

    /// Refuses a NaN, an infinity, or a bit past the width.
    pub(crate) fn check(&self) -> Result<()> {
        match self.schema.element() {
            Element::I8 | Element::U8 => Ok(()),
            Element::Bit if self.schema.width().is_multiple_of(8) => Ok(()),
            element => self.encode(element, None),
        }
    }

    /// Checks them, and gives them end to end, as an index of this element stores them.
    pub(crate) fn stored_as(self, element: Element) -> Result<Stored<'a>> {
        let schema = self.schema.with_element(element);
        if schema == self.schema && self.stride == schema.row_bytes() {
            return self.check().map(|()| Stored(self));
        }
        // SAFETY: only numbers come this far, and encoding them fills it.
        let mut encoded =
            unsafe { Buffer::uninitialized(self.device, self.rows.len() * schema.row_bytes()) }?;
        self.encode(element, Some(&mut encoded))?;
        Ok(Stored(Self {
            schema,
            stride: schema.row_bytes(),
            memory: Memory::Own(encoded),
            on_host: None,
            ..self
        }))
    }

    /// `encoded` has room for all the rows.
    fn encode(&self, element: Element, encoded: Option<&mut Buffer<u8>>) -> Result<()> {
        let out = encoded.map_or(Ok(ptr::null_mut()), Buffer::as_mut_ptr)?;
        let (encode, mut fault) = (functions_of(self.device).encode.unwrap(), lw_vector_fault::default());
        // SAFETY: the matrix has these rows, and the output has room for them.
        unsafe {
            Call::new(self.device, "VectorIndex: check vectors")?.run(|queue| {
                encode(queue, &self.matrix(), self.rows.len() as u64, element as u32, out, &mut fault)
            })
        }?;
        let cause = match fault.kind {
            ffi::LW_FAULT_NONE => return Ok(()),
            ffi::LW_FAULT_SPARE_BIT => format!("a bit is set past the index's {}", self.schema.width()),
            ffi::LW_FAULT_ROUNDS_TO_ZERO => format!(
                "all its values are too small for {element}, and would be stored as 0: scale the vectors up, or store them as f32"
            ),
            _ => {
                let why = match element {
                    _ if !fault.value.is_finite() => String::new(),
                    Element::I8 => ", and i8 holds whole numbers from -128 to 127".into(),
                    Element::U8 => ", and u8 holds whole numbers from 0 to 255".into(),
                    _ => format!(", which is too large for {element}"),
                };
                format!("dimension {} is {}{why}", fault.dimension, fault.value as f32)
            }
        };
        Err(Error::bad_row(self.rows.start + fault.row as usize, cause))
    }
}

/// Vectors that are fit to store.
pub(crate) struct Stored<'a>(Given<'a>);

impl Stored<'_> {
    pub(crate) fn on_device(&self) -> View<'_, u8> {
        self.0.bytes()
    }

    pub(crate) fn on_host(&self) -> Result<Cow<'_, [u8]>> {
        Ok(self
            .0
            .on_host
            .map_or_else(|| self.0.bytes().to_vec(self.0.device).map(Cow::Owned), |bytes| Ok(bytes.into()))?)
    }
}
