//! Emits scalar loads and stores, and the TLB lookups that find their bytes on the host.
//!
//! The plan has decided which accesses share a lookup. This module only remembers which lookup is still in `rdx`.

use dynasmrt::DynamicLabel;

use super::assembler::{Assembler, RAX, RBP, RCX, RDX};
use super::registers::Registers;
use super::short::{self, Arithmetic, Place, Size};
use super::{float, stubs};
use crate::base::Xlen;
use crate::jit::plan::ir::{Access, Lookup, Position, SavedLookup, Span, Transfer};
use crate::memory::{Memory, PAGE_BITS, PAGE_SIZE, TlbLayout};

const TLB: TlbLayout = Memory::TLB;

/// A host address: the sum of one or two host registers and a displacement.
#[derive(Clone, Copy)]
pub struct HostAddress {
    base: u8,
    index: Option<u8>,
    displacement: i32,
}

impl HostAddress {
    pub fn uses(self, register: u8) -> bool {
        self.base == register || self.index == Some(register)
    }

    /// Gives the address of the marks of the byte at this one. `rcx` must have the offset to them, and is changed.
    pub fn of_marks(self, asm: &mut Assembler) -> Self {
        if self.index.is_some() {
            short::arithmetic(asm, Arithmetic::Add, Size::Qword, RCX, Place::Register(self.base));
        }
        Self { base: RCX, index: self.index.or(Some(self.base)), ..self }
    }

    pub fn plus(self, bytes: i32) -> Self {
        Self { displacement: self.displacement + bytes, ..self }
    }

    pub fn parts(self) -> (u8, Option<u8>, i32) {
        (self.base, self.index, self.displacement)
    }

    fn place(self) -> Place {
        Place::Memory { base: self.base, index: self.index, displacement: self.displacement }
    }

    fn at(base: u8, displacement: i32) -> Self {
        Self { base, index: None, displacement }
    }

    /// The guest address in a host register plus an offset, translated by the addend in `rdx`.
    pub fn translated(guest: u8, displacement: i32) -> Self {
        Self { base: RDX, index: Some(guest), displacement }
    }
}

/// The offset from `rbp` of the variable with a stream's addend.
pub fn stream_variable(stream: usize) -> i32 {
    context!(stream_addends) + 8 * stream as i32
}

/// The offset from `rbp` of the variable with the offset to a stream's marks.
pub fn stream_marks_variable(stream: usize) -> i32 {
    context!(stream_marks) + 8 * stream as i32
}

/// The offset from `rbp` of the variable with a saved lookup.
fn group_variable(slot: usize) -> i32 {
    context!(group_lookups) + 8 * slot as i32
}

/// The lookup that `rdx` holds.
struct InRdx {
    /// The offset from `rbp` of the variable that the lookup belongs in.
    variable: i32,
    /// While only `rdx` has the lookup, this is the index of the last instruction that needs it.
    unsaved_until: Option<u8>,
}

/// Finds the host's addresses for the accesses of one block.
pub struct Addresses {
    expects_mirror: bool,
    finds_marks: bool,
    in_rdx: Option<InRdx>,
}

impl Addresses {
    pub fn new(expects_mirror: bool, finds_marks: bool) -> Self {
        Self { expects_mirror, finds_marks, in_rdx: None }
    }

    pub fn finds_marks(&self) -> bool {
        self.finds_marks
    }

    fn load_marks_offset(&self, asm: &mut Assembler, variable: i32) {
        if self.finds_marks {
            emit!(asm; mov rcx, [rbp + variable]);
        }
    }

    /// Notes that `rdx` has been overwritten, at a point after which the plan reuses no earlier lookup.
    pub fn forget_rdx(&mut self) {
        self.in_rdx = None;
    }

    /// Frees `rdx` for the instruction at this position, and saves the lookup in it if a later one needs that.
    pub fn vacate_rdx(&mut self, asm: &mut Assembler, position: Position) {
        if let Some(InRdx { variable, unsaved_until: Some(last_use) }) = self.in_rdx.take()
            && last_use > position.index
        {
            emit!(asm; mov [rbp + variable], rdx);
        }
    }

