//! The vector loads and stores.
//!
//! A contiguous access is checked once and copied in bulk or, under a mask, blended a chunk at a time.
//! Any other, and a contiguous one that would fault, goes element by element and leaves `vstart` at
//! the element that faulted.

use std::ops::Range;

use super::chunk::{CHUNK, Element, body_lanes, mask_bits};
use super::legal::Group;
use super::{Kernels, LANES, LaneKind};
use crate::Xlen;
use crate::hart::Core;
use crate::interpreter::lane::Lane;
use crate::interpreter::{Encoding, Flow, Form, Op, Operand, Step, Table, Width};
use crate::memory::Memory;

pub(super) fn declare(table: &mut Table, xlen: Xlen) {
    direction::<false>(table, xlen);
    direction::<true>(table, xlen);
}

fn direction<const STORE: bool>(table: &mut Table, xlen: Xlen) {
    let (v, opcode, flow) = if STORE { ("vs", 0x27, Flow::Store) } else { ("vl", 0x07, Flow::Load) };
    let mut row = |name: String, encoding, data, rs2, fields, kernels: Kernels| {
        let form = Form { fields, ..Form::new(data, Operand::X, rs2) };
        table.vector(name, encoding, form, flow, kernels, LaneKind::Unsigned);
    };
    let encoding = |eew: u8, mop, fields: u8| {
        let width = if eew == 0 { 0 } else { 4 + u32::from(eew) };
        Encoding::opcode(opcode).funct3(width).with(26, 3, mop).with(29, 3, u32::from(fields) - 1)
    };

    let contiguous = for_widths!([8 16 32 64] |core, memory, op| match core.host.0 {
        Some(simd) if op.masked && op.row.form.fields == 1 && core.v.vstart == 0 => {
            simd.run(core, memory, #[inline(always)] |core, memory| {
                blend::<U, STORE, { CHUNK / size_of::<U>() }>(core, memory, op)
            })
        }
        _ => contiguous::<U, STORE>(core, memory, op, core.v.vl),
    });
    let whole = for_widths!([8 16 32 64] |core, memory, op| {
        let lanes = (1 + (op.word >> 29) as usize) * core.v.vlenb / size_of::<U>();
        self::contiguous::<U, STORE>(core, memory, op, lanes)
    });
    let strided = for_widths!([8 16 32 64] |core, memory, op| {
        let stride = core.x(op.rs2);
        elements::<U, STORE>(core, memory, op, core.v.vstart..core.v.vl, |_, lane| stride.wrapping_mul(lane as u64))?;
        memory.finish()
    });
    let indexed = for_widths!([8 16 32 64] |core, memory, op| {
        let bits = 8 << (op.word >> 12 & 3);
        elements::<U, STORE>(core, memory, op, core.v.vstart..core.v.vl, |core, lane| core.v.get_sized(bits, op.rs2, lane))?;
        memory.finish()
    });
    let first_only = for_widths!([8 16 32 64] |core, memory, op| fault_only_first::<U>(core, memory, op));

    for eew in 0..4 {
        let (bits, data) = (8 << eew, Operand::Lanes(Width::Fixed(eew)));
        let at_eew = |kernels: Kernels| [kernels[usize::from(eew)]; 4];
        for fields in 1..=8 {
            let seg = if fields == 1 { String::new() } else { format!("seg{fields}") };
            let unit = encoding(eew, 0, fields);
            row(format!("{v}{seg}e{bits}.v"), unit.rs2(0), data, Operand::None, fields, at_eew(contiguous));
            row(format!("{v}s{seg}e{bits}.v"), encoding(eew, 2, fields), data, Operand::X, fields, at_eew(strided));
            if bits <= xlen.bits() {
                row(format!("{v}ux{seg}ei{bits}.v"), encoding(eew, 1, fields), LANES, data, fields, indexed);
                row(format!("{v}ox{seg}ei{bits}.v"), encoding(eew, 3, fields), LANES, data, fields, indexed);
            }
            if !STORE {
                row(format!("{v}{seg}e{bits}ff.v"), unit.rs2(0x10), data, Operand::None, fields, at_eew(first_only));
            }
            if fields.is_power_of_two() && (!STORE || eew == 0) {
                let name = if STORE { format!("vs{fields}r.v") } else { format!("vl{fields}re{bits}.v") };
                let data = Operand::Whole(fields, Width::Fixed(eew));
                row(name, unit.rs2(8).unmasked(), data, Operand::None, 1, at_eew(whole));
            }
        }
    }
    let mask =
        for_widths!([8] | core, memory, op | self::contiguous::<U, STORE>(core, memory, op, core.v.vl.div_ceil(8)));
    row(format!("{v}m.v"), encoding(0, 0, 1).rs2(0x0b).unmasked(), Operand::Mask, Operand::None, 1, [mask[0]; 4]);
}

