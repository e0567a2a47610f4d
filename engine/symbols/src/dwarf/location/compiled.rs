//! A variable's DWARF location at one pc, ready to evaluate at each stop there.

use super::place::Place;
use crate::dwarf::entry::Bytecode;

/// The common locations have variants of their own, so that a breakpoint's condition seldom runs the stack machine.
#[derive(Clone)]
pub(crate) enum Location {
    /// The place is the same at every stop.
    Fixed(Place),
    /// The value is in memory, at an offset from a register's value.
    FromRegister { register: u16, offset: i64 },
    /// The value is in memory, at this offset from the canonical frame address.
    FromCfa(i64),
    /// The stack machine has to run this code from `unit`.
    Computed { unit: usize, code: Bytecode, frame_base: Option<Box<Location>> },
}

impl Location {
    pub fn missing(why: impl Into<crate::error::Absence>) -> Self {
        Self::Fixed(Place::missing(why))
    }
}
