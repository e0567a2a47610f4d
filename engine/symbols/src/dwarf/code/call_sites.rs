//! Reads what the compiler says about the calls in a function, and follows chains of tail calls.
//!
//! This module finds the targets of direct calls only, since an indirect call's target is known only at run time.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::dwarf::entry::{Die, standard_or_gnu};
use crate::dwarf::index::block::Block;
use crate::dwarf::index::program::Index;
use crate::dwarf::index::unit::{Call, UnitIndex};
use crate::dwarf::units::Units;
use crate::elf::file::Elf;

/// A chain of tail calls is followed through at most this many functions.
const MAX_TAIL_CALLS: usize = 64;
/// A call takes at most this many bytes, for an `auipc` and a `jalr`.
const MAX_CALL_SIZE: u64 = 8;

pub(crate) struct CallSites {
    elf: Rc<Elf>,
    units: Rc<Units>,
    index: Rc<Index>,
    targets: RefCell<FxHashMap<Die, Option<u64>>>,
}

impl CallSites {
    pub fn new(elf: &Rc<Elf>, units: &Rc<Units>, index: &Rc<Index>) -> Self {
        Self { elf: elf.clone(), units: units.clone(), index: index.clone(), targets: RefCell::default() }
    }

    /// Finds the call whose return address is `end`.
    pub fn ending_at(&self, end: u64) -> Option<&Call> {
        let calls = self.index.unit_at(end.wrapping_sub(1))?.calls();
        calls.get(calls.binary_search_by_key(&end, |call| call.end).ok()?)
    }

    /// Returns the address that a direct call goes to.
    pub fn target(&self, call: &Call) -> Option<u64> {
        *self.targets.borrow_mut().entry(call.die).or_insert_with(|| self.find_target(call))
    }

    /// Tells whether `pc` is in the one or two instructions of a tail call.
    pub fn is_tail_call(&self, pc: u64) -> bool {
        self.tail_calls_of_function_at(pc).any(|call| call.end.abs_diff(pc) <= MAX_CALL_SIZE)
    }

    /// Finds the tail calls that led from the call before `return_address` to the function at `pc`, and gives the
    /// address after each. The result is `None` unless exactly one chain of tail calls could have.
    pub fn tail_call_chain(&self, return_address: u64, pc: u64) -> Option<Vec<u64>> {
        let first = self.target(self.ending_at(return_address)?)?;
        let callee = self.index.function_at(pc)?.entry;
        let mut pending = vec![(first, Vec::new())];
        let mut found = None;
        for _ in 0..MAX_TAIL_CALLS {
            let Some((entry, chain)) = pending.pop() else { return found };
            if entry == callee {
                if chain.is_empty() || found.is_some() {
                    return None;
                }
                found = Some(chain.clone());
            }
            for call in self.tail_calls_of_function_at(entry) {
                pending.push((self.target(call)?, [&chain[..], &[call.end]].concat()));
            }
        }
        None
    }

    /// Tells whether tail calls could have led back to a function, so that its caller's arguments may not be its own.
    pub fn may_reenter(&self, function: &Block) -> bool {
        let mut reached = vec![function];
        let mut next = 0;
        while let Some(&from) = reached.get(next) {
            next += 1;
            for call in self.tail_calls_in(from) {
                let Some(target) = self.target(call) else { return true };
                if target == function.entry || reached.len() >= MAX_TAIL_CALLS {
                    return true;
                }
                if let Some(callee) = self.index.function_at(target)
                    && reached.iter().all(|known| known.die != callee.die)
                {
                    reached.push(callee);
                }
            }
        }
        false
    }

    fn tail_calls_of_function_at(&self, pc: u64) -> impl Iterator<Item = &Call> {
        self.index.function_at(pc).into_iter().flat_map(|function| self.tail_calls_in(function))
    }

    fn tail_calls_in<'a>(&'a self, function: &'a Block) -> impl Iterator<Item = &'a Call> {
        let calls = self.index.of_unit(function.die.unit).map(UnitIndex::calls).unwrap_or_default();
        let first_after = |address| calls.partition_point(|call| call.end <= address);
        let within =
            function.ranges.iter().flat_map(move |code| &calls[first_after(code.start)..first_after(code.end)]);
        within.filter(|call| call.is_tail)
    }

    fn find_target(&self, call: &Call) -> Option<u64> {
        let entry = self.units.entry(call.die).ok()?;
        let origin = standard_or_gnu(&entry, gimli::DW_AT_call_origin, gimli::DW_AT_abstract_origin)?;
        let callee = self.units.follow(call.die.unit, origin)?;
        let functions = self.index.of_unit(callee.unit).ok()?.functions();
        if let Some(function) = functions.iter().find(|function| function.die == callee) {
            return Some(function.entry);
        }
        // The unit only declares the callee, so its symbol has to say where it is.
        let name = self.units.linkage_name(callee).or_else(|| self.units.name(callee))?;
        let mut symbols = self.elf.symbols().functions().filter(|symbol| symbol.linker_name() == name);
        match (symbols.next(), symbols.next()) {
            (Some(only), None) => Some(only.address),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{entry_of, object};

    #[test]
    fn a_function_that_left_by_a_tail_call_is_found_between_two_frames() {
        // `copies` calls `hands_on`, which ends in `return forgets(20, 22)`.
        let object = object("classes_optimised.elf");
        let sites = object.call_sites();
        let (hands_on, forgets) = (entry_of(&object, "hands_on"), entry_of(&object, "forgets"));
        let calls = object.index().unit_at(hands_on).unwrap().calls();
        let call = calls.iter().find(|call| sites.target(call) == Some(hands_on)).unwrap();

        let chain = sites.tail_call_chain(call.end, forgets).unwrap();
        let callers: Vec<_> = chain.iter().map(|end| object.elf().symbol_at(end - 1).unwrap().address).collect();
        assert_eq!(callers, [hands_on]);
        assert_eq!(sites.tail_call_chain(call.end, hands_on), None);
        assert!(!sites.may_reenter(object.index().function_at(hands_on).unwrap()));
    }
}
