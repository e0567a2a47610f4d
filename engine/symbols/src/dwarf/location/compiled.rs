//! A variable's DWARF location at one pc, ready to evaluate at each stop there.

use super::place::Place;
use crate::dwarf::entry::{Bytecode, ObjectId, UnitId};

/// The common locations have variants of their own, so that a breakpoint's condition seldom runs the stack machine.
#[derive(Clone)]
pub(crate) enum Location {
    /// The place is the same at every stop.
    Fixed(Place),
    /// The value is in memory, at an offset from a register's value.
    FromRegister { register: u16, offset: i64 },
    /// The value is in memory, at this offset from the canonical frame address.
    FromCfa(i64),
    /// The value is at the address that the dynamic linker puts in `slot`, and at `unbound` until it has done so.
    Bound { slot: u64, unbound: u64 },
    /// The value is at `offset` in the thread's block of a library's thread-local variables.
    InThreadBlock { object: ObjectId, offset: u64 },
    /// The stack machine has to run this code from `unit`.
    Computed { unit: UnitId, code: Bytecode, frame_base: Option<Box<Location>> },
}

impl Location {
    pub fn missing(why: impl Into<crate::base::error::Absence>) -> Self {
        Self::Fixed(Place::missing(why))
    }
}
