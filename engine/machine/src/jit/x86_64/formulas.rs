//! The lane-wise vector rows that the host has instructions for.

use std::rc::Rc;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::Emitter;
use super::lanes::{A, B, Chunk, D, Formula, Opcode, T, U};

type Plain = fn(&mut Emitter, Chunk, DynamicLabel);

/// A formula for the widths that are listed, and `None` for others.
macro_rules! rule {
    ($bytes:ident, [$($width:literal $name:ident)*] $operands:tt) => {
        [$($width),*].contains(&$bytes).then_some((|e, c, _| by_width!(e, c, c.bytes, [$($width $name)*] $operands)) as Plain)
    };
}

fn then(first: Option<Plain>, second: Option<Plain>) -> Option<Formula> {
    let (first, second) = first.zip(second)?;
    Some(Rc::new(move |e, c, doubt| (first(e, c, doubt), second(e, c, doubt)).1))
}

fn only(formula: Option<Plain>) -> Option<Formula> {
    then(formula, Some(|_, _, _| ()))
}

fn sign(e: &mut Emitter, c: Chunk) -> DynamicLabel {
    e.constant(c.bytes, |_| 1 << (8 * c.bytes - 1))
}

fn negate(e: &mut Emitter, c: Chunk, _: DynamicLabel) {
    v!(e, c, vpcmpeqd T, T, T);
    v!(e, c, vpxor A, A, T);
}

/// Shifts `A` by `B`, rounds halves up, and saturates to half the width. The handler has the other modes, and sets `vxsat`.
fn clip<const SIGNED: bool>(e: &mut Emitter, c: Chunk, doubt: DynamicLabel) {
    let (half, one) = (4 * c.bytes as u32 - u32::from(SIGNED), e.constant(c.bytes, |_| 1));
    let (highest, lowest) = (e.constant(c.bytes, |_| (1 << half) - 1), e.constant(c.bytes, |_| u64::MAX << half));
    emit!(e; cmp BYTE [rbx + field!(v.vxrm)], 0; jne =>doubt);
    by_width!(e, c, c.bytes, [2 vpaddw 4 vpaddd] (T, A, A));
    for lanes in [A, T] {
        match (c.bytes, SIGNED) {
            (2, true) => emit!(e; vpsraw Ry(lanes), Ry(lanes), Rx(B)),
            (2, false) => emit!(e; vpsrlw Ry(lanes), Ry(lanes), Rx(B)),
            (_, true) => v!(e, c, vpsravd lanes, lanes, B),
            (_, false) => v!(e, c, vpsrlvd lanes, lanes, B),
        }
    }
    v!(e, c, vpand T, T; [=>one]);
    by_width!(e, c, c.bytes, [2 vpaddw 4 vpaddd] (T, A, T));
    if SIGNED {
        by_width!(e, c, c.bytes, [2 vpminsw 4 vpminsd] (A, T; [=>highest]));
        by_width!(e, c, c.bytes, [2 vpmaxsw 4 vpmaxsd] (A, A; [=>lowest]));
    } else {
        by_width!(e, c, c.bytes, [2 vpminuw 4 vpminud] (A, T; [=>highest]));
    }
    emit!(e; cmp BYTE [rbx + field!(v.vxsat)], 0; jne >noted);
    v!(e, c, vpxor T, T, A);
    v!(e, c, vptest T, T);
    emit!(e; jnz =>doubt; noted:);
}

