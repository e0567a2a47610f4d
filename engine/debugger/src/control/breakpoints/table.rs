//! The list of breakpoints and watchpoints, which it keeps the target in step with.
//!
//! Several breakpoints may share an address, where the target has only one. Nothing here tests a hit.

use std::rc::Rc;

use kscript_machine::{Address, WatchId};
use kscript_symbols::Expression;
use rustc_hash::FxHashMap;

use super::breakpoint::{Breakpoint, BreakpointId, Placement, Trigger};
use super::condition::{self, Filter};
use super::placing::{self, Watched};
use crate::error::{Result, refuse};
use crate::history::Timeline;
use crate::program::Where;
use crate::stack::Stacks;
use crate::values::Values;

/// An enabled breakpoint at one of its addresses.
#[derive(Clone)]
pub(super) struct Candidate {
    pub id: BreakpointId,
    pub condition: Option<Rc<Expression>>,
    /// How many of the inlined calls at that address the breakpoint comes before.
    pub skipped_frames: usize,
}

#[derive(Default)]
pub(crate) struct Breakpoints {
    /// Every breakpoint that there has been, at the index of its id less one.
    all: Vec<Breakpoint>,
    /// The enabled breakpoints at each address, oldest first.
    by_address: FxHashMap<Address, Rc<[Candidate]>>,
    /// The addresses that a step or the start-up code is waiting for. The user never sees them.
    temporary: Vec<Address>,
    enablings: u64,
}

impl Breakpoints {
    #[inline]
    pub fn get(&self, id: BreakpointId) -> &Breakpoint {
        &self.all[id.0 as usize - 1]
    }

    #[inline]
    fn get_mut(&mut self, id: BreakpointId) -> &mut Breakpoint {
        &mut self.all[id.0 as usize - 1]
    }

    /// Lists the breakpoints and watchpoints that have not been deleted.
    pub fn ids(&self) -> Vec<BreakpointId> {
        (1..).map(BreakpointId).zip(&self.all).filter(|(_, it)| !it.is_deleted).map(|(id, _)| id).collect()
    }

    #[inline]
    pub(super) fn at(&self, address: Address) -> Option<Rc<[Candidate]>> {
        self.by_address.get(&address).cloned()
    }

    /// Counts the times that a breakpoint was added or enabled. A list of past hits is incomplete once this has
    /// changed.
    pub fn enablings(&self) -> u64 {
        self.enablings
    }

    pub fn add_breakpoint(&mut self, timeline: &mut Timeline, place: Where, trigger: Trigger) -> Result<BreakpointId> {
        let breakpoint = placing::breakpoint(timeline, place, trigger)?;
        self.add(timeline.stacks(), breakpoint)
    }

    pub fn add_bare_breakpoint(&mut self, stacks: &mut Stacks, address: Address) -> Result<BreakpointId> {
        let breakpoint = placing::bare_breakpoint(stacks.target(), address)?;
        self.add(stacks, breakpoint)
    }

    pub fn add_watchpoint(
        &mut self,
        values: &mut Values,
        watched: Watched,
        reads: bool,
        writes: bool,
        trigger: Trigger,
    ) -> Result<BreakpointId> {
        let watchpoint = placing::watchpoint(values, watched, reads, writes, trigger)?;
        self.add(values.stacks(), watchpoint)
    }

    fn add(&mut self, stacks: &mut Stacks, breakpoint: Breakpoint) -> Result<BreakpointId> {
        self.all.push(breakpoint);
        let id = BreakpointId(self.all.len() as u32);
        if let Err(refusal) = self.enable(stacks, id, true) {
            self.all.pop();
            return Err(refusal);
        }
        Ok(id)
    }

    pub fn enable(&mut self, stacks: &mut Stacks, id: BreakpointId, enabled: bool) -> Result<()> {
        if enabled {
            if self.get(id).is_deleted {
                return refuse!("breakpoint {} was deleted", id.0);
            }
            self.enablings += 1;
        }
        self.get_mut(id).is_enabled = enabled;
        let sites = match self.get(id).placement().clone() {
            Placement::Memory { watch, .. } => {
                return stacks.target().set_watch(WatchId(id.0), enabled.then_some(watch));
            }
            Placement::Code(sites) => sites,
        };
        for (scope, condition) in sites {
            let address = Address(scope.pc);
            let mut candidates = self.by_address.remove(&address).map_or_else(Vec::new, |all| all.to_vec());
            candidates.retain(|other| other.id != id);
            if enabled {
                candidates.push(Candidate { id, condition, skipped_frames: scope.inlined });
                candidates.sort_by_key(|candidate| candidate.id.0);
            }
            if !candidates.is_empty() {
                self.by_address.insert(address, candidates.into());
            }
            self.update_target(stacks, address)?;
        }
        Ok(())
    }

    pub fn delete(&mut self, stacks: &mut Stacks, id: BreakpointId) -> Result<()> {
        self.get_mut(id).is_deleted = true;
        self.enable(stacks, id, false)
    }

    /// Replaces the temporary breakpoints.
    pub fn set_temporary(&mut self, stacks: &mut Stacks, addresses: &[Address]) -> Result<()> {
        let old = std::mem::replace(&mut self.temporary, addresses.to_vec());
        old.iter().chain(addresses).try_for_each(|&address| self.update_target(stacks, address))
    }

    /// Sets or clears the target's breakpoint at an address. It gets a guard if only some hits there are wanted.
    fn update_target(&self, stacks: &mut Stacks, address: Address) -> Result<()> {
        let symbols = stacks.program().symbols();
        let is_temporary = self.temporary.contains(&address);
        if !is_temporary
            && let Some(filters) = self.filters_at(address)
            && let Some(guarding) = stacks.target().guarding()
        {
            guarding.set_guarded_breakpoint(address, condition::guard(symbols.clone(), address, filters));
            return Ok(());
        }
        stacks.target().set_breakpoint(address, is_temporary || self.by_address.contains_key(&address))
    }

    /// Returns the filter of each breakpoint at an address, or `None` if there is none or one of them wants every hit.
    fn filters_at(&self, address: Address) -> Option<Vec<Filter>> {
        let filter = |Candidate { id, condition, .. }: &Candidate| {
            let cores = &self.get(*id).trigger.cores;
            (condition.is_some() || !cores.is_empty()).then(|| (cores.clone(), condition.clone()))
        };
        self.by_address.get(&address)?.iter().map(filter).collect()
    }

    /// Counts a hit that has passed a breakpoint's tests, and says whether it is to be acted on.
    #[inline]
    pub(super) fn count_hit(&mut self, stacks: &mut Stacks, id: BreakpointId) -> Result<bool> {
        let breakpoint = self.get_mut(id);
        breakpoint.hits += 1;
        let is_acted_on = breakpoint.hits > breakpoint.trigger.ignore;
        if is_acted_on && breakpoint.trigger.once {
            self.delete(stacks, id)?;
        }
        Ok(is_acted_on)
    }

    pub fn reset_counts(&mut self) {
        for breakpoint in &mut self.all {
            breakpoint.hits = 0;
        }
    }
}
