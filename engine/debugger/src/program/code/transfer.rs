//! Where an instruction sends control. Steps, flow graphs and coverage all take their idea of a call from here, and
//! this takes it from the ISA's [`Linkage`](kscript_isa::Linkage). It knows no symbols.

use kscript_isa::{Decoded, Link, Opcode};
use kscript_machine::{Address, CoreId};

use super::disassembly::word_in_file;
use crate::program::Program;
use crate::target::{State, Target};

/// Decodes the instruction at `pc` as a core sees it. Returns `None` if it is unmapped or unknown.
pub(super) fn decode_at(target: &mut dyn State, core: CoreId, pc: u64) -> Option<Decoded> {
    kscript_isa::decode_from(target.xlen(), |bytes| target.read(core, Address(pc), bytes))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ControlTransfer {
    /// Control goes on to the next instruction.
    None,
    /// Control goes to `target` or to the next instruction.
    Branch {
        target: u64,
    },
    /// A jump that is neither a call nor a return. It has no `target` if a register holds that.
    Jump {
        target: Option<u64>,
    },
    /// A jump that leaves a return address in `link`. A switch of coroutines, which also returns, counts as a call.
    Call {
        return_address: u64,
        link: Link,
    },
    Return {
        link: Link,
    },
}

impl ControlTransfer {
    /// Classifies an instruction that is at `pc`.
    pub fn of(pc: u64, instruction: &Decoded) -> Self {
        let target = pc.wrapping_add_signed(instruction.immediate.into());
        let linkage = instruction.linkage();
        if let Some(link) = linkage.calls {
            Self::Call { return_address: pc.wrapping_add(instruction.length.into()), link }
        } else if let Some(link) = linkage.returns {
            Self::Return { link }
        } else {
            match instruction.row.opcode {
                Opcode::Jal => Self::Jump { target: Some(target) },
                Opcode::Jalr => Self::Jump { target: None },
                Opcode::Branch(_) => Self::Branch { target },
                Opcode::Integer(_) | Opcode::Load(_) | Opcode::Store(_) | Opcode::Atomic(_) => Self::None,
                Opcode::Fence(_) | Opcode::System(_) | Opcode::Csr(_) => Self::None,
                Opcode::Float(..) | Opcode::Configure(_) | Opcode::Vector(_) => Self::None,
            }
        }
    }

    /// Classifies the instruction at `pc` in a target. One that cannot be decoded transfers nothing.
    pub fn at(target: &mut dyn State, core: CoreId, pc: u64) -> Self {
        decode_at(target, core, pc).map_or(Self::None, |instruction| Self::of(pc, &instruction))
    }

    /// Classifies the instruction at `pc` as [`Self::at`] does, or from the program's files if the core has no such
    /// code at present.
    pub fn in_program(target: &mut dyn Target, program: &Program, core: CoreId, pc: u64) -> Self {
        let in_memory = if target.is_active(core) { decode_at(target, core, pc) } else { None };
        let in_file = || kscript_isa::decode(program.image().xlen, word_in_file(program, pc)?.0);
        in_memory.or_else(in_file).map_or(Self::None, |instruction| Self::of(pc, &instruction))
    }

    /// Says whether this is a call that returns to `pc`.
    pub fn returns_to(self, pc: u64) -> bool {
        matches!(self, Self::Call { return_address, .. } if return_address == pc)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::fake::{CODE, FakeState, asm};

    #[test]
    fn jumps_are_told_apart_by_their_link_registers() {
        let transfer = |word| ControlTransfer::at(&mut FakeState::with_code(&[word]), CoreId(0), CODE);
        assert_eq!(transfer(asm::addi(10, 10, 1)), ControlTransfer::None);
        assert_eq!(transfer(asm::beq(10, 0, -8)), ControlTransfer::Branch { target: CODE - 8 });
        assert_eq!(transfer(asm::jal(0, 16)), ControlTransfer::Jump { target: Some(CODE + 16) });
        assert_eq!(transfer(asm::jalr(0, 6)), ControlTransfer::Jump { target: None });
        assert_eq!(transfer(asm::jal(1, 16)), ControlTransfer::Call { return_address: CODE + 4, link: Link::Standard });
        assert_eq!(
            transfer(asm::jal(5, 16)),
            ControlTransfer::Call { return_address: CODE + 4, link: Link::Alternate }
        );
        assert_eq!(transfer(asm::RET), ControlTransfer::Return { link: Link::Standard });
    }
}
