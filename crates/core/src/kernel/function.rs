//! Calls to the functions that C++'s `LW_EXPORT_FUNCTION` exports.

use std::ffi::c_void;
use std::{ptr, slice};

use bytemuck::Pod;

use crate::output::Target;
use crate::raw::ffi::lw_function;
use crate::raw::{Call, PerBackend};
use crate::{Device, Error, Output, Result, View};

/// Declares functions that your `.cu` file exports with `LW_EXPORT_FUNCTION`. Each becomes an `unsafe fn` that takes a
/// [`&Device`](crate::Device) and then its [`Argument`](crate::kernel::Argument)s, queues its work on that stream, and
/// returns a [`Result<()>`](crate::Result).
///
/// ```no_run
/// use lanework_core::View;
/// use lanework_core::kernel::{Output, import_functions};
///
/// import_functions! {
///     /// In C++, `void scale(Queue, Span<const float> input, float factor, Span<float> output)`.
///     fn scale(input: View<f32>, factor: f32, output: Output<f32>);
/// }
/// ```
///
/// # Safety
/// A call is sound if the declaration matches the C++ function, and that function is sound for those arguments. A wrong
/// number or size of arguments is an error, but types of one size can't be told apart.
#[doc(hidden)]
#[macro_export]
macro_rules! __import_functions {
    ($($(#[$attribute:meta])* $visibility:vis fn $name:ident($($argument:ident: $type:ty),* $(,)?);)*) => {$(
        $(#[$attribute])*
        #[allow(clippy::missing_safety_doc, clippy::too_many_arguments)]
        $visibility unsafe fn $name(device: &$crate::Device, $($argument: $type),*) -> $crate::Result<()> {
            let call = $crate::kernel::Arguments::new(device, stringify!($name))?;
            $(let call = $crate::kernel::Argument::pass($argument, call)?;)*
            let function = $crate::__exported!($name() -> *const $crate::raw::ffi::lw_function);
            // SAFETY: the caller vouches for the function.
            unsafe { call.run(stringify!($name), function) }
        }
    )*};
}

/// What an [imported function](super::import_functions) can take.
///
/// | Rust | C++ |
/// |---|---|
/// | a number, a ref, or any other [`Pod`] | the same, by value |
/// | [`View<T>`], which a host slice, a buffer or a cudarc slice converts into | `Span<const T>` |
/// | [`Output<T>`] | `Span<T>` |
pub trait Argument {
    #[doc(hidden)]
    fn pass<'a>(self, earlier: Arguments<'a>) -> Result<Arguments<'a>>
    where
        Self: 'a;
}

impl<T: Pod> Argument for T {
    fn pass<'a>(self, earlier: Arguments<'a>) -> Result<Arguments<'a>>
    where
        Self: 'a,
    {
        Ok(earlier.with(self))
    }
}

impl<T: Pod> Argument for View<'_, T> {
    fn pass<'a>(self, earlier: Arguments<'a>) -> Result<Arguments<'a>>
    where
        Self: 'a,
    {
        let address = earlier.call.input(self)?;
        Ok(earlier.with([address as u64, self.len() as u64]))
    }
}

impl<T: Pod> Argument for Output<'_, T> {
    fn pass<'a>(self, earlier: Arguments<'a>) -> Result<Arguments<'a>>
    where
        Self: 'a,
    {
        let (what, len) = (format!("argument {}", earlier.values.len() + 1), self.len());
        if matches!(self.target, Target::Host(_)) {
            return Err(Error::InvalidInput(format!("the output for {what} must be in device memory")));
        }
        let address = earlier.call.output(&what, self, len)?;
        Ok(earlier.with([address as u64, len as u64]))
    }
}

/// An argument's value, in memory with its own alignment.
trait Passed {
    fn bytes(&self) -> &[u8];
}

impl<T: Pod> Passed for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

/// The arguments of a call, so far.
pub struct Arguments<'a> {
    call: Call<'a>,
    values: Vec<Box<dyn Passed>>,
}

impl<'a> Arguments<'a> {
    /// A call with none.
    pub fn new(device: &'a Device, name: &'static str) -> Result<Self> {
        Ok(Self { call: Call::new(device, name)?, values: Vec::new() })
    }

    /// # Safety
    /// `LW_EXPORT_FUNCTION` defined the function, which is sound for these arguments.
    pub unsafe fn run(
        self,
        name: &str,
        function: PerBackend<unsafe extern "C" fn() -> *const lw_function>,
    ) -> Result<()> {
        // SAFETY: the macro exports a constant, which has a size for each argument.
        let (call, expected) = unsafe {
            let function = &*function.choose(self.call.device())();
            (
                function.call.unwrap(),
                slice::from_raw_parts(function.argument_bytes, function.argument_count as usize),
            )
        };
        let (given, addresses): (Vec<u64>, Vec<*const c_void>) = self
            .values
            .iter()
            .map(|passed| (passed.bytes().len() as u64, ptr::from_ref(passed.bytes()).cast::<c_void>()))
            .unzip();
        if given != expected {
            return Err(Error::InvalidInput(format!(
                "`{name}` takes arguments of {expected:?} bytes in C++, but is declared with {given:?} in Rust"
            )));
        }
        // SAFETY: the caller vouches for the function.
        unsafe { self.call.run(|queue| call(queue, addresses.as_ptr())) }
    }

    fn with(mut self, value: impl Pod) -> Self {
        self.values.push(Box::new(value));
        self
    }
}
