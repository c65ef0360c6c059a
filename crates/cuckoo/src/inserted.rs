use lanework_core::{Buffer, Mask, Result, Value, Values};

/// What an `insert_if_absent` found, for each element of its batch.
#[derive(Debug)]
pub struct Inserted<V> {
    pub(crate) is_new: Mask,
    pub(crate) held: Values<V>,
}

impl<V: Value> Inserted<V> {
    /// Whether the element added its key. Of equal keys in the batch, at most one did.
    pub fn is_new(&self) -> &Mask {
        &self.is_new
    }

    /// The value that the element's key now has or, in an index, its row.
    pub fn values(&self) -> &Buffer<V> {
        self.held.values()
    }

    /// Copies both answers to the host.
    pub fn to_vec(&self) -> Result<Vec<(bool, V)>> {
        Ok(self.is_new.to_vec()?.into_iter().zip(self.values().to_vec()?).collect())
    }
}