    fn load_rdx(&mut self, asm: &mut Assembler, variable: i32, position: Position) {
        if self.in_rdx.as_ref().is_none_or(|held| held.variable != variable) {
            self.vacate_rdx(asm, position);
            emit!(asm; mov rdx, [rbp + variable]);
            self.in_rdx = Some(InRdx { variable, unsaved_until: None });
        }
    }

    /// Emits what an access needs to reach its bytes, and returns their address. That never involves `rcx`, which in
    /// code that serves a screen gets the offset to their marks.
    pub fn resolve(
        &mut self,
        asm: &mut Assembler,
        registers: &Registers,
        access: &Access,
        position: Position,
    ) -> HostAddress {
        match access.lookup {
            Lookup::Stream(stream) => {
                self.load_rdx(asm, stream_variable(stream), position);
                self.load_marks_offset(asm, stream_marks_variable(stream));
                let base = registers.read_address(asm, access.base);
                if registers.xlen() == Xlen::Rv64 {
                    return HostAddress::translated(base, access.offset);
                }
                // The base may have wrapped round since the page was found, so the sum must wrap too.
                emit!(asm; add eax, access.offset);
                HostAddress::translated(base, 0)
            }
            Lookup::Saved { span, slot } => {
                self.load_rdx(asm, group_variable(slot), position);
                self.load_marks_offset(asm, context!(group_marks) + 8 * slot as i32);
                if span.is_on_stack() {
                    HostAddress::translated(registers.read_address(asm, access.base), access.offset)
                } else {
                    HostAddress::at(RDX, access.offset - span.start)
                }
            }
            Lookup::Guarded => {
                let (base, span) = (registers.read_address(asm, access.base), access.span());
                let missed = stubs::decline(asm, position);
                self.vacate_rdx(asm, position);
                find_addend(asm, base, Span { is_written: false, ..span }, missed);
                emit!(asm; lea rdx, [rdx + Rq(base) + span.start]; mov rax, [BYTE rbp + rcx + TLB.guards_offset as i8]);
                super::screening::jump_if_marked(asm, HostAddress::translated(RAX, 0), access.bytes, u8::MAX, missed);
                if self.finds_marks {
                    take_marks_offset(asm);
                }
                HostAddress::at(RDX, 0)
            }
            Lookup::New { span, saved } => {
                let base = registers.read_address(asm, access.base);
                let missed = stubs::decline(asm, position);
                let to = if span.is_on_stack() || saved.is_some() || base == RAX { RDX } else { RAX };
                if to == RDX {
                    self.vacate_rdx(asm, position);
                }
                if let Some(SavedLookup { slot, last_use }) = saved {
                    self.in_rdx = Some(InRdx { variable: group_variable(slot), unsaved_until: Some(last_use) });
                }
                let address = if span.is_on_stack() {
                    find_stack_addend(asm, base, span, self.finds_marks, missed);
                    HostAddress::translated(base, access.offset)
                } else {
                    if self.expects_mirror {
                        find_address_by_mirror(asm, to, base, span, missed);
                    } else {
                        let first = span_ends(asm, base, span, to);
                        probe_tlb(asm, first, to, tag(span.is_written));
                        add_addend(asm, to, base, span, missed);
                    }
                    if self.finds_marks {
                        take_marks_offset(asm);
                    }
                    HostAddress::at(to, access.offset - span.start)
                };
                if let Some(SavedLookup { slot, .. }) = saved.filter(|_| self.finds_marks) {
                    emit!(asm; mov [rbp + context!(group_marks) + 8 * slot as i32], rcx);
                }
                address
            }
        }
    }
}

/// Follows a lookup, which has left its entry in `rcx`, and puts the offset to the page's marks there.
pub fn take_marks_offset(asm: &mut Assembler) {
    emit!(asm; mov rcx, [rbp + rcx + TLB.marks_offset as i32]);
}

