//! Scalar loads and stores. One look at the cache of pages serves all of a block's nearby accesses through one register.

use std::ops::Range;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::{Emitter, RAX, RCX};
use crate::isa::{Flow, Op, Operand};
use crate::memory::{PAGE_BITS, PAGE_SIZE, layout};
use crate::translate::PLACES;

/// Accesses that lie further apart would too often lie in two pages, and so be left to the interpreter.
const MAX_SPAN: i32 = 128;

/// Offsets from a register that lie in one cached page.
#[derive(Clone)]
pub(super) struct Place {
    pub base: u8,
    is_store: bool,
    offsets: Range<i32>,
}

impl Place {
    fn of(op: &Op) -> Option<Self> {
        let is_access = matches!(op.row.flow, Flow::Load | Flow::Store) && op.row.form.bytes > 0 && !op.is_opaque();
        let offsets = op.immediate..op.immediate + i32::from(op.row.form.bytes);
        is_access.then_some(Self { base: op.rs1, is_store: op.row.flow == Flow::Store, offsets })
    }

    /// `None` if they cannot be one. A page that is cached for writing is cached for reading too.
    fn join(&self, other: &Self) -> Option<Range<i32>> {
        let both = self.offsets.start.min(other.offsets.start)..self.offsets.end.max(other.offsets.end);
        (self.base == other.base && self.is_store >= other.is_store && both.end - both.start <= MAX_SPAN)
            .then_some(both)
    }

