//! Makes the result of an integer division by zero undefined. RISC-V gives it a value, but no language does.

use kscript_machine::observe::{Operands, View};

use crate::guest::bytes::low_bytes;
use crate::guest::lanes::{active_runs, lane_value};
use crate::guest::registers::Slot;
use crate::shadow::{Cause, ExecutionPoint, Origin, Plane, ScalarTaints, VectorTaints};

/// Follows a scalar division, after its operands' taint. A result that is undefined already keeps its origin.
pub fn taint_scalar_quotient(view: &View, scalars: &mut ScalarTaints, point: ExecutionPoint) {
    let (op, result) = (view.op, Slot::rd(view.op));
    let divisor = view.x(op.rs2) & low_bytes(if op.row.effects.on_words { 4 } else { 8 });
    if divisor == 0 && scalars[result].origin(Plane::Undefined).is_none() {
        scalars.set_plane(result, Plane::Undefined, u64::MAX, Origin::new(Cause::DividedByZero, point, op.pc));
    }
}

/// Lists the active lanes of a vector division whose divisor is zero.
pub fn lanes_divided_by_zero<'a>(view: &'a View, operands: &Operands) -> impl Iterator<Item = usize> + use<'a> {
    let Operands { rd, rs1, .. } = *operands;
    let scalar = view.x(view.op.rs1) & low_bytes(rd.width / 8);
    let divisor = move |lane| if rs1.count > 0 { lane_value(view, rs1, lane) } else { scalar };
    active_runs(view, rd.count).flatten().filter(move |&lane| divisor(lane) == 0)
}

/// Does for a vector division what [`taint_scalar_quotient`] does.
pub fn taint_vector_quotient(view: &View, operands: &Operands, vectors: &mut VectorTaints, point: ExecutionPoint) {
    let undefined = vectors.plane(Plane::Undefined);
    for bits in lanes_divided_by_zero(view, operands).map(|lane| operands.rd.lane(lane)) {
        if !undefined.any(bits.clone()) {
            undefined.fill(bits, Some(Origin::new(Cause::DividedByZero, point, view.op.pc)));
        }
    }
}
