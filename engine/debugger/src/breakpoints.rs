//! Breakpoints and watchpoints: where they are, and which hits count.

use std::rc::Rc;

use kscript_machine::{Address, CoreId, RegionKind, Watch, WatchId};
use kscript_symbols::Error::Syntax;
use kscript_symbols::register::SP;
use kscript_symbols::{Context, Expression, Kind, Scope};
use rustc_hash::FxHashMap;

use crate::error::refuse;
use crate::unwind::Activation;
use crate::{Buffer, Debugger, Error, Result, Where};

/// Counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BreakpointId(pub u32);

pub enum Watched<'a> {
    Expression(&'a str),
    Buffer(&'a Buffer),
    Range(Address, u64),
    /// The same, with what it is called.
    Named(&'a str, Address, u64),
}

/// Which hits count, and what then happens. The tests are made in this order.
#[derive(Clone, Debug, Default)]
pub struct Trigger {
    /// Empty for every core.
    pub cores: Vec<CoreId>,
    pub condition: Option<String>,
    /// How many counted hits pass before the first is acted on.
    pub ignore: u64,
    /// Whether it is deleted once a hit has been acted on.
    pub once: bool,
    /// Whether the user is asked if the run should stop.
    pub has_callback: bool,
}

pub struct Breakpoint {
    /// What the user asked for.
    pub what: String,
    pub hits: u64,
    pub is_enabled: bool,
    pub is_deleted: bool,
    pub trigger: Trigger,
    kind: Placed,
}

enum Placed {
    /// Each place, with the condition as compiled there.
    Code(Vec<(Scope, Option<Rc<Expression>>)>),
    Memory {
        watch: Watch,
        owner: Option<Owner>,
    },
}

/// The call whose stack holds a watched variable. Once that has returned, the memory is another's.
#[derive(Clone, Copy, PartialEq)]
struct Owner {
    core: CoreId,
    cfa: u64,
    function: u64,
    /// Where the watch was set, if that was in this call. Its condition then sees the names that were seen there.
    scope: Option<Scope>,
}

/// One of a breakpoint's places.
pub struct Site {
    pub address: Address,
    pub function: Option<Rc<str>>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

impl Breakpoint {
    /// For a watchpoint, whether it sees reads and whether it sees writes.
    pub fn accesses(&self) -> Option<(bool, bool)> {
        if let Placed::Memory { watch, .. } = &self.kind { Some((watch.reads, watch.writes)) } else { None }
    }

    pub fn addresses(&self) -> Vec<Address> {
        match &self.kind {
            Placed::Code(sites) => sites.iter().map(|(scope, _)| Address(scope.pc)).collect(),
            Placed::Memory { watch, .. } => vec![watch.start],
        }
    }
}

/// A breakpoint at one of its addresses.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub id: BreakpointId,
    pub condition: Option<Rc<Expression>>,
    /// How many inlined calls at that address it comes before.
    pub unentered: usize,
}

pub(crate) type Candidates = Rc<[Candidate]>;

#[derive(Default)]
pub(crate) struct Breakpoints {
    all: Vec<Breakpoint>,
    /// The enabled breakpoints at each address, oldest first.
    pub at: FxHashMap<Address, Candidates>,
    /// Those that a step has set for itself.
    temporary: Vec<Address>,
    /// Counts the times that one was added or enabled.
    pub edition: u64,
}

impl Breakpoints {
    fn get_mut(&mut self, id: BreakpointId) -> &mut Breakpoint {
        &mut self.all[id.0 as usize - 1]
    }

    pub fn reset_counts(&mut self) {
        self.all.iter_mut().for_each(|breakpoint| breakpoint.hits = 0);
    }
}

impl Debugger {
    pub fn breakpoint(&self, id: BreakpointId) -> &Breakpoint {
        &self.breakpoints.all[id.0 as usize - 1]
    }

    /// Those that have not been deleted.
    pub fn breakpoints(&self) -> Vec<BreakpointId> {
        (1..)
            .zip(&self.breakpoints.all)
            .filter(|(_, known)| !known.is_deleted)
            .map(|(id, _)| BreakpointId(id))
            .collect()
    }

    pub fn sites(&mut self, id: BreakpointId) -> Vec<Site> {
        let Placed::Code(sites) = &self.breakpoint(id).kind else { return Vec::new() };
        let site = |(scope, _): (Scope, _)| {
            let kscript_symbols::Frame { function, file, line, column, .. } =
                self.symbols.frames_at(scope.pc).swap_remove(scope.inlined);
            Site { address: Address(scope.pc), function, file: file.map(|file| file.name.clone()), line, column }
        };
        sites.iter().cloned().map(site).collect()
    }

    fn compile_condition(&mut self, scope: Scope, text: &str) -> Result<Rc<Expression>> {
        let condition = self.compile(scope, text)?;
        match condition.ty().dtype() {
            _ if condition.assigns() => refuse!("the condition `{text}` assigns: to compare, write `==`"),
            None => refuse!("the condition `{text}` is a `{}`, which is neither true nor false", condition.ty().name),
            Some(_) => Ok(condition),
        }
    }

    pub fn add_breakpoint(&mut self, place: Where, trigger: Trigger) -> Result<BreakpointId> {
        let (mut sites, mut failures) = (Vec::new(), Vec::new());
        for scope in self.resolve(&place)? {
            match trigger.condition.as_ref().map(|text| self.compile_condition(scope, text)).transpose() {
                Ok(condition) => sites.push((scope, condition)),
                Err(error) => failures.push((scope, error)),
            }
        }
        // The copies of a template, and what an optimiser left of an inlined call, need not have the same variables.
        for (scope, error) in failures {
            if sites.is_empty() {
                return Err(error);
            }
            let (place, error) = (self.code_name(Address(scope.pc)), error.to_string());
            self.warn(&format!("the copy at {place} is left out: {}", error.lines().next().unwrap_or_default()))?;
        }
        let what = match place {
            Where::Named(text) => text.to_owned(),
            Where::Address(address) => address.to_string(),
        };
        self.add(what, trigger, Placed::Code(sites))
    }

    /// For a client that knows what it wants: the address need not be code.
    pub fn add_bare_breakpoint(&mut self, address: Address) -> Result<BreakpointId> {
        self.check_mapped(address, 2)?;
        self.add(address.to_string(), Trigger::default(), Placed::Code(vec![(Scope::at(address.0), None)]))
    }

    pub fn add_watchpoint(
        &mut self,
        watched: Watched,
        reads: bool,
        writes: bool,
        trigger: Trigger,
    ) -> Result<BreakpointId> {
        let frame = self.focused_frame()?;
        let (what, start, size) = match watched {
            Watched::Buffer(buffer) => (buffer.name.to_string(), buffer.address, buffer.span),
            Watched::Range(start, size) => (start.to_string(), start, size),
            Watched::Named(name, start, size) => (name.to_owned(), start, size),
            Watched::Expression(text) => {
                let mut handle = self.value(frame.as_ref(), text)?;
                // `&x` and `p + 1` are not in memory themselves, so they mean what they point at.
                if self.space(&handle).is_none() && matches!(handle.value.ty.kind, Kind::Pointer { .. }) {
                    handle = self.value(frame.as_ref(), &format!("*({text})"))?;
                }
                let Some(start) = handle.address() else {
                    let is_entry = frame
                        .is_some_and(|frame| self.symbols.body_at(frame.pc.0).is_some_and(|body| body != frame.pc.0));
                    let hint = if is_entry {
                        " yet: step once, for the function to set up its frame"
                    } else {
                        ", so it cannot be watched"
                    };
                    return refuse!("`{text}` is not in memory{hint}");
                };
                let bit_field_size = handle.value.place.bit_field_size();
                (text.to_owned(), start, bit_field_size.map_or_else(|| self.size(&handle), Ok)?)
            }
        };
        if size == 0 {
            return refuse!("`{what}` has no bytes to watch");
        }
        self.check_mapped(start, size).map_err(|error| error.within(format!("cannot watch `{what}`")))?;
        let mut owner = None;
        if let Some(&RegionKind::Stack(core)) = self.region_at(start)
            && let Some((level, _, found)) = self.find_call(core, |call| call.cfa > start.0)?
        {
            let scope = frame.filter(|frame| frame.core == core && frame.level == level).map(|frame| frame.scope);
            owner = Some(Owner { scope, ..found });
        }
        // Names can be judged now only if the frame is known. Otherwise they are those of whichever frame hits.
        if let Some(text) = &trigger.condition {
            match (
                owner.and_then(|owner| owner.scope),
                self.compile_condition(owner.and_then(|owner| owner.scope).unwrap_or(Scope::GLOBAL), text),
            ) {
                (Some(_), Err(error)) | (None, Err(error @ (Error::Refused(_) | Error::Symbols(Syntax { .. })))) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        self.add(what, trigger, Placed::Memory { watch: Watch { start, size, reads, writes }, owner })
    }

    /// The innermost of a core's calls for which `wanted` holds, with its level.
    fn find_call(
        &mut self,
        core: CoreId,
        wanted: impl Fn(&Owner) -> bool,
    ) -> Result<Option<(usize, Activation, Owner)>> {
        let mut level = 0;
        while let Some(activation) = self.activation(core, level)? {
            let cfa = match self.real_activation(core, level + 1)? {
                Some(caller) => self.context(core, &caller).register(SP)?,
                // The outermost call has the rest of the stack.
                None => Some(u64::MAX),
            };
            let function = self.symbols.symbol_at(activation.lookup_pc()).map_or(0, |symbol| symbol.address);
            if let Some(call) = cfa.map(|cfa| Owner { core, cfa, function, scope: None }).filter(&wanted) {
                return Ok(Some((level, activation, call)));
            }
            level += 1;
        }
        Ok(None)
    }

    fn add(&mut self, what: String, trigger: Trigger, kind: Placed) -> Result<BreakpointId> {
        self.breakpoints.all.push(Breakpoint { what, hits: 0, is_enabled: false, is_deleted: false, trigger, kind });
        let id = BreakpointId(self.breakpoints.all.len() as u32);
        self.enable(id, true).map(|()| id).inspect_err(|_| _ = self.breakpoints.all.pop())
    }

    pub fn enable(&mut self, id: BreakpointId, enabled: bool) -> Result<()> {
        self.breakpoints.edition += u64::from(enabled);
        let breakpoint = self.breakpoints.get_mut(id);
        if breakpoint.is_deleted && enabled {
            return refuse!("breakpoint {} was deleted", id.0);
        }
        breakpoint.is_enabled = enabled;
        match &breakpoint.kind {
            Placed::Memory { watch, .. } => self.target.set_watch(WatchId(id.0), enabled.then_some(*watch)),
            Placed::Code(sites) => sites.clone().into_iter().try_for_each(|(scope, condition)| {
                let address = Address(scope.pc);
                let mut here = self.breakpoints.at.remove(&address).map_or_else(Vec::new, |here| here.to_vec());
                here.retain(|other| other.id != id);
                here.extend(enabled.then_some(Candidate { id, condition, unentered: scope.inlined }));
                here.sort_by_key(|candidate| candidate.id.0);
                self.breakpoints.at.extend((!here.is_empty()).then(|| (address, here.into())));
                self.refresh(address)
            }),
        }
    }

    pub fn delete(&mut self, id: BreakpointId) -> Result<()> {
        self.breakpoints.get_mut(id).is_deleted = true;
        self.enable(id, false)
    }

    pub(crate) fn set_temporary(&mut self, addresses: &[Address]) -> Result<()> {
        let old = std::mem::replace(&mut self.breakpoints.temporary, addresses.to_vec());
        old.iter().chain(addresses).try_for_each(|&address| self.refresh(address))
    }

    fn refresh(&mut self, address: Address) -> Result<()> {
        let is_temporary = self.breakpoints.temporary.contains(&address);
        if let Some((guard, machine)) = self.guard(address).filter(|_| !is_temporary).zip(self.target.simulator_mut()) {
            machine.set_guarded_breakpoint(address, guard);
            return Ok(());
        }
        self.target.set_breakpoint(address, is_temporary || self.breakpoints.at.contains_key(&address))
    }

    #[inline]
    pub(crate) fn passes_tests(
        &mut self,
        id: BreakpointId,
        core: CoreId,
        pc: Address,
        condition: Option<&Expression>,
    ) -> Result<bool> {
        let breakpoint = self.breakpoint(id);
        if !breakpoint.is_enabled || !(breakpoint.trigger.cores.is_empty() || breakpoint.trigger.cores.contains(&core))
        {
            return Ok(false);
        }
        let holds = match (&breakpoint.kind, condition) {
            (Placed::Memory { owner, .. }, _) => self.watch_applies(*owner, breakpoint.trigger.condition.clone(), core),
            (_, Some(condition)) => {
                self.inspect(core, &Activation::innermost(pc.0), |inspector| condition.test(inspector))
            }
            _ => Ok(true),
        };
        holds.map_err(|error| error.within(format!("the condition of `{}`, on core {core}", self.breakpoint(id).what)))
    }

    /// Counts a hit that has passed the tests, and says whether it is to be acted on.
    #[inline]
    pub(crate) fn count_hit(&mut self, id: BreakpointId) -> Result<bool> {
        let breakpoint = self.breakpoints.get_mut(id);
        breakpoint.hits += 1;
        let acts = breakpoint.hits > breakpoint.trigger.ignore;
        if acts && breakpoint.trigger.once {
            self.delete(id)?;
        }
        Ok(acts)
    }

    fn watch_applies(&mut self, owner: Option<Owner>, condition: Option<String>, core: CoreId) -> Result<bool> {
        if let Some(owner) = owner {
            let Some((_, activation, _)) =
                self.find_call(owner.core, |call| Owner { scope: owner.scope, ..*call } == owner)?
            else {
                return Ok(false);
            };
            if let Some((scope, text)) = owner.scope.zip(condition.as_ref()) {
                let condition = self.compile_condition(Scope { pc: activation.lookup_pc(), ..scope }, text)?;
                return self.inspect(owner.core, &activation, |inspector| condition.test(inspector));
            }
        }
        let Some(text) = condition else { return Ok(true) };
        let frame = self.place(core)?;
        self.compile_condition(frame.as_ref().map_or(Scope::GLOBAL, |frame| frame.scope), &text)?;
        self.with_expression(frame.as_ref(), &text, Expression::test)
    }
}
