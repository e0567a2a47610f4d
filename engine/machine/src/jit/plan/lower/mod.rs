//! Says what each instruction does, in the terms of the plan, or that it is left to its interpreter handler.
//!
//! This is the only part of the JIT that decides what is translated. Its matches name every opcode and have no `_` arm,
//! so a new instruction does not compile until it is either lowered here or listed as interpreted. Interpreting is
//! always right, and only slower.

mod float;
mod formulas;
mod integer;
mod operands;
mod vector;

use kscript_isa::Opcode;
use kscript_isa::abi::SP;
use kscript_isa::opcode::{self, Csr, Fence, Load, Store};

use super::ir::{
    Access, Branch, Condition, ControlRegister, HandlerCall, Instruction, Integer, Jump, JumpKind, JumpTarget,
    Relation, Transfer,
};
use super::screening;
use super::target::{Guest, Host};
use crate::hart::DISCARD;
use crate::hart::vector::Vtype;
use crate::interpreter::Op;

/// The numbers of the CSRs that hot code uses.
const FRM: u16 = 0x002;
const VXRM: u16 = 0x00a;
const VL: u16 = 0xc20;
const VLENB: u16 = 0xc22;

/// Lowers the instructions of one block, in order.
pub struct Lowering<'a, H> {
    guest: &'a Guest<'a>,
    host: &'a H,
    /// The `vtype` that the block has set or tested so far.
    vtype: Option<Vtype>,
}

impl<'a, H: Host> Lowering<'a, H> {
    pub fn new(guest: &'a Guest, host: &'a H) -> Self {
        Self { guest, host, vtype: None }
    }

    /// Lowers the block's next instruction, or returns `None` if it is interpreted. `handler` is the call that would
    /// interpret it.
    pub fn lower(&mut self, op: &Op, handler: &HandlerCall) -> Option<Instruction> {
        let needs_handler = self.guest.screen.is_some() && screening::needs_handler(op)
            // No step can follow a jump, to note the new `sp`.
            || self.guest.keeps_journal && matches!(op.row.opcode, Opcode::Jal | Opcode::Jalr) && op.rd == SP;
        let instruction = if needs_handler { None } else { self.instruction(op, handler) };
        match &instruction {
            Some(Instruction::Configure(configure)) => self.vtype = Some(configure.vtype),
            Some(Instruction::Vector(vector)) => self.vtype = vector.tests.vtype.or(self.vtype),
            None if handler.changes_modes => self.vtype = None,
            Some(_) | None => {}
        }
        instruction
    }

    fn instruction(&self, op: &Op, handler: &HandlerCall) -> Option<Instruction> {
        use opcode::Atomic::*;
        use opcode::System::*;
        if op.is_opaque() {
            return None;
        }
        let guest = self.guest;
        match op.row.opcode {
            Opcode::Integer(opcode) => integer::lower(opcode, op, guest.xlen).map(Instruction::Integer),
            Opcode::Load(opcode) => Some(access(load(opcode, op), op)),
            Opcode::Store(opcode) => store(opcode, op).map(|transfer| access(transfer, op)),
            Opcode::Branch(opcode) => {
                let (condition, target) = (condition(opcode, op), self.target(op));
                Some(Instruction::Branch(Branch { condition, target, closes_fast_loop: false }))
            }
            // Only a jump to the next instruction lets its block go on.
            Opcode::Jal if !op.ends_block => Some(Instruction::Nop),
            Opcode::Jal => Some(jump(JumpTarget::Direct(self.target(op)), op)),
            Opcode::Jalr => Some(jump(JumpTarget::Indirect { base: op.rs1, offset: op.immediate }, op)),
            // Memory is sequentially consistent, and a store to code takes effect at once.
            Opcode::Fence(Fence::Fence | Fence::FenceI | Fence::WrsNto | Fence::WrsSto) => Some(Instruction::Nop),
            Opcode::Csr(opcode) => self.csr(opcode, op),
            Opcode::Float(opcode, precision) => float::lower(opcode, precision, op, guest),
            Opcode::Configure(opcode) => vector::lower_configure(opcode, op, guest).map(Instruction::Configure),
            Opcode::Vector(opcode) => {
                // Unless the block has set a `vtype`, the one that the instruction last ran with is the best guess.
                let vtype = self.vtype.or(op.specialized.get().vtype()).unwrap_or(guest.vtype);
                vector::lower(opcode, op, vtype, handler, guest, self.host).map(|it| Instruction::Vector(Box::new(it)))
            }

            // These are interpreted.
            Opcode::Fence(Fence::CboClean | Fence::CboFlush | Fence::CboInval) => None,
            Opcode::System(Ecall | Ebreak | Mret | Wfi) => None,
            Opcode::Atomic(Lr | Sc | Amoadd | Amoswap | Amoxor | Amoor | Amoand) => None,
            Opcode::Atomic(Amomin | Amomax | Amominu | Amomaxu | Amocas) => None,
        }
    }

