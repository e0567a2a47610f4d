//! What callers say about their calls. That recovers arguments as they were passed, and frames that tail calls removed.

use gimli::{AttributeValue, DwAt, Operation};

use crate::place::{OPTIMISED_OUT, unavailable};
use crate::symbols::{Die, Entry};
use crate::unit::{Block, Call};
use crate::{Context, Reader, Result, Symbols};

/// A caller may in turn pass on its own entry value. This bounds how far out that is followed.
const MAX_CALLERS: u32 = 12;
/// And this, how many values are found on the way.
const MAX_FOUND: usize = 256;
/// And this, how many functions a chain of tail calls is followed through.
const MAX_TAIL_CALLS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Argument {
    Register(u16),
    /// One that GCC no longer passes at all.
    Parameter(Die),
}

/// The search for one entry value. Each caller may use several of its own, so without a memory it would be exponential.
#[derive(Default)]
pub(crate) struct Search {
    /// How many callers out it is.
    depth: u32,
    found: Vec<(u32, Argument, Option<u64>)>,
}

fn either(entry: &Entry, standard: DwAt, gnu: DwAt) -> Option<AttributeValue<Reader>> {
    entry.attr_value(standard).or_else(|| entry.attr_value(gnu))
}

impl Symbols {
    /// The register that an expression names, with the base type that it is read as.
    pub(crate) fn named_register(
        &self,
        unit: usize,
        expression: gimli::Expression<Reader>,
    ) -> Option<(u16, gimli::UnitOffset)> {
        let mut operations = expression.operations(self.unit(unit).encoding());
        match (operations.next().ok()??, operations.next().ok()?) {
            (Operation::Register { register }, None) => Some((register.0, gimli::UnitOffset(0))),
            (Operation::RegisterOffset { register, offset: 0, base_type }, None) => Some((register.0, base_type)),
            _ => None,
        }
    }

    pub(crate) fn entry_value(&self, argument: Argument, context: &mut dyn Context) -> Result<u64> {
        let (depth, gone) = (self.search.borrow().depth, || unavailable(OPTIMISED_OUT));
        if let Some(&(.., known)) =
            self.search.borrow().found.iter().find(|found| (found.0, found.1) == (depth, argument))
        {
            return known.ok_or_else(gone);
        }
        let may_go_on = depth < MAX_CALLERS && self.search.borrow().found.len() < MAX_FOUND;
        let function = self
            .function_at(context.pc())
            .filter(|function| may_go_on && !self.may_reenter(function))
            .ok_or_else(gone)?;
        self.search.borrow_mut().depth = depth + 1;
        let value = context.in_caller(&mut |caller| self.passed(argument, function, caller));
        let mut search = self.search.borrow_mut();
        search.depth = depth;
        if depth == 0 {
            search.found.clear()
        } else {
            search.found.push((depth, argument, value))
        }
        value.ok_or_else(gone)
    }

    fn passed(&self, argument: Argument, callee: &Block, caller: &mut dyn Context) -> Option<u64> {
        let call = self.call_before(caller.pc().wrapping_add(1))?;
        let (unit, entry) = (call.die.unit, self.entry(call.die).ok()?);
        let mut compute = |value: AttributeValue<Reader>| {
            let locator = self.compile_location(unit, value.exprloc_value()?, Some(caller.pc())).ok()?;
            self.locate(&locator, caller).ok()?.number(caller)
        };
        // If the call went elsewhere, that function came here by a tail call, with arguments of its own.
        let target = self
            .target(call)
            .or_else(|| compute(either(&entry, gimli::DW_AT_call_target, gimli::DW_AT_GNU_call_site_target)?));
        if target != Some(callee.entry) {
            return None;
        }
        let describes = |parameter: &Entry| match parameter.attr_value(gimli::DW_AT_location) {
            Some(location) => Some(Argument::Register(self.named_register(unit, location.exprloc_value()?)?.0)),
            None => {
                let origin = either(parameter, gimli::DW_AT_call_parameter, gimli::DW_AT_abstract_origin)?;
                self.follow(unit, origin).map(Argument::Parameter)
            }
        };
        let parameter =
            self.children(call.die).ok()?.into_iter().find(|parameter| describes(parameter) == Some(argument))?;
        compute(either(&parameter, gimli::DW_AT_call_value, gimli::DW_AT_GNU_call_site_value)?)
    }

