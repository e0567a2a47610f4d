//! The instructions that move elements between lanes, or between a vector and a scalar register.

use std::ops::Range;

use kscript_isa::Opcode;
use kscript_isa::opcode::{Permute, Vector};

use crate::arithmetic::lane::Lane;
use crate::hart::Core;
use crate::hart::vector::VectorUnit;
use crate::interpreter::vector::kernel::{Kernels, for_widths, scalar_operand};
use crate::interpreter::{Op, Step};

/// `is_float` selects the form whose scalar operand or result is a float register.
pub fn kernels(opcode: Permute, is_float: bool) -> Kernels {
    let mut kernels = match opcode {
        Permute::Vslideup => for_widths!([8 16 32 64], |core, _, op| slide_up::<U>(core, op)),
        Permute::Vslidedown => for_widths!([8 16 32 64], |core, _, op| slide_down::<U>(core, op)),
        Permute::Vslide1up => for_widths!([8 16 32 64], |core, _, op| slide_one_up::<U>(core, op)),
        Permute::Vslide1down => for_widths!([8 16 32 64], |core, _, op| slide_one_down::<U>(core, op)),
        Permute::Vrgather => for_widths!([8 16 32 64], |core, _, op| gather::<U, U>(core, op)),
        Permute::Vrgatherei16 => for_widths!([8 16 32 64], |core, _, op| gather::<U, u16>(core, op)),
        Permute::Vcompress => for_widths!([8 16 32 64], |core, _, op| compress::<U>(&mut core.v, op)),
        Permute::VmvToScalar if is_float => for_widths!([16 32 64], |core, _, op| {
            core.set_float(op.rd, core.v.get::<F>(op.rs2, 0));
            Ok(())
        }),
        Permute::VmvToScalar => for_widths!([8 16 32 64], |core, _, op| {
            core.set_x(op.rd, core.v.get::<S>(op.rs2, 0).extended());
            Ok(())
        }),
        Permute::VmvFromScalar => for_widths!([8 16 32 64], |core, _, op| {
            if core.v.vstart < core.v.vl() {
                core.v.set(op.rd, 0, new_element::<U>(core, op));
            }
            Ok(())
        }),
        Permute::VmvWhole => for_widths!([8 16 32 64], |core, _, op| copy_registers(&mut core.v, op, size_of::<U>())),
    };
    if is_float {
        // There is no 8-bit float.
        kernels[0] = None;
    }
    kernels
}

/// Sets each active lane from `first` on to what `value` gives for it, in rising order.
#[inline(always)]
pub(super) fn fill<T: Lane>(
    unit: &mut VectorUnit,
    op: &Op,
    first: usize,
    value: impl Fn(&VectorUnit, usize) -> T,
) -> Step {
    for lane in first.max(unit.vstart)..unit.vl() {
        if unit.is_active(op.masked, lane) {
            unit.set(op.rd, lane, value(unit, lane));
        }
    }
    Ok(())
}

/// The fast path of the slides. It copies the lanes of `vs2` from `from` on into the lanes `to` in one move, unless the
/// instruction is masked or resumed. It gives the first lane that is left for [`fill`].
#[inline(always)]
fn try_bulk_copy<T: Lane>(core: &mut Core, op: &Op, from: usize, to: Range<usize>) -> usize {
    let unit = &mut core.v;
    // A core that may not use the host's arithmetic takes no fast path, so that tests can compare the two.
    if op.masked || unit.vstart != 0 || core.host.0.is_none() || to.is_empty() {
        return to.start;
    }
    let source = unit.offset(op.rs2) + from * size_of::<T>();
    let target = unit.offset(op.rd) + to.start * size_of::<T>();
    unit.bytes.copy_within(source..source + to.len() * size_of::<T>(), target);
    to.end
}

/// Reads a slide's distance or a gather's index, if that is a scalar. All values from VLMAX up mean the same, so it is
/// capped there.
fn scalar_index(core: &Core, op: &Op) -> Option<usize> {
    scalar_operand(core, op, 64).map(|bits| core.xlen.unsigned(bits).min(core.v.vlmax() as u64) as usize)
}

