//! What the machine does for a core: transfers, waits, system calls, trace marks, faults and the core's end.

use std::ops::Range;

use kscript_machine::Transfer;
use kscript_machine::observe::Happening;
use kscript_machine::{Access, Address, CoreId, Fault, RegionKind, Register, Status, System};

use crate::access::strips;
use crate::calls::Calls;
use crate::checker::Thread;
use crate::registers::slot_of;
use crate::report::Key;
use crate::shade::{NON_FINITE, UNDEFINED};
use crate::shadow::{mark, span};
use crate::{Checker, Kind, Problem, Report, Side, Style, Use};

/// How many ids one core may have open at once.
pub(crate) const MAX_RANGES: usize = 1 << 16;
/// A larger access that faults is not searched for its first wrong byte, which would make shadow for all before that.
const MAX_SEARCHED: u64 = 64 << 20;

impl Checker {
    pub(crate) fn after_turn(&mut self, system: &System, happenings: &[Happening]) {
        let has_ended = system.status(self.now.core) == Status::Done;
        let prints = happenings.iter().any(|happening| matches!(happening, Happening::Printed));
        if !happenings.is_empty() {
            self.spins.give_up(self.now.time);
        }
        for happening in happenings {
            match *happening {
                // The word that a thread's end clears is what `pthread_join` waits for.
                Happening::Touched { ref bytes, .. } if has_ended => {
                    self.races.publish(&mut self.shadow, bytes.clone())
                }
                Happening::Touched { access, ref bytes } => self.serve(system, access, bytes.clone(), prints),
                Happening::Printed => {}
                Happening::Exited { ref bytes, asked } => self.check_exit_code(bytes.clone(), asked),
                Happening::Mapped(ref bytes) => {
                    let marks = if self.thread.calls.top().is_in_allocator { mark::NO_ACCESS } else { 0 };
                    self.shadow.map(bytes.clone(), Some(marks));
                }
                Happening::Unmapped(ref bytes) => self.shadow.map(bytes.clone(), None),
                Happening::Transfer(ref transfer) => self.transfer(system, transfer),
                Happening::Awaited { tag } => {
                    self.thread.transfers.retain(|transfer| transfer.3 != tag);
                    self.races.awaited(tag);
                }
                Happening::Barrier => self.races.order.barrier(self.now.core, system.team_size()),
                Happening::Signal(flag) => self.races.order.signal(self.now.core, flag),
                Happening::Wait(flag) => self.races.order.wait(self.now.core, flag),
                Happening::Spawned(child) => self.spawn(system, child),
                Happening::Mark { starts, id, .. } => self.mark(starts, id),
                Happening::Fault(ref fault) => self.fault(system, fault),
            }
        }
        if has_ended {
            self.end(system);
        }
    }

    fn serve(&mut self, system: &System, access: Access, bytes: Range<u64>, prints: bool) {
        let is_for_user = self.thread.calls.top().is_visible || prints && !self.program.has_library;
        let side =
            Side { style: if is_for_user { Style::Bulk } else { Style::Hidden }, ..self.side(access, Style::Bulk) };
        let marks = self.touch(side, bytes.clone(), false);
        if access == Access::Write {
            self.store_clean(bytes, marks);
        } else if prints && marks & mark::SUSPECT != 0 {
            for (offset, length) in strips(bytes.end - bytes.start) {
                let strip = self.load_strip(span(bytes.start + offset, length as u64));
                strip.origins[UNDEFINED]
                    .into_iter()
                    .for_each(|origin| self.report_use(UNDEFINED, Use::Printed, origin));
                // The device's `printf` reads each double alone.
                let value = peek(system, self.now.core, bytes.start, 8).filter(|_| bytes.end - bytes.start == 8);
                if let Some(origin) =
                    strip.origins[NON_FINITE].filter(|_| value.is_some_and(|bits| !f64::from_bits(bits).is_finite()))
                {
                    self.report_use(NON_FINITE, Use::Printed, origin);
                }
            }
        }
    }

    /// All is done when it starts. That gives the same as its landing would, unless there is a race.
    fn transfer(&mut self, system: &System, transfer: &Transfer) {
        let style = Style::Transfer { tag: transfer.tag };
        let [reading, writing] = [Access::Read, Access::Write].map(|access| self.side(access, style));
        self.thread.transfers.push((self.now, self.thread.calls.place(self.pc), transfer.to, transfer.tag));
        self.races.begin_transfer(reading, writing);
        let core = self.now.core;
        for (to, from) in transfer.each_row() {
            let read = self.touch(reading, span(from, transfer.row_bytes), false);
            let written = self.touch(writing, span(to, transfer.row_bytes), false);
            if read & mark::SUSPECT == 0 {
                self.store_clean(span(to, transfer.row_bytes), written);
                continue;
            }
            for (offset, length) in strips(transfer.row_bytes) {
                let strip = self.load_strip(span(from + offset, length as u64));
                let data = |within: u64, size| peek(system, core, from + offset + within, size);
                self.store_strip(span(to + offset, length as u64), written, &strip, &data);
            }
        }
    }

