//! Follows undefined values into the sticky flags, and out of them through the CSR instructions.
//!
//! This module must not know which instructions raise the flags.

use kscript_isa::opcode::Csr;
use kscript_machine::observe::View;

use crate::guest::registers::Slot;
use crate::shadow::{FlagTaints, Origin, Plane, RegisterTaints, StickyFlags};

/// Notes that an undefined value decides whether the instruction raises a set of flags.
pub(super) fn taint_flags(view: &View, flags: &mut FlagTaints, set: StickyFlags, origin: Origin) {
    flags.may_raise(set, view.csr(set.csr()).unwrap_or(0), origin);
}

/// Propagates taint through a CSR instruction. Every CSR but the sticky flags counts as defined.
pub fn propagate_csr(view: &View, opcode: Csr, RegisterTaints { scalars, flags, .. }: &mut RegisterTaints) {
    let op = view.op;
    let operand_taint = scalars[Slot::rs1(op)];
    scalars.clear(Slot::rd(op));
    let Some(set) = StickyFlags::in_csr(op.csr()) else { return };
    let (old_bits, old_origin) = flags.get(set);
    scalars.set_plane(Slot::rd(op), Plane::Undefined, old_bits, old_origin);
    let decided_bits = match opcode {
        Csr::Csrrw | Csr::Csrrwi => u64::MAX,
        Csr::Csrrs | Csr::Csrrc => Slot::rs1(op).value(view),
        Csr::Csrrsi | Csr::Csrrci => op.immediate(),
    };
    let origin = operand_taint.origin_within(Plane::Undefined, set.mask()).unwrap_or(old_origin);
    flags.set(set, old_bits & !decided_bits | operand_taint.bits[Plane::Undefined], origin);
}
