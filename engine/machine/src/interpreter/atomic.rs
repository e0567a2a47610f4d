//! The instructions of A, Zabha and Zacas.
//!
//! Cores take turns on one host thread, so each instruction is atomic and every ordering already holds.

use kscript_isa::opcode::Atomic;
use kscript_isa::{Extension, Xlen};

use super::dispatch::threaded;
use super::exit::after_access;
use super::op::Threaded;
use super::{Exit, Op, Step};
use crate::arithmetic::lane::Lane;
use crate::base::{Access, Address, Fault};
use crate::hart::{Core, DISCARD};
use crate::memory::Memory;

/// With Zama16b, an AMO may be misaligned within an aligned block of this many bytes.
const GRANULE: u64 = 16;

pub(super) fn handler(opcode: Atomic, bytes: u8, xlen: Xlen) -> Threaded {
    match (bytes, xlen) {
        (1, _) => of_type::<i8>(opcode),
        (2, _) => of_type::<i16>(opcode),
        (4, _) => of_type::<i32>(opcode),
        (8, Xlen::Rv64) => of_type::<i64>(opcode),
        // Only `amocas` is wider than a register.
        (_, Xlen::Rv32) => threaded(compare_and_swap::<i32, 2>),
        (_, Xlen::Rv64) => threaded(compare_and_swap::<i64, 2>),
    }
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
        Atomic::Amocas => threaded(compare_and_swap::<T, 1>),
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

/// Gives the address of an AMO on a `T`, once it is known that the access will succeed.
#[inline(always)]
fn amo_address<T>(core: &Core, memory: &Memory, op: &Op) -> Result<u64, Exit> {
    let size = size_of::<T>() as u64;
    let address = aligned_address::<T>(core, op).or_else(|misaligned| {
        let address = core.data_address(core.x(op.rs1));
        let is_allowed = core.features.extensions.has(Extension::Zama16b) && address % GRANULE + size <= GRANULE;
        if is_allowed { Ok(address) } else { Err(misaligned) }
    })?;
    // The specification reports any fault of an AMO as a store's, so the write is checked before the read.
    memory.check(Access::Write, address, size).map_err(Box::new)?;
    Ok(address)
}

/// Does an `amocas` whose operands each fill `N` registers. A pair that starts at `x0` is zero, and takes no result.
fn compare_and_swap<T: Lane, const N: usize>(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let address = amo_address::<[T; N]>(core, memory, op)?;
    let operand = |first: u8| -> [T; N] {
        std::array::from_fn(|part| {
            T::truncated(if matches!(first, 0 | DISCARD) { 0 } else { core.x(first + part as u8) })
        })
    };
    let mut old = [T::default(); N];
    memory.read(address, bytemuck::cast_slice_mut(&mut old[..]))?;
    if old == operand(op.rd) {
        memory.write(address, bytemuck::cast_slice(&operand(op.rs2)[..]))?;
    }
    if op.rd != DISCARD {
        (op.rd..).zip(old).for_each(|(register, part)| core.set_x(register, part.extended()));
    }
    after_access(memory)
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
    let address = amo_address::<T>(core, memory, op)?;
    let old = memory.load::<T>(address)?.extended();
    let operand = T::truncated(core.x(op.rs2)).extended();
    memory.store(address, T::truncated(combine(old, operand)))?;
    core.set_x(op.rd, old);
    after_access(memory)
}
