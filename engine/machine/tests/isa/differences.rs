//! The one list of where QEMU 10.0 is not the judge, because it is wrong or the specification allows both.
//!
//! Each entry still gives a whole expected state: from the specification's rule, or by asking QEMU
//! a question that the specification gives the same answer.

use kscript_isa::opcode::{Addressing, Crypto, Csr, Permute, Vector};
use kscript_isa::{Decoded, Flow, Format, Opcode, Operand, Xlen};
use kscript_machine::Agnostic;

use crate::case::{Case, End, Outcome, PAGE, PC, State};
use crate::generate::Shape;
use crate::qemu::Qemu;
use crate::simulator::{PRELUDE, WARM_UP};

const LMUL: u64 = 0x07;
const TAIL_AGNOSTIC: u64 = 0x40;
const MASK_AGNOSTIC: u64 = 0x80;

pub fn expected(qemu: &mut Qemu, case: &Case) -> Outcome {
    match case.decoded() {
        Some(decoded) => scalar(qemu, case, decoded)
            .or_else(|| overlapping(qemu, case, decoded))
            .or_else(|| vector(qemu, case, decoded)),
        None => None,
    }
    .unwrap_or_else(|| qemu.run(case))
}

fn scalar(qemu: &mut Qemu, case: &Case, decoded: Decoded) -> Option<Outcome> {
    let (row, before, rd, rs1) = (decoded.row, &case.before, usize::from(decoded.rd), usize::from(decoded.rs1));
    let csr = case.word >> 20;
    let only_reads = rs1 == 0 && !matches!(row.opcode, Opcode::Csr(Csr::Csrrw | Csr::Csrrwi));
    let vtype = Shape::of(if row.form.rs2 == Operand::X { before.x[usize::from(decoded.rs2)] } else { csr.into() });
    let reads = |value| retired(case, |state| state.x[rd] = value);
    Some(match (row.flow, csr) {
        // QEMU has Zama16b, which allows some misaligned atomics, and does not check an `sc` that fails.
        (Flow::Atomic, _) if !before.x[rs1].is_multiple_of(row.form.bytes.into()) => refused(case, End::Misaligned),
        // The device's clocks count instructions, not the host's ticks.
        (Flow::Csr, 0xc00..=0xc02) if only_reads => reads((WARM_UP.len() + PRELUDE.len()) as u64),
        (Flow::Csr, 0xc80..=0xc82) if only_reads && case.device.xlen == Xlen::Rv32 => reads(0),
        // QEMU runs in user mode, which has no `mhartid`.
        (Flow::Csr, 0xf14) if only_reads => reads(0),
        // `vxrm` has two bits, but QEMU keeps all that are written.
        (Flow::Csr, 0x00a) => amended(qemu.run(case), |state| state.vcsr &= 7),
        // Support for SEW above LMUL * ELEN is optional. QEMU has it, and the device does not.
        (Flow::Configure, _) if vtype.sew - vtype.lmul > 3 => retired(case, |state| {
            state.x[rd] = 0;
            state.vl = 0;
            state.vstart = 0;
            state.vtype = case.device.vill();
        }),
        // A bf16 that is not boxed is bf16's NaN, but QEMU takes half precision's, which is a number in bf16.
        _ if row.form.rs1 == Operand::F && row.floats.source == Some(Format::BFLOAT16) && !before.f[rs1] >> 16 != 0 => {
            let outcome = instead(qemu, case, |state| state.f[rs1] = 0xffff_ffff_ffff_7fc0);
            let overwritten = outcome.retired() && row.form.rd == Operand::F && rd == rs1;
            if overwritten { outcome } else { amended(outcome, |state| state.f[rs1] = before.f[rs1]) }
        }
        _ => return None,
    })
}

/// A result that overlaps a source of another width is agnostic whatever `vtype` says, but QEMU goes by `vtype` alone.
fn overlapping(qemu: &mut Qemu, case: &Case, decoded: Decoded) -> Option<Outcome> {
    let (form, vtype, both) = (decoded.row.form, case.before.vtype, TAIL_AGNOSTIC | MASK_AGNOSTIC);
    if case.device.agnostic == Agnostic::Keep || vtype & both == both || vtype == case.device.vill() {
        return None;
    }
    let group = |operand: Operand, first: u8| {
        let mask = (operand == Operand::Mask).then_some(Shape { sew: -3, lmul: 0 });
        let shape = Shape::of(vtype).operand(operand).or(mask)?;
        Some((shape.sew, u32::from(first)..u32::from(first) + shape.registers()))
    };
    let (width, result) = group(form.rd, decoded.rd)?;
    let mask = group(Operand::Mask, 0).filter(|_| case.word >> 25 & 1 == 0);
    let mut sources = [group(form.rs1, decoded.rs1), group(form.rs2, decoded.rs2), mask].into_iter().flatten();
    sources
        .any(|(other, source)| other != width && source.start < result.end && result.start < source.end)
        .then(|| amended(instead(qemu, case, |state| state.vtype |= both), |state| state.vtype = vtype))
}

