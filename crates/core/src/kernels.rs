use std::ffi::c_void;
use std::marker::PhantomData;

use crate::raw::PerBackend;
use crate::{Device, Error, Result};

/// A function that one of C++'s `LW_EXPORT_…` macros defines.
pub type KernelsFn = unsafe extern "C" fn(key_bytes: u32, value_bytes: u32) -> *const c_void;

/// The compiled code of the structure `T`. Structures over their default parts come with theirs.
#[derive(Debug)]
pub struct Kernels<T> {
    functions: PerBackend<KernelsFn>,
    structure: PhantomData<fn() -> T>,
}

impl<T> Kernels<T> {
    /// Names the code for each back end.
    ///
    /// # Safety
    /// The functions were exported for `T`'s kind of structure, and for the C++ counterparts of its parts.
    pub unsafe fn new(cpu: KernelsFn, cuda: Option<KernelsFn>) -> Self {
        Self { functions: PerBackend { cpu, cuda }, structure: PhantomData }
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
            self.functions.choose(device)?(key_bytes as u32, value_bytes as u32).cast::<F>().as_ref()
        };
        table.ok_or_else(|| {
            Error::InvalidInput(format!(
                "the kernels weren't compiled for {key_bytes}-byte keys and {value_bytes}-byte values"
            ))
        })
    }
}
