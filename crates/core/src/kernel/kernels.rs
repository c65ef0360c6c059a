use std::marker::PhantomData;

use crate::raw::{KernelsFn, PerBackend};
use crate::{Device, Error, Result};

/// The compiled code of the structure `T`. Structures over their default parts come with theirs, and
/// [`import_kernels!`](super::import_kernels) gives any others.
#[derive(Debug)]
pub struct Kernels<T> {
    functions: PerBackend<KernelsFn>,
    structure: PhantomData<fn() -> T>,
}

impl<T> Kernels<T> {
    /// # Safety
    /// The functions were exported for `T`'s kind of structure, and for the C++ counterparts of its parts.
    #[doc(hidden)]
    pub unsafe fn new(functions: PerBackend<KernelsFn>) -> Self {
        Self { functions, structure: PhantomData }
    }

    /// # Safety
    /// `F` is the table of functions that `T`'s kind of structure exports.
    #[doc(hidden)]
    pub unsafe fn table<F>(
        &self,
        device: &Device,
        key_bytes: usize,
        value_bytes: usize,
    ) -> Result<&'static F> {
        // SAFETY: such a function returns null or the address of a constant table.
        let table = unsafe {
            self.functions.choose(device)(key_bytes as u32, value_bytes as u32).cast::<F>().as_ref()
        };
        table.ok_or_else(|| {
            Error::InvalidInput(format!(
                "the kernels weren't compiled for {key_bytes}-byte keys and {value_bytes}-byte values"
            ))
        })
    }
}

/// The [`Kernels`](crate::kernel::Kernels) that your `.cu` file exports under this name, with `LW_EXPORT_BTREE`,
/// `LW_EXPORT_VERSIONED_BTREE`, `LW_EXPORT_CUCKOO`, `LW_EXPORT_CUCKOO_INDEX` or `LW_EXPORT_SKIPLIST`. Give them to a
/// builder's `build_with_kernels`.
///
/// # Safety
/// It needs an `unsafe` block. The export is for that builder's kind of structure, and for the C++ counterparts of its
/// parts.
#[doc(hidden)]
#[macro_export]
macro_rules! __import_kernels {
    ($name:ident) => {
        $crate::kernel::Kernels::new($crate::__exported!($name(key_bytes: u32, value_bytes: u32) -> *const ::std::ffi::c_void))
    };
}
