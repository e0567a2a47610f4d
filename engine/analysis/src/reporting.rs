//! Turns a problem of the present instruction into a report, keyed by its place, its value's birth and its object.

use crate::report::Key;
use crate::shade::{Birth, NON_FINITE};
use crate::{Block, Cause, Checker, Kind, Moment, Origin, Problem, Report, Use};

impl Checker {
    /// For a suspect value that the present instruction makes.
    #[inline(always)]
    pub(crate) fn birth(&self) -> Birth {
        self.thread.calls.birth(self.now, self.pc)
    }

    /// Tells apart the heap blocks, buffers and variables that an address may lie in or beside. All the blocks that
    /// come from one place are one object.
    fn object(&self, address: u64, block: Option<Block>) -> u64 {
        let variable = || self.program.variables.partition_point(|&start| start <= address) as u64;
        block.map(|block| block.place).or_else(|| self.buffers.start_near(address)).unwrap_or_else(variable)
    }

    fn draft(&self, kind: Kind, problem: Problem, block: Option<Block>) -> (Key, Report) {
        let (call, place) = (self.thread.calls.top(), self.thread.calls.place(self.pc));
        let (source, object) = match problem {
            Problem::Forbidden { address, .. } | Problem::Misaligned { address, .. } => {
                let freed_at = block.filter(|_| kind == Kind::UseAfterFree).map_or(0, |block| block.free_place);
                (freed_at, self.object(address, block))
            }
            Problem::FreedAgain => block.map_or((0, 0), |block| (block.free_place, block.place)),
            Problem::Undefined { origin, .. } if origin.cause().is_read() => {
                (origin.place().into(), self.object(origin.address, block))
            }
            Problem::Undefined { origin, .. } | Problem::NonFinite { origin, .. } => (origin.place().into(), 0),
            Problem::Race { address, other, .. } => (other.place.into(), self.object(address, block)),
            Problem::Fault(_) | Problem::Pending { .. } | Problem::Unpaired { .. } => (0, 0),
        };
        let symptom_of = self.overruns.cause(&problem, place as u32, call.is_in_allocator);
        let returned = match problem {
            Problem::Undefined { origin, .. } => self.thread.calls.return_of(origin),
            _ => None,
        };
        let shown = Moment { time: returned.or(call.left).unwrap_or(self.now.time), ..self.now };
        let report = Report { shown, block, call: call.entered, symptom_of, ..Report::new(kind, problem, self.now) };
        (Key { kind, place, source, object, symptom_of }, report)
    }

    /// Gives the report's index if it is the first of its key.
    #[cold]
    pub(crate) fn report(&mut self, kind: Kind, problem: Problem, block: Option<Block>) -> Option<usize> {
        let (key, report) = self.draft(kind, problem, block);
        let known = self.reports.all.len();
        let index = self.reports.add(key, report.clone())?;
        self.overruns.note(key.symptom_of.unwrap_or(index), &report, key.place as u32);
        (index == known).then_some(index)
    }

    /// `None` if the use of this suspect value is no mistake of the user's, or is not checked.
    pub(crate) fn draft_use(&mut self, plane: usize, usage: Use, origin: Origin) -> Option<(Key, Report)> {
        let (key, report) = match plane {
            NON_FINITE => self.draft(Kind::Numeric, Problem::NonFinite { usage, origin }, None),
            _ => self.draft_undefined(usage, origin)?,
        };
        self.reports.wanted.has(key.kind).then_some((key, report))
    }

    fn draft_undefined(&mut self, usage: Use, origin: Origin) -> Option<(Key, Report)> {
        let call = self.thread.calls.top();
        // What a library has formatted from an undefined value comes out later, at another place.
        let is_echo = usage == Use::Printed && self.blamed.contains(&origin.moment());
        let is_librarys = origin.cause() == Cause::Unwritten && self.thread.calls.is_librarys(origin.address);
        if call.is_in_allocator || is_echo || is_librarys {
            return None;
        }
        if !call.is_own && usage != Use::Printed && self.blamed.len() < 1 << 20 {
            self.blamed.insert(origin.moment());
        }
        let is_read = origin.cause().is_read();
        let kind = if origin.cause() == Cause::PastEnd { Kind::OutOfBounds } else { Kind::Uninitialized };
        Some(self.draft(kind, Problem::Undefined { usage, origin }, self.heap.near(origin.address).filter(|_| is_read)))
    }

    #[cold]
    pub(crate) fn report_use(&mut self, plane: usize, usage: Use, origin: Origin) {
        if let Some((key, report)) = self.draft_use(plane, usage, origin) {
            self.reports.add(key, report);
        }
    }
}