    /// Makes one instruction of a branch and the next, if the branch skips only that and it is cheap.
    pub fn select(&self, branch: &Op, next: &Op) -> Option<Instruction> {
        let (Opcode::Branch(relation), Opcode::Integer(operation)) = (branch.row.opcode, next.row.opcode) else {
            return None;
        };
        let skipped = integer::lower(operation, next, self.guest.xlen).filter(Integer::is_cheap)?;
        let must_be_seen = self.guest.keeps_journal || self.guest.screen.is_some() && !next.is_plain();
        (self.target(branch) == next.next_pc() && !must_be_seen)
            .then(|| Instruction::Select { condition: condition(relation, branch), skipped })
    }

    /// The address that a branch or a direct jump goes to.
    fn target(&self, op: &Op) -> u64 {
        self.guest.xlen.unsigned(op.pc.wrapping_add(op.immediate()))
    }

    /// Only a few reads and `csrwi vxrm, mode` are translated.
    fn csr(&self, opcode: Csr, op: &Op) -> Option<Instruction> {
        let read = |register| Some(Instruction::ReadControl { rd: op.rd, register });
        match opcode {
            Csr::Csrrs if op.csr() == FRM && op.rs1 == 0 => read(ControlRegister::Frm),
            Csr::Csrrs if op.csr() == VL && op.rs1 == 0 => read(ControlRegister::Vl),
            Csr::Csrrs if op.csr() == VLENB && op.rs1 == 0 => {
                Some(Instruction::Integer(Integer::constant(op.rd, self.guest.vlenb as u64)))
            }
            Csr::Csrrwi if op.csr() == VXRM && op.rd == DISCARD => Some(Instruction::SetVxrm(op.immediate as u8 & 3)),
            Csr::Csrrw | Csr::Csrrs | Csr::Csrrc | Csr::Csrrwi | Csr::Csrrsi | Csr::Csrrci => None,
        }
    }
}

fn load(opcode: Load, op: &Op) -> Transfer {
    match opcode {
        Load::Lb | Load::Lh | Load::Lw | Load::Ld | Load::Lbu | Load::Lhu | Load::Lwu => {
            Transfer::LoadInteger { rd: op.rd, is_signed: !op.row.effects.zero_extends }
        }
        Load::Flh | Load::Flw | Load::Fld => Transfer::LoadFloat { rd: op.rd },
    }
}

fn store(opcode: Store, op: &Op) -> Option<Transfer> {
    match opcode {
        Store::Sb | Store::Sh | Store::Sw | Store::Sd => Some(Transfer::StoreInteger { rs2: op.rs2 }),
        Store::Fsh | Store::Fsw | Store::Fsd => Some(Transfer::StoreFloat { rs2: op.rs2 }),
        Store::CboZero => None,
    }
}

fn access(transfer: Transfer, op: &Op) -> Instruction {
    Instruction::Access(Access::new(transfer, op.rs1, op.immediate, op.row.form.bytes))
}

fn condition(opcode: opcode::Branch, op: &Op) -> Condition {
    let relation = match opcode {
        opcode::Branch::Beq => Relation::Equal,
        opcode::Branch::Bne => Relation::NotEqual,
        opcode::Branch::Blt => Relation::Less,
        opcode::Branch::Bge => Relation::GreaterOrEqual,
        opcode::Branch::Bltu => Relation::LessUnsigned,
        opcode::Branch::Bgeu => Relation::GreaterOrEqualUnsigned,
    };
    Condition { relation, rs1: op.rs1, rs2: op.rs2 }
}

fn jump(target: JumpTarget, op: &Op) -> Instruction {
    let linkage = op.linkage();
    // A switch between coroutines, which both returns and calls, is taken for a call.
    let kind = match (linkage.calls, linkage.returns) {
        (Some(_), _) => JumpKind::Call,
        (None, Some(_)) => JumpKind::Return,
        (None, None) => JumpKind::Plain,
    };
    Instruction::Jump(Jump { kind, target, rd: op.rd, next_pc: op.next_pc() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jit::plan::testing::plan;

    /// Whether the last of these instructions is translated.
    fn is_translated(words: &[u32]) -> bool {
        !matches!(plan(words).steps.last().unwrap().instruction, Instruction::CallHandlers(_))
    }

    #[test]
    fn a_float_is_translated_only_in_the_hosts_precisions_and_rounding_mode() {
        assert!(is_translated(&[0x02b5_0553]), "fadd.d with rne");
        assert!(is_translated(&[0xc005_1553]), "fcvt.w.s with rtz");
        assert!(!is_translated(&[0x02b5_1553]), "fadd.d with rtz");
        assert!(!is_translated(&[0x04b5_7553]), "fadd.h");
    }

    #[test]
    fn a_vector_instruction_is_translated_only_if_it_is_legal_and_the_host_has_its_formula() {
        const WORDS: u32 = 0x0d10_72d7; // vsetvli t0, zero, e32, m2, ta, ma
        const BYTES: u32 = 0x0c10_72d7; // vsetvli t0, zero, e8, m2, ta, ma
        const SUM: u32 = 0x0243_0157; // vadd.vv v2, v4, v6
        assert!(is_translated(&[WORDS, SUM]));
        assert!(!is_translated(&[BYTES, SUM]), "the mock host has no formula on bytes");
        assert!(!is_translated(&[SUM]), "`vtype` is not set");
        assert!(!is_translated(&[WORDS, 0x0243_0fd7]), "a group of two cannot start at v31");
    }
}
