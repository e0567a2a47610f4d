//! The compiler's lists of atomic accesses: how they are asked for, how they are linked and how they are read.
//!
//! On RISC-V a relaxed atomic load or store is the same instruction as a plain one, so only the compiler can tell them
//! apart. LLVM's sanitizer metadata does, in two lists. This module does not know what the race check makes of them.

pub(crate) mod lists;
pub(crate) mod read;
