//! The scalar loads and stores, and the atomics.

use std::ops::Range;

use kscript_machine::Access;
use kscript_machine::isa::{Operand, Row};
use kscript_machine::observe::{Then, View};

use crate::access::{Strip, forbidden, harmless};
use crate::calls::{SP, TEMPORARIES};
use crate::race::Ordering;
use crate::registers::{result_slot, value};
use crate::shade::{PLANES, Shade, UNDEFINED, number};
use crate::shadow::{PAGE, mark, span};
use crate::{Checker, Side, Style, Use};

#[inline(always)]
fn low(bytes: usize) -> u64 {
    u64::MAX >> (64 - 8 * bytes)
}

/// The operations of the atomic instructions, by their top five bits.
const SWAP: u32 = 1;
const RESERVE: u32 = 2;
const CONDITIONAL: u32 = 3;
const XOR: u32 = 4;
const OR: u32 = 8;
const AND: u32 = 12;

/// The bits that an atomic instruction is sure to be about. Compilers do an atomic of a byte or two on its whole word,
/// with a mask or with a reservation, so the bytes which those leave alone may be another variable's.
fn affected_bits(view: &View, operand: u64) -> u64 {
    match view.op.word >> 27 {
        _ if view.op.row.form.bytes != 4 => u64::MAX,
        RESERVE => 0,
        CONDITIONAL => view.peek(view.address(), 4).map_or(u64::MAX, |old| old ^ operand),
        XOR | OR => operand,
        AND => !operand,
        _ => u64::MAX,
    }
}

/// The shade of the register that a scalar load fills from these bytes.
pub(crate) fn loaded_shade(row: &Row, strip: &Strip) -> Shade {
    let size = usize::from(row.form.bytes);
    let mut bits = strip.bits.map(|bits| number(&bits[..size]));
    if row.form.rd == Operand::X && !row.name.ends_with('u') {
        bits = bits.map(|bits| ((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)) as u64);
    }
    Shade { bits, origins: strip.origins.map(Option::unwrap_or_default) }
}

impl Checker {
    /// Whether a scalar access is to plain defined memory, and cannot race.
    #[inline(always)]
    pub(crate) fn is_unmarked(&mut self, view: &View) -> bool {
        let (address, size) = (view.address(), usize::from(view.op.row.form.bytes));
        let Some(page) = self.shadow.page(address) else { return true };
        let marks = u64::from_le_bytes(*page.marks[address as usize % PAGE..].first_chunk().unwrap_or(&[0; 8]));
        (marks & low(size) & u64::from_le_bytes([!harmless(view.op.row.flow); 8]) == 0)
            & (address & (size as u64 - 1) == 0)
            & !self.races.wants(page)
    }

    /// Checks a scalar access, and gives its marks.
    #[inline(always)]
    fn reach(&mut self, view: &View, access: Access) -> u8 {
        self.need([usize::from(view.op.rs1)], Use::Address);
        let (address, size) = (view.address(), u64::from(view.op.row.form.bytes));
        let Some(page) = self.shadow.page(address) else { return 0 };
        let (at, is_aligned, bytes) = (address as usize % PAGE, address & (size - 1) == 0, span(address, size));
        let is_flag = page.marks[at] & mark::FLAG != 0;
        if access == Access::Read && self.is_around_atomic(view, address) {
            return 0;
        }
        let is_ordering = is_aligned && self.races.is_shared && !self.thread.calls.top().is_muffled;
        let is_temporary = address.wrapping_sub(view.xlen().unsigned(view.x(SP))) < TEMPORARIES;
        let is_update = is_ordering && !is_temporary && self.races.is_update(access, address);
        let style = match () {
            () if !is_aligned => Style::Bulk,
            () if is_ordering && self.program.atomics.contains(&view.op.pc) => Style::Atomic,
            () if is_flag => Style::Flag,
            () => Style::Word,
        };
        // An aligned word cannot fault if one of its bytes does not, so code that goes through text reads whole ones.
        let may_overhang = is_aligned
            && access == Access::Read
            && size == view.xlen().bytes() as u64
            && view.op.row.form.rd == Operand::X;
        let side = Side { is_narrow: size < 4, is_update, ..self.side(access, style) };
        if is_ordering && access == Access::Write {
            self.races.begin_store(&side);
        }
        let marks = self.touch(side, bytes.clone(), may_overhang);
        self.races.end_operation();
        if style == Style::Atomic && !is_flag {
            self.shadow.edit(bytes, 0, mark::FLAG);
        }
        marks
    }

    /// Whether one of the library's atomic functions is reading a word that holds more than its variable. The rest
    /// decides nothing, though a compare-and-swap of the word may seem to depend on it.
    #[inline(always)]
    fn is_around_atomic(&mut self, view: &View, address: u64) -> bool {
        let is_good = |at: u64| self.shadow.marks(at).is_some_and(|marks| marks & (mark::NO_READ | mark::SUSPECT) == 0);
        let word = span(address, view.op.row.form.bytes.into());
        self.thread.calls.top().atomic_size != 0 && word.clone().any(is_good) && !word.into_iter().all(is_good)
    }

