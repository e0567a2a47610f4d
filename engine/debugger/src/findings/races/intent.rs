//! Judges whether the two sides of a race were meant to be unordered.
//!
//! A relaxed atomic is the same instruction as a plain access. Where the compiler has not listed the atomic ones, only
//! the variable's type, the standard library's inlined frames and the instructions around an access can tell. If they
//! do not, it is a race. No name of the user's and no source text counts.

use std::rc::Rc;

use kscript_analysis::{Side, Style};
use kscript_isa::{Decoded, Flow, Ordering, Xlen};
use kscript_machine::Access;
use kscript_symbols::{Sharing, Symbols, scopes};
use rustc_hash::FxHashMap;

use crate::findings::scene::Sighting;
use crate::findings::setup::Descriptions;
use crate::program::ProgramId;
use crate::program::code::{Dependents, FlowGraph, decides_loop_exit};

/// The most bytes of code that may lie between an atomic access and its fence.
const FENCE_REACH: u64 = 32;
/// The most callers into which a polled value is followed, as each function returns it.
const MAX_RETURNS: usize = 4;

/// One side of a race, with what was seen at its moment.
#[derive(Clone, Copy)]
pub(super) struct Party<'a> {
    pub side: Side,
    pub sighting: &'a Sighting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    /// Both sides are atomic.
    Atomic,
    /// One side polls a `volatile` flag. What the flag guards still needs fences.
    Polling,
    /// The accesses are to a `volatile` variable. They are a race, unless some other loop polls that variable.
    RaceUnlessPolled,
    Race,
}

/// Reads the program's code for what it says about its accesses.
pub(super) struct Evidence<'a> {
    descriptions: &'a Descriptions,
    xlen: Xlen,
    /// The program that is being read, and its symbols.
    program: ProgramId,
    symbols: &'a Symbols,
    /// The functions that have been read so far, by their entries.
    functions: FxHashMap<u64, Rc<FlowGraph>>,
    /// Whether a load polls, by its address and the addresses that its function returns to.
    polls: FxHashMap<Vec<u64>, bool>,
}

/// Says whether a function is one of the standard library's atomic operations, in C++ or Rust.
fn is_atomic_operation(function: &str) -> bool {
    let is_atomic_scope = |scope: &&str| {
        let scope = scope.trim_start_matches("__").trim_start_matches("cxx_").trim_start_matches("libcpp_");
        (scope.starts_with("atomic") && !scope.ends_with("_single"))
            || matches!(scope, "_Sp_counted_base" | "relaxed_load" | "acquire_load")
    };
    match &scopes(function)[..] {
        ["std" | "__gnu_cxx", rest @ ..] => rest.iter().any(is_atomic_scope),
        ["core", "sync", "atomic", ..] => true,
        _ => false,
    }
}

/// Says whether an instruction is a fence that orders later accesses, as against a hint or a fence for instructions.
fn is_data_fence(instruction: &Decoded) -> bool {
    matches!(instruction.ordering(), Ordering::Fence { after, .. } if !after.is_empty())
}

/// Says whether an instruction is `fence rw,rw` or stronger.
fn is_full_fence(instruction: &Decoded) -> bool {
    let Ordering::Fence { before, after } = instruction.ordering() else { return false };
    before.reads && before.writes && after.reads && after.writes
}

fn is_arithmetic(instruction: &Decoded) -> bool {
    matches!(instruction.row.flow, Flow::Copy | Flow::Bitwise | Flow::Shift | Flow::Arithmetic)
}

impl<'a> Evidence<'a> {
    pub fn new(descriptions: &'a Descriptions, xlen: Xlen) -> Self {
        let (program, symbols) = (ProgramId::FIRST, descriptions.programs().first().symbols());
        Self { descriptions, xlen, program, symbols, functions: FxHashMap::default(), polls: FxHashMap::default() }
    }

    /// Says which program the next questions are about.
    pub fn turn_to(&mut self, program: ProgramId) {
        if program != self.program {
            let symbols = self.descriptions.programs().get(program).symbols();
            *self = Self { program, symbols, ..Self::new(self.descriptions, self.xlen) };
        }
    }

    pub fn judge(&mut self, parties: [Party; 2]) -> Intent {
        if !parties.iter().all(|party| party.side.style.is_scalar()) {
            return Intent::Race;
        }
        let sharing = parties.iter().map(|party| party.sighting.subject.sharing).max().unwrap_or_default();
        // Where the compiler has listed the atomics, an access that it left out is plain whatever its type is, as an
        // initialisation is.
        let may_be_atomic = |party: &Party| party.side.style.is_atomic() || !self.is_listed(party.side.pc);
        if sharing == Sharing::Atomic && parties.iter().all(may_be_atomic) {
            return Intent::Atomic;
        }
        // An increment that races with another write is never what was meant. Only an atomic type excuses it.
        let loses_update = parties.iter().all(|party| party.side.access == Access::Write)
            && parties.iter().any(|&party| party.side.is_update && !self.is_atomic(party));
        if loses_update {
            Intent::Race
        } else if parties.iter().all(|&party| self.is_atomic(party)) {
            Intent::Atomic
        } else if sharing != Sharing::Volatile {
            Intent::Race
        } else if parties.iter().any(|party| party.side.style != Style::Word) {
            // A `volatile` variable that one side accesses atomically serves as an atomic.
            Intent::Atomic
        } else if parties.iter().any(|&party| self.is_polling(party)) {
            Intent::Polling
        } else {
            Intent::RaceUnlessPolled
        }
    }

