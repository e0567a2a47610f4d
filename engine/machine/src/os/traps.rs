//! Machine-mode traps. Once a core has set `mtvec`, its faults and its `ecall`s go to its own handler.

use super::{After, Served};
use crate::hart::csr::{MCAUSE, MEPC, MSTATUS, MTVAL};
use crate::isa::{self, Flow, Immediate};
use crate::{Access, CoreId, Fault, Machine, Status};

pub(super) const MACHINE_CALL: u64 = 11;
/// The bytes in which a handler saves the registers.
const OPENING: u64 = 256;
const MIE: u64 = 1 << 3;
const MPIE: u64 = 1 << 7;

impl Machine {
    /// A fault in the handler's opening that has just caused a trap itself would repeat for ever, so it is reported.
    pub(super) fn trap_on(&mut self, id: CoreId, bits: u32, fault: Fault) -> Served<After> {
        let core = &self.state.cores[id.index()];
        let (cause, value) = match fault {
            _ if core.trap_vector().is_none_or(|vector| {
                core.pc.wrapping_sub(vector) < OPENING
                    && core.stored_csr(MEPC) == core.pc
                    && core.stored_csr(MCAUSE) != 0
                    && core.stored_csr(MSTATUS) & MPIE == 0
            }) =>
            {
                return Err(fault.into());
            }
            Fault::Unmapped { access, address, .. } | Fault::Protected { access, address, .. } => match access {
                Access::Execute => (1, address.0),
                Access::Read => (5, address.0),
                Access::Write => (7, address.0),
            },
            Fault::MisalignedAtomic { address, .. } => {
                let only_reads =
                    isa::decode(self.xlen, bits).is_some_and(|decoded| decoded.row.name.starts_with("lr."));
                (if only_reads { 4 } else { 6 }, address.0)
            }
            Fault::Illegal { .. } | Fault::Unsupported { .. } => (2, bits.into()),
            Fault::Trap => (3, core.pc),
            _ => return Err(fault.into()),
        };
        Ok(self.trap(id, cause, value))
    }

    /// Taking a trap counts as one instruction, so that a loop of them still spends the budget.
    pub(super) fn trap(&mut self, id: CoreId, cause: u64, value: u64) -> After {
        let core = &mut self.state.cores[id.index()];
        let status = core.stored_csr(MSTATUS);
        let status = status & !(MIE | MPIE) | if status & MIE != 0 { MPIE } else { 0 };
        core.machine.extend([(MSTATUS, status), (MEPC, core.pc), (MCAUSE, cause), (MTVAL, value)]);
        After::Jump(core.trap_vector().unwrap_or(core.pc))
    }

    pub(super) fn return_from_trap(&mut self, id: CoreId) -> After {
        let core = &mut self.state.cores[id.index()];
        let status = core.stored_csr(MSTATUS);
        core.machine.insert(MSTATUS, status & !MIE | MPIE | if status & MPIE != 0 { MIE } else { 0 });
        After::Jump(core.stored_csr(MEPC))
    }

    /// Whether the instruction at `pc` is a plain jump to `target`.
    pub(crate) fn jumps_to(&self, id: CoreId, pc: u64, target: u64) -> bool {
        let jump = isa::fetch(&self.memory, id, pc).ok().and_then(|bits| isa::decode(self.xlen, bits));
        jump.is_some_and(|jump| {
            jump.row.flow == Flow::Jump
                && jump.row.form.immediate == Immediate::J
                && pc.wrapping_add_signed(jump.immediate.into()) == target
        })
    }

    /// There are no interrupts, so a loop of nothing but `wfi` ends the core. Any other `wfi` only gives up the turn.
    pub(super) fn wait_for_interrupt(&mut self, id: CoreId) -> After {
        let pc = self.state.cores[id.index()].pc;
        self.state.give_way(id);
        if self.jumps_to(id, pc + 4, pc) { After::Stay(Status::Done) } else { After::Next }
    }
}
