//! Hands each instruction to its checks, and carries shades through the scalar ones.
//!
//! An instruction that is reported may be paused and shown again, so its checks come before any change to a register's shade.

use kscript_machine::isa::{Flow, Operand};
use kscript_machine::observe::{Instructions, Operands, Then, View};
use kscript_machine::{Access, Time};

use crate::access::Strip;
use crate::calls::SP;
use crate::registers::{A0, NONE, result_slot, slot, value};
use crate::shade::{NON_FINITE, PLANES, Shade, UNDEFINED, number};
use crate::shadow::{PAGE, mark, span};
use crate::{Checker, Style, Use};

/// What an instruction may overwrite, but which is needed once it has run.
#[derive(Default)]
pub(crate) struct Stash {
    pub values: [u64; 3],
    pub inherited: Option<crate::Origin>,
    pub operands: Option<Operands>,
    pub result: Vec<u8>,
}

#[inline(always)]
fn low(bytes: usize) -> u64 {
    u64::MAX >> (64 - 8 * bytes)
}

/// What an instruction's suspect bits are tried as. A bit of the result that is the same for all is taken to be
/// defined, so there is never a false alarm. The first two decide logic and shifts exactly, and with the next two a signed order.
pub(crate) const TRIALS: [u64; 7] = [
    0,
    u64::MAX,
    0x8000_0000_8000_0000,
    0x7fff_ffff_7fff_ffff,
    0x9e37_79b9_7f4a_7c15,
    0x61c8_8646_80b5_83eb,
    0xbf58_476d_1ce4_e5b9,
];

impl Instructions for Checker {
    #[inline(always)]
    fn before(&mut self, view: &View) -> Then {
        let is_access = view.op.row.form.bytes != 0 && view.op.row.flow != Flow::Atomic;
        if is_access && self.skips_plain(view.time) && self.is_unmarked(view) { Then::Run } else { self.attend(view) }
    }

    #[inline(always)]
    fn skips_plain(&self, time: Time) -> bool {
        !self.reports.is_due & (time < self.spins.due) & self.thread.scalars.are_clean()
    }

    #[inline(always)]
    fn after(&mut self, view: &View) {
        match view.op.row.flow {
            _ if view.op.row.is_vector() => self.after_vector_float(view),
            Flow::Float => self.after_float(view),
            _ => self.moved_stack(view, self.stash.values[0]),
        }
    }
}

impl Checker {
    #[inline(never)]
    fn attend(&mut self, view: &View) -> Then {
        if self.reports.is_due {
            return self.pause();
        }
        let op = view.op;
        (self.now.time, self.pc) = (view.time, op.pc);
        if view.time >= self.spins.due {
            self.spins.look(view, self.now.core);
        }
        if op.row.is_vector() {
            return self.vector(view);
        }
        let (form, scalars) = (&op.row.form, &mut self.thread.scalars);
        let sources = [slot(form.rs1, op.rs1), slot(form.rs2, op.rs2)];
        let is_clean = scalars[sources[0]].is_clean() & scalars[sources[1]].is_clean();
        match op.row.flow {
            Flow::Load => self.load(view),
            Flow::Store => self.store(view, sources[1]),
            Flow::Branch => {
                if !is_clean && self.varying(view, sources, UNDEFINED) != 0 {
                    self.need(sources, Use::Branch);
                }
                self.go_on()
            }
            Flow::Jump => {
                self.need([sources[0]], Use::Address);
                if self.reports.is_due {
                    return self.pause();
                }
                self.jump(view);
                self.thread.scalars.clear(result_slot(op));
                Then::Run
            }
            Flow::Float => self.float(view, sources),
            Flow::Atomic => self.atomic(view, sources[1]),
            Flow::Fence | Flow::System | Flow::Csr | Flow::Configure => self.control(view, sources),
            _ => {
                if is_clean {
                    scalars.clear(result_slot(op))
                } else {
                    self.compute(view, sources)
                }
                self.stash.values[0] = view.xlen().unsigned(view.x(SP));
                if op.rd == SP && form.rd == Operand::X { Then::Look } else { Then::Run }
            }
        }
    }