fn tag(is_written: bool) -> i32 {
    (if is_written { TLB.write_tag } else { TLB.read_tag }) as i32
}

fn mirrored_tag(is_written: bool) -> i32 {
    (if is_written { TLB.mirrored_write_tag } else { TLB.mirrored_read_tag }) as i32
}

/// Puts the address of a span's last byte in `last`, and returns a register with the low bits of its first address.
fn span_ends(asm: &mut Assembler, base: u8, span: Span, last: u8) -> u8 {
    if span.start != 0 {
        short::sum(asm, Size::Dword, RCX, base, span.start);
    }
    short::sum(asm, Size::Qword, last, base, span.end - 1);
    if span.start == 0 { base } else { RCX }
}

/// Puts the offset of the TLB entry for the address in `first` in `rcx`. It turns the address in `last` into its
/// page's number, and compares that with a tag. So bytes that reach into the next page never match.
fn probe_tlb(asm: &mut Assembler, first: u8, last: u8, tag: i32) {
    let entry_mask = ((TLB.entries - 1) << TLB.entry_bits) as i32;
    emit!(asm
        ; rorx ecx, Rd(first), (PAGE_BITS - TLB.entry_bits) as i8
        ; and ecx, entry_mask
        ; shr Rq(last), PAGE_BITS as i8
        ; cmp Rq(last), [BYTE rbp + rcx + tag as i8]
    );
}

/// Looks up the bytes from the address in `first` to that in `rdx`, and puts their page's addend in `rdx`.
pub fn find_addend_of_range(asm: &mut Assembler, first: u8, is_written: bool, missed: DynamicLabel) {
    probe_tlb(asm, first, RDX, tag(is_written));
    emit!(asm; jne =>missed; mov rdx, [rbp + rcx + TLB.addend as i32]);
}

/// Looks up a span whose base is in a host register, and puts its page's addend in `rdx`.
pub fn find_addend(asm: &mut Assembler, base: u8, span: Span, missed: DynamicLabel) {
    let first = span_ends(asm, base, span, RDX);
    find_addend_of_range(asm, first, span.is_written, missed);
}

/// Follows the comparison of a tag, and puts the host's address of the span in `to` if the tag matched.
fn add_addend(asm: &mut Assembler, to: u8, base: u8, span: Span, missed: DynamicLabel) {
    emit!(asm; jne =>missed; lea Rq(to), [Rq(base) + span.start]; add Rq(to), [rbp + rcx + TLB.addend as i32]);
}

/// Puts the host's address of a span in `to`, which is not `base`. If the page is in the mirror, that address does not
/// depend on the TLB entry, so the host can start the access while it is still comparing the tag.
fn find_address_by_mirror(asm: &mut Assembler, to: u8, base: u8, span: Span, missed: DynamicLabel) {
    let first = span_ends(asm, base, span, to);
    let found = asm.label();
    let not_mirrored = asm.cold(move |asm| {
        emit!(asm; cmp Rq(to), [rbp + rcx + tag(span.is_written)]);
        add_addend(asm, to, base, span, missed);
        emit!(asm; jmp =>found);
    });
    probe_tlb(asm, first, to, mirrored_tag(span.is_written));
    emit!(asm; jne =>not_mirrored);
    short::sum(asm, Size::Dword, to, base, span.start);
    short::arithmetic_with(asm, Arithmetic::And, Size::Dword, Place::Register(to), TLB.mirror_size as i32 - 1);
    short::arithmetic(asm, Arithmetic::Add, Size::Qword, to, Place::at(RBP, TLB.mirror_base as i32));
    emit!(asm; =>found);
}

