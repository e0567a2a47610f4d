//! Emits the guest's branches, selects and jumps. The `links` module decides how a target is reached.

use dynasmrt::DynamicLabel;

use super::assembler::{Assembler, RAX, RCX};
use super::integer;
use super::links::Linker;
use super::registers::Registers;
use super::short::{self, Arithmetic, Place, Size, TEST};
use crate::base::Xlen;
use crate::jit::plan::ir::{Condition, Integer, Jump, JumpKind, JumpTarget, Position, Relation};

/// Sets the host's flags for a condition. It may use `rcx`, and leaves `rax` alone.
fn compare(asm: &mut Assembler, registers: &Registers, Condition { rs1, rs2, .. }: Condition) {
    match (registers.place_of_x(rs1), rs2) {
        (Place::Register(first), 0) => short::instruction(asm, TEST, Size::Qword, first, Place::Register(first)),
        (first, 0) => short::arithmetic_with(asm, Arithmetic::Compare, Size::Qword, first, 0),
        _ => {
            let first = registers.read_x(asm, rs1, RCX);
            short::arithmetic(asm, Arithmetic::Compare, Size::Qword, first, registers.place_of_x(rs2));
        }
    }
}

pub fn branch(asm: &mut Assembler, registers: &Registers, condition: Condition, taken: DynamicLabel) {
    compare(asm, registers, condition);
    match condition.relation {
        Relation::Equal => emit!(asm; je =>taken),
        Relation::NotEqual => emit!(asm; jne =>taken),
        Relation::Less => emit!(asm; jl =>taken),
        Relation::GreaterOrEqual => emit!(asm; jge =>taken),
        Relation::LessUnsigned => emit!(asm; jb =>taken),
        Relation::GreaterOrEqualUnsigned => emit!(asm; jae =>taken),
    }
}

fn move_if(asm: &mut Assembler, relation: Relation, to: u8, from: u8) {
    match relation {
        Relation::Equal => emit!(asm; cmove Rq(to), Rq(from)),
        Relation::NotEqual => emit!(asm; cmovne Rq(to), Rq(from)),
        Relation::Less => emit!(asm; cmovl Rq(to), Rq(from)),
        Relation::GreaterOrEqual => emit!(asm; cmovge Rq(to), Rq(from)),
        Relation::LessUnsigned => emit!(asm; cmovb Rq(to), Rq(from)),
        Relation::GreaterOrEqualUnsigned => emit!(asm; cmovae Rq(to), Rq(from)),
    }
}

/// Emits a branch over one cheap instruction as conditional moves.
pub fn select(asm: &mut Assembler, registers: &Registers, condition: Condition, skipped: &Integer, position: Position) {
    const BUDGET: u8 = 12;
    let result = integer::compute(asm, registers, skipped, RAX, position);
    debug_assert_eq!(result, RAX);
    compare(asm, registers, condition);
    let old = registers.read_x(asm, skipped.rd, RCX);
    move_if(asm, condition.relation, RAX, old);
    // An instruction that is skipped does not retire, so the budget gets it back.
    emit!(asm; lea rcx, [r12 + 1]);
    move_if(asm, condition.relation, BUDGET, RCX);
    registers.write_x(asm, skipped.rd, RAX);
}

/// Emits a jump, a call or a return. `next` is the block whose code follows.
pub fn jump(asm: &mut Assembler, registers: &Registers, linker: &mut Linker, jump: &Jump, next: Option<u64>) {
    if jump.kind == JumpKind::Call {
        limit_host_stack(asm);
    }
    if let JumpTarget::Indirect { base, offset } = jump.target {
        registers.load_x(asm, RAX, base);
        match registers.xlen() {
            Xlen::Rv32 => emit!(asm; add eax, offset),
            Xlen::Rv64 if offset == 0 => {}
            Xlen::Rv64 => emit!(asm; add rax, offset),
        }
    }
    registers.write_immediate(asm, jump.rd, registers.xlen().signed(jump.next_pc));
    match (jump.target, jump.kind) {
        (JumpTarget::Direct(pc), JumpKind::Plain | JumpKind::Return) => linker.jump(asm, pc, next),
        (JumpTarget::Direct(pc), JumpKind::Call) => linker.call(asm, pc),
        (JumpTarget::Indirect { .. }, JumpKind::Plain) => linker.jump_indirect(asm),
        (JumpTarget::Indirect { .. }, JumpKind::Return) => linker.emit_return(asm),
        (JumpTarget::Indirect { .. }, JumpKind::Call) => linker.call_indirect(asm),
    }
    if jump.kind == JumpKind::Call {
        linker.landing(asm, jump.next_pc);
        linker.jump(asm, jump.next_pc, next);
    }
}

/// Drops all the host's return addresses but the prologue's, if the guest's calls have nested too deeply.
fn limit_host_stack(asm: &mut Assembler) {
    let has_room = asm.label();
    let too_deep = asm.cold(move |asm| emit!(asm; mov rsp, [rbp + context!(entry_stack)]; sub rsp, 8; jmp =>has_room));
    emit!(asm; cmp rsp, [rbp + context!(stack_limit)]; jb =>too_deep; =>has_room);
}
