//! Scalar single and double precision, rounded to nearest. The host's NaNs have other bits, so each is replaced.
//!
//! A host register holds all 64 bits, and a scalar instruction passes on those above its lane, which are the box.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::{Emitter, Inliner, RAX, RCX, integer};
use crate::hart::boxing;
use crate::interpreter::Op;

/// The rounding modes in an instruction.
const NEAREST: u8 = 0;
const TOWARD_ZERO: u8 = 1;
const DYNAMIC: u8 = 7;

fn is_single(op: &Op) -> bool {
    op.word >> 25 & 3 == 0
}

/// The four operations, and the fused ones.
fn is_arithmetic(op: &Op) -> bool {
    !op.is_opaque() && (op.word & 0x73 == 0x43 || op.word & 0xe000_007f == 0x53)
}

/// The instruction for the format of `$op`.
macro_rules! either {
    ($e:ident, $op:ident, $single:ident / $double:ident $($operands:tt)*) => {
        if is_single($op) { emit!($e; $single $($operands)*) } else { emit!($e; $double $($operands)*) }
    };
}

macro_rules! binary {
    ($single:ident / $double:ident) => {
        |e, op| {
            let (([a, b], _), to) = (e.float_operands(op), e.registers.f(op.rd).unwrap_or(0));
            either!(e, op, $single / $double Rx(to), Rx(a), Rx(b));
            e.finish_float(op, to);
        }
    };
}

/// The host raises no flag for infinity times zero plus a quiet NaN, so any NaN is left to the interpreter.
macro_rules! fused {
    ($single:ident / $double:ident) => {
        |e, op| {
            let ([a, b, c], declined) = e.float_operands(op);
            emit!(e; vmovaps xmm0, Rx(c));
            either!(e, op, $single / $double xmm0, Rx(a), Rx(b));
            either!(e, op, vucomiss / vucomisd xmm0, xmm0);
            emit!(e; jp =>declined);
            e.write_f(op.rd, 0, is_single(op));
        }
    };
}

/// Equal numbers differ at most in the sign of a zero, and the host then gives the second.
macro_rules! extreme {
    ($single:ident / $double:ident, $signs:ident) => {
        |e, op| {
            let ([a, b], declined) = e.float_operands(op);
            either!(e, op, vucomiss / vucomisd Rx(a), Rx(b));
            emit!(e; jp =>declined);
            either!(e, op, $single / $double xmm0, Rx(a), Rx(b));
            either!(e, op, $single / $double xmm1, Rx(b), Rx(a));
            emit!(e; $signs xmm0, xmm0, xmm1);
            e.write_f(op.rd, 0, is_single(op));
        }
    };
}

impl<'a> Emitter<'a> {
    /// Writes a float of so many bytes, whose bits above are anything.
    pub(super) fn box_f(&mut self, register: u8, from: u8, bytes: usize) {
        if bytes < 8 {
            let ones = self.constant(8, |_| boxing(8 * bytes as u32));
            emit!(self; vpor Rx(from), Rx(from), [=>ones]);
        }
        self.write_f(register, from, bytes <= 4);
    }

    /// Declines unless it is boxed.
    pub(super) fn read_float(&mut self, register: u8, scratch: u8, is_single: bool, declined: DynamicLabel) -> u8 {
        let host = self.read_f(register, scratch);
        if is_single && self.facts.boxed >> register & 1 == 0 {
            let ones = self.constant(8, |lane| if lane == 0 { boxing(32) } else { 0 });
            emit!(self; vptest Rx(host), [=>ones]; jnc =>declined);
            self.facts.boxed |= 1 << register;
        }
        host
    }

    pub(super) fn need_nearest(&mut self, declined: DynamicLabel) {
        if !std::mem::replace(&mut self.facts.rounds_to_nearest, true) {
            emit!(self; cmp BYTE [rbx + field!(frm)], 0; jne =>declined);
        }
    }

