//! What the tests' kernels share.

use lanework_core::kernel::{Output, import_functions};

/// Declares kernels that count the wrong answers that they see, and what they did, in a verdict that
/// [`judged!`](crate::judged) supplies. `a | b` declares two with the same arguments.
#[macro_export]
macro_rules! judged_functions {
    ($($(#[$docs:meta])* fn $($name:ident)|+($($arguments:tt)*);)*) => {
        $($crate::judged_functions!(@each [$(#[$docs])*] ($($arguments)*) $($name)+);)*
    };
    (@each $docs:tt $arguments:tt $($name:ident)+) => {
        $($crate::judged_functions!(@one $docs $arguments $name);)+
    };
    (@one [$($docs:tt)*] ($($argument:ident: $type:ty),*) $name:ident) => {
        lanework_core::kernel::import_functions!($($docs)* pub fn $name($($argument: $type,)* verdict: lanework_core::kernel::Output<u64>););
    };
}

import_functions! {
    /// Element i becomes i modulo 1,000,003.
    pub fn count_up(elements: Output<u32>);
}

/// A declaration that disagrees with the C++.
pub mod wrong {
    lanework_core::kernel::import_functions! {
        /// It really takes an output.
        pub fn count_up(count: u32);
    }
}
