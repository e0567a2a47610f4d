//! Whether the two sides of a race were meant to be unordered.
//!
//! A relaxed atomic is the same instruction as a plain access. Where the compiler has not listed the atomic ones, only
//! the variable's type, the standard library's inlined frames and the instructions around an access can tell.
//! In doubt, it is a race.

use std::ops::Range;
use std::rc::Rc;

use kscript_analysis::{Side, Style};
use kscript_machine::Access;
use kscript_machine::isa::{Decoded, Flow};
use kscript_symbols::{Sharing, Symbols, scopes};
use rustc_hash::FxHashMap;

use super::sighting::Sighting;
use crate::code_flow::Function;
use crate::target::Target;

/// How many bytes of code may lie between an atomic access and its fence, where both come from one place in the source.
const FENCE_REACH: u64 = 32;
/// The bits of `fence rw,rw` that give its two sets.
const FULL_FENCE: u32 = 0x33 << 20;
/// How many callers a polled value is followed into.
const MAX_RETURNS: usize = 4;

/// One side of a race.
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
    /// It is a race on a `volatile` variable, unless some loop polls that.
    UnlessPolled,
    Race,
}

/// Reads the program's code for what it says about its accesses.
pub(super) struct Evidence<'a> {
    target: &'a mut dyn Target,
    symbols: &'a Symbols,
    /// The code whose atomic accesses the compiler has listed, sorted.
    listed: &'a [Range<u64>],
    /// By their entries.
    functions: FxHashMap<u64, Rc<Function>>,
    /// For a load and the addresses that its function returns to, whether it polls.
    polls: FxHashMap<Vec<u64>, bool>,
}

/// Whether it is one of the standard library's atomic operations, in C++ or Rust.
fn is_atomic_operation(function: &str) -> bool {
    match &scopes(function)[..] {
        ["std" | "__gnu_cxx", rest @ ..] => rest.iter().any(|part| {
            let part = part.trim_start_matches("__").trim_start_matches("cxx_").trim_start_matches("libcpp_");
            part.starts_with("atomic") && !part.ends_with("_single")
                || matches!(part, "_Sp_counted_base" | "relaxed_load" | "acquire_load")
        }),
        ["core", "sync", "atomic", ..] => true,
        _ => false,
    }
}

impl<'a> Evidence<'a> {
    pub fn new(target: &'a mut dyn Target, symbols: &'a Symbols, listed: &'a [Range<u64>]) -> Self {
        Self { target, symbols, listed, functions: FxHashMap::default(), polls: FxHashMap::default() }
    }

    pub fn judge(&mut self, parties: [Party; 2]) -> Intent {
        if !parties.iter().all(|party| party.side.style.is_scalar()) {
            return Intent::Race;
        }
        let sharing = parties.iter().map(|party| party.sighting.subject.sharing).max().unwrap_or_default();
        let has_seen_atomic = parties.iter().any(|party| party.side.style != Style::Word);
        // An increment that races with another write is never what was meant.
        let loses_update = parties.iter().all(|party| party.side.access == Access::Write)
            && parties.iter().any(|&party| party.side.is_update && !self.is_atomic(party));
        // Where the compiler has listed the atomics, an access that it left out is plain whatever the type is, as an
        // initialisation is. An atomic type excuses a lost update, and no other evidence does.
        match sharing {
            Sharing::Atomic
                if parties.iter().all(|party| party.side.style.is_atomic() || !self.is_listed(party.side.pc)) =>
            {
                Intent::Atomic
            }
            _ if loses_update => Intent::Race,
            _ if parties.iter().all(|&party| self.is_atomic(party)) => Intent::Atomic,
            Sharing::Volatile if has_seen_atomic => Intent::Atomic,
            Sharing::Volatile if parties.iter().any(|&party| self.is_polling(party)) => Intent::Polling,
            Sharing::Volatile => Intent::UnlessPolled,
            _ => Intent::Race,
        }
    }

    /// Whether this access may be a relaxed atomic for all that the ELF says.
    pub fn may_be_relaxed(&mut self, party: Party) -> bool {
        self.is_atomic(party) || party.side.style.is_scalar() && !party.side.is_update && !self.is_listed(party.side.pc)
    }

    /// Whether the access itself is known to be atomic, whatever its variable's type is.
    pub fn is_atomic(&mut self, Party { side, sighting }: Party) -> bool {
        let innermost = sighting.spot.stack.first().and_then(|frame| frame.function.as_deref());
        side.style.is_atomic()
            || !self.is_listed(side.pc) && innermost.is_some_and(is_atomic_operation)
            || self.has_own_fence(side)
            || side.access == Access::Read
                && self
                    .function(side.pc)
                    .is_some_and(|function| function.dependents(side.pc).is_compared_after_reservation())
    }

