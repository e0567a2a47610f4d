//! The back end for x86-64.
//!
//! `rbx` is the core, `rbp` the memory, `r13` the outcome, and `r12` the instructions left, from
//! which a block takes its whole length on entry and gives back what it did not run. Guest registers
//! stay in the core, so every exit finds them in place.
// The assembler's macro converts each operand, also where it has the right type already.
#![allow(clippy::useless_conversion)]

use std::mem::offset_of;
use std::rc::Rc;

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler};
use rustc_hash::FxHashMap;

use super::Outcome;
use crate::core::Core;
use crate::isa::{Flow, Immediate, Op, Operand};
use crate::memory::{Memory, PAGE_BITS, PAGE_SIZE, layout};

pub(super) type Entry = unsafe extern "sysv64" fn(&mut Core, &mut Memory, &mut Outcome);

/// Runs `count` instructions by their handlers. `left` is as it was at the start of their block. `true` if one exits.
///
/// # Safety
/// `first` points to that many instructions of one block.
unsafe extern "sysv64" fn delegate(
    core: &mut Core,
    memory: &mut Memory,
    outcome: &mut Outcome,
    first: *const Op,
    count: usize,
    left: u64,
) -> bool {
    // SAFETY: the caller says so.
    let ops = unsafe { std::slice::from_raw_parts(first, count) };
    core.retired = outcome.end.wrapping_sub(left);
    let Err(exit) = (ops[0].run)(core, memory, &ops[0], &ops[1..]) else { return false };
    outcome.exit = Some((exit, &ops[usize::from(core.exited_at.0 - ops[0].index)]));
    true
}

/// A call of `delegate` costs about as much as inlining this many instructions saves.
const DELEGATION_COST: usize = 3;

/// Each instruction that is inlined, and each run of those that are not.
fn runs(ops: &[Op]) -> impl Iterator<Item = &[Op]> {
    ops.chunk_by(|a, b| inliner(a).is_none() && inliner(b).is_none())
}

pub(crate) fn gains_from_translation(ops: &[Op]) -> bool {
    let delegations = runs(ops).filter(|run| inliner(&run[0]).is_none()).count();
    runs(ops).count() - delegations >= DELEGATION_COST * delegations
}

macro_rules! emit {
    ($emitter:ident $($code:tt)*) => { dynasmrt::dynasm!($emitter.code ; .arch x64 $($code)*) };
}

/// A way out of a block, emitted after all the blocks.
struct Detour {
    label: DynamicLabel,
    /// The instructions of the block that did not run.
    refund: usize,
    pc: u64,
    declined: bool,
}

struct Emitter {
    code: VecAssembler<X64Relocation>,
    starts: FxHashMap<u64, DynamicLabel>,
    detours: Vec<Detour>,
}

fn x(register: u8) -> i32 {
    Core::X_OFFSET as i32 + 8 * i32::from(register)
}

pub(super) fn assemble(blocks: &[Rc<[Op]>]) -> Option<Vec<u8>> {
    let mut code = VecAssembler::new(0);
    let starts = blocks.iter().map(|ops| (ops[0].pc, code.new_dynamic_label())).collect();
    let mut e = Emitter { code, starts, detours: Vec::new() };
    // Five pushes leave the stack aligned for calls.
    emit!(e; push rbx; push rbp; push r12; push r13; push rax
           ; mov rbx, rdi; mov rbp, rsi; mov r13, rdx; mov r12, [r13 + offset_of!(Outcome, left) as i32]);
    blocks.iter().for_each(|ops| e.block(ops));
    for Detour { label, refund, pc, declined } in std::mem::take(&mut e.detours) {
        emit!(e; =>label; add r12, refund as i32);
        if declined {
            emit!(e; mov BYTE [r13 + offset_of!(Outcome, declined) as i32], 1; mov rax, QWORD pc as i64; jmp ->leave);
        } else {
            e.go_to(pc);
        }
    }
    emit!(e; ->leave:; mov [r13 + offset_of!(Outcome, pc) as i32], rax; mov [r13 + offset_of!(Outcome, left) as i32], r12
           ; pop rax; pop r13; pop r12; pop rbp; pop rbx; ret);
    e.code.finalize().ok()
}

impl Emitter {
    fn detour(&mut self, refund: usize, pc: u64, declined: bool) -> DynamicLabel {
        let label = self.code.new_dynamic_label();
        self.detours.push(Detour { label, refund, pc, declined });
        label
    }

    fn go_to(&mut self, pc: u64) {
        match self.starts.get(&pc) {
            Some(&start) => emit!(self; jmp =>start),
            None => emit!(self; mov rax, QWORD pc as i64; jmp ->leave),
        }
    }

    fn block(&mut self, ops: &[Op]) {
        let (start, whole) = (self.starts[&ops[0].pc], self.detour(ops.len(), ops[0].pc, true));
        emit!(self; =>start; sub r12, ops.len() as i32; jb =>whole);
        for run in runs(ops) {
            if let Some(inline) = inliner(&run[0]) {
                inline(self, &run[0], ops.len() - usize::from(run[0].index) - 1);
            } else {
                emit!(self; mov rdi, rbx; mov rsi, rbp; mov rdx, r13; mov rcx, QWORD run.as_ptr() as i64; mov r8d, run.len() as i32
                          ; lea r9, [r12 + ops.len() as i32]; mov rax, QWORD delegate as *const () as i64; call rax
                          ; test al, al; jnz =>whole);
            }
        }
        self.go_to(ops[ops.len() - 1].next_pc());
    }

