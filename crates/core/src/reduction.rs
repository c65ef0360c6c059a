use crate::raw::Scalar;
use crate::raw::ffi::{self, lw_rule};

/// How values are combined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Integers wrap around. Floats are added in no particular order.
    Add,
    /// Floats are ordered as by `total_cmp`.
    Min,
    /// Likewise.
    Max,
}

impl Reduction {
    /// As C++ takes it, for values of this type.
    #[doc(hidden)]
    pub fn rule(self, value: Scalar) -> lw_rule {
        let kind = match self {
            Self::Add if value.is_float() => ffi::LW_RULE_ADD_FLOATS,
            Self::Add => ffi::LW_RULE_ADD,
            Self::Min => ffi::LW_RULE_MIN,
            Self::Max => ffi::LW_RULE_MAX,
        };
        lw_rule { kind: kind.into(), order: value.order() }
    }
}
