//! Reads DWARF's line programs: the source files, and the line of each address. This module knows nothing of functions.

pub(crate) mod source_files;
pub(crate) mod table;
