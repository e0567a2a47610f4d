//! Facts about instructions that several analyses need, and that take more than one test of a row.
//!
//! This module must not know any analysis.

use kscript_isa::opcode::{Addressing, Configure, Float, Vector};
use kscript_isa::{Opcode, Operand, Row, field};

/// After a call, this many instructions are searched for one that relies on the `vl` or `vtype` from before it.
pub const CONFIGURATION_REACH: usize = 64;

/// Says whether an instruction depends on the `vl` or the `vtype` that it finds.
pub fn depends_on_configuration(row: &Row, word: u32) -> bool {
    // With `x0` for both its result and its length, a `vsetvl` keeps `vl`.
    let keeps_vl = matches!(row.opcode, Opcode::Configure(Configure::Vsetvli | Configure::Vsetvl))
        && field::rd(word) == 0
        && field::rs1(word) == 0;
    keeps_vl || row.is_vector() && !matches!(row.form.rd, Operand::Whole(..))
}

/// Says whether a row is a fault-only-first load, which may run past the end of its data after the first element.
#[inline(always)]
pub fn is_fault_only_first(row: &Row) -> bool {
    matches!(row.opcode, Opcode::Vector(Vector::Load(Addressing::FaultOnlyFirst)))
}

/// Says whether a row is a scalar square root.
pub fn is_square_root(row: &Row) -> bool {
    matches!(row.opcode, Opcode::Float(Float::Fsqrt, _))
}