/// `is_scalar` says that every lane of `B` is the same. A widening row computes on extended lanes.
pub(super) fn integer(name: &str, bytes: usize, is_scalar: bool) -> Option<Formula> {
    let add = rule!(bytes, [1 vpaddb 2 vpaddw 4 vpaddd 8 vpaddq] (A, A, B));
    let product = rule!(bytes, [2 vpmullw 4 vpmulld] (A, A, B));
    let old_product = rule!(bytes, [2 vpmullw 4 vpmulld] (B, B, D));
    let subtract = rule!(bytes, [1 vpsubb 2 vpsubw 4 vpsubd 8 vpsubq] (A, A, B));
    let equal = rule!(bytes, [1 vpcmpeqb 2 vpcmpeqw 4 vpcmpeqd 8 vpcmpeqq] (A, A, B));
    let greater = rule!(bytes, [1 vpcmpgtb 2 vpcmpgtw 4 vpcmpgtd 8 vpcmpgtq] (A, A, B));
    let less = rule!(bytes, [1 vpcmpgtb 2 vpcmpgtw 4 vpcmpgtd 8 vpcmpgtq] (A, B, A));
    // The host shifts 16-bit lanes only by one amount for all, in the lowest 64 bits.
    let amount = (bytes > 2 || is_scalar).then_some(
        (|e, c, _| {
            let mask = e.constant(c.bytes, |lane| if c.bytes == 2 && lane > 0 { 0 } else { 8 * c.bytes as u64 - 1 });
            v!(e, c, vpand B, B; [=>mask]);
        }) as Plain,
    );
    macro_rules! shift {
        ($all:ident, $($each:tt)*) => {
            then(amount, if bytes == 2 { Some(|e, _, _| emit!(e; $all Ry(A), Ry(A), Rx(B))) } else { rule!(bytes, [$($each)*] (A, A, B)) })
        };
    }
    match name {
        "vadd" | "vwadd" | "vwaddu" => only(add),
        "vsub" | "vwsub" | "vwsubu" => only(subtract),
        "vrsub" => only(rule!(bytes, [1 vpsubb 2 vpsubw 4 vpsubd 8 vpsubq] (A, B, A))),
        "vand" => only(Some(|e, c, _| v!(e, c, vpand A, A, B))),
        "vor" => only(Some(|e, c, _| v!(e, c, vpor A, A, B))),
        "vxor" => only(Some(|e, c, _| v!(e, c, vpxor A, A, B))),
        "vmin" => only(rule!(bytes, [1 vpminsb 2 vpminsw 4 vpminsd] (A, A, B))),
        "vmax" => only(rule!(bytes, [1 vpmaxsb 2 vpmaxsw 4 vpmaxsd] (A, A, B))),
        "vminu" => only(rule!(bytes, [1 vpminub 2 vpminuw 4 vpminud] (A, A, B))),
        "vmaxu" => only(rule!(bytes, [1 vpmaxub 2 vpmaxuw 4 vpmaxud] (A, A, B))),
        "vmul" | "vwmul" | "vwmulu" | "vwmulsu" => only(product),
        "vmacc" | "vwmacc" | "vwmaccu" | "vwmaccsu" | "vwmaccus" => {
            then(product, rule!(bytes, [2 vpaddw 4 vpaddd] (A, D, A)))
        }
        "vnmsac" => then(product, rule!(bytes, [2 vpsubw 4 vpsubd] (A, D, A))),
        "vmadd" => then(old_product, add),
        "vnmsub" => then(old_product, subtract),
        "vsll" => shift!(vpsllw, 4 vpsllvd 8 vpsllvq),
        "vsrl" | "vnsrl" => shift!(vpsrlw, 4 vpsrlvd 8 vpsrlvq),
        "vsra" | "vnsra" => shift!(vpsraw, 4 vpsravd),
        "vnclip" | "vnclipu" if bytes == 2 && is_scalar || bytes == 4 => {
            then(amount, Some(if name == "vnclip" { clip::<true> } else { clip::<false> }))
        }
        "vzext" | "vsext" => only(Some(|_, _, _| ())),
        "vmv.v" | "vfmv.v" => only(Some(|e, c, _| v!(e, c, vmovdqa A, B))),
        "vmerge" | "vfmerge" => only(Some(|e, c, _| {
            e.mask_bits();
            e.expand_bits(T, c);
            v!(e, c, vpblendvb A, A, B, T);
        })),
        "vmseq" => only(equal),
        "vmsne" => then(equal, Some(negate)),
        "vmsgt" => only(greater),
        "vmsle" => then(greater, Some(negate)),
        "vmslt" => only(less),
        "vmsgtu" | "vmsleu" | "vmsltu" => {
            let signed = integer(&name[..5], bytes, is_scalar)?;
            Some(Rc::new(move |e, c, doubt| {
                let sign = sign(e, c);
                v!(e, c, vpxor A, A; [=>sign]);
                v!(e, c, vpxor B, B; [=>sign]);
                signed(e, c, doubt);
            }))
        }
        "vfsgnj" | "vfsgnjn" | "vfsgnjx" => {
            let kind = name.as_bytes().get(6).copied();
            Some(Rc::new(move |e, c, _| {
                let sign = sign(e, c);
                if kind != Some(b'x') {
                    v!(e, c, vpxor B, B, A);
                }
                if kind == Some(b'n') {
                    v!(e, c, vpandn B, B; [=>sign])
                } else {
                    v!(e, c, vpand B, B; [=>sign])
                }
                v!(e, c, vpxor A, A, B);
            }))
        }
        _ => None,
    }
}

/// The host's predicates that are quiet, and that signal for any NaN.
const EQUAL: u8 = 0;
pub(super) const UNORDERED: u8 = 3;
const UNEQUAL: u8 = 4;
const LESS: u8 = 1;
const AT_MOST: u8 = 2;

