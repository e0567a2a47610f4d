//! The vector rows whose lanes are not independent: reductions, the operations on masks, and permutations.

use super::family::element::{F, S, U, WF, WS, WU};
use super::family::suffix::{VF, VI, VV, VX};
use super::family::{Element, LANES, SEW, Source, Space, declare_families, typed};
use crate::opcode::{Mask, Permute, Reduce, Vector};
use crate::{Flow, Form, LaneKind, LaneKinds, Operand, Row, Width};

pub(super) fn declare(rows: &mut Vec<Row>) {
    reductions(rows);
    masks(rows);
    permutations(rows);
    moves(rows);
}

fn reductions(rows: &mut Vec<Row>) {
    use Reduce::*;
    for (opcode, name, space, funct6, result) in [
        (Vredsum, "vredsum.vs", Space::Opm, 0x00, S),
        (Vredand, "vredand.vs", Space::Opm, 0x01, U),
        (Vredor, "vredor.vs", Space::Opm, 0x02, U),
        (Vredxor, "vredxor.vs", Space::Opm, 0x03, U),
        (Vredminu, "vredminu.vs", Space::Opm, 0x04, U),
        (Vredmin, "vredmin.vs", Space::Opm, 0x05, S),
        (Vredmaxu, "vredmaxu.vs", Space::Opm, 0x06, U),
        (Vredmax, "vredmax.vs", Space::Opm, 0x07, S),
        (Vwredsumu, "vwredsumu.vs", Space::Opi, 0x30, WU),
        (Vwredsum, "vwredsum.vs", Space::Opi, 0x31, WS),
        (Vfredusum, "vfredusum.vs", Space::Opf, 0x01, F),
        (Vfredosum, "vfredosum.vs", Space::Opf, 0x03, F),
        (Vfredmin, "vfredmin.vs", Space::Opf, 0x05, F),
        (Vfredmax, "vfredmax.vs", Space::Opf, 0x07, F),
        (Vfwredusum, "vfwredusum.vs", Space::Opf, 0x31, WF),
        (Vfwredosum, "vfwredosum.vs", Space::Opf, 0x33, WF),
    ] {
        // The starting value and the result are each element 0 of a register.
        let total = Operand::First(if result.operand == LANES { SEW } else { Width::Scaled(1) });
        let form = Form::new(total, total, LANES);
        let row = Row::new(Vector::Reduce(opcode), name, space.vector(funct6), form, Flow::Reduce);
        rows.push(typed(row, LaneKinds::all(result.kind)));
    }
}

fn masks(rows: &mut Vec<Row>) {
    use Mask::*;
    let logic = |funct6| Space::Opm.vector(funct6).unmasked();
    let to_scalar = |selector| Space::Opm.vector(0x10).rs1(selector);
    let scan = |selector| Space::Opm.vector(0x14).rs1(selector);
    let from_mask = |result| Form::new(result, Operand::None, Operand::Mask);
    let binary = Form::new(Operand::Mask, Operand::Mask, Operand::Mask);
    for (opcode, name, encoding, form, flow) in [
        (Vmandn, "vmandn.mm", logic(0x18), binary, Flow::Bitwise),
        (Vmand, "vmand.mm", logic(0x19), binary, Flow::Bitwise),
        (Vmor, "vmor.mm", logic(0x1a), binary, Flow::Bitwise),
        (Vmxor, "vmxor.mm", logic(0x1b), binary, Flow::Bitwise),
        (Vmorn, "vmorn.mm", logic(0x1c), binary, Flow::Bitwise),
        (Vmnand, "vmnand.mm", logic(0x1d), binary, Flow::Bitwise),
        (Vmnor, "vmnor.mm", logic(0x1e), binary, Flow::Bitwise),
        (Vmxnor, "vmxnor.mm", logic(0x1f), binary, Flow::Bitwise),
        (Vcpop, "vcpop.m", to_scalar(0x10), from_mask(Operand::X), Flow::Reduce),
        (Vfirst, "vfirst.m", to_scalar(0x11), from_mask(Operand::X), Flow::Reduce),
        (Vmsbf, "vmsbf.m", scan(0x01), from_mask(Operand::Mask), Flow::Scan),
        (Vmsof, "vmsof.m", scan(0x02), from_mask(Operand::Mask), Flow::Scan),
        (Vmsif, "vmsif.m", scan(0x03), from_mask(Operand::Mask), Flow::Scan),
        (Viota, "viota.m", scan(0x10), from_mask(LANES), Flow::Scan),
        (Vid, "vid.v", scan(0x11).rs2(0), Form::new(LANES, Operand::None, Operand::None), Flow::Copy),
    ] {
        let result = if form.rd == LANES { LaneKind::Unsigned } else { LaneKind::Mask };
        let lanes = LaneKinds { rd: result, ..LaneKinds::all(LaneKind::Mask) };
        rows.push(typed(Row::new(Vector::Mask(opcode), name, encoding, form, flow), lanes));
    }
}