    pub fn is_described(&self, pc: u64) -> bool {
        self.place(pc).is_some()
    }

    /// Whether the value of the load at `load` gives the address of the access at `access`.
    pub fn gives_address(&mut self, load: u64, access: u64) -> bool {
        self.function(load).is_some_and(|function| function.dependents(load).gives_address_of(access))
    }

    fn is_listed(&self, pc: u64) -> bool {
        self.listed.get(self.listed.partition_point(|code| code.end <= pc)).is_some_and(|code| code.contains(&pc))
    }

    fn function(&mut self, pc: u64) -> Option<Rc<Function>> {
        let symbol = self.symbols.symbol_at(pc).filter(|symbol| symbol.is_code && symbol.size > 0)?;
        if !self.functions.contains_key(&symbol.address) {
            let function = Function::read(self.target, symbol.address..symbol.address.saturating_add(symbol.size));
            self.functions.insert(symbol.address, function.into());
        }
        self.functions.get(&symbol.address).cloned()
    }

    /// Where in the source an instruction comes from.
    fn place(&self, pc: u64) -> Option<(u32, u32)> {
        self.symbols.line_at(pc).map(|line| (line.number, line.column))
    }

    /// Whether one operation gave both the access and a fence, which is how an acquire or a release is compiled. With no
    /// lines to say so, there must be only arithmetic between them, and nothing at all if the fence may be a barrier.
    fn has_own_fence(&mut self, side: Side) -> bool {
        let (place, Some(function)) = (self.place(side.pc), self.function(side.pc)) else { return false };
        let near = match side.access {
            Access::Write => side.pc.saturating_sub(FENCE_REACH)..side.pc,
            _ => side.pc + 1..side.pc + FENCE_REACH + 1,
        };
        let mut near: Vec<_> = function.instructions().filter(|(pc, _)| near.contains(pc)).collect();
        near.sort_by_key(|(pc, _)| pc.abs_diff(side.pc));
        let is_fence =
            |it: &Decoded| it.row.flow == Flow::Fence && it.row.name != "fence.i" && it.word >> 20 & 0xf != 0;
        if place.is_some() {
            return near.iter().any(|&(pc, it)| is_fence(it) && self.place(pc) == place);
        }
        let is_arithmetic =
            |it: &Decoded| matches!(it.row.flow, Flow::Copy | Flow::Bitwise | Flow::Shift | Flow::Arithmetic);
        let is_barrier = |it: &Decoded| it.word & FULL_FENCE == FULL_FENCE;
        let first = near.iter().enumerate().find(|(_, (_, it))| !is_arithmetic(it));
        first.is_some_and(|(between, (_, it))| is_fence(it) && (between == 0 || !is_barrier(it)))
    }

    /// Whether it is a load whose value ends a loop around it, in its own function or in one that it is returned to.
    pub fn is_polling(&mut self, Party { side, sighting }: Party) -> bool {
        let mut chain: Vec<_> = sighting.spot.stack.iter().map(|frame| frame.pc.0).collect();
        chain.dedup();
        chain.truncate(MAX_RETURNS + 1);
        if side.access != Access::Read || chain.is_empty() {
            return false;
        }
        if !self.polls.contains_key(&chain) {
            let polls = self.ends_a_loop(side.pc, &chain[1..]);
            self.polls.insert(chain.clone(), polls);
        }
        self.polls[&chain]
    }

    fn ends_a_loop(&mut self, source: u64, returns: &[u64]) -> bool {
        let Some(function) = self.function(source) else { return false };
        let Some(original) = function.instructions().find(|(pc, _)| *pc == source).map(|(_, it)| it.row) else {
            return false;
        };
        // An optimiser may put a copy of a loop's first test before the loop.
        let place = self.place(source);
        let is_copy =
            |pc: u64, it: &Decoded| std::ptr::eq(it.row, original) && place.is_some() && self.place(pc) == place;
        if function.instructions().any(|(pc, it)| (pc == source || is_copy(pc, it)) && function.ends_a_loop(pc)) {
            return true;
        }
        let Some((&after_call, rest)) = returns.split_first() else { return false };
        function.dependents(source).is_returned()
            && (self.function(after_call - 1).and_then(|caller| caller.call_before(after_call)))
                .is_some_and(|call| self.ends_a_loop(call, rest))
    }
}