    fn begin_float(&mut self, op: &'a Op) -> DynamicLabel {
        let declined = self.declined(op);
        if op.rounding == DYNAMIC {
            self.need_nearest(declined);
        }
        declined
    }

    /// `xmm0` is left free, unless it has a third operand.
    fn float_operands<const N: usize>(&mut self, op: &'a Op) -> ([u8; N], DynamicLabel) {
        let (declined, fields) = (self.begin_float(op), [(op.rs1, 1), (op.rs2, 2), ((op.word >> 27) as u8, 0)]);
        (std::array::from_fn(|n| self.read_float(fields[n].0, fields[n].1, is_single(op), declined)), declined)
    }

    /// Whether a result is overwritten before a pause or an instruction could tell one quiet NaN from another.
    fn is_passing(&self, op: &Op) -> bool {
        let is_alike = |other: &&Op| {
            is_arithmetic(other) && (other.word >> 25 & 3, other.rounding) == (op.word >> 25 & 3, op.rounding)
        };
        let others = self.later(op).iter().filter(|other| !(integer::is_cheap(other) && self.integer(other).is_some()));
        others.take_while(is_alike).any(|other| other.rd == op.rd)
    }

    fn finish_float(&mut self, op: &Op, result: u8) {
        if !self.is_passing(op) {
            let nan = self.constant(8, |_| if is_single(op) { boxing(32) | 0x7fc0_0000 } else { 0x7ff8 << 48 });
            let done = self.label();
            let replace = self.detour(move |e| emit!(e; vmovsd Rx(result), [=>nan]; jmp =>done));
            either!(self, op, vucomiss / vucomisd Rx(result), Rx(result));
            emit!(self; jp =>replace; =>done);
        }
        self.write_f(op.rd, result, is_single(op));
    }

    fn inject_sign(&mut self, op: &'a Op) {
        let ([a, b], _) = self.float_operands(op);
        let sign = self.constant(8, |_| if is_single(op) { 1 << 31 } else { 1 << 63 });
        match op.word >> 12 & 3 {
            0 if op.rs1 == op.rs2 => return self.write_f(op.rd, a, is_single(op)),
            0 => emit!(self; vxorps xmm0, Rx(a), Rx(b); vandps xmm0, xmm0, [=>sign]),
            1 => emit!(self; vxorps xmm0, Rx(a), Rx(b); vandnps xmm0, xmm0, [=>sign]),
            _ => emit!(self; vandps xmm0, Rx(b), [=>sign]),
        }
        emit!(self; vxorps xmm0, xmm0, Rx(a));
        self.write_f(op.rd, 0, is_single(op));
    }

    /// The host's predicates signal for the same NaNs.
    fn compare_floats(&mut self, op: &'a Op) {
        let (([a, b], _), to) = (self.float_operands(op), self.registers.home(op.rd));
        either!(self, op, vcmpss / vcmpsd xmm0, Rx(a), Rx(b), 2 - (op.word >> 12 & 3) as i8);
        emit!(self; vmovd Rd(to), xmm0; and Rd(to), 1);
        self.write_x(op.rd, to);
    }

    /// The host gives the lowest integer for what does not fit.
    fn integer_of(&mut self, op: &'a Op) {
        let (([a], declined), is_word) = (self.float_operands(op), op.rs2 == 0);
        match (op.rounding == TOWARD_ZERO, is_word) {
            (true, true) => either!(self, op, vcvttss2si / vcvttsd2si eax, Rx(a)),
            (true, false) => either!(self, op, vcvttss2si / vcvttsd2si rax, Rx(a)),
            (false, true) => either!(self, op, vcvtss2si / vcvtsd2si eax, Rx(a)),
            (false, false) => either!(self, op, vcvtss2si / vcvtsd2si rax, Rx(a)),
        }
        if is_word {
            emit!(self; cmp eax, 1; jo =>declined; movsxd rax, eax)
        } else {
            emit!(self; cmp rax, 1; jo =>declined)
        }
        self.write_x(op.rd, RAX);
    }

