//! A call's inputs, as C++ takes them.

use std::any::Any;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;
use lanework_core::raw::{Call, Column, Scalar, Validity, check_length};
use lanework_core::{Result, Value, View};

use super::Table;
use crate::ffi::lw_cuckoo_batch;

/// Columns that the call's kernels can read, with the table's types. A write to a map has values.
#[derive(Clone, Default)]
pub(super) struct Batch {
    pub(super) raw: lw_cuckoo_batch,
    /// The refs that `raw` points at, for an index. A graph on the CPU reads them again in each replay.
    _refs: Option<Arc<dyn Any>>,
}

impl Batch {
    pub(super) fn as_ptr(&self) -> *const lw_cuckoo_batch {
        &self.raw
    }
}

/// A batch's keys.
pub struct Keys<'a>(Source<'a>);

enum Source<'a> {
    Own(Column<'a>),
    Outside(Batch, Option<Validity<'a>>),
}

impl<'a> From<Column<'a>> for Keys<'a> {
    fn from(column: Column<'a>) -> Self {
        Self(Source::Own(column))
    }
}

impl<'a> Keys<'a> {
    pub(crate) fn of<K: Value>(keys: impl Into<View<'a, K>>) -> Self {
        Column::of(keys).into()
    }

    /// Some rows of `asked`, for an index whose rows are those of `stored`.
    ///
    /// # Safety
    /// This is only given to an index over columns of the kind `C`, while both refs are lent to that handle's stream.
    /// `asked` has these rows, and any validity is of just those.
    pub(crate) unsafe fn outside<C: Pod>(
        stored: C,
        asked: C,
        rows: Range<usize>,
        validity: Option<Validity<'a>>,
    ) -> Self {
        let refs = Arc::new([stored, asked]);
        let raw = lw_cuckoo_batch {
            count: rows.len() as u64,
            stored_keys: ptr::from_ref(&refs[0]).cast(),
            asked_keys: ptr::from_ref(&refs[1]).cast(),
            first_asked: rows.start as u64,
            ..Default::default()
        };
        Self(Source::Outside(Batch { raw, _refs: Some(refs) }, validity))
    }

    pub(super) fn len(&self) -> usize {
        match &self.0 {
            Source::Own(column) => column.len(),
            Source::Outside(batch, _) => batch.raw.count as usize,
        }
    }
}

impl Table {
    pub(super) fn value_type(&self) -> Scalar {
        self.shared.parts.value.expect("a set's calls have no values")
    }

    pub(super) fn batch<'a>(
        &self,
        call: &Call<'a>,
        keys: Keys<'a>,
        values: Option<Column<'a>>,
    ) -> Result<Batch> {
        check_length("values", values.map(|values| values.len()), keys.len())?;
        let mut batch = Batch::default();
        match keys.0 {
            Source::Own(keys) => {
                batch.raw.keys = call.input(keys.holding(self.shared.parts.key)?)?.cast();
                batch.raw.count = keys.len() as u64;
            }
            Source::Outside(outside, validity) => {
                call.note_validity(validity)?;
                batch = outside;
                batch.raw.fingerprint_seed = self.shared.first_seed;
            }
        }
        if let Some(values) = values {
            batch.raw.values = call.input(values.holding(self.value_type())?)?.cast();
        }
        Ok(batch)
    }
}
