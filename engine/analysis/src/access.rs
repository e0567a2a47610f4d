//! What every access to memory goes through: bounds, races, and the shades of the bytes that it moves.

use std::ops::Range;

use kscript_machine::Access;
use kscript_machine::isa::Flow;

use crate::race::{Rival, Touch};
use crate::shade::{PLANES, Shades, UNDEFINED, union};
use crate::shadow::{PAGE, mark, pieces, span};
use crate::{Cause, Checker, Kind, Origin, Problem, Side, Style, Use};

/// The most bytes whose shades are moved at once.
pub(crate) const STRIP: usize = 64;

/// The shades of a few bytes on their way.
pub(crate) struct Strip {
    pub bits: [[u8; STRIP]; 2],
    /// For each plane, that of its first suspect bit.
    pub origins: [Option<Origin>; 2],
}

impl Strip {
    pub const CLEAN: Self = Self { bits: [[0; STRIP]; 2], origins: [None; 2] };
}

/// Gives up to eight bytes of the data that is moved, by their offset and size.
pub(crate) type Data<'a> = &'a dyn Fn(u64, usize) -> Option<u64>;

pub(crate) fn forbidden(access: Access) -> u8 {
    if access == Access::Write { mark::NO_WRITE } else { mark::NO_READ }
}

/// The marks that a load or a store of a clean value need neither report nor change.
#[inline(always)]
pub(crate) fn harmless(flow: Flow) -> u8 {
    mark::OUTPUT | mark::FLAG | if flow == Flow::Load { mark::NO_WRITE } else { 0 }
}

pub(crate) fn strips(size: u64) -> impl Iterator<Item = (u64, usize)> {
    (0..size).step_by(STRIP).map(move |offset| (offset, (size - offset).min(STRIP as u64) as usize))
}

impl Checker {
    #[inline(always)]
    pub(crate) fn side(&self, access: Access, style: Style) -> Side {
        let calls = self.thread.calls.top();
        let style = match style {
            Style::Transfer { .. } | Style::Free => style,
            Style::Atomic if calls.atomic_size != 0 => style,
            _ if calls.is_printing && calls.scans > 0 && access == Access::Read => Style::Bulk,
            _ if !calls.is_visible => Style::Hidden,
            Style::Word | Style::Flag if !calls.is_own => Style::Bulk,
            _ => style,
        };
        let time = (style.is_transfer() || style == Style::Free).then_some(self.now.time);
        // A hidden access is never reported, so all its callers can share one record.
        let place = if style == Style::Hidden { 0 } else { self.thread.calls.place(self.pc) as u32 };
        Side { core: self.now.core, pc: self.pc, place, access, style, is_narrow: false, is_update: false, time }
    }

    /// Checks an access, and gives all the marks that its bytes have. A read that is reported has no suspect ones, so
    /// that one mistake is one finding. With `may_overhang`, only one byte must be in bounds.
    #[inline(always)]
    pub(crate) fn touch(&mut self, side: Side, bytes: Range<u64>, may_overhang: bool) -> u8 {
        let (mut all, mut is_reported, mut rivals) = (0, false, Vec::new());
        for (address, within) in pieces(bytes.clone()) {
            let Some(page) = self.shadow.page(address) else { break };
            let marks = union(&page.marks[within.clone()]);
            all |= marks;
            let is_constant =
                || page.marks[within.clone()].iter().fold(marks, |every, marks| every & marks) & mark::NO_WRITE != 0;
            if self.races.wants(page)
                && !(marks & mark::NO_WRITE != 0 && is_constant())
                && marks & mark::PERIPHERAL == 0
            {
                let touch =
                    Touch { side, address, time: self.now.time, is_muffled: self.thread.calls.top().is_muffled };
                self.races.check(&mut self.shadow, touch, within, &mut rivals);
            }
        }
        if all & forbidden(side.access) != 0 {
            let is_within = |at| self.shadow.marks(at).is_some_and(|marks| marks & mark::NO_READ == 0);
            if !(may_overhang && bytes.clone().any(is_within)) {
                is_reported |= self.check_bounds(side, bytes.clone(), bytes.end - bytes.start, false);
            }
        }
        if !rivals.is_empty() {
            is_reported |= self.report_races(side, rivals);
        }
        if is_reported && side.access == Access::Read { all & !(mark::SUSPECT | mark::NO_READ) } else { all }
    }

    /// Says whether one of them is a race whatever the debug information says.
    #[cold]
    fn report_races(&mut self, this: Side, rivals: Vec<Rival>) -> bool {
        for rival in &rivals {
            let (address, other, has_landed) = (rival.address, rival.record.side, rival.has_landed());
            let kind = if this.style.is_transfer() || other.style.is_transfer() { Kind::DmaRace } else { Kind::Race };
            let problem = Problem::Race { address, this, other, has_landed, hand_overs: Vec::new() };
            if let Some(index) = self.report(kind, problem, self.heap.around(address))
                && let Problem::Race { hand_overs, .. } = &mut self.reports.all[index].problem
            {
                *hand_overs = self.races.hand_overs(rival, this.access);
            }
        }
        rivals.iter().any(|rival| rival.is_certain)
    }

