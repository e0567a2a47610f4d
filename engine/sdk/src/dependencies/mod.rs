//! Finds every path on which a build's result depends: the files that it read, and those that it would have read.
//!
//! Clang and lld list only the headers and libraries that they found. They leave out what the assembler reads, the
//! files that flags name, and each place where they looked in vain. This module runs no tool, and keeps no cache.

pub(crate) mod reads;
mod scan;
