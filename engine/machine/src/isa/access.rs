//! Scalar loads and stores. One that misses the cache of pages leaves its block, so that the usual
//! path needs no stack frame.

use super::{Exit, Op, Step};
use crate::core::Core;
use crate::lane::Lane;
use crate::memory::Memory;
use crate::{Fault, Xlen};

#[inline(always)]
fn address(xlen: Xlen, core: &Core, op: &Op) -> u64 {
    xlen.unsigned(core.x(op.rs1).wrapping_add(op.immediate()))
}

#[cold]
#[inline(never)]
fn slowly(memory: &mut Memory, op: &Op, access: impl FnOnce(&mut Memory) -> Result<(), Box<Fault>>) -> Exit {
    match access(memory) {
        Err(fault) => Exit::Fault(fault),
        Ok(()) if memory.needs_attention => Exit::Attention,
        Ok(()) => Exit::Jump(op.next_pc()),
    }
}

#[inline(always)]
pub(super) fn load<T: Lane>(xlen: Xlen, core: &mut Core, memory: &mut Memory, op: &Op, set: impl FnOnce(&mut Core, T)) -> Step {
    let address = address(xlen, core, op);
    match memory.load_cached(address) {
        Some(value) => set(core, value),
        None => return Err(slowly(memory, op, move |memory| memory.load(address).map(|value| set(core, value)))),
    }
    Ok(())
}

#[inline(always)]
pub(super) fn store<T: Lane>(xlen: Xlen, core: &Core, memory: &mut Memory, op: &Op, value: T) -> Step {
    let address = address(xlen, core, op);
    if memory.store_cached(address, value) { Ok(()) } else { Err(slowly(memory, op, move |memory| memory.store(address, value))) }
}