    /// Says whether an access may be a relaxed atomic, for all that the ELF says.
    pub fn may_be_relaxed(&mut self, party: Party) -> bool {
        let side = party.side;
        self.is_atomic(party) || (side.style.is_scalar() && !side.is_update && !self.is_listed(side.pc))
    }

    /// Says whether an access itself is known to be atomic, whatever its variable's type is.
    pub fn is_atomic(&mut self, Party { side, sighting }: Party) -> bool {
        let function = sighting.spot.stack.first().and_then(|frame| frame.function.as_deref());
        side.style.is_atomic()
            || (!self.is_listed(side.pc) && function.is_some_and(is_atomic_operation))
            || self.has_own_fence(side)
            || (side.access == Access::Read && self.feeds_compare_and_swap(side.pc))
    }

    fn feeds_compare_and_swap(&mut self, load: u64) -> bool {
        self.function_at(load).is_some_and(|function| Dependents::of(&function, load).is_compared_after_reservation())
    }

    /// Says whether the instruction at `pc` has debug information.
    pub fn is_described(&self, pc: u64) -> bool {
        self.line_and_column(pc).is_some()
    }

    /// Says whether the value of the load at `load` gives the address of the access at `access`.
    pub fn gives_address(&mut self, load: u64, access: u64) -> bool {
        self.function_at(load).is_some_and(|function| Dependents::of(&function, load).gives_address_of(access))
    }

    fn is_listed(&self, pc: u64) -> bool {
        self.descriptions.is_listed(self.program, pc)
    }

    fn function_at(&mut self, pc: u64) -> Option<Rc<FlowGraph>> {
        let code = self.symbols.function_range(pc)?;
        let read = || Rc::new(FlowGraph::of_function_in(self.symbols, self.xlen, code.clone()));
        Some(self.functions.entry(code.start).or_insert_with(read).clone())
    }

    fn line_and_column(&self, pc: u64) -> Option<(u32, u32)> {
        self.symbols.line_at(pc).map(|line| (line.number, line.column))
    }

    /// Says whether one operation in the source gave both an access and a fence, which is how an acquire or a release
    /// is compiled. A release has its fence before the store, and an acquire has it after the load.
    fn has_own_fence(&mut self, side: Side) -> bool {
        let Some(function) = self.function_at(side.pc) else { return false };
        let reach = match side.access {
            Access::Write => side.pc.saturating_sub(FENCE_REACH)..side.pc,
            _ => side.pc + 1..side.pc + FENCE_REACH + 1,
        };
        let mut near: Vec<_> = function.instructions().filter(|(pc, _)| reach.contains(pc)).collect();
        if let Some(place) = self.line_and_column(side.pc) {
            return near.iter().any(|&(pc, it)| is_data_fence(it) && self.line_and_column(pc) == Some(place));
        }
        // With no lines to say so, only arithmetic may lie between the two. A full fence may be a barrier of its own,
        // and so must be right beside the access.
        near.sort_by_key(|(pc, _)| pc.abs_diff(side.pc));
        let between = near.iter().take_while(|(_, it)| is_arithmetic(it)).count();
        near.get(between).is_some_and(|(_, it)| is_data_fence(it) && (between == 0 || !is_full_fence(it)))
    }

    /// Says whether an access is a load whose value ends a loop around it, in its own function or in one that the value
    /// is returned to.
    pub fn is_polling(&mut self, Party { side, sighting }: Party) -> bool {
        // Inlined frames share their pc, so this leaves the load and the real calls' return addresses.
        let mut chain: Vec<_> = sighting.spot.stack.iter().map(|frame| frame.pc.0).collect();
        chain.dedup();
        chain.truncate(MAX_RETURNS + 1);
        if side.access != Access::Read || chain.is_empty() {
            return false;
        }
        if let Some(&polls) = self.polls.get(&chain) {
            return polls;
        }
        let polls = self.ends_a_loop(side.pc, &chain[1..]);
        self.polls.insert(chain, polls);
        polls
    }

    /// Says whether the result of the load or call at `source` ends a loop, here or after one of these `returns`.
    fn ends_a_loop(&mut self, source: u64, returns: &[u64]) -> bool {
        let Some(function) = self.function_at(source) else { return false };
        let Some(original) = function.instruction(source) else { return false };
        // An optimiser may put a copy of a loop's first test before the loop.
        let place = self.line_and_column(source);
        let is_copy = |pc: u64, it: &Decoded| {
            std::ptr::eq(it.row, original.row) && place.is_some() && self.line_and_column(pc) == place
        };
        if function.instructions().any(|(pc, it)| (pc == source || is_copy(pc, it)) && decides_loop_exit(&function, pc))
        {
            return true;
        }
        let Some((&return_address, outer_returns)) = returns.split_first() else { return false };
        if !Dependents::of(&function, source).is_returned() {
            return false;
        }
        let call = self.function_at(return_address - 1).and_then(|caller| caller.call_before(return_address));
        call.is_some_and(|call| self.ends_a_loop(call, outer_returns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_standard_librarys_atomics_count_and_not_their_single_threaded_forms() {
        assert!(is_atomic_operation("std::__atomic_base<int>::load"));
        assert!(is_atomic_operation("core::sync::atomic::atomic_load"));
        assert!(!is_atomic_operation("__gnu_cxx::__atomic_add_single"));
        assert!(!is_atomic_operation("mine::atomic_load"));
    }
}
