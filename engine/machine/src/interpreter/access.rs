//! The scalar loads and stores.
//!
//! An access that misses the TLB ends its block, even when it succeeds. The usual path then makes no call that
//! returns, and so needs no stack frame on the host.
//! A pointer with a tag never hits the TLB, so only a miss removes it.

use kscript_isa::opcode::{Load, Store};

use super::dispatch::threaded;
use super::exit::after_access;
use super::integer::xlen;
use super::op::Threaded;
use super::{Exit, Op, Step};
use crate::arithmetic::float::Float;
use crate::arithmetic::lane::Lane;
use crate::base::Fault;
use crate::hart::Core;
use crate::memory::Memory;

pub(super) fn load<const XLEN: u32>(opcode: Load) -> Threaded {
    match opcode {
        Load::Lb => load_integer::<XLEN, i8>(),
        Load::Lh => load_integer::<XLEN, i16>(),
        Load::Lw => load_integer::<XLEN, i32>(),
        Load::Ld => load_integer::<XLEN, i64>(),
        Load::Lbu => load_integer::<XLEN, u8>(),
        Load::Lhu => load_integer::<XLEN, u16>(),
        Load::Lwu => load_integer::<XLEN, u32>(),
        Load::Flh => load_float::<XLEN, u16>(),
        Load::Flw => load_float::<XLEN, u32>(),
        Load::Fld => load_float::<XLEN, u64>(),
    }
}

pub(super) fn store<const XLEN: u32>(opcode: Store) -> Threaded {
    match opcode {
        Store::Sb => store_integer::<XLEN, u8>(),
        Store::Sh => store_integer::<XLEN, u16>(),
        Store::Sw => store_integer::<XLEN, u32>(),
        Store::Sd => store_integer::<XLEN, u64>(),
        Store::Fsh => store_float::<XLEN, u16>(),
        Store::Fsw => store_float::<XLEN, u32>(),
        Store::Fsd => store_float::<XLEN, u64>(),
        Store::CboZero => threaded(zero_cache_block),
    }
}

fn load_integer<const XLEN: u32, T: Lane>() -> Threaded {
    threaded(|core, memory, op| {
        read::<XLEN, T>(core, memory, op, |core, rd, value| core.set_x_as(xlen::<XLEN>(), rd, value.extended()))
    })
}

fn load_float<const XLEN: u32, F: Float>() -> Threaded {
    threaded(|core, memory, op| read::<XLEN, F>(core, memory, op, Core::set_float))
}

fn store_integer<const XLEN: u32, T: Lane>() -> Threaded {
    threaded(|core, memory, op| write::<XLEN, T>(core, memory, op, T::truncated(core.x(op.rs2))))
}

/// A float is stored as the register's low bits, whether or not it is NaN-boxed.
fn store_float<const XLEN: u32, F: Float>() -> Threaded {
    threaded(|core, memory, op| write::<XLEN, F>(core, memory, op, F::truncated(core.f[usize::from(op.rs2) % 32])))
}

fn zero_cache_block(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    const ZEROS: [u8; u8::MAX as usize] = [0; _];
    let start = core.data_address(op.row.address(core.x(op.rs1), 0));
    memory.write(start, &ZEROS[..op.row.form.bytes.into()])?;
    after_access(memory)
}

#[inline(always)]
fn address<const XLEN: u32>(core: &Core, op: &Op) -> u64 {
    xlen::<XLEN>().unsigned(core.x(op.rs1).wrapping_add(op.immediate()))
}

/// Loads a value, and gives it to `set` with the number of the destination register.
#[inline(always)]
fn read<const XLEN: u32, T: Lane>(
    core: &mut Core,
    memory: &mut Memory,
    op: &Op,
    set: impl FnOnce(&mut Core, u8, T),
) -> Step {
    let address = address::<XLEN>(core, op);
    if let Some(value) = memory.load_cached(address) {
        set(core, op.rd, value);
        return Ok(());
    }
    std::hint::cold_path();
    let outcome = memory.load(core.data_address(address)).map(|value| set(core, op.rd, value));
    Err(end_block(memory, op, outcome))
}

#[inline(always)]
fn write<const XLEN: u32, T: Lane>(core: &Core, memory: &mut Memory, op: &Op, value: T) -> Step {
    let address = address::<XLEN>(core, op);
    if memory.store_cached(address, value) {
        return Ok(());
    }
    std::hint::cold_path();
    let outcome = memory.store(core.data_address(address), value);
    Err(end_block(memory, op, outcome))
}

#[inline(always)]
fn end_block(memory: &Memory, op: &Op, outcome: Result<(), Box<Fault>>) -> Exit {
    match outcome {
        Err(fault) => Exit::Fault(fault),
        Ok(()) if memory.needs_attention() => Exit::Attention,
        Ok(()) => Exit::Jump(op.next_pc()),
    }
}