#[rustfmt::skip]
fn permutations(rows: &mut Vec<Row>) {
    use Permute::*;
    const INDEX_16: Element = Element { operand: Operand::Lanes(Width::Fixed(1)), kind: LaneKind::Unsigned };
    declare_families(rows, Space::Opi, &[
        (Vslideup, "vslideup", 0x0e, &[VX, VI], Flow::SlideUp, [U, U, U]),
        (Vslidedown, "vslidedown", 0x0f, &[VX, VI], Flow::SlideDown, [U, U, U]),
        (Vrgather, "vrgather", 0x0c, &[VV, VX, VI], Flow::Gather, [U, U, U]),
        (Vrgatherei16, "vrgatherei16", 0x0e, &[VV], Flow::Gather, [U, INDEX_16, U]),
    ]);
    declare_families(rows, Space::Opm, &[
        (Vslide1up, "vslide1up", 0x0e, &[VX], Flow::SlideUp, [U, U, U]),
        (Vslide1down, "vslide1down", 0x0f, &[VX], Flow::SlideDown, [U, U, U]),
    ]);
    declare_families(rows, Space::Opf, &[
        (Vslide1up, "vfslide1up", 0x0e, &[VF], Flow::SlideUp, [F, F, F]),
        (Vslide1down, "vfslide1down", 0x0f, &[VF], Flow::SlideDown, [F, F, F]),
    ]);
    let encoding = Space::Opm.vector(0x17).unmasked();
    let form = Form::new(LANES, Operand::Mask, LANES);
    rows.push(Row::new(Vector::Permute(Vcompress), "vcompress.vm", encoding, form, Flow::Compress));
}

/// Declares the moves between element 0 and a scalar register, and the moves of whole registers.
fn moves(rows: &mut Vec<Row>) {
    let mut add = |opcode, name: &str, encoding, form, kind| {
        let row = Row::new(Vector::Permute(opcode), name, encoding, form, Flow::Copy);
        rows.push(typed(row, LaneKinds::all(kind)));
    };
    let first = Operand::First(SEW);
    for (space, from_scalar, to_scalar, kind) in
        [(Space::Opm, "vmv.s.x", "vmv.x.s", LaneKind::Signed), (Space::Opf, "vfmv.s.f", "vfmv.f.s", LaneKind::Float)]
    {
        let encoding = space.encoding(0x10, Source::Scalar).rs2(0).unmasked();
        add(Permute::VmvFromScalar, from_scalar, encoding, Form::new(first, space.scalar(), Operand::None), kind);
        let encoding = space.vector(0x10).rs1(0).unmasked();
        add(Permute::VmvToScalar, to_scalar, encoding, Form::new(space.scalar(), Operand::None, first), kind);
    }
    for registers in [1, 2, 4, 8] {
        let whole = Operand::Whole(registers, SEW);
        let encoding = Space::Opi.encoding(0x27, Source::Immediate).rs1(u32::from(registers) - 1).unmasked();
        let form = Form::new(whole, Operand::None, whole);
        add(Permute::VmvWhole, &format!("vmv{registers}r.v"), encoding, form, LaneKind::Unsigned);
    }
}
