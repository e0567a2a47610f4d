//! Scalar loads and stores. One look at the cache of pages serves all of a block's nearby accesses through one register.

use std::ops::Range;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::{Emitter, RAX, RCX, RDX};
use crate::interpreter::{Flow, Op, Operand};
use crate::jit::PLACES;
use crate::memory::{PAGE_BITS, PAGE_SIZE, layout};

/// Accesses that lie further apart would too often lie in two pages, and so be left to the interpreter.
const MAX_SPAN: i32 = 128;

/// The host's address: one register or two, and an offset.
struct Sum(u8, Option<u8>, i32);

/// An instruction with that address between its other parts.
macro_rules! access {
    ($e:ident, $sum:ident, ($($before:tt)*) ($($after:tt)*)) => {
        match $sum {
            Sum(base, None, at @ -128..128) => emit!($e; $($before)* [BYTE Rq(base) + at as i8] $($after)*),
            Sum(base, None, at) => emit!($e; $($before)* [Rq(base) + at] $($after)*),
            Sum(base, Some(index), at @ -128..128) => emit!($e; $($before)* [BYTE Rq(base) + Rq(index) + at as i8] $($after)*),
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

fn tag(is_store: bool) -> usize {
    if is_store { layout::WRITE } else { layout::READ }
}

impl<'a> Emitter<'a> {
    pub(super) fn forget_places(&mut self) {
        self.facts.places.clear();
        (self.facts.in_rdx, self.facts.is_unsaved) = (None, false);
    }

    pub(super) fn forget_frame(&mut self) {
        emit!(self; mov QWORD [rbp + context!(frame)], -1);
    }

    /// With a first address in `first` and a last one in `last`, puts the slot in `rcx` and compares that tag. A range that
    /// reaches into the next page ends in one that belongs to another slot.
    fn compare_tag(&mut self, first: u8, last: u8, tag: usize) {
        emit!(self; rorx ecx, Rd(first), (PAGE_BITS - layout::SLOT_BITS) as i8; and ecx, layout::SLOT_MASK as i32; shr Rq(last), PAGE_BITS as i8
                  ; cmp Rq(last), [rbp + rcx + tag as i32]);
    }

    /// The same, with the last address in `rdx`, which gets the distance to the host's page.
    pub(super) fn find_page(&mut self, first: u8, is_store: bool, missed: DynamicLabel) {
        self.compare_tag(first, RDX, tag(is_store));
        emit!(self; jne =>missed; mov rdx, [rbp + rcx + layout::DISTANCE as i32]);
    }

    /// Puts its last address in `last`, and gives the register that has its first.
    fn ends(&mut self, last: u8, base: u8, offsets: &Range<i32>) -> u8 {
        let sums = [offsets.start, offsets.end - 1].map(|offset| Sum(base, None, offset));
        let [start, end] = sums;
        if offsets.start != 0 {
            access!(self, start, (lea ecx,) ());
        }
        access!(self, end, (lea Rq(last),) ());
        if offsets.start == 0 { base } else { RCX }
    }

    pub(super) fn find_distance(&mut self, base: u8, place: &Place, missed: DynamicLabel) {
        let first = self.ends(RDX, base, &place.offsets);
        self.find_page(first, place.is_store, missed);
    }

    /// Puts the host's address of a place in `to`, which is not `base`.
    fn find_place(&mut self, to: u8, base: u8, place: &Place, missed: DynamicLabel) {
        let (first, tag, start) = (self.ends(to, base, &place.offsets), tag(place.is_store), place.offsets.start);
        let by_distance = move |e: &mut Self| {
            emit!(e; jne =>missed; lea Rq(to), [Rq(base) + start]; add Rq(to), [rbp + rcx + layout::DISTANCE as i32]);
        };
        if !self.expects_mirror {
            self.compare_tag(first, to, tag);
            return by_distance(self);
        }
        let found = self.label();
        let elsewhere = self.detour(move |e| {
            emit!(e; cmp Rq(to), [rbp + rcx + tag as i32]);
            by_distance(e);
            emit!(e; jmp =>found);
        });
        self.compare_tag(first, to, tag + layout::TO_MIRRORED);
        emit!(self; jne =>elsewhere);
        match Sum(base, None, start) {
            Sum(.., 0) => emit!(self; mov Rd(to), Rd(base)),
            sum => access!(self, sum, (lea Rd(to),) ()),
        }
        emit!(self; and Rd(to), layout::MIRROR_MASK as i32; add Rq(to), [rbp + context!(mirror)]; =>found);
    }

    /// As `find_distance`, but with no look at the cache while the stack stays in one page.
    fn find_frame(&mut self, base: u8, place: Place, missed: DynamicLabel) {
        let (found, Range { start, end }) = (self.label(), place.offsets.clone());
        let elsewhere = self.detour(move |e| {
            let unwritten = e.label();
            e.find_distance(base, &Place { is_store: true, ..place.clone() }, unwritten);
            emit!(e; lea rcx, [Rq(base) + start]; and rcx, -(PAGE_SIZE as i32); dec rcx; mov [rbp + context!(frame)], rcx
                   ; mov [rbp + context!(frame) + 8], rdx; jmp =>found; =>unwritten);
            e.find_distance(base, &place, missed);
            emit!(e; jmp =>found);
        });
        emit!(self; lea rcx, [Rq(base) + start]; sub rcx, [rbp + context!(frame)]; jbe =>elsewhere
                  ; cmp rcx, PAGE_SIZE as i32 + 1 - (end - start); ja =>elsewhere; mov rdx, [rbp + context!(frame) + 8]; =>found);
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
                known if known.is_on_stack() => Sum(RDX, Some(self.read_address(op.rs1)), op.immediate),
                known => Sum(RDX, None, op.immediate - known.offsets.start),
            };
        }
        let changes_base = |op: &Op| op.row.form.rd == Operand::X && op.rd == place.base;
        let rest = if self.shares_looks { &self.ops[usize::from(op.index)..] } else { std::slice::from_ref(op) };
        let rest = &rest[1..rest.iter().position(changes_base).map_or(rest.len(), |last| last + 1)];
        // A store that is sure to follow needs the page for writing anyway.
        let mut sure = rest.iter().take(self.later(op).len()).filter_map(Place::of);
        place.is_store |= sure.any(|other| other.is_store && other.join(&place).is_some());
        let mut is_shared = false;
        for other in rest.iter().filter_map(Place::of) {
            is_shared |= place.absorb(&other);
        }
        let (base, missed) = (self.read_address(op.rs1), self.declined(op));
        let to = if place.is_on_stack() || is_shared || base == RAX { RDX } else { RAX };
        if to == RDX {
            self.free_rdx(op);
        }
        let sum = if place.is_on_stack() {
            self.find_frame(base, place.clone(), missed);
            Sum(RDX, Some(base), op.immediate)
        } else {
            self.find_place(to, base, &place, missed);
            Sum(to, None, op.immediate - place.offsets.start)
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
