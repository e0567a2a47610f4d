//! Follows the vector loads and stores: shows each run of active lanes to the checks, and moves its taint.
//!
//! Lanes that are masked off touch nothing. This module must not know any particular check.

use std::ops::Range;

use kscript_isa::Operand;
use kscript_machine::Access;
use kscript_machine::observe::{Operands, Then, View};

use super::monitor::Monitor;
use crate::events::{Event, MemoryAccess, PlainAccess, Shape};
use crate::guest::bytes::{little_endian_at, span};
use crate::guest::lanes::{active_runs, compact_hull, lane_address};
use crate::guest::opcodes::is_fault_only_first;
use crate::guest::registers::Slot;
use crate::report::{Style, Use};
use crate::shadow::{Marks, PAGE, Plane, RegisterTaints, VectorTaints, chunks};
use crate::taint::{Footprint, Layouts};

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

/// Says whether the checks have no concern with any lane of an access, even if it were active.
#[inline]
pub(super) fn is_plain(view: &View, access: Access, operands: &Operands, monitor: &mut Monitor) -> bool {
    if monitor.watches_accesses(view.address()) || monitor.checks().watch_scatter(view, operands) {
        return false;
    }
    let Some(hull) = compact_hull(view, operands) else { return false };
    let is_unwatched = !monitor.watches_accesses(hull.start) && !monitor.watches_accesses(hull.end - 1);
    is_unwatched && monitor.are_plain_lanes(view.op.pc, &hull) && {
        let found = monitor.context_mut().memory_mut().touch(hull.clone());
        found.end == hull.end && !found.marks.has_any(Marks::notable_for(access))
    }
}

/// Follows any access. If it [`is_plain`], the checks are not shown its runs.
pub(super) fn follow(
    view: &View,
    access: Access,
    operands: &Operands,
    is_plain: bool,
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
    if op.row.form.rs2 == Operand::X {
        monitor.require_defined(scalars, Slot::x(op.rs2), Use::Address);
    }
    each_run(view, access, operands, |lane, run| {
        if operands.rs2.count > 0 {
            require_defined_bits(operands.rs2.lane(lane), Use::Address, vectors, monitor);
        }
        let marks = if is_plain { Marks::NONE } else { check_run(&run, monitor) };
        follow_run(view, run, marks, vectors, monitor);
    });
}

/// Calls `visit` with each run of active elements, and with its first lane.
#[inline(always)]
fn each_run(view: &View, access: Access, operands: &Operands, mut visit: impl FnMut(usize, Run)) {
    let (op, data) = (view.op, operands.rd);
    let element_bytes = data.width / 8;
    let fields = usize::from(op.row.form.fields);
    let required_lanes = if is_fault_only_first(op.row) { 1 } else { data.count };

    if op.row.form.rs2 == Operand::None && fields == 1 {
        for lanes in active_runs(view, data.count) {
            let address = view.address().wrapping_add((lanes.start * element_bytes) as u64);
            let required_bytes = lanes.end.min(required_lanes).saturating_sub(lanes.start) * element_bytes;
            let bits = data.of(lanes.clone());
            let register_bytes = bits.start / 8..bits.end / 8;
            visit(lanes.start, Run { access, address, register_bytes, element_bytes, required_bytes });
        }
        return;
    }
    for lane in active_runs(view, data.count).flatten() {
        let required_bytes = if lane < required_lanes { element_bytes } else { 0 };
        for field in 0..fields {
            let address = lane_address(view, operands, lane, field);
            let start = (data.start + field * operands.field_stride) / 8 + lane * element_bytes;
            visit(
                lane,
                Run { access, address, register_bytes: start..start + element_bytes, element_bytes, required_bytes },
            );
        }
    }
}

/// Follows an access whose registers are clean. Returns `None`, and changes nothing, if it may load taint.
#[inline(always)]
pub(super) fn follow_if_clean(
    view: &View,
    access: Access,
    footprint: &Footprint,
    layouts: &mut Layouts,
    monitor: &mut Monitor,
) -> Option<Then> {
    if let Some([size, element_bytes]) = footprint.contiguous_bytes(view) {
        let bytes = span(view.address(), size);
        let found = monitor.context_mut().memory_mut().touch(bytes.clone());
        let is_usual = found.end == bytes.end
            && bytes.start & (element_bytes - 1) == 0
            && monitor.are_plain_lanes(view.op.pc, &bytes);
        let is_whole = !view.op.masked & !is_fault_only_first(view.op.row);
        if is_usual && !found.marks.has_any(Marks::notable_for(access)) && !monitor.watches_accesses(bytes.start) {
            return Some(Then::Run);
        }
        if is_usual
            && is_whole
            && monitor.watches_accesses(bytes.start)
            && repeat_run(view, bytes.start, size as usize, monitor)
        {
            return Some(Then::Run);
        }
        let is_whole = is_whole & (view.op.row.form.fields == 1);
        if is_usual && is_whole && (access == Access::Write || !found.marks.has_any(Marks::TAINTS_LOAD)) {
            let shape = Shape::Lanes { element_bytes };
            let whole = MemoryAccess::new(monitor.frame(), access, bytes.clone(), Style::Bulk, shape);
            let marks = monitor.check_covered(&whole, found);
            if access == Access::Write {
                monitor.store_clean(bytes, marks);
            }
            return Some(monitor.pause_or_run());
        }
    }
    follow_runs_if_clean(view, access, layouts.get(view)?.operands(), monitor)
}