/// Reads the scalar that the instruction puts into a lane.
#[inline(always)]
fn new_element<T: Lane>(core: &Core, op: &Op) -> T {
    T::truncated(scalar_operand(core, op, T::WIDTH).unwrap_or(0))
}

/// How many of the lowest lanes `vslideup` leaves alone. It is 0 for every other instruction.
pub fn lanes_below_slide(core: &Core, op: &Op) -> usize {
    let slides_up = op.row.opcode == Opcode::Vector(Vector::Permute(Permute::Vslideup));
    if slides_up { scalar_index(core, op).unwrap_or(0) } else { 0 }
}

/// Reads a lane of `vs2`. A lane from VLMAX up reads as zero.
#[inline(always)]
fn source<T: Lane>(unit: &VectorUnit, op: &Op, lane: u64) -> T {
    if lane < unit.vlmax() as u64 { unit.get(op.rs2, lane as usize) } else { T::default() }
}

fn slide_up<T: Lane>(core: &mut Core, op: &Op) -> Step {
    let distance = scalar_index(core, op).unwrap_or(0);
    let rest = try_bulk_copy::<T>(core, op, 0, distance..core.v.vl());
    fill::<T>(&mut core.v, op, rest, |unit, lane| unit.get(op.rs2, lane - distance))
}

fn slide_down<T: Lane>(core: &mut Core, op: &Op) -> Step {
    let distance = scalar_index(core, op).unwrap_or(0);
    let rest = try_bulk_copy::<T>(core, op, distance, 0..core.v.vl().min(core.v.vlmax() - distance));
    fill::<T>(&mut core.v, op, rest, |unit, lane| source(unit, op, (lane + distance) as u64))
}

fn slide_one_up<T: Lane>(core: &mut Core, op: &Op) -> Step {
    let new = new_element::<T>(core, op);
    let has_copied = try_bulk_copy::<T>(core, op, 0, 1..core.v.vl()) > 1;
    if has_copied {
        core.v.set(op.rd, 0, new);
        return Ok(());
    }
    fill(&mut core.v, op, 0, |unit, lane| if lane == 0 { new } else { unit.get(op.rs2, lane - 1) })
}

fn slide_one_down<T: Lane>(core: &mut Core, op: &Op) -> Step {
    let new = new_element::<T>(core, op);
    let rest = try_bulk_copy::<T>(core, op, 1, 0..core.v.vl().saturating_sub(1));
    fill(&mut core.v, op, rest, |unit, lane| if lane + 1 == unit.vl() { new } else { unit.get(op.rs2, lane + 1) })
}

fn gather<T: Lane, Index: Lane>(core: &mut Core, op: &Op) -> Step {
    match scalar_index(core, op) {
        Some(index) => fill::<T>(&mut core.v, op, 0, |unit, _| source(unit, op, index as u64)),
        None => {
            fill::<T>(&mut core.v, op, 0, |unit, lane| source(unit, op, unit.get::<Index>(op.rs1, lane).extended()))
        }
    }
}

fn compress<T: Lane>(unit: &mut VectorUnit, op: &Op) -> Step {
    let mut kept = 0;
    for lane in 0..unit.vl() {
        if unit.bit(op.rs1, lane) {
            unit.set::<T>(op.rd, kept, unit.get(op.rs2, lane));
            kept += 1;
        }
    }
    Ok(())
}

fn copy_registers(unit: &mut VectorUnit, op: &Op, element_bytes: usize) -> Step {
    // The `rs1` field holds one less than the number of registers.
    let registers = op.rs1 + 1;
    let size = usize::from(registers) * unit.vlenb();
    let skipped = size.min(unit.vstart * element_bytes);
    let (from, to) = (unit.offset(op.rs2), unit.offset(op.rd));
    unit.bytes.copy_within(from + skipped..from + size, to + skipped);
    // The debugger should show the copy with the element type of the original.
    let original = unit.written[usize::from(op.rs2)].shape;
    if original.registers == registers && original.groups == 1 {
        unit.written[usize::from(op.rd)].shape = original;
    }
    Ok(())
}
