//! Emits one block, by handing each step of its plan to the module for that kind of instruction.

use dynasmrt::DynamicLabel;

use super::access::{self, Addresses};
use super::assembler::Assembler;
use super::links::Linker;
use super::registers::Registers;
use super::{calls, control, float, integer, journal, screening, stubs, vector};
use crate::jit::plan::ir::{Block, ControlRegister, ExpectedLength, FastLoop, Instruction, Journal, Screen, Step};
use crate::memory::PAGE_SIZE;

/// Where the code goes when it leaves the copy of a block that is being emitted.
#[derive(Clone, Copy)]
struct Successors {
    /// The block whose code follows.
    next: Option<u64>,
    /// The target of the branch that closes a fast loop.
    next_iteration: Option<DynamicLabel>,
}

/// Emits one block. It borrows the region's parts, and owns only what is remembered within the block.
pub struct BlockEmitter<'a, 'directory> {
    asm: &'a mut Assembler,
    registers: &'a Registers,
    linker: &'a mut Linker<'directory>,
    addresses: Addresses,
    unit: vector::Unit,
}

impl<'a, 'directory> BlockEmitter<'a, 'directory> {
    pub fn new(
        asm: &'a mut Assembler,
        registers: &'a Registers,
        linker: &'a mut Linker<'directory>,
        addresses: Addresses,
        unit: vector::Unit,
    ) -> Self {
        Self { asm, registers, linker, addresses, unit }
    }

    /// Emits a block. `next` is the block whose code follows.
    pub fn block(mut self, block: &Block, next: Option<u64>) {
        let (start, asm) = (self.linker.label_of(block), &mut *self.asm);
        emit!(asm; =>start);
        let Some(fast_loop) = &block.fast_loop else {
            return self.copy(block, &block.steps, Successors { next, next_iteration: None });
        };
        let (preheader, header) = (asm.label(), asm.label());
        self.copy(block, &block.steps, Successors { next: None, next_iteration: Some(preheader) });

        let asm = &mut *self.asm;
        emit!(asm; =>preheader);
        find_streams(asm, self.registers, fast_loop, self.addresses.finds_marks(), start);
        let length = fast_loop.first_stretch;
        let leave = asm.cold(move |asm| emit!(asm; add r12, length; jmp =>start));
        emit!(asm; =>header; sub r12, length; cmp r12, [rbp + context!(stream_floor)]; jl =>leave);
        self.addresses.forget_rdx();
        self.copy(block, &fast_loop.steps, Successors { next, next_iteration: Some(header) });
    }

    fn copy(&mut self, block: &Block, steps: &[Step], successors: Successors) {
        for step in steps {
            self.step(step, successors);
        }
        if let Some(pc) = block.falls_through_to {
            self.linker.jump(self.asm, pc, successors.next);
        }
    }