/// Puts the addend for a span on the guest's stack in `rdx`, and with `finds_marks` the offset to its marks in `rcx`.
/// The latest writable page is remembered, so this needs no TLB lookup while the stack stays in one page.
pub fn find_stack_addend(asm: &mut Assembler, base: u8, span: Span, finds_marks: bool, missed: DynamicLabel) {
    let (found, remembered) = (asm.label(), asm.label());
    let other_page = asm.cold(move |asm| {
        let not_writable = asm.label();
        find_addend(asm, base, Span { is_written: true, ..span }, not_writable);
        if finds_marks {
            take_marks_offset(asm);
            emit!(asm; mov [rbp + context!(stack_page_marks)], rcx);
        }
        emit!(asm
            ; lea rcx, [Rq(base) + span.start]
            ; and rcx, -(PAGE_SIZE as i32)
            ; dec rcx
            ; mov [rbp + context!(below_stack_page)], rcx
            ; mov [rbp + context!(stack_page_addend)], rdx
            ; jmp =>remembered
            ; =>not_writable
        );
        find_addend(asm, base, span, missed);
        if finds_marks {
            take_marks_offset(asm);
        }
        emit!(asm; jmp =>found);
    });
    // The subtraction gives one more than the span's offset in the remembered page.
    short::sum(asm, Size::Qword, RCX, base, span.start);
    emit!(asm
        ; sub rcx, [rbp + context!(below_stack_page)]
        ; jbe =>other_page
        ; cmp rcx, PAGE_SIZE as i32 + 1 - (span.end - span.start)
        ; ja =>other_page
        ; mov rdx, [rbp + context!(stack_page_addend)]
        ; =>remembered
    );
    if finds_marks {
        emit!(asm; mov rcx, [rbp + context!(stack_page_marks)]);
    }
    emit!(asm; =>found);
}

/// Moves the data of an access, whose address has been resolved.
pub fn transfer(asm: &mut Assembler, registers: &Registers, access: &Access, address: HostAddress) {
    match access.transfer {
        Transfer::LoadInteger { rd, is_signed } => {
            let to = registers.x_destination(rd);
            let (opcode, size) = match (access.bytes, is_signed) {
                (1, true) => (short::MOVSX_BYTE, Size::Qword),
                (1, false) => (short::MOVZX_BYTE, Size::Dword),
                (2, true) => (short::MOVSX_WORD, Size::Qword),
                (2, false) => (short::MOVZX_WORD, Size::Dword),
                (4, true) => (short::MOVSXD, Size::Qword),
                (4, false) => (short::LOAD, Size::Dword),
                _ => (short::LOAD, Size::Qword),
            };
            short::instruction(asm, opcode, size, to, address.place());
            registers.write_x(asm, rd, to);
        }
        Transfer::LoadFloat { rd } => {
            let to = registers.f_destination(rd);
            match access.bytes {
                2 => emit_at!(asm, (movzx ecx, WORD) address, (; vmovd Rx(to), ecx)),
                4 => emit_at!(asm, (vmovss Rx(to),) address, ()),
                _ => emit_at!(asm, (vmovsd Rx(to),) address, ()),
            }
            float::write_boxed(asm, registers, rd, to, access.bytes.into());
        }
        Transfer::StoreInteger { rs2 } => {
            let from = registers.read_x(asm, rs2, RCX);
            match access.bytes {
                1 => short::instruction(asm, short::STORE_BYTE, Size::Byte, from, address.place()),
                2 => emit_at!(asm, (mov) address, (, Rw(from))),
                4 => short::instruction(asm, short::STORE, Size::Dword, from, address.place()),
                _ => short::instruction(asm, short::STORE, Size::Qword, from, address.place()),
            }
        }
        Transfer::StoreFloat { rs2 } => {
            let from = registers.read_f(asm, rs2, 0);
            match access.bytes {
                2 => emit_at!(asm, (vmovd ecx, Rx(from); mov) address, (, cx)),
                4 => emit_at!(asm, (vmovss) address, (, Rx(from))),
                _ => emit_at!(asm, (vmovsd) address, (, Rx(from))),
            }
        }
    }
}