fn vector(qemu: &mut Qemu, case: &Case, decoded: Decoded) -> Option<Outcome> {
    let (row, before, device) = (decoded.row, &case.before, case.device);
    let (data, scalar) = (Shape::of(before.vtype).operand(row.form.rd)?, before.x[usize::from(decoded.rs1)]);
    let (element, rd) = (1 << data.sew, usize::from(decoded.rd) * device.vlenb());
    let crosses_a_page = scalar % PAGE + before.vl * u64::from(row.form.fields) * element as u64 > PAGE;
    let slides_in_a_scalar =
        matches!(row.opcode, Opcode::Vector(Vector::Permute(Permute::Vslide1up | Permute::Vslide1down)));
    let is_sha2 =
        matches!(row.opcode, Opcode::Vector(Vector::Crypto(Crypto::Vsha2ch | Crypto::Vsha2cl | Crypto::Vsha2ms)));
    let has_body = |outcome: &Outcome| outcome.retired() && before.vstart < before.vl;
    Some(match row.form.rd {
        // `vmv<n>r.v` runs on bytes while `vill` is set, because clang 19 emits that.
        Operand::Whole(..) if row.flow == Flow::Copy && before.vtype == device.vill() => {
            amended(instead(qemu, case, |state| state.vtype = 0), |state| state.vtype = before.vtype)
        }
        // Nothing moves if `vstart` is past the last element, but QEMU's loads and stores abort.
        Operand::Whole(..) if row.flow != Flow::Copy && before.vstart >= data.vlmax(device) => {
            match instead(qemu, case, |state| state.vstart = 0).end {
                End::Illegal => refused(case, End::Illegal),
                _ => retired(case, |state| state.vstart = 0),
            }
        }
        // A fraction of a register is enough if an element group fits in it, but QEMU refuses that for SHA-2.
        _ if is_sha2 && data.lmul < 0 && data.vlmax(device) >= 4 => {
            amended(instead(qemu, case, |state| state.vtype &= !LMUL), |state| state.vtype = before.vtype)
        }
        // QEMU's fault-only-first loads abort or trap here, so they are derived from its plain loads.
        _ if row.opcode == Opcode::Vector(Vector::Load(Addressing::FaultOnlyFirst))
            && (crosses_a_page || before.vstart > 0) =>
        {
            let plain = Case { word: case.word & !(0x10 << 20), ..case.clone() };
            match qemu.run(&plain) {
                Outcome { end: End::BadAddress, after } if after.vstart > 0 => {
                    instead(qemu, &plain, |state| *state = State { vl: after.vstart, vstart: before.vstart, ..after })
                }
                outcome => outcome,
            }
        }
        // The other elements of `vmv.s.x` and `vfmv.s.f` are a tail, but QEMU never fills it.
        Operand::First(_) if row.flow == Flow::Copy && device.agnostic.fills(true) => {
            let mut outcome = qemu.run(case);
            if has_body(&outcome) && before.vtype & TAIL_AGNOSTIC != 0 {
                outcome.after.v[rd + element..rd + device.vlenb()].fill(0xff);
            }
            outcome
        }
        // On RV32 the scalar of `vslide1up` and `vslide1down` is sign-extended, but QEMU zero-extends it.
        _ if slides_in_a_scalar && row.form.rs1 == Operand::X && element > device.xlen.bytes() => {
            let (mut outcome, lane) =
                (qemu.run(case), if row.flow == Flow::SlideUp { 0 } else { before.vl.max(1) - 1 });
            let active = case.word >> 25 & 1 == 1 || before.v[lane as usize / 8] >> (lane % 8) & 1 == 1;
            if has_body(&outcome) && active && lane >= before.vstart {
                outcome.after.v[rd + 8 * lane as usize..][..8]
                    .copy_from_slice(&device.xlen.signed(scalar).to_le_bytes());
            }
            outcome
        }
        _ => return None,
    })
}

/// Gives the outcome that is expected of the same instruction, if it starts from a changed state.
fn instead(qemu: &mut Qemu, case: &Case, change: impl FnOnce(&mut State)) -> Outcome {
    let mut case = case.clone();
    change(&mut case.before);
    expected(qemu, &case)
}

fn amended(mut outcome: Outcome, change: impl FnOnce(&mut State)) -> Outcome {
    change(&mut outcome.after);
    outcome.after.x[0] = 0;
    outcome
}

fn retired(case: &Case, change: impl FnOnce(&mut State)) -> Outcome {
    amended(Outcome { end: End::Retired { next_pc: PC + 4 }, after: case.before.clone() }, change)
}

fn refused(case: &Case, end: End) -> Outcome {
    Outcome { end, after: case.before.clone() }
}
