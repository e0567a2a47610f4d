//! Learns which implementation the resolver of an indirect function (an IFUNC) chooses, by seeing the resolver return.
//!
//! The name of such a function stands for no code of its own. This module does not set the breakpoints that it needs,
//! and only says where they go.

use kscript_isa::abi::A0;
use kscript_machine::{Address, CoreId, Event, Position, Register};

use super::breakpoint::{BreakpointId, Holder};
use crate::error::Result;
use crate::history::Timeline;
use crate::stack::Stacks;

/// A resolver whose choice a breakpoint waits for.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Resolver {
    pub entry: Address,
    pub holder: Holder,
    pub breakpoint: BreakpointId,
}

#[derive(Default)]
pub(super) struct Resolvers {
    watched: Vec<Resolver>,
    /// The calls that have not returned, each with its core and its return address.
    calls: Vec<(Resolver, CoreId, Address)>,
}

impl Resolvers {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.watched.is_empty()
    }

    pub fn add(&mut self, resolver: Resolver) {
        self.watched.push(resolver);
    }

    /// Lists the addresses at which [`Self::arrive`] must be called.
    pub fn addresses(&self) -> Vec<Address> {
        self.watched.iter().map(|resolver| resolver.entry).chain(self.calls.iter().map(|call| call.2)).collect()
    }

    /// Takes note that a core is at a breakpoint, and returns the resolvers that have just returned, with their
    /// choices.
    pub fn arrive(&mut self, stacks: &mut Stacks, core: CoreId) -> Result<Vec<(Resolver, u64)>> {
        let mut read = |register| stacks.target().register(core, register);
        let (pc, return_address, result) = (read(Register::Pc)?, read(Register::RA)?, read(Register::X(A0))?);
        let returned = self.calls.extract_if(.., |call| (call.1, call.2) == (core, Address(pc)));
        let choices = returned.map(|(resolver, ..)| (resolver, result)).collect();
        for &resolver in self.watched.iter().filter(|it| it.entry.0 == pc && it.holder.holds(stacks, core, it.entry)) {
            self.calls.retain(|call| (call.0, call.1) != (resolver, core));
            self.calls.push((resolver, core, Address(return_address)));
        }
        Ok(choices)
    }

    /// Replays the run so far, and returns what some resolvers have chosen in it. A remote target has no past to ask.
    pub fn past_choices(timeline: &mut Timeline, watched: &[Resolver]) -> Result<Vec<(Resolver, u64)>> {
        let Some(frontier) = timeline.target_ref().log().map(|log| log.frontier()) else { return Ok(Vec::new()) };
        let mut resolvers = Self { watched: watched.to_vec(), calls: Vec::new() };
        timeline.excursion(|timeline| {
            timeline.go_to(Position::default())?;
            let mut choices = Vec::new();
            loop {
                timeline.check_interrupt()?;
                for address in resolvers.addresses() {
                    timeline.target().set_breakpoint(address, true)?;
                }
                match timeline.replayer()?.replay(frontier, None) {
                    Some(Event::Breakpoint(core)) => choices.extend(resolvers.arrive(timeline.stacks(), core)?),
                    Some(_) => {}
                    None => return Ok(choices),
                }
            }
        })
    }
}
