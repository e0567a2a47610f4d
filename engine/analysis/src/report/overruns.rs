//! Remembers where the program has run past an object's end, to tell which later reports are only symptoms of that.
//!
//! It reads reports, and must not know the checks that made them.

use std::ops::Range;

use kscript_machine::{Access, Time};
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use super::kind::Kind;
use super::problem::Problem;
use super::record::Report;
use crate::guest::bytes::span;
use crate::shadow::PLACE_MASK;

/// An instruction is taken to be on the same overrun for this many bytes past its first wrong one.
const REACH: u64 = 64 << 10;

/// The memory that one instruction is running through, and that is not its own.
struct Overrun {
    report: usize,
    bytes: Range<u64>,
    /// When the call of the user's code began in which it was last seen.
    call: Time,
}

/// The overruns of one launch. Each is known by the index of its report.
#[derive(Default)]
pub(super) struct Overruns {
    /// The overrun that wrote each byte.
    written: RangeMap<u64, usize>,
    /// The latest overrun of each instruction, by the low bits of its place, which is what an origin has.
    by_place: FxHashMap<u32, Overrun>,
    /// The latest overrun that wrote beside a heap block, where the allocator keeps its records.
    in_heap: Option<usize>,
}

impl Overruns {
    /// Notes one occurrence of a report. `root` is its own index, or that of the overrun which it is a symptom of.
    pub fn note(&mut self, root: usize, report: &Report, place: u32) {
        let Problem::Forbidden { access, address, size, .. } = report.problem else { return };
        let writes = access == Access::Write;
        if writes && report.block.is_some() {
            self.in_heap = Some(root);
        }
        if report.kind != Kind::OutOfBounds {
            return;
        }
        let written = span(address, size.min(REACH));
        if writes && !written.is_empty() {
            self.written.insert(written, root);
        }
        match self.by_place.get_mut(&(place & PLACE_MASK)).filter(|overrun| overrun.bytes.contains(&address)) {
            Some(overrun) => overrun.call = report.call,
            None => {
                _ = self.by_place.insert(
                    place & PLACE_MASK,
                    Overrun { report: root, bytes: span(address, REACH), call: report.call },
                )
            }
        }
    }

    /// Forgets what has been written to bytes that now belong to a new object.
    pub fn forget(&mut self, bytes: Range<u64>) {
        if !bytes.is_empty() {
            self.written.remove(bytes);
        }
    }

    /// Returns the overrun that a new problem at `place` follows from, if there is one.
    pub fn root_of(&self, problem: &Problem, place: u32, is_in_allocator: bool) -> Option<usize> {
        match *problem {
            Problem::Forbidden { .. } | Problem::Fault(_) if is_in_allocator => self.in_heap,
            Problem::Forbidden { access: Access::Read, address, .. } => self.written.get(&address).copied(),
            Problem::Undefined { origin, .. } if origin.cause().is_read() => {
                self.reaching(origin.place(), origin.address)
            }
            Problem::Race { address, other, .. } => {
                self.reaching(place, address).or(self.reaching(other.place, address))
            }
            _ => None,
        }
    }

    /// Returns the overrun that has run on into a freed block, if one has. `call` is when the user's present call
    /// began.
    pub fn running_into(&self, problem: &Problem, place: u32, call: Time) -> Option<usize> {
        let Problem::Forbidden { address, .. } = *problem else { return None };
        self.by_place.get(&(place & PLACE_MASK)).filter(|overrun| overrun.call == call)?;
        self.reaching(place, address)
    }

    /// Returns the overrun of the instruction at a place, if it reaches an address.
    fn reaching(&self, place: u32, address: u64) -> Option<usize> {
        self.by_place
            .get(&(place & PLACE_MASK))
            .filter(|overrun| overrun.bytes.contains(&address))
            .map(|overrun| overrun.report)
    }
}
