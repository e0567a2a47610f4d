//! Answers questions about the program's functions: their frames, variables, prologues, calls and breakpoint sites.
//!
//! The answers hold for every run, so this module never looks at a stopped frame.

pub(crate) mod call_sites;
pub(crate) mod frames;
pub(crate) mod function_sites;
pub(crate) mod line_sites;
pub(crate) mod prologues;
pub(crate) mod variables;
