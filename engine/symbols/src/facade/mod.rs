//! The three types through which other crates use this one. They only delegate, and hold no logic of their own.

pub(crate) mod expression;
pub(crate) mod inspector;
pub(crate) mod symbols;
