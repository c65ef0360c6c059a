//! Columns that calls make, by copying the cells of chosen rows.

use lanework_core::raw::ffi::lw_byte_strings;
use lanework_core::raw::{self, Call};
use lanework_core::{Buffer, ByteStrings, Device, Result, View};

use crate::budget::Budget;
use crate::column::Resident;
use crate::{Column, Element, Shape, functions, invalid};

/// A column on a device, in Arrow's layout. A reference to it is the input of another call.
#[derive(Debug)]
pub struct OwnedColumn {
    shape: Shape,
    extent: Extent,
    /// These two may have room past the extent.
    bytes: Buffer<u8>,
    offsets: Option<Buffer<u64>>,
    validity: Option<Buffer<u8>>,
}

/// How much of a column is written.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Extent {
    rows: usize,
    bytes: usize,
    /// No string has more bytes.
    longest: usize,
}

/// The cells of a column at `rows`, such as a join's. Row -1 gives a null. It waits for the stream.
///
/// # Errors
/// If any other row is outside the column.
pub fn take<'a>(
    device: &Device,
    column: impl Into<Column<'a>>,
    rows: impl Into<View<'a, i64>>,
) -> Result<OwnedColumn> {
    let (column, rows) = (column.into(), rows.into());
    let (call, count) = (Call::new(device, "take")?, rows.len());
    let (source, rows) = (column.input_of(&call)?, call.input(rows)?);
    let (check, mut bad, mut has_nulls) = (functions(device).check_rows.unwrap(), 0, 0);
    // SAFETY: the inputs are this call's, and the check fills the bitmap.
    unsafe {
        let mut validity = Buffer::uninitialized(device, count.div_ceil(8))?;
        let bits = validity.as_mut_ptr()?;
        call.run(|queue| check(queue, &source.raw, rows, count as u64, bits, &mut bad, &mut has_nulls))?;
        if bad < count as u64 {
            let row = View::from_raw_parts(rows.add(bad as usize), 1).to_vec(device)?[0];
            return invalid(format!("row {row}, at position {bad}, is not in a column of {}", column.len()));
        }
        let taken = OwnedColumn::of_rows(&call, &source, rows, count)?;
        Ok(OwnedColumn { validity: (has_nulls != 0).then_some(validity), ..taken })
    }
}

impl OwnedColumn {
    /// What each row holds.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.extent.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Arrow's validity bitmap, if any row is null. A null row holds zeroes, or the empty string.
    pub fn validity(&self) -> Option<&Buffer<u8>> {
        self.validity.as_ref()
    }

