//! Machine-mode traps. Once a core has set `mtvec`, its faults and its `ecall`s go to its own handler.
//!
//! This module changes only a core's trap CSRs. It does not read memory or decode instructions.

use super::Core;
use super::csr::{MCAUSE, MEPC, MSTATUS, MTVAL, MTVEC};
use crate::base::{Access, Fault};

/// A handler is taken to save the registers within this many bytes of its start.
const HANDLER_PROLOGUE: u64 = 256;
/// The bit of `mstatus` that enables interrupts.
const MIE: u64 = 1 << 3;
/// The bit of `mstatus` that holds what `MIE` was before the trap.
const MPIE: u64 = 1 << 7;
/// The bits of `mtvec` that choose between direct and vectored traps.
const MTVEC_MODE: u64 = 3;

/// The exception codes of `mcause`, as the privileged specification numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    InstructionAccessFault = 1,
    IllegalInstruction = 2,
    Breakpoint = 3,
    LoadAddressMisaligned = 4,
    LoadAccessFault = 5,
    StoreAddressMisaligned = 6,
    StoreAccessFault = 7,
    EnvironmentCall = 11,
}

/// What a trap tells its handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Exception {
    cause: Cause,
    /// The value for `mtval`.
    value: u64,
}

impl Exception {
    pub const ENVIRONMENT_CALL: Self = Self { cause: Cause::EnvironmentCall, value: 0 };

    /// Gives the exception for a fault of the instruction `bits` at `pc`, or `None` if hardware has no such fault.
    /// `writes_memory` tells a misaligned store-conditional or AMO from a misaligned load-reserved.
    pub fn of(fault: &Fault, pc: u64, bits: u32, writes_memory: bool) -> Option<Self> {
        let (cause, value) = match *fault {
            Fault::Unmapped { access, address, .. } | Fault::Protected { access, address, .. } => match access {
                Access::Execute => (Cause::InstructionAccessFault, address.0),
                Access::Read => (Cause::LoadAccessFault, address.0),
                Access::Write => (Cause::StoreAccessFault, address.0),
            },
            Fault::MisalignedAtomic { address, .. } if writes_memory => (Cause::StoreAddressMisaligned, address.0),
            Fault::MisalignedAtomic { address, .. } => (Cause::LoadAddressMisaligned, address.0),
            Fault::Illegal { .. } | Fault::Unsupported { .. } => (Cause::IllegalInstruction, bits.into()),
            Fault::Trap => (Cause::Breakpoint, pc),
            _ => return None,
        };
        Some(Self { cause, value })
    }
}

impl Core {
    /// Gives the trap handler's address, once one has been set.
    pub fn trap_vector(&self) -> Option<u64> {
        self.machine_csrs.get(&MTVEC).map(|vector| vector & !MTVEC_MODE)
    }

    /// Says whether a fault at the pc should go to the core's handler. One in the handler's prologue that has just
    /// trapped there would repeat for ever, so it should be reported instead.
    pub fn handles_faults(&self) -> bool {
        let Some(handler) = self.trap_vector() else { return false };
        let has_just_trapped_here =
            self.stored_csr(MEPC) == self.pc && self.stored_csr(MCAUSE) != 0 && self.stored_csr(MSTATUS) & MPIE == 0;
        !(has_just_trapped_here && self.pc.wrapping_sub(handler) < HANDLER_PROLOGUE)
    }

    /// Records a trap at the pc in the CSRs, and gives the address to jump to.
    pub fn enter_trap(&mut self, Exception { cause, value }: Exception) -> u64 {
        let status = self.stored_csr(MSTATUS);
        let previous_enable = if status & MIE != 0 { MPIE } else { 0 };
        let status = status & !(MIE | MPIE) | previous_enable;
        self.machine_csrs.extend([(MSTATUS, status), (MEPC, self.pc), (MCAUSE, cause as u64), (MTVAL, value)]);
        self.trap_vector().unwrap_or(self.pc)
    }

    /// Does to `mstatus` what `mret` does, and gives the address to jump to.
    pub fn return_from_trap(&mut self) -> u64 {
        let status = self.stored_csr(MSTATUS);
        let enable = if status & MPIE != 0 { MIE } else { 0 };
        self.machine_csrs.insert(MSTATUS, status & !MIE | MPIE | enable);
        self.stored_csr(MEPC)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{Address, Config, CoreId, Xlen};

    fn core_with_handler() -> Core {
        let mut core = Core::new(CoreId(0), 0, Xlen::Rv64, &Config::default());
        core.set_csr(MTVEC, 0x1001, 0).unwrap();
        core
    }

    #[test]
    fn a_trap_saves_the_pc_and_the_interrupt_enable_and_mret_restores_them() {
        let mut core = core_with_handler();
        core.set_csr(MSTATUS, 0x8, 0).unwrap();
        core.pc = 0x2000;
        let fault = Fault::Unmapped { access: Access::Write, address: Address(0x44), size: 4 };
        assert_eq!(core.enter_trap(Exception::of(&fault, core.pc, 0, true).unwrap()), 0x1000);
        assert_eq!([MEPC, MCAUSE, MTVAL, MSTATUS].map(|csr| core.stored_csr(csr)), [0x2000, 7, 0x44, 0x80]);
        assert_eq!(core.return_from_trap(), 0x2000);
        assert_eq!(core.stored_csr(MSTATUS), 0x88);
    }

    #[test]
    fn a_fault_that_repeats_in_the_handlers_prologue_is_not_handled() {
        let mut core = core_with_handler();
        core.pc = 0x1004;
        assert!(core.handles_faults());
        core.enter_trap(Exception::of(&Fault::Trap, core.pc, 0, false).unwrap());
        assert!(!core.handles_faults());
    }
}
