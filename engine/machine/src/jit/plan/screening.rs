//! Decides what each step does for a screen.

use kscript_isa::abi::SP;
use kscript_isa::opcode::Integer;
use kscript_isa::{Linkage, Opcode, Operand};

use super::footprint;
use super::ir::{HandlerCall, Instruction, JumpTarget, Screen};
use super::target::Guest;
use crate::interpreter::Op;

/// A frame's marks are edited in pieces of this size, which is also what the ABI aligns `sp` to.
const FRAME_UNIT: i32 = 16;

fn is_frame_step(op: &Op) -> bool {
    let adds_to_sp = op.row.opcode == Opcode::Integer(Integer::Addi) && op.rd == SP && op.rs1 == SP;
    adds_to_sp && op.immediate != 0 && op.immediate % FRAME_UNIT == 0
}

/// Whether the screen must see an instruction, and its result too, so that translating it would gain nothing.
pub fn needs_handler(op: &Op) -> bool {
    let writes_sp = op.row.form.rd == Operand::X && op.rd == SP;
    let stores_below_sp = matches!(op.row.opcode, Opcode::Store(_)) && op.rs1 == SP && op.immediate < 0;
    writes_sp && !is_frame_step(op) || stores_below_sp || matches!(op.row.opcode, Opcode::Fence(_))
}

/// Plans the screening of an instruction that is translated. `call` is the call that would interpret it.
pub fn of(instruction: &Instruction, op: &Op, call: &HandlerCall, guest: &Guest) -> Option<Screen> {
    let ((rules, jumps), call) = (guest.screen?, call.clone());
    match instruction {
        Instruction::Integer(_) if is_frame_step(op) => {
            let edit = if op.immediate < 0 { Some(rules.push) } else { rules.pop };
            Some(Screen::Frame { step: op.immediate, edit, call })
        }
        Instruction::Integer(_) if rules.shows_division_by_zero && op.row.opcode.divides_integers() => {
            Some(Screen::Divisor { register: op.rs2, on_words: op.row.effects.on_words })
        }
        Instruction::Access(_) => Some(Screen::Marks { rules, call }),
        Instruction::Vector(vector) => {
            Some(Screen::Vector { footprint: footprint::of(vector, op, rules, guest), call })
        }
        Instruction::Jump(jump) if op.linkage() == Linkage::NONE => match jump.target {
            JumpTarget::Direct(target) if jumps.is_quiet_jump(op.pc, target) => None,
            JumpTarget::Direct(_) => Some(Screen::Show(call)),
            JumpTarget::Indirect { .. } => Some(Screen::ShowUnlessTo { targets: jumps.quiet_targets(op.pc), call }),
        },
        Instruction::Jump(_) if op.linkage() == Linkage::CALL => Some(Screen::Call(call)),
        Instruction::Jump(_) if op.linkage() == Linkage::RETURN && op.immediate == 0 => Some(Screen::Return(call)),
        Instruction::Jump(_) => Some(Screen::Show(call)),
        // This is a jump to the next instruction.
        Instruction::Nop if !jumps.is_quiet_jump(op.pc, op.next_pc()) => Some(Screen::Show(call)),
        Instruction::Nop
        | Instruction::StartStretch
        | Instruction::Journal(_)
        | Instruction::CallHandlers(_)
        | Instruction::Integer(_)
        | Instruction::Float(_)
        | Instruction::MoveFromFloat { .. }
        | Instruction::MoveToFloat { .. }
        | Instruction::ReadControl { .. }
        | Instruction::Branch(_)
        | Instruction::Select { .. }
        | Instruction::Configure(_)
        | Instruction::SetVxrm(_) => None,
    }
}
