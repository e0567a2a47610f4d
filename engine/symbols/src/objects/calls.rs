//! Follows direct calls and chains of tail calls, within an object and from one to another.

use std::rc::Rc;

use super::list::Objects;
use crate::dwarf::code::call_sites::Target;
use crate::dwarf::index::block::Block;
use crate::dwarf::index::unit::Call;
use crate::elf::dynamic::SlotKind;

/// A chain of tail calls is followed through at most this many functions.
const MAX_TAIL_CALLS: usize = 64;

pub(crate) struct Calls {
    objects: Rc<Objects>,
}

impl Calls {
    pub fn new(objects: &Rc<Objects>) -> Self {
        Self { objects: objects.clone() }
    }

    pub fn function_at(&self, pc: u64) -> Option<&Block> {
        self.objects.at(pc).described()?.index().function_at(pc)
    }

    /// Finds the call whose return address is `end`.
    pub fn ending_at(&self, end: u64) -> Option<&Call> {
        self.objects.at(end.wrapping_sub(1)).described()?.call_sites().ending_at(end)
    }

    /// Returns the address that a direct call goes to.
    pub fn target(&self, call: &Call) -> Option<u64> {
        let caller = self.objects.get(call.die.unit.object);
        let name = match caller.file().call_sites().target(call)? {
            Target::At(address) => return Some(address),
            Target::Elsewhere(name) => name,
        };
        // A call with no slot is of something that the linker dropped or replaced.
        caller.elf().slot_for(SlotKind::Jump, &name).or_else(|| caller.elf().slot_for(SlotKind::Address, &name))?;
        let objects = self.objects.in_search_order(self.objects.executable().id());
        let symbol = objects.into_iter().find_map(|object| object.elf().symbols().exported(&name))?;
        (!symbol.is_indirect).then_some(symbol.address)
    }

    /// Finds the tail calls that led from the call before `return_address` to the function at `pc`, and gives the
    /// address after each. The result is `None` unless exactly one chain of tail calls could have.
    pub fn tail_call_chain(&self, return_address: u64, pc: u64) -> Option<Vec<u64>> {
        let first = self.target(self.ending_at(return_address)?)?;
        let callee = self.function_at(pc)?.entry;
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
            for call in self.objects.at(entry).file().call_sites().tail_calls_of_function_at(entry) {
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
            for call in self.objects.owner(from.die.unit).call_sites().tail_calls_in(from) {
                let Some(target) = self.target(call) else { return true };
                if target == function.entry || reached.len() >= MAX_TAIL_CALLS {
                    return true;
                }
                if let Some(callee) = self.function_at(target)
                    && reached.iter().all(|known| known.die != callee.die)
                {
                    reached.push(callee);
                }
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{entry_of, object};

    #[test]
    fn a_function_that_left_by_a_tail_call_is_found_between_two_frames() {
        // `copies` calls `hands_on`, which ends in `return forgets(20, 22)`.
        let object = object("classes_optimised.elf");
        let sites = object.calls();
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
