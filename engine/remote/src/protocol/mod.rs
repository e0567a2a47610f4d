//! The things that packets speak of, each with its written form. Nothing here does I/O.

pub(crate) mod description;
pub(crate) mod halt;
pub(crate) mod point;
pub(crate) mod resumption;
pub mod signal;
pub(crate) mod thread;
