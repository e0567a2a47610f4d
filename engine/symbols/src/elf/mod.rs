//! Reads the ELF container: its sections, its symbols and its dynamic relocations. This module knows nothing of DWARF.
//!
//! The ELF's bias is added to each address as it is read, so all the addresses here are those of the run.

pub(crate) mod code;
pub(crate) mod dynamic;
pub(crate) mod file;
pub(crate) mod frame_inference;
pub(crate) mod frame_state;
mod linked_objects;
mod plt;
pub(crate) mod sections;
pub(crate) mod symbol;
pub(crate) mod symbol_table;
pub(crate) mod xlen;