    fn branch(&mut self, op: &Op, later: usize) {
        let taken = self.detour(later, op.pc.wrapping_add(op.immediate()), false);
        emit!(self; mov rax, [rbx + x(op.rs1)]; cmp rax, [rbx + x(op.rs2)]);
        match op.row.name.as_str() {
            "beq" => emit!(self; je =>taken),
            "bne" => emit!(self; jne =>taken),
            "blt" => emit!(self; jl =>taken),
            "bge" => emit!(self; jge =>taken),
            "bltu" => emit!(self; jb =>taken),
            _ => emit!(self; jae =>taken),
        }
    }

    /// A jump is the last instruction of its block.
    fn jump(&mut self, op: &Op, _later: usize) {
        emit!(self; mov rax, [rbx + x(op.rs1)]; mov rcx, QWORD op.next_pc() as i64; mov [rbx + x(op.rd)], rcx);
        match op.row.form.immediate {
            Immediate::J => self.go_to(op.pc.wrapping_add(op.immediate())),
            _ => emit!(self; add rax, op.immediate; and rax, -2; jmp ->leave),
        }
    }

    fn access(&mut self, op: &Op, later: usize) {
        let (is_store, size) = (op.row.flow == Flow::Store, i32::from(op.row.form.bytes));
        let (missed, tag) = (self.detour(later + 1, op.pc, true), if is_store { layout::WRITE } else { layout::READ });
        emit!(self; mov rax, [rbx + x(op.rs1)]; add rax, op.immediate
                  ; mov ecx, eax; shr ecx, (PAGE_BITS - layout::SLOT_BITS) as i8; and ecx, layout::SLOT_MASK as i32
                  ; lea rdx, [rax + size - 1]; shr rdx, PAGE_BITS as i8; cmp rdx, [rbp + rcx + tag as i32]; jne =>missed
                  ; and eax, PAGE_SIZE as i32 - 1; mov rcx, [rbp + rcx + layout::HOST as i32]);
        if is_store {
            emit!(self; mov rdx, [rbx + x(op.rs2)]);
        }
        match (is_store, size, op.row.name.ends_with('u')) {
            (true, 1, _) => return emit!(self; mov [rcx + rax], dl),
            (true, 2, _) => return emit!(self; mov [rcx + rax], dx),
            (true, 4, _) => return emit!(self; mov [rcx + rax], edx),
            (true, ..) => return emit!(self; mov [rcx + rax], rdx),
            (_, 1, false) => emit!(self; movsx rax, BYTE [rcx + rax]),
            (_, 1, true) => emit!(self; movzx eax, BYTE [rcx + rax]),
            (_, 2, false) => emit!(self; movsx rax, WORD [rcx + rax]),
            (_, 2, true) => emit!(self; movzx eax, WORD [rcx + rax]),
            (_, 4, false) => emit!(self; movsxd rax, DWORD [rcx + rax]),
            (_, 4, true) => emit!(self; mov eax, [rcx + rax]),
            _ => emit!(self; mov rax, [rcx + rax]),
        }
        emit!(self; mov [rbx + x(op.rd)], rax);
    }
}

/// Emits one instruction, which this many more follow in its block.
type Inliner = fn(&mut Emitter, &Op, usize);

/// `None` for an instruction that is left to its handler.
fn inliner(op: &Op) -> Option<Inliner> {
    macro_rules! computed {
        ($($names:pat => { $($code:tt)* })*) => {
            match op.row.name.as_str() {
                "lui" | "auipc" => |e, op, _| {
                    let value = op.immediate().wrapping_add(if op.row.name == "auipc" { op.pc } else { 0 });
                    emit!(e; mov rax, QWORD value as i64; mov [rbx + x(op.rd)], rax);
                },
                $($names => |e, op, _| {
                    match op.row.form.rs2 {
                        Operand::X => emit!(e; mov rcx, [rbx + x(op.rs2)]),
                        _ => emit!(e; mov rcx, op.immediate),
                    }
                    emit!(e; mov rax, [rbx + x(op.rs1)]; $($code)*; mov [rbx + x(op.rd)], rax);
                },)*
                _ => return None,
            }
        };
    }
    let form = op.row.form;
    Some(match op.row.flow {
        Flow::Branch => Emitter::branch,
        Flow::Jump => Emitter::jump,
        Flow::Load | Flow::Store if form.rd == Operand::X || (form.rs2 == Operand::X && form.bytes > 0) => {
            Emitter::access
        }
        // The host masks a shift's amount just as RISC-V does.
        _ => computed! {
            "add" | "addi" => { add rax, rcx }
            "sub" => { sub rax, rcx }
            "and" | "andi" => { and rax, rcx }
            "or" | "ori" => { or rax, rcx }
            "xor" | "xori" => { xor rax, rcx }
            "sll" | "slli" => { shl rax, cl }
            "srl" | "srli" => { shr rax, cl }
            "sra" | "srai" => { sar rax, cl }
            "slt" | "slti" => { cmp rax, rcx; setl al; movzx eax, al }
            "sltu" | "sltiu" => { cmp rax, rcx; setb al; movzx eax, al }
            "mul" => { imul rax, rcx }
            "addw" | "addiw" => { add eax, ecx; cdqe }
            "subw" => { sub eax, ecx; cdqe }
            "sllw" | "slliw" => { shl eax, cl; cdqe }
            "srlw" | "srliw" => { shr eax, cl; cdqe }
            "sraw" | "sraiw" => { sar eax, cl; cdqe }
            "mulw" => { imul eax, ecx; cdqe }
        },
    })
}
