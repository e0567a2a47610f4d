//! The list of breakpoints and watchpoints, which it keeps the target in step with.
//!
//! Several breakpoints may share an address, where the target has only one. Nothing here tests a hit.

use std::collections::BTreeMap;
use std::rc::Rc;

use kscript_machine::{Address, CoreId, Event, ProcessChange, WatchId};
use kscript_symbols::{Expression, Scope};
use rustc_hash::FxHashMap;

use super::breakpoint::{Breakpoint, BreakpointId, CodeSite, Holder, Placement, Trigger};
use super::condition::{self, Filter};
use super::indirect::{Resolver, Resolvers};
use super::placing::{self, Watched};
use super::search::{Found, Search};
use crate::error::{Result, refuse};
use crate::history::Timeline;
use crate::program::{Program, ProgramId, Where};
use crate::stack::Stacks;
use crate::values::Values;

/// An enabled breakpoint at one of its addresses.
#[derive(Clone)]
pub(super) struct Candidate {
    pub id: BreakpointId,
    pub holder: Option<Holder>,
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
    /// The search of each breakpoint on a name or a line, by its id.
    searches: BTreeMap<u32, Search>,
    /// The revision of the programs that all those searches have reached.
    searched_revision: usize,
    resolvers: Resolvers,
    /// The pending breakpoints that the user has been warned of.
    warned_of: Vec<BreakpointId>,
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
        let (found, search) = placing::find(timeline.values(), &place, trigger.condition.as_deref())?;
        found.warn(timeline)?;
        let what = match place {
            Where::Named(text) => text.to_owned(),
            Where::Address(address) => address.to_string(),
        };
        let id = self.add(timeline.stacks(), Breakpoint::new(what, trigger, Placement::Code(found.sites)))?;
        self.searches.extend(search.map(|search| (id.0, search)));
        let resolvers = self.watch_resolvers(timeline.stacks(), id, &found.resolvers)?;
        if !resolvers.is_empty() {
            let choices = Resolvers::past_choices(timeline, &resolvers)?;
            self.take_choices(timeline, choices)?;
        }
        Ok(id)
    }

    /// Gives the breakpoints their sites in the executables and libraries that have come since the last call.
    pub fn catch_up(&mut self, timeline: &mut Timeline) -> Result<()> {
        let programs = timeline.stacks().programs();
        if self.searches.is_empty() || self.searched_revision == programs.revision() {
            return Ok(());
        }
        self.searched_revision = programs.revision();
        let mut all_found = Vec::new();
        for (&id, search) in &mut self.searches {
            let Breakpoint { what, trigger, .. } = &self.all[id as usize - 1];
            all_found.push((BreakpointId(id), search.go_on(programs, what, trigger.condition.as_deref())));
        }
        all_found.into_iter().try_for_each(|(id, found)| self.take_found(timeline, id, found))
    }

    fn take_found(&mut self, timeline: &mut Timeline, id: BreakpointId, found: Found) -> Result<()> {
        found.warn(timeline)?;
        self.watch_resolvers(timeline.stacks(), id, &found.resolvers)?;
        if self.get_mut(id).add_sites(found.sites) && self.get(id).is_enabled {
            self.enable(timeline.stacks(), id, true)?;
        }
        Ok(())
    }

    fn watch_resolvers(
        &mut self,
        stacks: &mut Stacks,
        breakpoint: BreakpointId,
        entries: &[(Address, Holder)],
    ) -> Result<Vec<Resolver>> {
        let resolvers: Vec<_> = entries.iter().map(|&(entry, holder)| Resolver { entry, holder, breakpoint }).collect();
        for &resolver in &resolvers {
            self.resolvers.add(resolver);
            self.update_target(stacks, resolver.entry)?;
        }
        Ok(resolvers)
    }

    /// Takes note of an event of a run forwards, which may bring new code or show a resolver's choice.
    #[inline]
    pub fn note_event(&mut self, timeline: &mut Timeline, event: &Event) -> Result<()> {
        let programs = timeline.stacks().programs();
        match *event {
            Event::Breakpoint(core) if !self.resolvers.is_empty() => return self.follow_resolvers(timeline, core),
            Event::Process(core, ProcessChange::Loaded(index)) => {
                programs.note_object(timeline.target_ref(), core, index)
            }
            Event::Process(_, ProcessChange::Executed { successor: core }) => {
                programs.note_objects(timeline.target_ref(), core);
            }
            _ => return Ok(()),
        }
        self.catch_up(timeline)
    }

    fn follow_resolvers(&mut self, timeline: &mut Timeline, core: CoreId) -> Result<()> {
        let before = self.resolvers.addresses();
        let choices = self.resolvers.arrive(timeline.stacks(), core)?;
        let after = self.resolvers.addresses();
        if before != after {
            before.into_iter().chain(after).try_for_each(|address| self.update_target(timeline.stacks(), address))?;
        }
        self.take_choices(timeline, choices)
    }

    /// Gives breakpoints a site in each of the functions that resolvers have chosen.
    fn take_choices(&mut self, timeline: &mut Timeline, choices: Vec<(Resolver, u64)>) -> Result<()> {
        for (Resolver { holder, breakpoint, .. }, entry) in choices {
            let program = timeline.stacks().programs().get(holder.program);
            let pc = program.symbols().body_at(entry).unwrap_or(entry);
            let scope = Scope { inlined: program.frames_at(pc).len() - 1, ..Scope::at(pc) };
            let holder = Holder { object: program.symbols().object_at(pc).map(|object| object.id()), ..holder };
            let mut found = Found::default();
            found.add(program, holder, scope, self.get(breakpoint).trigger.condition.as_deref());
            self.take_found(timeline, breakpoint, found)?;
        }
        Ok(())
    }

    /// Says why a breakpoint has no site, if it is pending. `program` is the one in which to look for a similar name.
    pub fn why_pending(&self, program: &Program, id: BreakpointId) -> Option<String> {
        let breakpoint = Some(self.get(id)).filter(|breakpoint| breakpoint.is_pending())?;
        Some(self.searches.get(&id.0)?.why_pending(program, &breakpoint.what))
    }

    /// Warns, once for each, of the breakpoints that a run has ended without ever placing.
    pub fn warn_of_pending(&mut self, timeline: &mut Timeline) -> Result<()> {
        for id in self.searches.keys().map(|&id| BreakpointId(id)) {
            if self.get(id).is_enabled
                && !self.warned_of.contains(&id)
                && let Some(why) = self.why_pending(timeline.stacks().programs().first(), id)
            {
                self.warned_of.push(id);
                timeline.warn(&format!("breakpoint {} is still pending, so it could not be hit: {why}", id.0))?;
            }
        }
        Ok(())
    }

    pub fn add_bare_breakpoint(&mut self, stacks: &mut Stacks, address: Address) -> Result<BreakpointId> {
        let breakpoint = placing::bare_breakpoint(stacks.target_ref(), stacks.focus(), address)?;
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
        let mut by_address = BTreeMap::<_, Vec<_>>::new();
        for CodeSite { holder, scope, condition } in sites {
            let candidate = Candidate { id, holder, condition, skipped_frames: scope.inlined };
            by_address.entry(Address(scope.pc)).or_default().extend(enabled.then_some(candidate));
        }
        for (address, own) in by_address {
            let mut candidates = self.by_address.remove(&address).map_or_else(Vec::new, |all| all.to_vec());
            candidates.retain(|other| other.id != id);
            candidates.extend(own);
            candidates.sort_by_key(|candidate| candidate.id.0);
            if !candidates.is_empty() {
                self.by_address.insert(address, candidates.into());
            }
            self.update_target(stacks, address)?;
        }
        Ok(())
    }

    pub fn delete(&mut self, stacks: &mut Stacks, id: BreakpointId) -> Result<()> {
        self.get_mut(id).is_deleted = true;
        self.searches.remove(&id.0);
        self.enable(stacks, id, false)
    }

    /// Replaces the temporary breakpoints.
    pub fn set_temporary(&mut self, stacks: &mut Stacks, addresses: &[Address]) -> Result<()> {
        let old = std::mem::replace(&mut self.temporary, addresses.to_vec());
        old.iter().chain(addresses).try_for_each(|&address| self.update_target(stacks, address))
    }

    /// Sets or clears the target's breakpoint at an address. It gets a guard if only some hits there are wanted.
    fn update_target(&self, stacks: &mut Stacks, address: Address) -> Result<()> {
        let is_temporary = self.temporary.contains(&address) || self.resolvers.addresses().contains(&address);
        if !is_temporary
            && let Some(filters) = self.filters_at(stacks, address)
            && let Some(guarding) = stacks.target().guarding()
        {
            guarding.set_guarded_breakpoint(address, condition::guard(address, filters));
            return Ok(());
        }
        stacks.target().set_breakpoint(address, is_temporary || self.by_address.contains_key(&address))
    }

    /// Returns the filter of each breakpoint at an address, or `None` if there is none or one of them wants every hit.
    fn filters_at(&self, stacks: &Stacks, address: Address) -> Option<Vec<Filter>> {
        let filter = |Candidate { id, holder, condition, .. }: &Candidate| {
            let cores = &self.get(*id).trigger.cores;
            let symbols = stacks.programs().get(holder.map_or(ProgramId::FIRST, |holder| holder.program)).symbols();
            let filter = || Filter { cores: cores.clone(), condition: condition.clone(), symbols: symbols.clone() };
            (condition.is_some() || !cores.is_empty()).then(filter)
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
        self.warned_of.clear();
    }
}
