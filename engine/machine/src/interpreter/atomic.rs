//! The instructions of the A extension.
//!
//! Cores take turns on one host thread, so each instruction is atomic and every ordering already holds.

use kscript_isa::opcode::Atomic;

use super::dispatch::threaded;
use super::exit::after_access;
use super::op::Threaded;
use super::{Exit, Op, Step};
use crate::arithmetic::lane::Lane;
use crate::base::{Access, Address, Fault};
use crate::hart::Core;
use crate::memory::Memory;

pub(super) fn handler(opcode: Atomic, bytes: u8) -> Threaded {
    if bytes == 4 { of_type::<i32>(opcode) } else { of_type::<i64>(opcode) }
}

/// `T` is a signed type, so both operands are sign-extended to 64 bits. That keeps their unsigned order too.
fn of_type<T: Lane>(opcode: Atomic) -> Threaded {
    macro_rules! amo {
        ($combine:expr) => {
            threaded(|core, memory, op| read_modify_write::<T>(core, memory, op, $combine))
        };
    }
    match opcode {
        Atomic::Lr => threaded(load_reserved::<T>),
        Atomic::Sc => threaded(store_conditional::<T>),
        Atomic::Amoadd => amo!(u64::wrapping_add),
        Atomic::Amoswap => amo!(|_, operand| operand),
        Atomic::Amoxor => amo!(|old, operand| old ^ operand),
        Atomic::Amoor => amo!(|old, operand| old | operand),
        Atomic::Amoand => amo!(|old, operand| old & operand),
        Atomic::Amomin => amo!(|old, operand| (old as i64).min(operand as i64) as u64),
        Atomic::Amomax => amo!(|old, operand| (old as i64).max(operand as i64) as u64),
        Atomic::Amominu => amo!(u64::min),
        Atomic::Amomaxu => amo!(u64::max),
    }
}

fn aligned_address<T>(core: &Core, op: &Op) -> Result<u64, Exit> {
    let address = core.data_address(core.x(op.rs1));
    let size = size_of::<T>() as u64;
    if address.is_multiple_of(size) {
        Ok(address)
    } else {
        Err(Exit::Fault(Box::new(Fault::MisalignedAtomic { address: Address(address), size })))
    }
}

fn load_reserved<T: Lane>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let address = aligned_address::<T>(core, op)?;
    core.set_x(op.rd, memory.load::<T>(address)?.extended());
    core.reservation = Some(address);
    after_access(memory)
}

fn store_conditional<T: Lane>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let address = aligned_address::<T>(core, op)?;
    let is_reserved = core.reservation == Some(address);
    if is_reserved {
        memory.store(address, T::truncated(core.x(op.rs2)))?;
    }
    core.reservation = None;
    core.set_x(op.rd, u64::from(!is_reserved));
    after_access(memory)
}

#[inline(always)]
fn read_modify_write<T: Lane>(
    core: &mut Core,
    memory: &mut Memory,
    op: &Op,
    combine: impl FnOnce(u64, u64) -> u64,
) -> Step {
    let address = aligned_address::<T>(core, op)?;
    // The specification reports any fault of an AMO as a store's, so the write is checked before the read.
    memory.check(Access::Write, address, size_of::<T>() as u64).map_err(Box::new)?;
    let old = memory.load::<T>(address)?.extended();
    let operand = T::truncated(core.x(op.rs2)).extended();
    memory.store(address, T::truncated(combine(old, operand)))?;
    core.set_x(op.rd, old);
    after_access(memory)
}
