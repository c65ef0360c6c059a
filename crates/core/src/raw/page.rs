/// Which of each range's pairs are wanted: the first `limit`, from either end.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Page {
    pub limit: u64,
    pub is_descending: bool,
}

impl Page {
    /// Every pair, ascending.
    pub const ALL: Self = Self::first(u64::MAX);

    /// From the range's start, ascending.
    pub const fn first(limit: u64) -> Self {
        Self { limit, is_descending: false }
    }

    /// From the range's end, descending.
    pub const fn last(limit: u64) -> Self {
        Self { limit, is_descending: true }
    }
}
