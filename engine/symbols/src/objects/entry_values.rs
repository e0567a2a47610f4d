//! Recovers the value that an argument had on entry to a function, from what the caller says about its call.
//!
//! This module does not evaluate DWARF expressions. Its user passes in a function that does.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::calls::Calls;
use super::list::Objects;
use crate::base::context::Context;
use crate::dwarf::entry::{Bytecode, Entry, UnitId, standard_or_gnu};
use crate::dwarf::index::block::Block;
use crate::dwarf::location::stack_machine::{Argument, named_register};

/// A caller may in turn pass on its own entry value. A search goes out through at most this many callers.
const MAX_CALLERS: u32 = 12;
/// A search finds at most this many other values on its way.
const MAX_FOUND: usize = 256;

/// Evaluates an expression from a unit in a frame, and gives the number that it computes.
pub(super) type Compute<'a> = &'a dyn Fn(UnitId, Bytecode, &mut dyn Context) -> Option<u64>;

/// The outcome of one step of a search.
struct Found {
    depth: u32,
    argument: Argument,
    value: Option<u64>,
}

pub(super) struct EntryValues {
    objects: Rc<Objects>,
    calls: Calls,
    /// This counts the callers that the current search has gone out through.
    depth: Cell<u32>,
    /// Each caller may use several of its own entry values, so without this memo a search would take exponential time.
    memo: RefCell<Vec<Found>>,
}

impl EntryValues {
    pub fn new(objects: &Rc<Objects>) -> Self {
        Self { objects: objects.clone(), calls: Calls::new(objects), depth: Cell::new(0), memo: RefCell::default() }
    }

    /// Finds what an argument was when the frame's function was entered. `compute` may call this again for the caller.
    pub fn find(&self, argument: Argument, context: &mut dyn Context, compute: Compute) -> Option<u64> {
        let depth = self.depth.get();
        if let Some(found) = self.memo.borrow().iter().find(|found| found.depth == depth && found.argument == argument)
        {
            return found.value;
        }
        let function = self.calls.function_at(context.pc())?;
        if depth >= MAX_CALLERS || self.memo.borrow().len() >= MAX_FOUND || self.calls.may_reenter(function) {
            return None;
        }
        self.depth.set(depth + 1);
        let value = context.in_caller(&mut |caller| self.passed(argument, function, caller, compute));
        self.depth.set(depth);
        if depth == 0 {
            self.memo.borrow_mut().clear();
        } else {
            self.memo.borrow_mut().push(Found { depth, argument, value });
        }
        value
    }

    /// Works out, in the caller's frame, what its call passed to `callee`.
    fn passed(&self, argument: Argument, callee: &Block, caller: &mut dyn Context, compute: Compute) -> Option<u64> {
        // An outer frame's pc is one byte before its return address.
        let call = self.calls.ending_at(caller.pc().wrapping_add(1))?;
        let unit = call.die.unit;
        let mut compute_attribute = |entry: &Entry, standard, gnu| {
            compute(unit, standard_or_gnu(entry, standard, gnu)?.exprloc_value()?, caller)
        };
        let target = match self.calls.target(call) {
            Some(direct) => direct,
            None => {
                let entry = self.objects.owner(unit).units().entry(call.die).ok()?;
                compute_attribute(&entry, gimli::DW_AT_call_target, gimli::DW_AT_GNU_call_site_target)?
            }
        };
        // If the call went elsewhere, that function came here by a tail call, with arguments of its own.
        if target != callee.entry {
            return None;
        }
        let parameters = self.objects.owner(unit).units().children(call.die).ok()?;
        let parameter = parameters.iter().find(|parameter| self.argument_of(unit, parameter) == Some(argument))?;
        compute_attribute(parameter, gimli::DW_AT_call_value, gimli::DW_AT_GNU_call_site_value)
    }

    /// Tells which argument one of a call's parameter entries describes.
    fn argument_of(&self, unit: UnitId, parameter: &Entry) -> Option<Argument> {
        if let Some(location) = parameter.attr_value(gimli::DW_AT_location) {
            let (register, _) =
                named_register(location.exprloc_value()?, self.objects.owner(unit).units().get(unit).encoding())?;
            return Some(Argument::Register(register));
        }
        let origin = standard_or_gnu(parameter, gimli::DW_AT_call_parameter, gimli::DW_AT_abstract_origin)?;
        self.objects.owner(unit).units().follow(unit, origin).map(Argument::Parameter)
    }
}
