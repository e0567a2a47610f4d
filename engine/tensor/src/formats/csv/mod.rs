//! Reads and writes tables of numbers as CSV. A file that could be read in two ways is refused, with the option that
//! settles it.

mod cell;
mod dialect;
mod read;
mod write;

pub(super) use read::read;
pub(super) use write::write;
