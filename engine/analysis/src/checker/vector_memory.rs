//! Follows the vector loads and stores: shows each run of active lanes to the checks, and moves its taint.
//!
//! Lanes that are masked off touch nothing. This module must not know any particular check.

use std::ops::Range;

use kscript_isa::Operand;
use kscript_machine::Access;
use kscript_machine::observe::{Operands, View};

use super::monitor::Monitor;
use crate::events::{MemoryAccess, Shape};
use crate::guest::bytes::{little_endian_at, span};
use crate::guest::lanes::{active_runs, lane_address};
use crate::guest::opcodes::is_fault_only_first;
use crate::guest::registers::Slot;
use crate::report::{Style, Use};
use crate::shadow::{Marks, Plane, RegisterTaints, VectorTaints, chunks};

/// Adjacent elements that move between memory and the registers.
struct Run {
    access: Access,
    address: u64,
    /// The elements' bytes, counted through all the registers.
    register_bytes: Range<usize>,
    element_bytes: usize,
    /// The number of bytes that must be in bounds. A fault-only-first load need not get any element but its first.
    required_bytes: usize,
}

pub(super) fn follow(
    view: &View,
    access: Access,
    operands: &Operands,
    taints: &mut RegisterTaints,
    monitor: &mut Monitor,
) {
    let RegisterTaints { scalars, vectors, .. } = taints;
    let (op, data) = (view.op, operands.rd);
    if data.count == 0 {
        return;
    }
    monitor.require_defined(scalars, Slot::x(op.rs1), Use::Address);
    if op.masked {
        require_defined_bits(operands.v0.bits(), Use::Mask, vectors, monitor);
    }
    let element_bytes = data.width / 8;
    let fields = usize::from(op.row.form.fields);
    let required_lanes = if is_fault_only_first(op.row) { 1 } else { data.count };

    if op.row.form.rs2 == Operand::None && fields == 1 {
        for lanes in active_runs(view, data.count) {
            let address = view.address().wrapping_add((lanes.start * element_bytes) as u64);
            let required_bytes = lanes.end.min(required_lanes).saturating_sub(lanes.start) * element_bytes;
            let bits = data.of(lanes);
            let register_bytes = bits.start / 8..bits.end / 8;
            follow_run(view, Run { access, address, register_bytes, element_bytes, required_bytes }, vectors, monitor);
        }
        return;
    }

    if op.row.form.rs2 == Operand::X {
        monitor.require_defined(scalars, Slot::x(op.rs2), Use::Address);
    }
    for lane in active_runs(view, data.count).flatten() {
        if operands.rs2.count > 0 {
            require_defined_bits(operands.rs2.lane(lane), Use::Address, vectors, monitor);
        }
        let required_bytes = if lane < required_lanes { element_bytes } else { 0 };
        for field in 0..fields {
            let address = lane_address(view, operands, lane, field);
            let start = (data.start + field * operands.field_stride) / 8 + lane * element_bytes;
            let register_bytes = start..start + element_bytes;
            follow_run(view, Run { access, address, register_bytes, element_bytes, required_bytes }, vectors, monitor);
        }
    }
}

/// Tells the checks if any of these bits is undefined. They then count as defined, so that one mistake is one finding.
#[inline(always)]
fn require_defined_bits(bits: Range<usize>, usage: Use, vectors: &mut VectorTaints, monitor: &mut Monitor) {
    let undefined = vectors.plane(Plane::Undefined);
    if let Some(origin) = undefined.first_origin(bits.clone()) {
        undefined.clear(bits);
        monitor.use_tainted(Plane::Undefined, usage, origin);
    }
}

#[inline(always)]
fn follow_run(view: &View, run: Run, vectors: &mut VectorTaints, monitor: &mut Monitor) {
    let Run { access, address, register_bytes, element_bytes, required_bytes } = run;
    let required = span(address, required_bytes as u64);
    let shape = Shape::Lanes { element_bytes: element_bytes as u64 };
    let marks = monitor.check_access(&MemoryAccess::new(monitor.frame(), access, required, Style::Bulk, shape));
    let bits = 8 * register_bytes.start..8 * register_bytes.end;
    if access == Access::Read {
        // What lies past the required bytes may belong to another object or another core. Only its taint is taken.
        if marks.has_any(Marks::TAINTS_LOAD) || required_bytes < register_bytes.len() {
            load_taint(address, register_bytes, vectors, monitor);
        } else {
            vectors.clear(bits);
        }
    } else if vectors.any(bits) {
        store_taint(view, address, register_bytes, marks, vectors, monitor);
    } else {
        monitor.store_clean(span(address, register_bytes.len() as u64), marks);
    }
}

#[inline(never)]
fn load_taint(address: u64, register_bytes: Range<usize>, vectors: &mut VectorTaints, monitor: &Monitor) {
    for (offset, length) in chunks(register_bytes.len() as u64) {
        let start = register_bytes.start + offset as usize;
        let taint = monitor.context().read_taint(span(address.wrapping_add(offset), length as u64));
        vectors.write(start..start + length, &taint);
    }
}

#[inline(never)]
fn store_taint(
    view: &View,
    address: u64,
    register_bytes: Range<usize>,
    marks: Marks,
    vectors: &mut VectorTaints,
    monitor: &mut Monitor,
) {
    for (offset, length) in chunks(register_bytes.len() as u64) {
        let start = register_bytes.start + offset as usize;
        let taint = vectors.read(start..start + length);
        let data = |offset, size| little_endian_at(&view.vectors()[start..start + length], offset, size);
        monitor.store_tainted(span(address.wrapping_add(offset), length as u64), marks, &taint, &data);
    }
}
