//! The functions that move the program forwards and backwards, and that say where it stops.

pub(super) mod breakpoints;
pub(super) mod history;
pub(super) mod running;
