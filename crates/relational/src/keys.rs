//! A batch of keys.

use lanework_core::Result;
use lanework_core::raw::{Call, check_length};

use crate::column::Resident;
use crate::ffi::{LW_KEY_ROW_BITS, LW_MOST_KEY_COLUMNS, lw_key_columns};
use crate::{Column, OwnedColumn, Shape, invalid};

/// A batch of keys: one [`Column`], a tuple of up to four, or a vector of up to 16. A result's columns convert too.
#[derive(Debug, Clone)]
pub struct Keys<'a>(Vec<Column<'a>>);

/// Keys that one call's kernels can read.
pub(crate) struct ResidentKeys {
    pub(crate) raw: lw_key_columns,
    pub(crate) columns: Vec<Resident>,
}

impl<'a> Keys<'a> {
    /// The number of keys.
    pub fn len(&self) -> usize {
        self.0.first().map_or(0, Column::len)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn shapes(&self) -> Vec<Shape> {
        self.0.iter().map(Column::shape).collect()
    }

    /// Fails unless these can be compared with keys of those shapes.
    pub(crate) fn check_shapes(&self, others: &[Shape]) -> Result<()> {
        if self.shapes() == others {
            return Ok(());
        }
        let show = |shapes: &[Shape]| Vec::from_iter(shapes.iter().map(Shape::to_string)).join(", ");
        invalid(format!(
            "keys of ({}) can't be compared with keys of ({})",
            show(&self.shapes()),
            show(others)
        ))
    }

    pub(crate) fn input_of(&self, call: &Call<'a>) -> Result<ResidentKeys> {
        if !(1..=LW_MOST_KEY_COLUMNS as usize).contains(&self.0.len()) {
            return invalid(format!("a key has 1 to {LW_MOST_KEY_COLUMNS} columns, not {}", self.0.len()));
        }
        if self.len() as u64 >= (1 << LW_KEY_ROW_BITS) - 1 {
            return invalid(format!(
                "a batch has fewer than 2^{LW_KEY_ROW_BITS} - 1 keys, not {}",
                self.len()
            ));
        }
        for column in &self.0 {
            check_length("in another of their columns", Some(column.len()), self.len())?;
        }
        let columns = self.0.iter().map(|column| column.input_of(call)).collect::<Result<Vec<_>>>()?;
        let mut raw = lw_key_columns {
            count: self.len() as u64,
            column_count: columns.len() as u64,
            ..Default::default()
        };
        raw.columns.iter_mut().zip(&columns).for_each(|(raw, column)| *raw = column.raw);
        Ok(ResidentKeys { raw, columns })
    }
}

impl<'a, C: Into<Column<'a>>> From<C> for Keys<'a> {
    fn from(column: C) -> Self {
        Self(vec![column.into()])
    }
}

impl<'a> From<Vec<Column<'a>>> for Keys<'a> {
    fn from(columns: Vec<Column<'a>>) -> Self {
        Self(columns)
    }
}

impl<'a> From<&'a [OwnedColumn]> for Keys<'a> {
    fn from(columns: &'a [OwnedColumn]) -> Self {
        Self(columns.iter().map(Column::from).collect())
    }
}

macro_rules! tuples {
    ($(($($column:ident $i:tt),*))*) => {$(
        impl<'a, $($column: Into<Column<'a>>),*> From<($($column,)*)> for Keys<'a> {
            fn from(columns: ($($column,)*)) -> Self {
                Self(vec![$(columns.$i.into()),*])
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
}
