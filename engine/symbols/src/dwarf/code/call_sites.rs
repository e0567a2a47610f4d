//! Reads what the compiler says about the calls in a function.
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

/// A call takes at most this many bytes, for an `auipc` and a `jalr`.
const MAX_CALL_SIZE: u64 = 8;

/// Where a direct call goes.
#[derive(Clone)]
pub(crate) enum Target {
    At(u64),
    /// This ELF does not define the function, which has this linker's name.
    Elsewhere(Rc<str>),
}

pub(crate) struct CallSites {
    elf: Rc<Elf>,
    units: Rc<Units>,
    index: Rc<Index>,
    targets: RefCell<FxHashMap<Die, Option<Target>>>,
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

    /// Says where a direct call goes.
    pub fn target(&self, call: &Call) -> Option<Target> {
        self.targets.borrow_mut().entry(call.die).or_insert_with(|| self.find_target(call)).clone()
    }

    /// Tells whether `pc` is in the one or two instructions of a tail call.
    pub fn is_tail_call(&self, pc: u64) -> bool {
        self.tail_calls_of_function_at(pc).any(|call| call.end.abs_diff(pc) <= MAX_CALL_SIZE)
    }

    pub fn tail_calls_of_function_at(&self, pc: u64) -> impl Iterator<Item = &Call> {
        self.index.function_at(pc).into_iter().flat_map(|function| self.tail_calls_in(function))
    }

    pub fn tail_calls_in<'a>(&'a self, function: &'a Block) -> impl Iterator<Item = &'a Call> {
        let calls = self.index.of_unit(function.die.unit).map(UnitIndex::calls).unwrap_or_default();
        let first_after = |address| calls.partition_point(|call| call.end <= address);
        let within =
            function.ranges.iter().flat_map(move |code| &calls[first_after(code.start)..first_after(code.end)]);
        within.filter(|call| call.is_tail)
    }

    fn find_target(&self, call: &Call) -> Option<Target> {
        let entry = self.units.entry(call.die).ok()?;
        let origin = standard_or_gnu(&entry, gimli::DW_AT_call_origin, gimli::DW_AT_abstract_origin)?;
        let callee = self.units.follow(call.die.unit, origin)?;
        let functions = self.index.of_unit(callee.unit).ok()?.functions();
        if let Some(function) = functions.iter().find(|function| function.die == callee) {
            return Some(Target::At(function.entry));
        }
        // The unit only declares the callee, so its symbol has to say where it is.
        let name = self.units.linkage_name(callee).or_else(|| self.units.name(callee))?;
        let mut symbols = self.elf.symbols().functions().filter(|symbol| symbol.linker_name() == name);
        match (symbols.next(), symbols.next()) {
            (Some(only), None) => Some(Target::At(only.address)),
            (None, _) => Some(Target::Elsewhere(name.as_str().into())),
            (Some(_), Some(_)) => None,
        }
    }
}
