//! The rows that move elements between lanes, or between a vector and a scalar register.

use std::ops::Range;

use super::chunk::scalar;
use super::{Kernels, LANES, LaneKind, SEW, Space, VectorUnit, immediate_for};
use crate::hart::Core;
use crate::interpreter::lane::Lane;
use crate::interpreter::{Flow, Form, Op, Operand, Step, Table, Width};

const SLIDE_UP: u32 = 0x0e;

/// Sets each active lane from `first` on, in rising order.
#[inline(always)]
pub(super) fn fill<T: Lane>(
    unit: &mut VectorUnit,
    op: &Op,
    first: usize,
    value: impl Fn(&VectorUnit, usize) -> T,
) -> Step {
    for lane in first.max(unit.vstart)..unit.vl {
        if unit.is_active(op.masked, lane) {
            unit.set(op.rd, lane, value(unit, lane));
        }
    }
    Ok(())
}

/// Copies lanes of `vs2` from `from` on into the lanes `to`, in one move, if nothing masks or resumes
/// the instruction. Gives the first lane that is left for [`fill`].
#[inline(always)]
fn slide<T: Lane>(core: &mut Core, op: &Op, from: usize, to: Range<usize>) -> usize {
    let unit = &mut core.v;
    if op.masked || unit.vstart != 0 || core.host.0.is_none() || to.is_empty() {
        return to.start;
    }
    let (source, target) =
        (unit.offset(op.rs2) + from * size_of::<T>(), unit.offset(op.rd) + to.start * size_of::<T>());
    unit.bytes.copy_within(source..source + to.len() * size_of::<T>(), target);
    to.end
}

/// A slide's distance or a gather's index, if it is a scalar. Any that is past VLMAX means the same.
fn distance(core: &Core, op: &Op) -> Option<usize> {
    scalar(core, op, 64).map(|bits| core.xlen.unsigned(bits).min(core.v.vlmax() as u64) as usize)
}

/// How many of the lowest lanes `vslideup` leaves alone. It is 0 for every other instruction.
pub(super) fn lanes_below_slide(core: &Core, op: &Op) -> usize {
    let by_one = matches!(op.word >> 12 & 7, 5 | 6);
    if op.row.flow == Flow::SlideUp && !by_one { distance(core, op).unwrap_or(0) } else { 0 }
}

/// A lane of `vs2`, or zero past VLMAX.
#[inline(always)]
fn source<T: Lane>(unit: &VectorUnit, op: &Op, lane: u64) -> T {
    if lane < unit.vlmax() as u64 { unit.get(op.rs2, lane as usize) } else { T::default() }
}

fn family(table: &mut Table, name: &str, space: Space, funct6: u32, sources: &str, flow: Flow, kernels: Kernels) {
    for source in sources.chars() {
        let (encoding, operand) = space.source(funct6, source);
        let form = Form::new(LANES, operand, LANES).with(immediate_for(source, flow));
        let kind = if space == Space::Float { LaneKind::Float } else { LaneKind::Unsigned };
        table.vector(format!("{name}.v{source}"), encoding, form, flow, kernels, kind);
    }
}

/// The float forms of an integer kernel that only moves bits.
fn for_floats(kernels: Kernels) -> Kernels {
    [None, kernels[1], kernels[2], kernels[3]]
}

pub(super) fn declare(table: &mut Table) {
    slides(table);
    gathers(table);
    moves(table);
}

fn slides(table: &mut Table) {
    let up = for_widths!([8 16 32 64] |core, _, op| {
        let by = lanes_below_slide(core, op);
        let left = slide::<U>(core, op, 0, by..core.v.vl);
        fill::<U>(&mut core.v, op, left, |unit, lane| unit.get(op.rs2, lane - by))
    });
    family(table, "vslideup", Space::Integer, SLIDE_UP, "xi", Flow::SlideUp, up);
    let down = for_widths!([8 16 32 64] |core, _, op| {
        let by = distance(core, op).unwrap_or(0);
        let left = slide::<U>(core, op, by, 0..core.v.vl.min(core.v.vlmax() - by));
        fill::<U>(&mut core.v, op, left, |unit, lane| source(unit, op, (lane + by) as u64))
    });
    family(table, "vslidedown", Space::Integer, SLIDE_UP + 1, "xi", Flow::SlideDown, down);

    let up = for_widths!([8 16 32 64] |core, _, op| {
        let new = U::truncated(scalar(core, op, U::BITS).unwrap_or(0));
        if slide::<U>(core, op, 0, 1..core.v.vl) > 1 {
            core.v.set(op.rd, 0, new);
            return Ok(());
        }
        fill(&mut core.v, op, 0, |unit, lane| if lane == 0 { new } else { unit.get(op.rs2, lane - 1) })
    });
    family(table, "vslide1up", Space::Multiply, SLIDE_UP, "x", Flow::SlideUp, up);
    family(table, "vfslide1up", Space::Float, SLIDE_UP, "f", Flow::SlideUp, for_floats(up));
    let down = for_widths!([8 16 32 64] |core, _, op| {
        let new = U::truncated(scalar(core, op, U::BITS).unwrap_or(0));
        let left = slide::<U>(core, op, 1, 0..core.v.vl.saturating_sub(1));
        fill(&mut core.v, op, left, |unit, lane| if lane + 1 == unit.vl { new } else { unit.get(op.rs2, lane + 1) })
    });
    family(table, "vslide1down", Space::Multiply, SLIDE_UP + 1, "x", Flow::SlideDown, down);
    family(table, "vfslide1down", Space::Float, SLIDE_UP + 1, "f", Flow::SlideDown, for_floats(down));
}

