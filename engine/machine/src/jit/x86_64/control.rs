//! Branches, jumps, calls and returns.
//!
//! The guest's calls are the host's, so that the host predicts the returns. The code that a call returns to checks the
//! address, so nothing relies on their pairing up. It starts with its layout's number, by which a return knows whether
//! the registers can stay where they are.

use std::mem::offset_of;

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::integer::Compute;
use super::{Emitter, RAX, RCX};
use crate::interpreter::{Immediate, Op};
use crate::jit::directory::{ENTRIES, Entry, Layout, NO_LAYOUT};

const LAYOUT: i32 = offset_of!(Entry, layout) as i32;
const INNER: i32 = offset_of!(Entry, inner) as i32;
pub(super) const OUTER: i32 = offset_of!(Entry, outer) as i32;
/// What the guest's calls may take of the host's stack. Past that, all their return addresses are dropped.
pub(super) const CALL_BYTES: i32 = 4096;
/// `nop [rax + number]`.
const MARK: [u8; 3] = [0x0f, 0x1f, 0x80];

/// The host's code for the condition of a branch. The opposite one differs in the lowest bit.
fn condition(op: &Op) -> u8 {
    [4, 5, 0, 0, 12, 13, 2, 3][(op.word >> 12 & 7) as usize]
}

macro_rules! conditionally {
    ($e:ident, $code:expr, [$($number:literal $name:ident)*] $operands:tt) => {
        match $code {
            $($number => conditionally!(@ $e, $name $operands),)*
            _ => unreachable!("no branch has this condition"),
        }
    };
    (@ $e:ident, $name:ident ($($operands:tt)*)) => { emit!($e; $name $($operands)*) };
}

impl<'a> Emitter<'a> {
    pub(super) fn mark_landing(&mut self, layout: Layout) {
        emit!(self; .bytes MARK; .u32 layout);
    }

    /// Puts the directory's entry for `rax` in `rcx`, and compares the two.
    pub(super) fn look_up(&mut self) {
        let entries = self.directory.recent() as i64;
        let shift = size_of::<Entry>().ilog2() - 1;
        emit!(self; rorx ecx, eax, 32 - shift as i8; and ecx, (2 * ENTRIES as i32 - 2) << shift
                  ; mov rdx, QWORD entries; add rcx, rdx; cmp rax, [rcx]);
    }

    /// An odd address is in no entry, so only the way out needs to clear the lowest bit.
    pub(super) fn jump_to_rax(&mut self) {
        self.look_up();
        emit!(self; jne ->exit; cmp DWORD [rcx + LAYOUT], self.layout as i32; jne ->exit; jmp QWORD [rcx + INNER]);
    }

    /// The way to the link in `rcx`, whose layout is another.
    pub(super) fn cross(&mut self) {
        emit!(self; ->cross:; mov rax, [rcx]);
        self.spill();
        emit!(self; cmp DWORD [rcx + LAYOUT], NO_LAYOUT as i32; je ->leave; jmp QWORD [rcx + OUTER]);
    }

    /// Puts the link for `pc` in `rcx`, and compares its layout with this one.
    fn find_link(&mut self, pc: u64) {
        let link = self.directory.link(pc).as_ptr() as i64;
        emit!(self; mov rcx, QWORD link; cmp DWORD [rcx + LAYOUT], self.layout as i32);
    }

    /// From the end of a block, where the next may follow with no jump.
    pub(super) fn go_to(&mut self, pc: u64) {
        match self.starts.get(&pc) {
            Some(_) if self.next == Some(pc) => {}
            Some(&start) => emit!(self; jmp =>start),
            None => {
                self.find_link(pc);
                emit!(self; jne ->cross; jmp QWORD [rcx + INNER]);
            }
        }
    }

    pub(super) fn target(&self, op: &Op) -> u64 {
        self.core.xlen.unsigned(op.pc.wrapping_add(op.immediate()))
    }

    /// Leaves `rax` as it is.
    fn compare(&mut self, op: &Op) {
        let first = self.read_x(op.rs1, RCX);
        match self.registers.x(op.rs2) {
            _ if op.rs2 == 0 => emit!(self; cmp Rq(first), 0),
            Some(second) => emit!(self; cmp Rq(first), Rq(second)),
            None => emit!(self; cmp Rq(first), [rbx + super::registers::x_at(op.rs2)]),
        }
    }

