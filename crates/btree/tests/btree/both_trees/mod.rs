//! Checks that suit both trees. The versioned tree's tests include this module too.

pub mod model;
pub mod oracle;
pub mod refusals;