    /// Whether it is likely to be: from `sp`, or below a frame pointer.
    fn is_on_stack(&self) -> bool {
        self.base == 2 || self.base == 8 && self.offsets.start < 0
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn forget_places(&mut self) {
        self.facts.places.clear();
        self.facts.in_rdx = None;
    }

    pub(super) fn forget_frame(&mut self) {
        emit!(self; mov QWORD [rbp + context!(frame)], -1);
    }

    /// With a first address in `first` and a last one in `rdx`, puts the distance to the host's page in `rdx`. A range that
    /// reaches into the next page ends in one that belongs to another slot.
    pub(super) fn find_page(&mut self, first: u8, is_store: bool, missed: DynamicLabel) {
        let tag = if is_store { layout::WRITE } else { layout::READ };
        emit!(self; rorx ecx, Rd(first), (PAGE_BITS - layout::SLOT_BITS) as i8; and ecx, layout::SLOT_MASK as i32; shr rdx, PAGE_BITS as i8
                  ; cmp rdx, [rbp + rcx + tag as i32]; jne =>missed; mov rdx, [rbp + rcx + layout::DISTANCE as i32]);
    }

    fn find_place(&mut self, base: u8, Place { offsets, is_store, .. }: &Place, missed: DynamicLabel) {
        if offsets.start != 0 {
            emit!(self; lea ecx, [Rq(base) + offsets.start]);
        }
        emit!(self; lea rdx, [Rq(base) + offsets.end - 1]);
        self.find_page(if offsets.start == 0 { base } else { RCX }, *is_store, missed);
    }

    /// As `find_place`, but the access need not wait for a look at the cache while the stack stays in one page.
    fn find_frame(&mut self, base: u8, place: Place, missed: DynamicLabel) {
        let (found, Range { start, end }) = (self.label(), place.offsets.clone());
        let elsewhere = self.detour(move |e| {
            let unwritten = e.label();
            e.find_place(base, &Place { is_store: true, ..place.clone() }, unwritten);
            emit!(e; lea rcx, [Rq(base) + start]; and rcx, -(PAGE_SIZE as i32); dec rcx; mov [rbp + context!(frame)], rcx
                   ; mov [rbp + context!(frame) + 8], rdx; jmp =>found; =>unwritten);
            e.find_place(base, &place, missed);
            emit!(e; jmp =>found);
        });
        emit!(self; lea rcx, [Rq(base) + start]; sub rcx, [rbp + context!(frame)]; jbe =>elsewhere
                  ; cmp rcx, PAGE_SIZE as i32 + 1 - (end - start); ja =>elsewhere; mov rdx, [rbp + context!(frame) + 8]; =>found);
    }

    /// Gives the register with the base address. Its distance to the host's is in `rdx`.
    fn locate(&mut self, op: &'a Op, mut place: Place) -> u8 {
        let mut base = self.read_x(op.rs1, RAX);
        if self.is_rv32 {
            emit!(self; mov eax, Rd(base));
            base = RAX;
        }
        if let Some(known) =
            self.facts.places.iter().position(|known| known.join(&place) == Some(known.offsets.clone()))
        {
            if self.facts.in_rdx.replace(known) != Some(known) {
                emit!(self; mov rdx, [rbp + context!(places) + 8 * known as i32]);
            }
            return base;
        }
        let changes_base = |op: &Op| op.row.form.rd == Operand::X && op.rd == place.base;
        let rest = &self.ops[usize::from(op.index)..];
        let rest = &rest[1..rest.iter().position(changes_base).map_or(rest.len(), |last| last + 1)];
        // A store that is sure to follow needs the page for writing anyway.
        let mut sure = rest.iter().take(self.later(op).len()).filter_map(Place::of);
        place.is_store |= sure.any(|other| other.is_store && other.join(&place).is_some());
        let mut is_shared = false;
        for other in rest.iter().filter_map(Place::of) {
            if let Some(both) = place.join(&other) {
                (place.offsets, is_shared) = (both, true);
            }
        }
        let missed = self.declined(op);
        if place.is_on_stack() {
            self.find_frame(base, place.clone(), missed);
        } else {
            self.find_place(base, &place, missed);
        }
        self.facts.in_rdx = None;
        if is_shared {
            self.facts.places.truncate(PLACES - 1);
            let index = self.facts.places.len();
            emit!(self; mov [rbp + context!(places) + 8 * index as i32], rdx);
            self.facts.places.push(place);
            self.facts.in_rdx = Some(index);
        }
        base
    }

    pub(super) fn access(&mut self, op: &'a Op) {
        let Some(place) = Place::of(op) else { unreachable!("it is a scalar access") };
        let (base, at, form) = (self.locate(op, place), op.immediate, &op.row.form);
        if form.rs2 != Operand::None {
            let from = if form.rs2 == Operand::X { self.read_x(op.rs2, RCX) } else { self.read_f(op.rs2, 0) };
            return match (form.rs2, form.bytes) {
                (Operand::X, 1) => emit!(self; mov [Rq(base) + rdx + at], Rb(from)),
                (Operand::X, 2) => emit!(self; mov [Rq(base) + rdx + at], Rw(from)),
                (Operand::X, 4) => emit!(self; mov [Rq(base) + rdx + at], Rd(from)),
                (Operand::X, _) => emit!(self; mov [Rq(base) + rdx + at], Rq(from)),
                (_, 2) => emit!(self; vmovd ecx, Rx(from); mov [Rq(base) + rdx + at], cx),
                (_, 4) => emit!(self; vmovss [Rq(base) + rdx + at], Rx(from)),
                _ => emit!(self; vmovsd [Rq(base) + rdx + at], Rx(from)),
            };
        }
        if form.rd == Operand::F {
            let to = self.registers.f(op.rd).unwrap_or(0);
            match form.bytes {
                2 => emit!(self; movzx ecx, WORD [Rq(base) + rdx + at]; vmovd Rx(to), ecx),
                4 => emit!(self; vmovss Rx(to), [Rq(base) + rdx + at]),
                _ => emit!(self; vmovsd Rx(to), [Rq(base) + rdx + at]),
            }
            return self.box_f(op.rd, to, form.bytes.into());
        }
        let to = self.registers.home(op.rd);
        match (form.bytes, op.row.name.ends_with('u')) {
            (1, false) => emit!(self; movsx Rq(to), BYTE [Rq(base) + rdx + at]),
            (1, true) => emit!(self; movzx Rd(to), BYTE [Rq(base) + rdx + at]),
            (2, false) => emit!(self; movsx Rq(to), WORD [Rq(base) + rdx + at]),
            (2, true) => emit!(self; movzx Rd(to), WORD [Rq(base) + rdx + at]),
            (4, false) => emit!(self; movsxd Rq(to), DWORD [Rq(base) + rdx + at]),
            (4, true) => emit!(self; mov Rd(to), [Rq(base) + rdx + at]),
            _ => emit!(self; mov Rq(to), [Rq(base) + rdx + at]),
        }
        self.write_x(op.rd, to);
    }
}