    pub(super) fn branch(&mut self, op: &'a Op) {
        let target = self.target(op);
        let again = self.again.filter(|_| usize::from(op.index) + 1 == self.ops.len());
        let taken =
            again.or(self.starts.get(&target).copied()).unwrap_or_else(|| self.detour(move |e| e.go_to(target)));
        self.compare(op);
        conditionally!(self, condition(op), [2 jb 3 jae 4 je 5 jne 12 jl 13 jge] (=>taken));
        self.ops.get(usize::from(op.index) + 1).into_iter().for_each(|next| self.begin_stretch(next));
    }

    /// A branch over one cheap instruction is often a choice that no host could predict, so the two are made without a
    /// branch. Gives that one.
    pub(super) fn choice(&self, op: &Op) -> Option<(&'a Op, Compute<'a>)> {
        let skipped = self.ops.get(usize::from(op.index) + 1).filter(|next| next.next_pc() == self.target(op));
        let skipped = skipped.filter(|next| op.row.form.immediate == Immediate::B && super::integer::is_cheap(next))?;
        Some((skipped, self.integer(skipped)?))
    }

    /// `false` if it is no choice.
    pub(super) fn select(&mut self, op: &'a Op) -> bool {
        let Some((skipped, compute)) = self.choice(op) else { return false };
        compute(self, skipped, RAX);
        self.compare(op);
        let old = self.read_x(skipped.rd, RCX);
        conditionally!(self, condition(op), [2 cmovb 3 cmovae 4 cmove 5 cmovne 12 cmovl 13 cmovge] (rax, Rq(old)));
        emit!(self; lea rcx, [r12 + 1]);
        conditionally!(self, condition(op), [2 cmovb 3 cmovae 4 cmove 5 cmovne 12 cmovl 13 cmovge] (r12, rcx));
        self.write_x(skipped.rd, RAX);
        true
    }

    /// A jump is the last instruction of its block.
    pub(super) fn jump(&mut self, op: &'a Op) {
        let (is_direct, is_call) = (op.row.form.immediate == Immediate::J, op.linkage().calls.is_some());
        if is_call {
            let shallow = self.label();
            let deep = self.detour(move |e| emit!(e; mov rsp, [rbp + context!(stacks)]; sub rsp, 8; jmp =>shallow));
            emit!(self; cmp rsp, [rbp + context!(deepest)]; jb =>deep; =>shallow);
        }
        if !is_direct {
            self.load_x(RAX, op.rs1);
            match (self.is_rv32, op.immediate) {
                (true, offset) => emit!(self; add eax, offset),
                (false, 0) => {}
                (false, offset) => emit!(self; add rax, offset),
            }
        }
        self.write_constant(op.rd, self.core.xlen.signed(op.next_pc()));
        match (is_direct, is_call, self.starts.get(&self.target(op))) {
            (true, false, _) => return self.go_to(self.target(op)),
            (true, true, Some(&start)) => emit!(self; call =>start),
            (true, true, None) => {
                self.find_link(self.target(op));
                emit!(self; lea rdx, [->cross]; cmove rdx, [rcx + INNER]; call rdx);
            }
            (false, false, _) if op.linkage().returns.is_some() => {
                return emit!(self; mov rcx, [rsp]; cmp DWORD [rcx + MARK.len() as i32], self.layout as i32; jne ->foreign_return; ret);
            }
            (false, false, _) => return self.jump_to_rax(),
            (false, true, _) => {
                self.look_up();
                emit!(self; lea rdx, [->exit]; jne >elsewhere; cmp DWORD [rcx + LAYOUT], self.layout as i32; cmove rdx, [rcx + INNER]
                          ; elsewhere:; call rdx);
            }
        }
        self.mark_landing(self.layout);
        let loaded = self.label();
        let foreign = self.detour(move |e| emit!(e; call ->reload; jmp =>loaded));
        emit!(self; jne =>foreign; =>loaded);
        match i32::try_from(op.next_pc()) {
            Ok(expected) => emit!(self; cmp rax, expected),
            Err(_) => emit!(self; mov rcx, QWORD op.next_pc() as i64; cmp rax, rcx),
        }
        emit!(self; jne ->astray);
        self.go_to(op.next_pc());
    }
}
