//! Remembers where the program has run past an object's end, to tell which later reports only follow from that.

use std::ops::Range;

use kscript_machine::Access;
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use crate::shadow::span;
use crate::{Kind, Problem, Report};

/// How far past its first wrong byte an instruction is taken to be on the same overrun.
const REACH: u64 = 64 << 10;

/// An instruction's way through memory that is not its own.
struct Walk {
    report: usize,
    bytes: Range<u64>,
}

/// Each overrun is named by the index of its report.
#[derive(Default)]
pub(crate) struct Overruns {
    written: RangeMap<u64, usize>,
    /// By the place, in the form that an origin has it.
    by_place: FxHashMap<u32, Walk>,
    /// The latest that wrote beside a heap block, where the allocator keeps its records.
    in_heap: Option<usize>,
}

impl Overruns {
    /// Notes an occurrence of a report, which is `first` among its kind or a symptom of that one.
    pub fn note(&mut self, first: usize, report: &Report, place: u32) {
        let Problem::Forbidden { access, address, size, .. } = report.problem else { return };
        let writes = access == Access::Write;
        if writes && report.block.is_some() {
            self.in_heap = Some(first);
        }
        if report.kind != Kind::OutOfBounds {
            return;
        }
        if writes && !span(address, size).is_empty() {
            self.written.insert(span(address, size.min(REACH)), first);
        }
        if !self.by_place.get(&place).is_some_and(|walk| walk.bytes.contains(&address)) {
            self.by_place.insert(place, Walk { report: first, bytes: span(address, REACH) });
        }
    }

    /// The bytes belong to a new object.
    pub fn forget(&mut self, bytes: Range<u64>) {
        if !bytes.is_empty() {
            self.written.remove(bytes);
        }
    }

    /// The overrun that a new problem at `place` follows from, if there is one.
    pub fn cause(&self, problem: &Problem, place: u32, is_in_allocator: bool) -> Option<usize> {
        let reaching =
            |walk: Option<&Walk>, address: u64| Some(walk.filter(|walk| walk.bytes.contains(&address))?.report);
        match *problem {
            Problem::Forbidden { .. } | Problem::Fault(_) if is_in_allocator => self.in_heap,
            Problem::Forbidden { access: Access::Read, address, .. } => self.written.get(&address).copied(),
            Problem::Undefined { origin, .. } if origin.cause().is_read() => {
                reaching(self.by_place.get(&origin.place()), origin.address)
            }
            Problem::Race { address, other, .. } => {
                reaching(self.by_place.get(&place), address).or(reaching(self.by_place.get(&other.place), address))
            }
            _ => None,
        }
    }
}