    #[cold]
    pub(crate) fn pause(&mut self) -> Then {
        self.reports.is_due = false;
        Then::Pause
    }

    #[inline(always)]
    pub(crate) fn go_on(&mut self) -> Then {
        if self.reports.is_due { self.pause() } else { Then::Run }
    }

    /// Reports these registers if they are undefined. They then count as defined, so that one mistake is one finding.
    #[inline(always)]
    pub(crate) fn need(&mut self, slots: impl IntoIterator<Item = usize>, usage: Use) {
        for slot in slots {
            if self.thread.scalars[slot].bits[UNDEFINED] != 0 {
                let origin = self.thread.scalars[slot].origins[UNDEFINED];
                self.thread.scalars.set_plane(slot, UNDEFINED, 0, origin);
                self.report_use(UNDEFINED, usage, origin);
            }
        }
    }

    /// The bits of the result that depend on the sources' suspect bits, by running the instruction on other values of those.
    #[inline(never)]
    fn varying(&mut self, view: &View, sources: [usize; 2], plane: usize) -> u64 {
        let ([a, b], [x, y]) =
            (sources.map(|slot| value(view, slot)), sources.map(|slot| self.thread.scalars[slot].bits[plane]));
        if x | y == 0 {
            return 0;
        }
        let actual = self.scratch.scalar(view, [a, b]);
        let mut attempt = |p: u64, q: u64| actual ^ self.scratch.scalar(view, [a & !x | p & x, b & !y | q & y]);
        let pairs = TRIALS.into_iter().map(|p| (p, !p)).chain([(0, 0), (u64::MAX, u64::MAX)]);
        let varying = match view.op.row.flow {
            Flow::Copy | Flow::Shift if y == 0 => attempt(0, 0) | attempt(u64::MAX, 0),
            Flow::Bitwise => {
                [(0, 0), (0, !0), (!0, 0), (!0, !0)].into_iter().fold(0, |all, (p, q)| all | attempt(p, q))
            }
            // Two values are equal only if each takes the other's bits.
            _ => {
                let other = if sources[1] == NONE { view.op.immediate() } else { b };
                pairs.chain([(other, b), (other, a), (other & !y, a & !x)]).fold(0, |all, (p, q)| all | attempt(p, q))
            }
        };
        // A sum can hide one bit from every trial, and no later mask must be able to pick just that one.
        let is_lost = view.op.row.flow == Flow::Arithmetic && varying.count_ones() > 24;
        if is_lost {
            varying | u64::MAX >> varying.leading_zeros() & u64::MAX << varying.trailing_zeros()
        } else {
            varying
        }
    }

    #[inline(never)]
    fn compute(&mut self, view: &View, sources: [usize; 2]) {
        let (mut result, row) = (Shade::default(), view.op.row);
        for plane in PLANES {
            let shades = sources.map(|slot| &self.thread.scalars[slot]);
            let Some(origin) = shades.iter().find(|shade| shade.bits[plane] != 0).map(|shade| shade.origins[plane])
            else {
                continue;
            };
            result.origins[plane] = origin;
            result.bits[plane] = match row.flow {
                Flow::Compare if plane == NON_FINITE => 0,
                Flow::Compare if row.floats.source.is_some() => {
                    0x3ff >> if row.form.rs2 == Operand::None { 0 } else { 9 }
                }
                _ => self.varying(view, sources, plane),
            };
        }
        self.thread.scalars.set(result_slot(view.op), result);
    }

    fn control(&mut self, view: &View, sources: [usize; 2]) -> Then {
        let op = view.op;
        match op.row.flow {
            _ if op.is_opaque() => self.thread.scalars.clear(op.word as usize >> 7 & 31),
            Flow::Fence if !self.thread.calls.top().is_muffled => self.races.fence(op.word, view.time),
            Flow::Configure => self.need(sources, Use::Length),
            Flow::System if op.row.name == "ecall" => {
                self.need((A0..A0 + view.deciding_arguments()).map(usize::from), Use::Argument);
                self.thread.scalars.clear(A0.into());
            }
            _ => {}
        }
        self.thread.scalars.clear(result_slot(op));
        self.go_on()
    }