#[inline(always)]
fn contiguous<T: Lane, const STORE: bool>(core: &mut Core, memory: &mut Memory, op: &Op, lanes: usize) -> Step {
    let fields = op.row.form.fields;
    if !op.masked && fields == 1 && core.v.vstart == 0 {
        let (address, at) = (core.x_unsigned(op.rs1), core.v.offset(op.rd));
        let bytes = &mut core.v.bytes[at..][..lanes * size_of::<T>()];
        if (if STORE { memory.write(address, bytes) } else { memory.read(address, bytes) }).is_ok() {
            return memory.finish();
        }
    }
    let stride = usize::from(fields) * size_of::<T>();
    elements::<T, STORE>(core, memory, op, core.v.vstart..lanes, |_, lane| (lane * stride) as u64)?;
    memory.finish()
}

/// A masked contiguous access, `N` lanes at a time. Any byte of a cached page may be touched unseen,
/// so there the inactive lanes are read too, and a store writes them back as they were.
#[inline(always)]
fn blend<T: Lane, const STORE: bool, const N: usize>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let (base, at, vl) = (core.x(op.rs1), core.v.offset(op.rd), core.v.vl);
    for lane in (0..vl).step_by(N) {
        let address = core.xlen.unsigned(base.wrapping_add((lane * size_of::<T>()) as u64));
        let active = body_lanes::<N>(lane, vl) & mask_bits(&core.v.bytes, lane);
        let registers = &mut *core.v.bytes;
        let done = if STORE {
            memory.cached_mut(address, CHUNK).map(|to| T::store(to, 0, 0, T::load::<N>(registers, at, lane), active))
        } else {
            memory
                .cached_bytes(address, CHUNK)
                .map(|from| T::store(registers, at, lane, T::load::<N>(from, 0, 0), active))
        };
        if done.is_none() {
            elements::<T, STORE>(core, memory, op, lane..vl.min(lane + N), |_, lane| (lane * size_of::<T>()) as u64)?;
        }
    }
    memory.finish()
}

/// `offset` gives a lane's distance from the base address.
#[inline(never)]
fn elements<T: Lane, const STORE: bool>(
    core: &mut Core,
    memory: &mut Memory,
    op: &Op,
    lanes: Range<usize>,
    offset: impl Fn(&Core, usize) -> u64,
) -> Step {
    let (base, fields) = (core.x(op.rs1), op.row.form.fields);
    let registers = Group::result(op, core.v.vtype).map_or(1, Group::registers);
    for lane in lanes {
        if !core.v.is_active(op.masked, lane) {
            continue;
        }
        let start = base.wrapping_add(offset(core, lane));
        for field in 0..fields {
            let address = core.xlen.unsigned(start.wrapping_add(u64::from(field) * size_of::<T>() as u64));
            let register = op.rd + field * registers;
            let done = if STORE {
                memory.store::<T>(address, core.v.get(register, lane))
            } else {
                memory.load::<T>(address).map(|value| core.v.set(register, lane, value))
            };
            done.inspect_err(|_| core.v.vstart = lane)?;
        }
    }
    Ok(())
}

/// A fault past lane 0 shortens `vl` instead.
fn fault_only_first<T: Lane>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let vstart = core.v.vstart;
    match contiguous::<T, false>(core, memory, op, core.v.vl) {
        Err(crate::interpreter::Exit::Fault(_)) if core.v.vstart > 0 => {
            core.v.vl = std::mem::replace(&mut core.v.vstart, vstart);
            memory.finish()
        }
        other => other,
    }
}
