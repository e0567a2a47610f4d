//! The results that functions of several subjects give. These files declare no function.

pub(super) mod finding;
pub(super) mod place;
pub(super) mod slice;
pub(super) mod stop;
