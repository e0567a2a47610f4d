//! Scalar loads and stores. One look at the cache of pages serves all of a block's nearby accesses through one register.

use std::ops::Range;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::{Emitter, RAX, RCX, RDX};
use crate::isa::{Flow, Op, Operand};
use crate::memory::{PAGE_BITS, PAGE_SIZE, layout};
use crate::translate::PLACES;

/// Accesses that lie further apart would too often lie in two pages, and so be left to the interpreter.
const MAX_SPAN: i32 = 128;

/// The host's address: one register or two, and an offset.
struct Sum(u8, Option<u8>, i32);

/// An instruction with that address between its other parts.
macro_rules! access {
    ($e:ident, $sum:ident, ($($before:tt)*) ($($after:tt)*)) => {
        match $sum {
            Sum(base, None, at) => emit!($e; $($before)* [Rq(base) + at] $($after)*),
            Sum(base, Some(index), at) => emit!($e; $($before)* [Rq(base) + Rq(index) + at] $($after)*),
        }
    };
}

/// Offsets from a register that lie in one cached page.
#[derive(Clone)]
pub(super) struct Place {
    pub base: u8,
    is_store: bool,
    pub offsets: Range<i32>,
}

impl Place {
    pub fn of(op: &Op) -> Option<Self> {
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

    fn holds(&self, other: &Self) -> bool {
        self.join(other) == Some(self.offsets.clone())
    }

    /// Grows to hold another, if they can be one.
    pub fn absorb(&mut self, other: &Self) -> bool {
        self.join(other).map(|both| self.offsets = both).is_some()
    }

    /// If its base is that register plus that offset.
    pub fn seen_from(self, (base, offset): (u8, i32)) -> Self {
        Self { base, offsets: self.offsets.start + offset..self.offsets.end + offset, ..self }
    }

    /// Whether it is likely to be: from `sp`, or below a frame pointer.
    fn is_on_stack(&self) -> bool {
        self.base == 2 || self.base == 8 && self.offsets.start < 0
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn forget_places(&mut self) {
        self.facts.places.clear();
        (self.facts.in_rdx, self.facts.is_unsaved) = (None, false);
    }

    pub(super) fn forget_frame(&mut self) {
        emit!(self; mov QWORD [rbp + context!(frame)], -1);
    }

    /// With a first address in `first` and a last one in `to`, puts the distance to the host's page in `to`. A range that
    /// reaches into the next page ends in one that belongs to another slot.
    pub(super) fn find_page(&mut self, to: u8, first: u8, is_store: bool, missed: DynamicLabel) {
        let tag = if is_store { layout::WRITE } else { layout::READ };
        emit!(self; rorx ecx, Rd(first), (PAGE_BITS - layout::SLOT_BITS) as i8; and ecx, layout::SLOT_MASK as i32; shr Rq(to), PAGE_BITS as i8
                  ; cmp Rq(to), [rbp + rcx + tag as i32]; jne =>missed; mov Rq(to), [rbp + rcx + layout::DISTANCE as i32]);
    }

    pub(super) fn find_place(
        &mut self,
        to: u8,
        base: u8,
        Place { offsets, is_store, .. }: &Place,
        missed: DynamicLabel,
    ) {
        if offsets.start != 0 {
            emit!(self; lea ecx, [Rq(base) + offsets.start]);
        }
        emit!(self; lea Rq(to), [Rq(base) + offsets.end - 1]);
        self.find_page(to, if offsets.start == 0 { base } else { RCX }, *is_store, missed);
    }

    /// Puts the host's address of a place in `rdx`, with no look at the cache while the stack stays in one page.
    fn find_frame(&mut self, base: u8, place: Place, missed: DynamicLabel) {
        let (found, Range { start, end }) = (self.label(), place.offsets.clone());
        let elsewhere = self.detour(move |e| {
            let [unwritten, cached] = [e.label(), e.label()];
            e.find_place(RDX, base, &Place { is_store: true, ..place.clone() }, unwritten);
            emit!(e; lea rcx, [Rq(base) + start]; and rcx, -(PAGE_SIZE as i32); dec rcx; mov [rbp + context!(frame)], rcx
                   ; add rcx, rdx; mov [rbp + context!(frame) + 8], rcx; jmp =>cached; =>unwritten);
            e.find_place(RDX, base, &place, missed);
            emit!(e; =>cached; lea rdx, [Rq(base) + rdx + start]; jmp =>found);
        });
        emit!(self; lea rdx, [Rq(base) + start]; sub rdx, [rbp + context!(frame)]; jbe =>elsewhere
                  ; cmp rdx, PAGE_SIZE as i32 + 1 - (end - start); ja =>elsewhere; add rdx, [rbp + context!(frame) + 8]; =>found);
    }

    /// The host's register that has it, which is `rax` if no other does.
    pub(super) fn read_address(&mut self, register: u8) -> u8 {
        let host = self.read_x(register, RAX);
        if !self.is_rv32 {
            return host;
        }
        emit!(self; mov eax, Rd(host));
        RAX
    }

    /// Before an instruction overwrites it.
    pub(super) fn free_rdx(&mut self, op: &Op) {
        let is_wanted = |place: &Place| {
            self.ops[usize::from(op.index)..].iter().filter_map(Place::of).any(|other| place.holds(&other))
        };
        if let Some(kept) = self.facts.in_rdx.take()
            && std::mem::take(&mut self.facts.is_unsaved)
            && self.facts.places.last().is_some_and(is_wanted)
        {
            emit!(self; mov [rbp + kept], rdx);
        }
    }

    fn recall(&mut self, op: &Op, kept: i32) {
        if self.facts.in_rdx != Some(kept) {
            self.free_rdx(op);
            emit!(self; mov rdx, [rbp + kept]);
            self.facts.in_rdx = Some(kept);
        }
    }

    fn locate(&mut self, op: &'a Op, mut place: Place) -> Sum {
        if let Some(&stream) = self.facts.streams.get(&op.index) {
            self.recall(op, context!(streams) + 8 * stream);
            let base = self.read_address(op.rs1);
            if self.is_rv32 {
                // The base may have wrapped round since the page was found.
                emit!(self; add eax, op.immediate);
            }
            return Sum(RDX, Some(base), if self.is_rv32 { 0 } else { op.immediate });
        }
        if let Some(index) = self.facts.places.iter().position(|known| known.holds(&place)) {
            self.recall(op, context!(places) + 8 * index as i32);
            return match &self.facts.places[index] {
                known if known.is_on_stack() => Sum(RDX, None, op.immediate - known.offsets.start),
                _ => Sum(RDX, Some(self.read_address(op.rs1)), op.immediate),
            };
        }
        let changes_base = |op: &Op| op.row.form.rd == Operand::X && op.rd == place.base;
        let rest = &self.ops[usize::from(op.index)..];
        let rest = &rest[1..rest.iter().position(changes_base).map_or(rest.len(), |last| last + 1)];
        // A store that is sure to follow needs the page for writing anyway.
        let mut sure = rest.iter().take(self.later(op).len()).filter_map(Place::of);
        place.is_store |= sure.any(|other| other.is_store && other.join(&place).is_some());
        let mut is_shared = false;
        for other in rest.iter().filter_map(Place::of) {
            is_shared |= place.absorb(&other);
        }
        let (base, missed) = (self.read_address(op.rs1), self.declined(op));
        if !(place.is_on_stack() || is_shared || base == RAX) {
            self.find_place(RAX, base, &place, missed);
            return Sum(RAX, Some(base), op.immediate);
        }
        self.free_rdx(op);
        let sum = if place.is_on_stack() {
            self.find_frame(base, place.clone(), missed);
            Sum(RDX, None, op.immediate - place.offsets.start)
        } else {
            self.find_place(RDX, base, &place, missed);
            Sum(RDX, Some(base), op.immediate)
        };
        if is_shared {
            self.facts.places.truncate(PLACES - 1);
            (self.facts.in_rdx, self.facts.is_unsaved) =
                (Some(context!(places) + 8 * self.facts.places.len() as i32), true);
            self.facts.places.push(place);
        }
        sum
    }

    pub(super) fn access(&mut self, op: &'a Op) {
        let Some(place) = Place::of(op) else { unreachable!("it is a scalar access") };
        let (sum, form) = (self.locate(op, place), &op.row.form);
        if form.rs2 != Operand::None {
            let from = if form.rs2 == Operand::X { self.read_x(op.rs2, RCX) } else { self.read_f(op.rs2, 0) };
            return match (form.rs2, form.bytes) {
                (Operand::X, 1) => access!(self, sum, (mov) (, Rb(from))),
                (Operand::X, 2) => access!(self, sum, (mov) (, Rw(from))),
                (Operand::X, 4) => access!(self, sum, (mov) (, Rd(from))),
                (Operand::X, _) => access!(self, sum, (mov) (, Rq(from))),
                (_, 2) => access!(self, sum, (vmovd ecx, Rx(from); mov) (, cx)),
                (_, 4) => access!(self, sum, (vmovss) (, Rx(from))),
                _ => access!(self, sum, (vmovsd) (, Rx(from))),
            };
        }
        if form.rd == Operand::F {
            let to = self.registers.f(op.rd).unwrap_or(0);
            match form.bytes {
                2 => access!(self, sum, (movzx ecx, WORD) (; vmovd Rx(to), ecx)),
                4 => access!(self, sum, (vmovss Rx(to),) ()),
                _ => access!(self, sum, (vmovsd Rx(to),) ()),
            }
            return self.box_f(op.rd, to, form.bytes.into());
        }
        let to = self.registers.home(op.rd);
        match (form.bytes, op.row.name.ends_with('u')) {
            (1, false) => access!(self, sum, (movsx Rq(to), BYTE) ()),
            (1, true) => access!(self, sum, (movzx Rd(to), BYTE) ()),
            (2, false) => access!(self, sum, (movsx Rq(to), WORD) ()),
            (2, true) => access!(self, sum, (movzx Rd(to), WORD) ()),
            (4, false) => access!(self, sum, (movsxd Rq(to), DWORD) ()),
            (4, true) => access!(self, sum, (mov Rd(to),) ()),
            _ => access!(self, sum, (mov Rq(to),) ()),
        }
        self.write_x(op.rd, to);
    }
}
