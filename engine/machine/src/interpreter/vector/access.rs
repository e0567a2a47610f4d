//! The vector loads and stores.
//!
//! A contiguous access is checked once and copied in bulk. Under a mask, it is blended a chunk at a time. Any other
//! access, and a contiguous one that would fault, goes element by element and leaves `vstart` at the element that
//! faulted. The constant `STORE` gives the direction, so that loads and stores share their code.

use std::ops::Range;

use kscript_isa::opcode::Addressing;
use kscript_isa::{Operand, Width};

use super::groups::Group;
use super::kernel::{Kernels, for_widths};
use super::lanewise::loops::{CHUNK, Element, body_lanes, mask_bits};
use crate::arithmetic::lane::Lane;
use crate::hart::Core;
use crate::interpreter::exit::after_access;
use crate::interpreter::{Exit, Op, Step};
use crate::memory::Memory;

/// `data` is the operand that is loaded or stored.
pub(super) fn kernels<const STORE: bool>(addressing: Addressing, data: Operand) -> Kernels {
    let by_element_width = match addressing {
        Addressing::UnitStride => for_widths!([8 16 32 64], |core, memory, op| {
            unit_stride::<U, STORE, { CHUNK / size_of::<U>() }>(core, memory, op)
        }),
        Addressing::FaultOnlyFirst => for_widths!([8 16 32 64], fault_only_first::<U>),
        Addressing::Strided => for_widths!([8 16 32 64], strided::<U, STORE>),
        Addressing::IndexedUnordered | Addressing::IndexedOrdered => for_widths!([8 16 32 64], indexed::<U, STORE>),
        Addressing::WholeRegisters => for_widths!([8 16 32 64], whole_registers::<U, STORE>),
        Addressing::Mask => {
            for_widths!([8 16 32 64], |core, memory, op| contiguous::<u8, STORE>(core, memory, op, core.v.vl().div_ceil(8)))
        }
    };
    match data {
        // The instruction names its own element width, so it has the same kernel at every SEW.
        Operand::Lanes(Width::Fixed(size)) | Operand::Whole(_, Width::Fixed(size)) => {
            [by_element_width[usize::from(size)]; 4]
        }
        _ => by_element_width,
    }
}

/// `N` is the number of lanes in a chunk.
#[inline(always)]
fn unit_stride<T: Lane, const STORE: bool, const N: usize>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    match core.host.0 {
        Some(simd) if op.masked && op.row.form.fields == 1 && core.v.vstart == 0 => simd.run(
            core,
            memory,
            #[inline(always)]
            |core, memory| blend::<T, STORE, N>(core, memory, op),
        ),
        _ => contiguous::<T, STORE>(core, memory, op, core.v.vl()),
    }
}

fn whole_registers<T: Lane, const STORE: bool>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    // The top three bits hold one less than the number of registers.
    let registers = 1 + (op.word >> 29) as usize;
    contiguous::<T, STORE>(core, memory, op, registers * core.v.vlenb() / size_of::<T>())
}

fn strided<T: Lane, const STORE: bool>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let stride = core.x(op.rs2);
    elements::<T, STORE>(core, memory, op, core.v.vstart..core.v.vl(), |_, lane| stride.wrapping_mul(lane as u64))?;
    after_access(memory)
}

fn indexed<T: Lane, const STORE: bool>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    // The instruction's width field gives the size of an index, and SEW that of an element.
    let index_bits = 8 << (op.word >> 12 & 3);
    let offset = |core: &Core, lane| core.v.get_sized(index_bits, op.rs2, lane);
    elements::<T, STORE>(core, memory, op, core.v.vstart..core.v.vl(), offset)?;
    after_access(memory)
}

/// Moves the first `lanes` elements, which lie next to each other in memory.
#[inline(always)]
fn contiguous<T: Lane, const STORE: bool>(core: &mut Core, memory: &mut Memory, op: &Op, lanes: usize) -> Step {
    let fields = op.row.form.fields;
    if !op.masked && fields == 1 && core.v.vstart == 0 {
        let address = core.data_address(core.x(op.rs1));
        let start = core.v.offset(op.rd);
        let bytes = &mut core.v.bytes[start..][..lanes * size_of::<T>()];
        let outcome = if STORE { memory.write(address, bytes) } else { memory.read(address, bytes) };
        if outcome.is_ok() {
            return after_access(memory);
        }
    }
    let stride = usize::from(fields) * size_of::<T>();
    elements::<T, STORE>(core, memory, op, core.v.vstart..lanes, |_, lane| (lane * stride) as u64)?;
    after_access(memory)
}

/// Does a masked contiguous access, `N` lanes at a time.
///
/// A page that is in the TLB has no watchpoint, so nothing can tell which of its bytes are touched. There the inactive
/// lanes are read too, and a store writes them back as they were.
#[inline(always)]
fn blend<T: Lane, const STORE: bool, const N: usize>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let base = core.x(op.rs1);
    let at = core.v.offset(op.rd);
    let vl = core.v.vl();
    for lane in (0..vl).step_by(N) {
        let address = core.data_address(base.wrapping_add((lane * size_of::<T>()) as u64));
        let active = body_lanes::<N>(lane, vl) & mask_bits(&core.v.bytes, lane);
        let registers = &mut *core.v.bytes;
        let done = if STORE {
            memory
                .cached_bytes_mut(address, CHUNK)
                .map(|to| T::store(to, 0, 0, T::load::<N>(registers, at, lane), active))
        } else {
            memory
                .cached_bytes(address, CHUNK)
                .map(|from| T::store(registers, at, lane, T::load::<N>(from, 0, 0), active))
        };
        if done.is_none() {
            elements::<T, STORE>(core, memory, op, lane..vl.min(lane + N), |_, lane| (lane * size_of::<T>()) as u64)?;
        }
    }
    after_access(memory)
}

/// Moves the active elements among `lanes` one by one. `offset` gives a lane's distance from the base address.
#[inline(never)]
fn elements<T: Lane, const STORE: bool>(
    core: &mut Core,
    memory: &mut Memory,
    op: &Op,
    lanes: Range<usize>,
    offset: impl Fn(&Core, usize) -> u64,
) -> Step {
    let (base, fields) = (core.x(op.rs1), op.row.form.fields);
    let registers = Group::result(op, core.v.vtype()).map_or(1, Group::registers);
    for lane in lanes {
        if !core.v.is_active(op.masked, lane) {
            continue;
        }
        let start = base.wrapping_add(offset(core, lane));
        for field in 0..fields {
            let address = core.data_address(start.wrapping_add(u64::from(field) * size_of::<T>() as u64));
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

/// Does a unit-stride load in which a fault at any lane but the first shortens `vl` to that lane instead.
fn fault_only_first<T: Lane>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let vstart = core.v.vstart;
    match contiguous::<T, false>(core, memory, op, core.v.vl()) {
        Err(Exit::Fault(_)) if core.v.vstart > 0 => {
            core.v.shorten(core.v.vstart);
            core.v.vstart = vstart;
            after_access(memory)
        }
        other => other,
    }
}