    /// The numbers, as the input of any structure's call. Unless they are a matrix's, they have the column's nulls.
    ///
    /// # Errors
    /// If the column holds another type.
    pub fn view<T: Element>(&self) -> Result<View<'_, T>> {
        match &self.validity {
            Some(bits) if self.shape == Shape::Numbers(T::TYPE, 1) => self.numbers()?.with_validity(bits),
            _ => self.numbers(),
        }
    }

    /// Likewise, the strings.
    pub fn strings(&self) -> Result<ByteStrings<'_>> {
        let Some(offsets) = &self.offsets else {
            return invalid(format!("the column holds {}, and not strings", self.shape));
        };
        let Extent { rows, bytes, longest } = self.extent;
        // SAFETY: `append` wrote them.
        let strings =
            unsafe { ByteStrings::from_parts(offsets.slice(..=rows), self.bytes.slice(..bytes), longest) };
        self.validity.as_ref().map_or(Ok(strings), |bits| strings.with_validity(bits))
    }

    /// Copies the numbers to the host.
    ///
    /// # Errors
    /// If the column holds another type.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.numbers()?.to_vec(self.bytes.device())
    }

    /// Likewise, the strings.
    pub fn to_strings(&self) -> Result<Vec<Vec<u8>>> {
        self.strings()?;
        let (device, Extent { rows, bytes, .. }) = (self.bytes.device(), self.extent);
        let offsets = self.offsets.as_ref().expect("strings have offsets").slice(..=rows).to_vec(device)?;
        let bytes = self.bytes.slice(..bytes).to_vec(device)?;
        Ok(offsets.windows(2).map(|ends| bytes[ends[0] as usize..ends[1] as usize].to_vec()).collect())
    }

    /// Its bytes, and any offsets. A result has no room to spare in them.
    #[doc(hidden)]
    pub fn buffers(&self) -> (&Buffer<u8>, Option<&Buffer<u64>>) {
        (&self.bytes, self.offsets.as_ref())
    }

    fn numbers<T: Element>(&self) -> Result<View<'_, T>> {
        match self.shape {
            Shape::Numbers(element, width) if element == T::TYPE => {
                Ok(self.bytes.view_as().slice(..self.len() * width))
            }
            _ => invalid(format!("the column holds {}, and not {}", self.shape, T::TYPE.name())),
        }
    }

    pub(crate) fn empty(device: &Device, shape: Shape) -> Result<Self> {
        let offsets = (shape == Shape::Strings).then(|| Buffer::zeroed(device, 1)).transpose()?;
        // SAFETY: there are no bytes.
        let bytes = unsafe { Buffer::uninitialized(device, 0) }?;
        Ok(Self { shape, extent: Extent::default(), bytes, offsets, validity: None })
    }

    /// # Safety
    /// As for [`append`](Self::append).
    pub(crate) unsafe fn of_rows(
        call: &Call<'_>,
        source: &Resident,
        rows: *const i64,
        count: usize,
    ) -> Result<Self> {
        let mut column = Self::empty(call.device(), source.shape)?;
        // SAFETY: the caller's promise is passed on, and nothing else has the column.
        unsafe { column.append(call, source, rows, count, &mut { Budget::UNLIMITED }) }?;
        Ok(column)
    }

    /// Adds the cells at `rows`, or on failure nothing.
    ///
    /// # Safety
    /// The source has this shape, and it and `count` rows are inputs of the call, whose stream follows all use of the column.
    pub(crate) unsafe fn append(
        &mut self,
        call: &Call<'_>,
        source: &Resident,
        rows: *const i64,
        count: usize,
        budget: &mut Budget,
    ) -> Result<()> {
        let (functions, old, width) = (functions(call.device()), self.extent, self.shape.bytes());
        let mut to = lw_byte_strings { bytes: 0, offsets: 0, width: width as u64, count: count as u64 };
        let mut end = old.bytes.saturating_add(count.saturating_mul(width)) as u64;
        // SAFETY: each launch writes only past the extent, in room that was just made, and the caller vouches for the rest.
        unsafe {
            if let Some(offsets) = &mut self.offsets {
                let offsets = make_room(call.device(), offsets, old.rows + 1, old.rows + 1 + count, budget)?
                    .add(old.rows);
                let measure = functions.measure_strings.unwrap();
                call.run(|queue| measure(queue, &source.raw, rows, count as u64, offsets, &mut end))?;
                to.offsets = offsets as u64;
            }
            let bytes = make_room(call.device(), &mut self.bytes, old.bytes, end as usize, budget)?;
            to.bytes = bytes.add(old.rows * width) as u64;
            call.run(|queue| functions.take.unwrap()(queue, &source.raw, rows, to))?;
        }
        self.extent =
            Extent { rows: old.rows + count, bytes: end as usize, longest: old.longest.max(source.longest) };
        Ok(())
    }

    pub(crate) fn extent(&self) -> Extent {
        self.extent
    }

    /// Forgets what was appended since it had this extent.
    pub(crate) fn cut_back(&mut self, extent: Extent) {
        self.extent = extent;
    }

    pub(crate) fn device_bytes(&self) -> usize {
        self.bytes.len() + self.offsets.as_ref().map_or(0, |offsets| 8 * offsets.len())
    }

    /// A copy on `device`'s stream, with no room to spare.
    pub fn copy(&self, device: &Device) -> Result<Self> {
        let offsets = self.offsets.as_ref().map(|offsets| offsets.slice(..=self.len()).to_buffer(device));
        let bytes = self.bytes.slice(..self.extent.bytes).to_buffer(device)?;
        let validity = self.validity.as_ref().map(|bits| bits.view().to_buffer(device));
        Ok(Self { bytes, offsets: offsets.transpose()?, validity: validity.transpose()?, ..*self })
    }
}

/// The address of a buffer with at least `wanted` elements, of which the first `used` are kept.
///
/// # Safety
/// `device`'s stream follows all use of the buffer, and writes the other elements before they are read.
unsafe fn make_room<T: bytemuck::Pod>(
    device: &Device,
    buffer: &mut Buffer<T>,
    used: usize,
    wanted: usize,
    budget: &mut Budget,
) -> Result<*mut T> {
    if wanted > buffer.len() {
        let sizes = [buffer.len(), wanted, 2 * used.saturating_sub(1)].map(|len| len as u64);
        let bytes_of = |len| (len as usize).saturating_mul(size_of::<T>());
        // SAFETY: the caller writes what isn't copied.
        let larger = budget
            .grow(sizes, bytes_of, |len| unsafe { Buffer::<T>::uninitialized(device, len as usize) })?;
        let old = buffer.view().resident_on(device)?.as_ptr();
        // SAFETY: both have these elements, and the old one is released only after this stream's work.
        unsafe { raw::copy(device, larger.as_ptr() as u64, old as u64, used * size_of::<T>()) }?;
        *buffer = larger;
    }
    Ok(buffer.view().resident_on(device)?.as_ptr().cast_mut())
}

impl<'a> From<&'a OwnedColumn> for Column<'a> {
    fn from(owned: &'a OwnedColumn) -> Self {
        if owned.shape == Shape::Strings {
            return owned.strings().expect("it holds strings").into();
        }
        let column = Self::over(owned.bytes.slice(..owned.extent.bytes), owned.shape);
        owned
            .validity
            .as_ref()
            .map_or(column, |bits| column.with_validity(bits).expect("there is a bit for each row"))
    }
}
