//! A call's inputs, as C++ takes them.

use std::marker::PhantomData;
use std::ptr;

use lanework_core::kernel::Resident;

use crate::ffi::{self, lw_cuckoo_batch, lw_cuckoo_rule};

/// Columns that are readable on the call's stream for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    pub(super) raw: lw_cuckoo_batch,
    columns: PhantomData<&'a ()>,
}

impl<'a> Batch<'a> {
    /// # Safety
    /// `K` has the width of the keys of every table that is given the batch.
    pub(crate) unsafe fn of_keys<K>(keys: &'a Resident<'_, K>) -> Self {
        // SAFETY: the borrow keeps the column readable.
        unsafe {
            Self::from_raw(lw_cuckoo_batch {
                keys: keys.as_ptr().cast(),
                count: keys.len() as u64,
                ..Default::default()
            })
        }
    }

    /// # Safety
    /// The columns have the table's widths, and stay readable for `'a`.
    pub(super) unsafe fn from_raw(raw: lw_cuckoo_batch) -> Self {
        Self { raw, columns: PhantomData }
    }

    /// A write to a table with values needs them.
    ///
    /// # Safety
    /// `V` has the width of the table's values, and there is one for each key.
    pub(crate) unsafe fn with_values<V>(mut self, values: &'a Resident<'_, V>) -> Self {
        self.raw.values = values.as_ptr().cast();
        self
    }

    /// Says which outside keys the fingerprints stand for, and which ones the table's rows name.
    ///
    /// # Safety
    /// `C` is the table's kind of column, both are valid, and `asked` has a key for each fingerprint from `first_asked` on.
    pub(crate) unsafe fn with_outside_keys<C>(
        mut self,
        stored: &'a C,
        asked: &'a C,
        first_asked: usize,
    ) -> Self {
        self.raw.stored_keys = ptr::from_ref(stored).cast();
        self.raw.asked_keys = ptr::from_ref(asked).cast();
        self.raw.first_asked = first_asked as u64;
        self
    }

    pub(super) fn len(&self) -> usize {
        self.raw.count as usize
    }
}

/// What a write does with a key that is present.
#[derive(Clone, Copy)]
pub(crate) struct Rule(pub(super) lw_cuckoo_rule);

impl Rule {
    pub(crate) const REPLACE: Self = Self::new::<u32>(ffi::LW_RULE_REPLACE);
    pub(crate) const KEEP: Self = Self::new::<u32>(ffi::LW_RULE_KEEP);

    /// One of the `LW_RULE_` constants, for values of this type.
    pub(crate) const fn new<V: lanework_core::Value>(kind: u32) -> Self {
        Self(lw_cuckoo_rule { kind: kind as u64, order: V::ORDER })
    }
}
