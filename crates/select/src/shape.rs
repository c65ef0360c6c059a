//! How an array of keys is cut into rows.

use lanework_core::{Error, Result, View};

mod sealed {
    pub trait Sealed {}
    impl Sealed for () {}
    impl Sealed for lanework_core::View<'_, u64> {}
}

/// The lengths of a [`TopK`](crate::TopK)'s rows, or `()` if all their keys count.
pub trait Lengths: Copy + sealed::Sealed {
    #[doc(hidden)]
    fn view(&self) -> Option<View<'_, u64>>;
}

impl Lengths for () {
    fn view(&self) -> Option<View<'_, u64>> {
        None
    }
}

impl Lengths for View<'_, u64> {
    fn view(&self) -> Option<View<'_, u64>> {
        Some(*self)
    }
}

pub(crate) struct Shape {
    pub(crate) rows: usize,
    pub(crate) length: usize,
    pub(crate) stride: usize,
}

impl Shape {
    pub(crate) fn of(keys: usize, row_len: Option<usize>, stride: Option<usize>) -> Result<Self> {
        let Some(length) = row_len.or(stride) else {
            return Ok(Self { rows: 1, length: keys, stride: keys });
        };
        let stride = stride.unwrap_or(length);
        if stride < length {
            return Err(Error::InvalidInput(format!("rows of {length} keys can't be {stride} apart")));
        }
        // The last row needs no gap after it.
        if length == 0 || (1..length).contains(&(keys % stride)) {
            let apart = if stride == length { String::new() } else { format!(" that are {stride} apart") };
            return Err(Error::InvalidInput(format!(
                "{keys} keys can't be cut into rows of {length}{apart}"
            )));
        }
        Ok(Self { rows: keys.div_ceil(stride), length, stride })
    }
}