    fn call_before(&self, end: u64) -> Option<&Call> {
        let calls = &self.contents(self.unit_at(end.wrapping_sub(1))?).ok()?.calls;
        calls.get(calls.binary_search_by_key(&end, |call| call.end).ok()?)
    }

    fn tail_calls_in<'a>(&'a self, function: &'a Block) -> impl Iterator<Item = &'a Call> {
        let calls = self.contents(function.die.unit).map_or(&[][..], |contents| &contents.calls);
        let after = |address| calls.partition_point(|call| call.end <= address);
        function
            .ranges
            .iter()
            .flat_map(move |code| &calls[after(code.start)..after(code.end)])
            .filter(|call| call.is_tail)
    }

    /// Whether `pc` is in the one or two instructions of a tail call.
    pub(crate) fn is_tail_call(&self, pc: u64) -> bool {
        let mut calls = self.function_at(pc).into_iter().flat_map(|function| self.tail_calls_in(function));
        calls.any(|call| call.end.abs_diff(pc) <= 8)
    }

    /// The tail calls that led from the call before `back` to the function at `pc`, each as the address after it.
    /// There are none unless only one chain of them could have.
    pub fn tail_calls(&self, back: u64, pc: u64) -> Vec<u64> {
        let chain = || {
            let (first, callee) = (self.target(self.call_before(back)?)?, self.function_at(pc)?.entry);
            let (mut open, mut found) = (vec![(first, Vec::new())], None);
            for _ in 0..MAX_TAIL_CALLS {
                let Some((entry, chain)) = open.pop() else { return found };
                if entry == callee && (chain.is_empty() || found.replace(chain.clone()).is_some()) {
                    return None;
                }
                for call in self.function_at(entry).into_iter().flat_map(|function| self.tail_calls_in(function)) {
                    open.push((self.target(call)?, [&chain[..], &[call.end]].concat()));
                }
            }
            None
        };
        chain().unwrap_or_default()
    }

    /// Where a direct call goes.
    fn target(&self, call: &Call) -> Option<u64> {
        *call.target.get_or_init(|| self.find_target(call))
    }

    fn find_target(&self, call: &Call) -> Option<u64> {
        let origin = either(&self.entry(call.die).ok()?, gimli::DW_AT_call_origin, gimli::DW_AT_abstract_origin)?;
        let die = self.follow(call.die.unit, origin)?;
        let functions = &self.contents(die.unit).ok()?.functions;
        functions.iter().find(|function| function.die == die).map(|function| function.entry).or_else(|| {
            let name = self.linkage_name(die).or_else(|| self.name_of(die.unit, &self.entry(die).ok()?))?;
            let mut symbols = self.table.iter().filter(|symbol| symbol.is_code && *symbol.mangled == *name);
            symbols.next().filter(|_| symbols.next().is_none()).map(|symbol| symbol.address)
        })
    }

    /// Whether tail calls could have led back to this function, so that its caller's arguments are not its own.
    fn may_reenter(&self, function: &Block) -> bool {
        let (mut seen, mut next) = (vec![function], 0);
        while let Some(&from) = seen.get(next) {
            next += 1;
            for call in self.tail_calls_in(from) {
                let Some(target) =
                    self.target(call).filter(|&target| target != function.entry && seen.len() < MAX_TAIL_CALLS)
                else {
                    return true;
                };
                seen.extend(self.function_at(target).filter(|found| seen.iter().all(|known| known.die != found.die)));
            }
        }
        false
    }
}