    /// Reports the first byte that may not be touched, if there is one. One that is not mapped counts after a fault.
    #[cold]
    pub(crate) fn check_bounds(&mut self, side: Side, bytes: Range<u64>, size: u64, has_faulted: bool) -> bool {
        if self.thread.calls.top().is_in_allocator && side.style != Style::Free {
            return false;
        }
        let Side { access, style, .. } = side;
        let first = pieces(bytes).find_map(|(address, within)| match self.shadow.page(address) {
            Some(page) => page.marks[within]
                .iter()
                .position(|marks| marks & forbidden(access) != 0)
                .map(|at| (address + at as u64, true)),
            None => Some((address, has_faulted)),
        });
        let Some((address, true)) = first else { return false };
        let block = self.heap.near(address);
        let kind = match block {
            Some(block) if block.freed.is_some() && block.bytes().contains(&address) => Kind::UseAfterFree,
            _ if self.shadow.marks(address).is_some_and(|marks| marks & mark::NO_READ == 0)
                && !self.buffers.is_margin(address) =>
            {
                Kind::ReadOnly
            }
            _ => Kind::OutOfBounds,
        };
        self.report(kind, Problem::Forbidden { access, address, size, style }, block);
        true
    }

    pub(crate) fn load_strip(&mut self, bytes: Range<u64>) -> Strip {
        let (mut strip, now) = (Strip::CLEAN, self.birth());
        let is_trusted = self.thread.calls.top().is_in_allocator;
        for (start, within) in pieces(bytes.clone()) {
            let Some(page) = self.shadow.page(start) else { break };
            for (address, at) in (start..).zip(within) {
                let (marks, index) = (page.marks[at], (address - bytes.start) as usize);
                let cause = match () {
                    () if marks & mark::FRESH != 0 => Some(Cause::Unwritten),
                    () if marks & mark::NO_READ != 0 && !is_trusted => Some(Cause::PastEnd),
                    () => None,
                };
                if let Some(cause) = cause {
                    strip.bits[UNDEFINED][index] = 0xff;
                    strip.origins[UNDEFINED].get_or_insert(Origin::new(cause, now, address));
                    continue;
                }
                for plane in PLANES {
                    if let Some(shades) = page.shades[plane].as_ref().filter(|_| marks & mark::SHADED[plane] != 0) {
                        strip.bits[plane][index] = shades.bytes()[at];
                        strip.origins[plane].get_or_insert(shades.origin(at));
                    }
                }
            }
        }
        strip
    }

    /// Notes a write of bytes that are not suspect, which have `marks` among them.
    #[inline(always)]
    pub(crate) fn store_clean(&mut self, bytes: Range<u64>, marks: u8) {
        if marks & mark::SUSPECT != 0 {
            let now = self.now;
            if marks & mark::OUTPUT != 0 {
                self.suspect_outputs.overwrite(bytes.clone());
                pieces(bytes.clone()).for_each(|(address, _)| {
                    self.shadow.page(address).into_iter().for_each(|page| page.filled = Some(now))
                });
            }
            self.shadow.edit(bytes, mark::SUSPECT, 0);
        }
    }

    pub(crate) fn store_strip(&mut self, bytes: Range<u64>, marks: u8, strip: &Strip, data: Data) {
        self.store_clean(bytes.clone(), marks);
        for plane in PLANES {
            let Some(origin) = strip.origins[plane] else { continue };
            let (mut in_outputs, mut reaches_peripheral) = (Vec::<Range<u64>>::new(), false);
            for (start, within) in pieces(bytes.clone()) {
                let Some(page) = self.shadow.page(start) else { break };
                let bits = &strip.bits[plane][(start - bytes.start) as usize..][..within.len()];
                let shades = page.shades[plane].get_or_insert_with(|| Shades::new(PAGE, 0));
                // Only a byte's mark says whether its bits still count.
                let stale = (within.start & !7..within.start).filter(|&at| page.marks[at] & mark::SHADED[plane] == 0);
                stale.for_each(|at| shades.fill(8 * at..8 * at + 8, None));
                shades.put(within.start, bits, origin);
                for ((address, marks), _) in
                    (start..).zip(&mut page.marks[within]).zip(bits).filter(|(_, bits)| **bits != 0)
                {
                    let is_wrong = || plane == UNDEFINED || self.buffers.is_non_finite(address, bytes.start, data);
                    if *marks & mark::OUTPUT != 0 && is_wrong() {
                        match in_outputs.last_mut() {
                            Some(run) if run.end == address => run.end += 1,
                            _ => in_outputs.push(span(address, 1)),
                        }
                    }
                    if *marks & mark::PERIPHERAL != 0 && plane == UNDEFINED {
                        reaches_peripheral = true;
                    } else {
                        *marks |= mark::SHADED[plane];
                    }
                }
            }
            if reaches_peripheral {
                self.report_use(plane, Use::Peripheral, origin);
            }
            if let Some(first) = in_outputs.first()
                && let Some((key, report)) = self.draft_use(plane, Use::Output(first.start), origin)
            {
                self.suspect_outputs.add(in_outputs, key, report);
            }
        }
    }
}
