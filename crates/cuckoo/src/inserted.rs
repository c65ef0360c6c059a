use lanework_core::raw::OwnedColumn;
use lanework_core::{Buffer, Mask, Result, Value};

/// What an `insert_if_absent` found, for each element of its batch.
#[derive(Debug)]
pub struct Inserted<V> {
    is_new: Mask,
    held: Buffer<V>,
}

impl<V: Value> Inserted<V> {
    pub(crate) fn new((is_new, held): (Mask, Option<OwnedColumn>)) -> Self {
        Self { is_new, held: held.expect("a set returns only the mask").typed() }
    }

    /// Whether the element added its key. Of equal keys in the batch, at most one did.
    pub fn is_new(&self) -> &Mask {
        &self.is_new
    }

    /// The value that the element's key now has or, in an index, its row.
    pub fn values(&self) -> &Buffer<V> {
        &self.held
    }

    /// Copies both answers to the host.
    pub fn to_vec(&self) -> Result<Vec<(bool, V)>> {
        Ok(self.is_new.to_vec()?.into_iter().zip(self.values().to_vec()?).collect())
    }
}
