//! Facts about instructions that several analyses need, and that take more than one test of a row.
//!
//! This module must not know any analysis.

use kscript_isa::opcode::{Addressing, Float, Vector};
use kscript_isa::{Opcode, Row};

/// Says whether a row is a fault-only-first load, which may run past the end of its data after the first element.
#[inline(always)]
pub fn is_fault_only_first(row: &Row) -> bool {
    matches!(row.opcode, Opcode::Vector(Vector::Load(Addressing::FaultOnlyFirst)))
}

/// Says whether a row is a scalar square root.
pub fn is_square_root(row: &Row) -> bool {
    matches!(row.opcode, Opcode::Float(Float::Fsqrt, _))
}
