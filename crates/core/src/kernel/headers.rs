use std::fmt;

/// The text of a crate's C++ headers, and of those that they include. Each crate has its own as `HEADERS`.
#[derive(Clone, Copy)]
pub struct Headers(&'static [(&'static str, &'static str)]);

impl Headers {
    #[doc(hidden)]
    pub const fn new(files: &'static [(&'static str, &'static str)]) -> Self {
        Self(files)
    }

    /// Each header's name, as `#include` has it, and its text.
    pub fn files(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.0.iter().copied()
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.files().map(|(name, _)| name)).finish()
    }
}

/// What every crate with headers offers to its users' kernels. `lanework-build` lists the headers.
#[doc(hidden)]
#[macro_export]
macro_rules! offer_to_kernels {
    () => {
        pub use $crate::raw::libraries::*;
        pub use $crate::kernel;

        $crate::offer_to_kernels!(only the headers);
    };
    (only the headers) => {
        /// This crate's C++ headers, for compiling kernels at run time.
        pub const HEADERS: $crate::kernel::Headers =
            $crate::kernel::Headers::new(include!(concat!(env!("OUT_DIR"), "/headers.rs")));
    };
}