    /// Whether a scalar access is to plain defined memory, and cannot race.
    #[inline(always)]
    fn is_unmarked(&mut self, view: &View) -> bool {
        let (address, size) = (view.address(), usize::from(view.op.row.form.bytes));
        let harmless = if view.op.row.flow == Flow::Load { mark::NO_WRITE } else { 0 } | mark::OUTPUT | mark::FLAG;
        let Some(page) = self.shadow.page(address) else { return true };
        let marks = u64::from_le_bytes(*page.marks[address as usize % PAGE..].first_chunk().unwrap_or(&[0; 8]));
        (marks & low(size) & u64::from_le_bytes([!harmless; 8]) == 0)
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
        // A string function may read the rest of the word in which its string ends, by bytes too.
        let is_good = |marks: &u8| marks & (mark::NO_READ | mark::FRESH) == 0;
        if self.thread.calls.top().is_scanning
            && access == Access::Read
            && !is_good(&page.marks[at])
            && page.marks[at & !7..at].iter().any(is_good)
        {
            return 0;
        }
        let style = match () {
            () if !is_aligned => Style::Bulk,
            () if !self.thread.calls.top().is_muffled && self.races.is_released(view, access) => {
                self.shadow.edit(bytes.clone(), 0, mark::FLAG);
                Style::Atomic
            }
            () if is_flag => Style::Flag,
            () => Style::Word,
        };
        // An aligned word cannot fault if its first byte does not, so string functions read whole ones.
        let is_word = size == view.xlen().bytes() as u64 && view.op.row.form.rd == Operand::X;
        self.touch(self.side(access, style), bytes, is_aligned && is_word)
    }

    #[inline(always)]
    fn load(&mut self, view: &View) -> Then {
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
        let (row, size) = (view.op.row, usize::from(view.op.row.form.bytes));
        let strip = self.load_strip(span(view.address(), size as u64));
        let mut bits = strip.bits.map(|bits| number(&bits[..size]));
        // Tricks that find a zero byte in a word look at the bytes past it, though these decide nothing.
        if self.thread.calls.top().is_scanning && bits[UNDEFINED] != low(size) {
            bits[UNDEFINED] = 0;
        }
        if row.form.rd == Operand::X && !row.name.ends_with('u') {
            bits = bits.map(|bits| ((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)) as u64);
        }
        Shade { bits, origins: strip.origins.map(Option::unwrap_or_default) }
    }

    #[inline(always)]
    fn store(&mut self, view: &View, source: usize) -> Then {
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

    #[inline(never)]
    fn atomic(&mut self, view: &View, source: usize) -> Then {
        const SWAP: u32 = 1;
        const RESERVE: u32 = 2;
        const CONDITIONAL: u32 = 3;
        let (op, kind) = (view.op, view.op.word >> 27);
        self.need([usize::from(op.rs1)], Use::Address);
        let bytes = span(view.address(), op.row.form.bytes.into());
        if kind == CONDITIONAL && !view.is_reserved() {
            self.thread.scalars.clear(result_slot(op));
            return self.go_on();
        }
        let access = if kind == RESERVE { Access::Read } else { Access::Write };
        if !self.thread.calls.top().is_muffled {
            // GCC 12 leaves the fence off some of the library's own releases.
            let ordering = if self.thread.calls.top().is_own { op.word >> 25 & 3 } else { 3 };
            self.races.atomic(&mut self.shadow, bytes.start, ordering, kind != RESERVE);
        }
        let marks = self.touch(self.side(access, Style::Atomic), bytes.clone(), false);
        self.races.end_atomic();
        self.shadow.edit(bytes, 0, mark::FLAG);
        if self.reports.is_due {
            return self.pause();
        }
        let old = if kind == CONDITIONAL || marks & mark::SUSPECT == 0 { Shade::default() } else { self.loaded(view) };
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
