//! Scalar loads and stores. One that misses the cache of pages leaves its block, so that the usual
//! path needs no stack frame.

use super::{Exit, Op, Step};
use crate::hart::Core;
use crate::interpreter::lane::Lane;
use crate::memory::Memory;
use crate::{Fault, Xlen};

#[inline(always)]
fn address(xlen: Xlen, core: &Core, op: &Op) -> u64 {
    xlen.unsigned(core.x(op.rs1).wrapping_add(op.immediate()))
}

#[inline(always)]
fn leave(memory: &Memory, op: &Op, done: Result<(), Box<Fault>>) -> Exit {
    match done {
        Err(fault) => Exit::Fault(fault),
        Ok(()) if memory.needs_attention => Exit::Attention,
        Ok(()) => Exit::Jump(op.next_pc()),
    }
}

#[inline(always)]
pub(super) fn load<T: Lane>(
    xlen: Xlen,
    core: &mut Core,
    memory: &mut Memory,
    op: &Op,
    set: impl FnOnce(&mut Core, u8, T),
) -> Step {
    let address = address(xlen, core, op);
    match memory.load_cached(address) {
        Some(value) => set(core, op.rd, value),
        None => {
            std::hint::cold_path();
            let done = memory.load(address).map(|value| set(core, op.rd, value));
            return Err(leave(memory, op, done));
        }
    }
    Ok(())
}

#[inline(always)]
pub(super) fn store<T: Lane>(xlen: Xlen, core: &Core, memory: &mut Memory, op: &Op, value: T) -> Step {
    let address = address(xlen, core, op);
    if memory.store_cached(address, value) {
        return Ok(());
    }
    std::hint::cold_path();
    let done = memory.store(address, value);
    Err(leave(memory, op, done))
}