    fn step(&mut self, step: &Step, successors: Successors) {
        let (asm, registers, position) = (&mut *self.asm, self.registers, step.position);
        match &step.instruction {
            Instruction::StartStretch => {
                let too_long = stubs::decline(asm, position);
                emit!(asm; sub r12, BYTE position.prepaid as i8; jb =>too_long);
                if let Some(Screen::Registers(named)) = step.screen {
                    screening::test_registers(asm, named, too_long);
                }
            }
            Instruction::CallHandlers(call) => {
                stubs::call_handlers(asm, call);
                self.addresses.forget_rdx();
            }
            Instruction::Nop => {
                if let Some(Screen::Show(call)) = &step.screen {
                    self.addresses.vacate_rdx(asm, position);
                    screening::show_jump(asm, call, position);
                }
            }
            Instruction::Integer(instruction) if let Some(Screen::Frame { step, edit, call }) = &step.screen => {
                self.addresses.vacate_rdx(asm, position);
                let done = screening::follow_frame(asm, registers, *step, *edit, call);
                integer::emit(asm, registers, instruction, position);
                emit!(asm; =>done);
            }
            Instruction::Integer(instruction) => {
                if let Some(Screen::Divisor { register, on_words }) = step.screen {
                    screening::decline_if_zero(asm, registers, register, on_words, position);
                }
                if integer::uses_rdx(instruction) {
                    self.addresses.vacate_rdx(asm, position);
                }
                integer::emit(asm, registers, instruction, position);
            }
            Instruction::Access(instruction) => {
                let address = self.addresses.resolve(asm, registers, instruction, position);
                if let Some(Screen::Marks { rules, call }) = &step.screen {
                    screening::test_marks(asm, instruction, address, *rules, call, position);
                }
                access::transfer(asm, registers, instruction, address);
            }
            Instruction::Float(instruction) => float::emit(asm, registers, instruction, position),
            &Instruction::MoveFromFloat { rd, rs1, bytes } => float::move_from_float(asm, registers, rd, rs1, bytes),
            &Instruction::MoveToFloat { rd, rs1, bytes } => float::move_to_float(asm, registers, rd, rs1, bytes),
            Instruction::Branch(branch) => {
                let taken = match successors.next_iteration {
                    Some(label) if branch.closes_fast_loop => label,
                    _ => self.linker.branch_target(asm, branch.target),
                };
                control::branch(asm, registers, branch.condition, taken);
            }
            Instruction::Select { condition, skipped } => {
                control::select(asm, registers, *condition, skipped, position)
            }
            Instruction::Jump(jump) => {
                match &step.screen {
                    Some(Screen::Show(call)) => screening::show_jump(asm, call, position),
                    Some(Screen::Call(call)) => calls::defer_or_show(asm, registers, jump, true, call, position),
                    Some(Screen::Return(call)) => calls::defer_or_show(asm, registers, jump, false, call, position),
                    Some(Screen::ShowUnlessTo { targets, call }) => {
                        screening::show_jump_unless_to(asm, registers, jump, targets, call, position)
                    }
                    _ => {}
                }
                control::jump(asm, registers, self.linker, jump, successors.next)
            }
            Instruction::Journal(step) => {
                if matches!(step, Journal::Preview(_)) {
                    self.addresses.vacate_rdx(asm, position);
                }
                journal::emit(asm, registers, step, position);
            }
            Instruction::Configure(instruction) => {
                vector::configure(asm, registers, instruction);
                if let Some(ExpectedLength { vl, next_pc }) = instruction.expected {
                    let target = self.linker.branch_target(asm, next_pc);
                    let other = asm.cold(move |asm| emit!(asm; add r12, position.prepaid - 1; jmp =>target));
                    emit!(asm; cmp eax, vl as i32; jne =>other);
                }
            }
            &Instruction::SetVxrm(mode) => emit!(asm; mov BYTE [rbx + core_field!(v.vxrm)], mode as i8),
            &Instruction::ReadControl { rd, register } => {
                let to = registers.x_destination(rd);
                match register {
                    ControlRegister::Frm => emit!(asm; movzx Rd(to), BYTE [rbx + core_field!(frm)]),
                    ControlRegister::Vl => emit!(asm; mov Rq(to), [rbx + vector::VL]),
                }
                registers.write_x(asm, rd, to);
            }
            Instruction::Vector(instruction) => {
                vector::emit(asm, registers, self.unit, instruction, step.screen.as_ref(), position);
                self.addresses.forget_rdx();
            }
        }
    }
}

/// Looks up each stream's page, and goes to `missed` if one is not in the TLB. It also sets the floor: the budget that
/// will be left when the first stream may reach the end of its page.
fn find_streams(
    asm: &mut Assembler,
    registers: &Registers,
    fast_loop: &FastLoop,
    finds_marks: bool,
    missed: DynamicLabel,
) {
    emit!(asm; mov QWORD [rbp + context!(stream_floor)], 0);
    for (number, stream) in fast_loop.streams.iter().enumerate() {
        let base = registers.read_address(asm, stream.span.base);
        access::find_addend(asm, base, stream.span, missed);
        emit!(asm; mov [rbp + access::stream_variable(number)], rdx);
        if finds_marks {
            access::take_marks_offset(asm);
            emit!(asm; mov [rbp + access::stream_marks_variable(number)], rcx);
        }
        // The low bits of `ecx` get the number of bytes between the stream and the edge that it moves towards.
        match stream.stride {
            0 => continue,
            1.. => emit!(asm; lea ecx, [Rq(base) + stream.span.end - 1]; not ecx),
            ..0 => emit!(asm; lea ecx, [Rq(base) + stream.span.start]),
        }
        // Rounding the stride up to a power of two saves a division, and can only lower the count of iterations.
        let stride_bits = stream.stride.unsigned_abs().next_power_of_two().ilog2();
        emit!(asm
            ; and ecx, PAGE_SIZE as i32 - 1
            ; shr ecx, stride_bits as i8
            ; imul rcx, rcx, -fast_loop.shortest_iteration
            ; lea rcx, [r12 + rcx - fast_loop.first_stretch]
            ; cmp rcx, [rbp + context!(stream_floor)]
            ; cmovl rcx, [rbp + context!(stream_floor)]
            ; mov [rbp + context!(stream_floor)], rcx
        );
    }
}