/// Tries the quick way to follow some aligned elements that a check watches, given that the registers are clean.
#[inline(always)]
pub(super) fn repeat_run(view: &View, address: u64, size: usize, monitor: &mut Monitor) -> bool {
    let (pc, offsets) = (view.op.pc, address as usize % PAGE..address as usize % PAGE + size);
    let access = if view.op.row.effects.writes_memory { Access::Write } else { Access::Read };
    if size == 0 || offsets.end > PAGE {
        return false;
    }
    let Some((marks, is_constant)) = monitor.context_mut().memory_mut().run_marks(address, offsets) else {
        return false;
    };
    monitor.repeat_access(
        &PlainAccess { pc, access, address, size, count: 1, stride: 0, is_variable: false, is_constant },
        marks,
    )
}

/// Does the same for a whole strided access, if it goes upwards within one page and its bytes have no marks.
#[inline]
fn repeat_strided(view: &View, access: Access, operands: &Operands, monitor: &mut Monitor) -> bool {
    let (op, address) = (view.op, view.address());
    if op.masked
        || op.row.form.rs2 != Operand::X
        || !monitor.watches_accesses(address)
        || monitor.checks().watch_scatter(view, operands)
    {
        return false;
    }
    let is_in_page = |hull: &Range<u64>| hull.start == address && address / PAGE as u64 == (hull.end - 1) / PAGE as u64;
    let Some(hull) = compact_hull(view, operands).filter(is_in_page) else { return false };
    let size = operands.rd.width / 8 * usize::from(op.row.form.fields);
    let (pc, count, stride) = (op.pc, operands.rd.count, view.x(op.rs2) as usize);
    let repeated = PlainAccess { pc, access, address, size, count, stride, is_variable: false, is_constant: false };
    let found = monitor.context_mut().memory_mut().touch(hull.clone());
    (found.end, found.marks) == (hull.end, Marks::NONE)
        && monitor.are_plain_lanes(pc, &hull)
        && monitor.repeat_access(&repeated, Marks::NONE)
}

#[inline(never)]
fn follow_runs_if_clean(view: &View, access: Access, operands: &Operands, monitor: &mut Monitor) -> Option<Then> {
    if is_plain(view, access, operands, monitor) || repeat_strided(view, access, operands, monitor) {
        return Some(Then::Run);
    }
    let (mut marks, mut is_usual) = (Marks::NONE, true);
    each_run(view, access, operands, |_, run| {
        let bytes = span(run.address, run.register_bytes.len() as u64);
        let found = monitor.context_mut().memory_mut().touch(bytes.clone());
        marks |= found.marks;
        is_usual &= found.end == bytes.end
            && run.address & (run.element_bytes as u64 - 1) == 0
            && !monitor.watches_accesses(run.address);
    });
    if access == Access::Read && marks.has_any(Marks::TAINTS_LOAD) {
        return None;
    }
    monitor.emit(Event::VectorAccess(view, operands));
    if !is_usual || marks.has_any(Marks::notable_for(access)) {
        each_run(view, access, operands, |_, run| {
            let is_usual = run.address & (run.element_bytes as u64 - 1) == 0
                && run.required_bytes == run.register_bytes.len()
                && monitor.watches_accesses(run.address);
            if is_usual && repeat_run(view, run.address, run.required_bytes, monitor) {
                return;
            }
            let marks = check_run(&run, monitor);
            if access == Access::Write {
                monitor.store_clean(span(run.address, run.register_bytes.len() as u64), marks);
            }
        });
    }
    Some(monitor.pause_or_run())
}

/// Shows a run to the checks, and returns the union of its required bytes' marks.
#[inline(always)]
fn check_run(run: &Run, monitor: &mut Monitor) -> Marks {
    let (required, element_bytes) = (span(run.address, run.required_bytes as u64), run.element_bytes as u64);
    let shape = Shape::Lanes { element_bytes };
    monitor.check_access(&MemoryAccess::new(monitor.frame(), run.access, required, Style::Bulk, shape))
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
fn follow_run(view: &View, run: Run, marks: Marks, vectors: &mut VectorTaints, monitor: &mut Monitor) {
    let Run { access, address, register_bytes, required_bytes, .. } = run;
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
