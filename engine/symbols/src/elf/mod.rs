//! Reads the ELF container: its sections and its symbol table. This module knows nothing of DWARF.

pub(crate) mod file;
mod linked_objects;
pub(crate) mod sections;
pub(crate) mod symbol;
pub(crate) mod symbol_table;
pub(crate) mod xlen;
