//! Reads DWARF's description of the program's code: its units, lines, functions, names, locations and call frames.
//!
//! This module knows nothing of types or of the calling convention. Each compilation unit is read only when something
//! in it is asked for, and is identified by an [`entry::UnitId`]. The ELF's bias is added to each address as it is
//! read, so all the addresses here are those of the run.

pub(crate) mod code;
pub(crate) mod entry;
pub(crate) mod index;
pub(crate) mod lines;
pub(crate) mod location;
pub(crate) mod names;
pub(crate) mod signal_frame;
pub(crate) mod units;
pub(crate) mod unwind;