    #[inline(always)]
    pub(crate) fn load(&mut self, view: &View) -> Then {
        if self.thread.calls.top().scans != 0
            && let Some(then) = self.load_in_scan(view)
        {
            return then;
        }
        let marks = self.reach(view, Access::Read);
        if self.reports.is_due {
            return self.pause();
        }
        if marks & (mark::SUSPECT | mark::NO_READ) == 0 {
            self.thread.scalars.clear(result_slot(view.op));
        } else {
            let shade = self.loaded(view);
            self.thread.scalars.set(result_slot(view.op), shade);
        }
        Then::Run
    }

    #[inline(never)]
    fn loaded(&mut self, view: &View) -> Shade {
        loaded_shade(view.op.row, &self.load_strip(span(view.address(), view.op.row.form.bytes.into())))
    }

    #[inline(always)]
    pub(crate) fn store(&mut self, view: &View, source: usize) -> Then {
        let marks = self.reach(view, Access::Write);
        if self.thread.scalars[source].is_clean() {
            self.store_clean(span(view.address(), view.op.row.form.bytes.into()), marks);
        } else {
            self.store_shade(view, marks, self.thread.scalars[source], value(view, source));
        }
        self.go_on()
    }

    #[inline(never)]
    fn store_shade(&mut self, view: &View, marks: u8, shade: Shade, value: u64) {
        let (mut strip, size) = (Strip::CLEAN, usize::from(view.op.row.form.bytes));
        for plane in PLANES {
            strip.bits[plane][..8].copy_from_slice(&shade.bits[plane].to_le_bytes());
            strip.origins[plane] = (shade.bits[plane] & low(size) != 0).then_some(shade.origins[plane]);
        }
        let data =
            |offset: u64, length: usize| value.to_le_bytes()[..size].get(offset as usize..)?.get(..length).map(number);
        self.store_strip(span(view.address(), size as u64), marks, &strip, &data);
    }

    /// Checks an atomic instruction's access, and gives its marks.
    fn reach_atomically(&mut self, view: &View, word: Range<u64>, access: Access, operand: u64) -> u8 {
        let call = *self.thread.calls.top();
        // The word may reach past the variable. The library's functions are told which bytes are meant.
        let meant = span(self.thread.calls.atomic_address, call.atomic_size.into());
        let is_told = word.contains(&meant.start) && !meant.is_empty();
        let is_within = |at: &u64| self.shadow.marks(*at).is_some_and(|marks| marks & forbidden(access) == 0);
        let bytes = match word.clone().find(is_within).zip(word.clone().rfind(is_within)) {
            _ if is_told => meant.start..meant.end.min(word.end),
            Some((first, last)) => first..last + 1,
            None => word.clone(),
        };
        if !call.is_muffled {
            // GCC 12 leaves the fence off some of the library's own releases.
            let [releases, acquires] = [25, 26].map(|bit| view.op.word >> bit & 1 != 0 || !call.is_own);
            self.races.begin_atomic(&mut self.shadow, bytes.clone(), access, Ordering { acquires, releases });
        }
        let affected = if is_told || !call.is_own { u64::MAX } else { affected_bits(view, operand) }.to_le_bytes();
        let affected = &affected[(bytes.start - word.start) as usize..(bytes.end - word.start) as usize];
        let (mut marks, mut start) = (0, bytes.start);
        for run in affected.chunk_by(|a, b| (*a == 0) == (*b == 0)) {
            let style = if run[0] == 0 { Style::Enclosing } else { Style::Atomic };
            marks |= self.touch(self.side(access, style), span(start, run.len() as u64), false);
            start += run.len() as u64;
        }
        self.races.end_operation();
        self.shadow.edit(bytes, 0, mark::FLAG);
        marks
    }

    #[inline(never)]
    pub(crate) fn atomic(&mut self, view: &View, source: usize) -> Then {
        let (op, kind) = (view.op, view.op.word >> 27);
        self.need([usize::from(op.rs1)], Use::Address);
        let bytes = span(view.address(), op.row.form.bytes.into());
        if kind == CONDITIONAL && !view.is_reserved() {
            self.thread.scalars.clear(result_slot(op));
            return self.go_on();
        }
        let access = if kind == RESERVE { Access::Read } else { Access::Write };
        let marks = self.reach_atomically(view, bytes, access, value(view, source));
        if self.reports.is_due {
            return self.pause();
        }
        let old = if kind == CONDITIONAL || marks & mark::SUSPECT == 0 || self.is_around_atomic(view, view.address()) {
            Shade::default()
        } else {
            self.loaded(view)
        };
        let mut new = self.thread.scalars[source];
        if !matches!(kind, SWAP | CONDITIONAL) && old.bits[UNDEFINED] != 0 {
            new = old;
        }
        if kind != RESERVE {
            self.store_shade(view, marks, new, value(view, source));
        }
        self.thread.scalars.set(result_slot(op), old);
        Then::Run
    }
}