fn gathers(table: &mut Table) {
    let gather = for_widths!([8 16 32 64] |core, _, op| match distance(core, op) {
        Some(index) => fill::<U>(&mut core.v, op, 0, |unit, _| source(unit, op, index as u64)),
        None => fill::<U>(&mut core.v, op, 0, |unit, lane| source(unit, op, unit.get::<U>(op.rs1, lane).extended())),
    });
    family(table, "vrgather", Space::Integer, 0x0c, "vxi", Flow::Gather, gather);

    let gather = for_widths!([8 16 32 64] |core, _, op| {
        fill::<U>(&mut core.v, op, 0, |unit, lane| source(unit, op, unit.get::<u16>(op.rs1, lane).into()))
    });
    let form = Form::new(LANES, Operand::Lanes(Width::Fixed(1)), LANES);
    table.vector("vrgatherei16.vv", Space::Integer.vector(0x0e), form, Flow::Gather, gather, LaneKind::Unsigned);

    let compress = for_widths!([8 16 32 64] |core, _, op| {
        let mut kept = 0;
        for lane in 0..core.v.vl {
            if core.v.bit(op.rs1, lane) {
                core.v.set::<U>(op.rd, kept, core.v.get(op.rs2, lane));
                kept += 1;
            }
        }
        Ok(())
    });
    let (encoding, form) = (Space::Multiply.vector(0x17).unmasked(), Form::new(LANES, Operand::Mask, LANES));
    table.vector("vcompress.vm", encoding, form, Flow::Compress, compress, LaneKind::Unsigned);
}

fn moves(table: &mut Table) {
    let first = Operand::First(SEW);
    let to_integer = for_widths!([8 16 32 64] |core, _, op| {
        core.set_x(op.rd, core.v.get::<S>(op.rs2, 0).extended());
        Ok(())
    });
    let to_float = for_widths!([16 32 64] |core, _, op| {
        core.set_float(op.rd, core.v.get::<F>(op.rs2, 0));
        Ok(())
    });
    let from_scalar = for_widths!([8 16 32 64] |core, _, op| {
        if core.v.vstart < core.v.vl {
            core.v.set(op.rd, 0, U::truncated(scalar(core, op, U::BITS).unwrap_or(0)));
        }
        Ok(())
    });
    for (prefix, space, letter, kind, to_scalar, from_scalar) in [
        ("vmv", Space::Multiply, 'x', LaneKind::Signed, to_integer, from_scalar),
        ("vfmv", Space::Float, 'f', LaneKind::Float, to_float, for_floats(from_scalar)),
    ] {
        let (encoding, register) = space.source(0x10, letter);
        let form = Form::new(first, register, Operand::None);
        table.vector(format!("{prefix}.s.{letter}"), encoding.rs2(0).unmasked(), form, Flow::Copy, from_scalar, kind);
        let (encoding, form) = (space.vector(0x10).rs1(0).unmasked(), Form::new(register, Operand::None, first));
        table.vector(format!("{prefix}.{letter}.s"), encoding, form, Flow::Copy, to_scalar, kind);
    }

    for registers in [1, 2, 4, 8] {
        let whole = Operand::Whole(registers, SEW);
        let encoding = Space::Integer.source(0x27, 'i').0.rs1(u32::from(registers) - 1).unmasked();
        let kernels = for_widths!([8 16 32 64] |core, _, op| copy_registers(&mut core.v, op, size_of::<U>()));
        let form = Form::new(whole, Operand::None, whole);
        table.vector(format!("vmv{registers}r.v"), encoding, form, Flow::Copy, kernels, LaneKind::Unsigned);
    }
}

fn copy_registers(unit: &mut VectorUnit, op: &Op, element_bytes: usize) -> Step {
    let (registers, from, to) = (op.rs1 + 1, unit.offset(op.rs2), unit.offset(op.rd));
    let size = unit.offset(registers);
    let skipped = size.min(unit.vstart * element_bytes);
    unit.bytes.copy_within(from + skipped..from + size, to + skipped);
    // A copy is best shown as its original was.
    let original = unit.written[usize::from(op.rs2)].shape;
    if (original.registers, original.groups) == (registers, 1) {
        unit.written[usize::from(op.rd)].shape = original;
    }
    Ok(())
}