    fn spawn(&mut self, system: &System, child: CoreId) {
        // The library may give it the stack of a thread that has ended, under a lock that orders nothing.
        let sp = Address(system.register(child, Register::SP).unwrap_or(0));
        let stack = system.regions().iter().find(|region| (region.start..region.end()).contains(&sp));
        if let Some(stack) =
            stack.filter(|stack| matches!(stack.kind, RegionKind::Mapping { .. }) && self.heap.around(sp.0).is_none())
        {
            self.shadow.forget(stack.start.0..stack.end().0);
        }
        let mut thread = Thread::new(Calls::new(self.program.is_own(self.pc), 0..0, self.now.time));
        thread.scalars = self.thread.scalars.clone();
        self.parked.insert(child, thread);
        self.races.spawn(child);
    }

    fn mark(&mut self, starts: bool, id: i64) {
        let (place, ranges) = (self.thread.calls.place(self.pc), &mut self.thread.ranges);
        let has_room = ranges.len() < MAX_RANGES;
        match (starts, ranges.get_mut(&id)) {
            (true, Some((open, ..))) => *open += 1,
            (true, None) if has_room => _ = ranges.insert(id, (1, self.now, place)),
            (true, None) => self.has_dropped_range = true,
            (false, Some((1, ..))) => _ = ranges.remove(&id),
            (false, Some((open, ..))) => *open -= 1,
            (false, None) if !self.has_dropped_range => {
                self.report(Kind::UnpairedTrace, Problem::Unpaired { id, started: None }, None);
            }
            (false, None) => {}
        }
    }

    fn fault(&mut self, system: &System, fault: &Fault) {
        let (inner, style) = match fault {
            Fault::Transfer(inner) => (&**inner, Style::Transfer { tag: 0 }),
            _ => (fault, Style::Bulk),
        };
        let is_readable = |address: Address| {
            let region = system.regions().iter().find(|region| (region.start..region.end()).contains(&address));
            region.is_some_and(|region| !matches!(region.kind, RegionKind::Mapping { read: false, .. }))
        };
        let kind = match *inner {
            Fault::MisalignedAtomic { .. } | Fault::MisalignedTransfer { .. } => Kind::Misaligned,
            Fault::Unmapped { access: Access::Execute, .. } | Fault::Protected { access: Access::Execute, .. } => {
                return;
            }
            Fault::Unmapped { access, address, size }
                if size <= MAX_SEARCHED
                    && self.check_bounds(self.side(access, style), span(address.0, size), size, true) =>
            {
                return;
            }
            Fault::Protected { access: Access::Write, address, .. } if is_readable(address) => Kind::ReadOnly,
            Fault::Unmapped { .. } | Fault::Protected { .. } => Kind::OutOfBounds,
            _ => return,
        };
        self.report(kind, Problem::Fault(fault.clone()), None);
    }

    fn end(&mut self, system: &System) {
        let thread = std::mem::replace(&mut self.thread, Thread::idle());
        for (started, place, to, tag) in thread.transfers {
            let report = Report::new(Kind::DmaPending, Problem::Pending { started, to, tag }, self.now);
            self.reports.add(Key::at(Kind::DmaPending, place), report);
        }
        let mut ranges: Vec<_> = thread.ranges.into_iter().collect();
        ranges.sort_by_key(|(_, (_, started, _))| started.time);
        for (id, (_, started, place)) in ranges {
            let report = Report::new(Kind::UnpairedTrace, Problem::Unpaired { id, started: Some(started) }, self.now);
            self.reports.add(Key::at(Kind::UnpairedTrace, place), report);
        }
        // A script gets the result of the launch's first core.
        let has_returned = self.pc == system.return_address().0 && system.launched().next() == Some(self.now.core);
        if let Some((register, size, format)) = self.buffers.result.filter(|_| has_returned) {
            let shade = thread.scalars[slot_of(register)];
            let value = system.register(self.now.core, register).unwrap_or(0);
            if shade.bits[UNDEFINED] << (64 - 8 * size) != 0 {
                self.report_use(UNDEFINED, Use::Result, shade.origins[UNDEFINED]);
            } else if shade.bits[NON_FINITE] != 0 && format.is_some_and(|format| !format.is_finite(value)) {
                self.report_use(NON_FINITE, Use::Result, shade.origins[NON_FINITE]);
            }
        }
        self.races.order.end(self.now.core);
    }
}

fn peek(system: &System, core: CoreId, address: u64, size: usize) -> Option<u64> {
    let mut bytes = [0; 8];
    system.read(core, Address(address), &mut bytes[..size]).ok().map(|()| u64::from_le_bytes(bytes))
}