/// `vcmpps` or `vcmppd`.
pub(super) fn compare(e: &mut Emitter, c: Chunk, registers: [u8; 3], predicate: u8) {
    e.encode(c, Opcode { map: 1, code: 0xc2, has_prefix: c.bytes == 8, is_wide: false }, registers);
    e.code.push(predicate);
}

fn doubt_any(e: &mut Emitter, c: Chunk, doubt: DynamicLabel) {
    v!(e, c, vtestps T, T);
    emit!(e; jnz =>doubt);
}

/// The host gives the lowest integer for what does not fit.
fn doubt_lowest(e: &mut Emitter, c: Chunk, doubt: DynamicLabel) {
    let lowest = sign(e, c);
    v!(e, c, vpcmpeqd T, A; [=>lowest]);
    doubt_any(e, c, doubt);
}

/// The rows whose result the host gets right unless it is a NaN.
pub(super) fn arithmetic(name: &str, bytes: usize) -> Option<Formula> {
    macro_rules! simple {
        ($single:ident $double:ident $operands:tt) => { only(rule!(bytes, [4 $single 8 $double] $operands)) };
    }
    // The codes of `vfmadd213`, which multiplies `A`, and of `vfmadd231`, which adds it. Those of `vfmsub`, `vfnmadd` and `vfnmsub` follow.
    let (multiplies, adds) = (0xa8, 0xb8);
    let fused = |code| {
        let formula = move |e: &mut Emitter, c: Chunk, _| {
            e.encode(c, Opcode { map: 2, code, has_prefix: true, is_wide: c.bytes == 8 }, [A, B, D]);
        };
        (bytes >= 4).then(|| Rc::new(formula) as Formula)
    };
    match name {
        "vfadd" => simple!(vaddps vaddpd (A, A, B)),
        "vfsub" => simple!(vsubps vsubpd (A, A, B)),
        "vfrsub" => simple!(vsubps vsubpd (A, B, A)),
        "vfmul" => simple!(vmulps vmulpd (A, A, B)),
        "vfdiv" => simple!(vdivps vdivpd (A, A, B)),
        "vfrdiv" => simple!(vdivps vdivpd (A, B, A)),
        "vfsqrt" => simple!(vsqrtps vsqrtpd (A, A)),
        "vfmacc" => fused(multiplies),
        "vfmsac" => fused(multiplies + 2),
        "vfnmsac" => fused(multiplies + 4),
        "vfnmacc" => fused(multiplies + 6),
        "vfmadd" => fused(adds),
        "vfmsub" => fused(adds + 2),
        "vfnmsub" => fused(adds + 4),
        "vfnmadd" => fused(adds + 6),
        _ => None,
    }
}

pub(super) fn float(name: &str, bytes: usize) -> Option<Formula> {
    let comparison = |sources: [u8; 2], predicate| {
        (bytes >= 4).then(|| {
            Rc::new(move |e: &mut Emitter, c, _| compare(e, c, [A, sources[0], sources[1]], predicate)) as Formula
        })
    };
    // Equal numbers differ at most in the sign of a zero, and the host then gives the second.
    macro_rules! extreme {
        ($single:ident $double:ident $signs:ident) => {
            only((bytes >= 4).then_some(|e, c, doubt| {
                compare(e, c, [T, A, B], UNORDERED);
                doubt_any(e, c, doubt);
                by_width!(e, c, c.bytes, [4 $single 8 $double] (U, A, B));
                by_width!(e, c, c.bytes, [4 $single 8 $double] (A, B, A));
                v!(e, c, $signs A, A, U);
            }))
        };
    }
    match name {
        "vfmin" => extreme!(vminps vminpd vorps),
        "vfmax" => extreme!(vmaxps vmaxpd vandps),
        "vmfeq" => comparison([A, B], EQUAL),
        "vmfne" => comparison([A, B], UNEQUAL),
        "vmflt" => comparison([A, B], LESS),
        "vmfle" => comparison([A, B], AT_MOST),
        "vmfgt" => comparison([B, A], LESS),
        "vmfge" => comparison([B, A], AT_MOST),
        "vfcvt.f.x" => only(rule!(bytes, [4 vcvtdq2ps] (A, A))),
        "vfcvt.x.f" => then(rule!(bytes, [4 vcvtps2dq] (A, A)), Some(doubt_lowest)),
        "vfcvt.rtz.x.f" => then(rule!(bytes, [4 vcvttps2dq] (A, A)), Some(doubt_lowest)),
        _ => None,
    }
}