    fn float_of(&mut self, op: &'a Op) {
        let (declined, from) = (self.begin_float(op), self.read_x(op.rs1, RCX));
        match op.rs2 {
            0 => emit!(self; movsxd rax, Rd(from)),
            1 => emit!(self; mov eax, Rd(from)),
            2 => emit!(self; mov rax, Rq(from)),
            _ => emit!(self; mov rax, Rq(from); test rax, rax; js =>declined),
        }
        emit!(self; vpcmpeqd xmm0, xmm0, xmm0);
        either!(self, op, vcvtsi2ss / vcvtsi2sd xmm0, xmm0, rax);
        self.write_f(op.rd, 0, is_single(op));
    }

    fn convert(&mut self, op: &'a Op) {
        let declined = self.begin_float(op);
        let from = self.read_float(op.rs1, 1, !is_single(op), declined);
        emit!(self; vpcmpeqd xmm0, xmm0, xmm0);
        either!(self, op, vcvtsd2ss / vcvtss2sd xmm0, xmm0, Rx(from));
        self.finish_float(op, 0);
    }

    pub(super) fn float(&self, op: &Op) -> Option<Inliner<'a>> {
        let name = op.row.name.as_str();
        let stem = name.strip_suffix(".s").or(name.strip_suffix(".d")).unwrap_or(name);
        let is_truncation = op.rounding == TOWARD_ZERO && matches!(stem, "fcvt.w" | "fcvt.l");
        self.core.host.0.filter(|_| matches!(op.rounding, NEAREST | DYNAMIC) || is_truncation)?;
        let inline: fn(&mut Self, &'a Op) = match stem {
            "fadd" => binary!(vaddss / vaddsd),
            "fsub" => binary!(vsubss / vsubsd),
            "fmul" => binary!(vmulss / vmulsd),
            "fdiv" => binary!(vdivss / vdivsd),
            "fsqrt" => |e, op| {
                let ([a], _) = e.float_operands(op);
                either!(e, op, vsqrtss / vsqrtsd xmm0, Rx(a), Rx(a));
                e.finish_float(op, 0);
            },
            "fmadd" => fused!(vfmadd231ss / vfmadd231sd),
            "fmsub" => fused!(vfmsub231ss / vfmsub231sd),
            "fnmsub" => fused!(vfnmadd231ss / vfnmadd231sd),
            "fnmadd" => fused!(vfnmsub231ss / vfnmsub231sd),
            "fmin" => extreme!(vminss / vminsd, vorps),
            "fmax" => extreme!(vmaxss / vmaxsd, vandps),
            "fsgnj" | "fsgnjn" | "fsgnjx" => Self::inject_sign,
            "feq" | "flt" | "fle" => Self::compare_floats,
            "fcvt.w" | "fcvt.l" => Self::integer_of,
            "fcvt.s" | "fcvt.d" => Self::convert,
            "fcvt.s.w" | "fcvt.s.wu" | "fcvt.s.l" | "fcvt.s.lu" | "fcvt.d.w" | "fcvt.d.wu" | "fcvt.d.l"
            | "fcvt.d.lu" => Self::float_of,
            "fmv.x.w" | "fmv.x" => |e, op| {
                let (from, to) = (e.read_f(op.rs1, 0), e.registers.home(op.rd));
                emit!(e; vmovq Rq(to), Rx(from));
                if is_single(op) {
                    emit!(e; movsxd Rq(to), Rd(to));
                }
                e.write_x(op.rd, to);
            },
            "fmv.h.x" | "fmv.w.x" | "fmv.d.x" => |e, op| {
                let from = e.read_x(op.rs1, RAX);
                emit!(e; vmovq xmm0, Rq(from));
                e.box_f(op.rd, 0, [4, 8, 2, 2][(op.word >> 25 & 3) as usize]);
            },
            _ => return None,
        };
        Some(Box::new(inline))
    }
}
