//! The fences and their relatives, the calls to the execution environment, and the instructions that access CSRs.

use kscript_isa::opcode::{Csr, Fence, System};

use super::dispatch::threaded;
use super::op::Threaded;
use super::{Exit, Op, Step};
use crate::base::Access;
use crate::hart::Core;
use crate::memory::Memory;

/// The CSR of the entropy source.
const SEED: u16 = 0x015;

pub(super) fn fence(opcode: Fence) -> Threaded {
    match opcode {
        // Memory is sequentially consistent, and a store to code takes effect at once.
        Fence::Fence | Fence::FenceI => threaded(|_, _, _| Ok(())),
        // The specification lets a wait end at any time, so it ends at once and the program's loop tries again.
        Fence::WrsNto | Fence::WrsSto => threaded(|_, _, _| Ok(())),
        Fence::CboClean | Fence::CboFlush | Fence::CboInval => threaded(manage_cache_block),
    }
}

/// The device has no caches, so only the address is checked. It must allow a load or a store, and a fault is a store's.
fn manage_cache_block(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let address = core.data_address(core.x(op.rs1));
    let allowed = memory.check(Access::Read, address, 1).or_else(|_| memory.check(Access::Write, address, 1));
    allowed.map_err(|fault| Exit::Fault(Box::new(fault)))
}

pub(super) fn environment(opcode: System) -> Threaded {
    match opcode {
        System::Ecall | System::Ebreak | System::Mret | System::Wfi => threaded(|_, _, _| Err(Exit::Call)),
    }
}

pub(super) fn csr(opcode: Csr) -> Threaded {
    match opcode {
        Csr::Csrrw => threaded(|core, _, op| access_csr(core, op, Update::Write, core.x(op.rs1))),
        Csr::Csrrs => threaded(|core, _, op| access_csr(core, op, Update::Set, core.x(op.rs1))),
        Csr::Csrrc => threaded(|core, _, op| access_csr(core, op, Update::Clear, core.x(op.rs1))),
        Csr::Csrrwi => threaded(|core, _, op| access_csr(core, op, Update::Write, op.immediate())),
        Csr::Csrrsi => threaded(|core, _, op| access_csr(core, op, Update::Set, op.immediate())),
        Csr::Csrrci => threaded(|core, _, op| access_csr(core, op, Update::Clear, op.immediate())),
    }
}

/// What an instruction does to a CSR with its operand.
enum Update {
    Write,
    Set,
    Clear,
}

#[inline(always)]
fn access_csr(core: &mut Core, op: &Op, update: Update, operand: u64) -> Step {
    let number = op.csr();
    let retired = core.retired.wrapping_add(op.index.into());
    let old = core.csr(number, retired).ok_or_else(|| op.illegal(core, "the device has no such CSR"))?;
    let new = match update {
        Update::Write => Some(operand),
        // With `x0` or an immediate of 0 these only read, so they are legal on a read-only CSR.
        Update::Set | Update::Clear if op.rs1 == 0 => None,
        Update::Set => Some(old | operand),
        Update::Clear => Some(old & !operand),
    };
    if let Some(new) = new {
        core.set_csr(number, new, retired + 1).ok_or_else(|| op.illegal(core, "the CSR is read-only"))?;
    } else if number == SEED {
        return Err(op.illegal(core, "`seed` may be read only by an instruction that also writes it"));
    }
    core.set_x(op.rd, old);
    Ok(())
}
