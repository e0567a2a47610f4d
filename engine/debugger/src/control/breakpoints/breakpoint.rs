//! One breakpoint or watchpoint, and the tests that a hit of it must pass. This module knows nothing of other
//! breakpoints.

use std::collections::BTreeSet;
use std::rc::Rc;

use kscript_machine::{Address, CoreId, Watch};
use kscript_symbols::{Expression, ObjectId, Scope};

use super::condition;
use super::owner::Owner;
use crate::error::Result;
use crate::program::{ProgramId, Programs};
use crate::stack::{Activation, Stacks};
use crate::target::Lineage;
use crate::values::Values;

/// Identifies a breakpoint or a watchpoint. The ids count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BreakpointId(pub u32);

/// Says which hits count, and what then happens. A hit must pass `cores`, then `condition` and then `ignore`.
#[derive(Clone, Debug, Default)]
pub struct Trigger {
    /// Only these cores' hits count. An empty list means every core.
    pub cores: Vec<CoreId>,
    pub condition: Option<String>,
    /// The number of hits that are counted but ignored, before one stops the run or calls the callback.
    pub ignore: u64,
    /// Whether the breakpoint is deleted once a hit has been acted on.
    pub once: bool,
    /// Whether a hit goes to a callback, such as a script's `on_hit`, which decides if the run stops.
    pub has_callback: bool,
}

/// A breakpoint or a watchpoint, with the count of its hits.
pub struct Breakpoint {
    /// The place or the memory, as the user wrote it.
    pub what: String,
    pub hits: u64,
    pub is_enabled: bool,
    pub is_deleted: bool,
    pub trigger: Trigger,
    placement: Placement,
}

/// Where a breakpoint or a watchpoint is set.
#[derive(Clone)]
pub(super) enum Placement {
    /// A breakpoint's addresses. One source line can have several, as when it is inlined.
    Code(Vec<CodeSite>),
    /// A watchpoint's memory. If that is on a stack, `owner` is the call whose frame holds it, and accesses after that
    /// call has returned are not hits. Nor are those of a process that has other memory at that address than
    /// `lineage` has.
    Memory { watch: Watch, owner: Option<Owner>, lineage: Lineage },
}

/// One address of a breakpoint, with the condition compiled for its scope.
#[derive(Clone)]
pub(super) struct CodeSite {
    /// With no holder, it is hit whatever code is at the address.
    pub holder: Option<Holder>,
    pub scope: Scope,
    pub condition: Option<Rc<Expression>>,
}

/// Says whose code a site is. Two position-dependent executables have different code at the same addresses.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Holder {
    pub program: ProgramId,
    /// This is `None` for a site that was given as an address.
    pub object: Option<ObjectId>,
}

impl Holder {
    /// Says whether this is whose code a core finds at an address.
    #[inline]
    pub fn holds(self, stacks: &Stacks, core: CoreId, pc: Address) -> bool {
        let program = stacks.program_of(core);
        let is_there = |id| program.symbols().object_at(pc.0).is_some_and(|it| it.id() == id && it.is_mapped());
        program.id() == self.program && self.object.is_none_or(|id| id == ObjectId::EXECUTABLE || is_there(id))
    }
}

/// One of a breakpoint's places.
#[derive(PartialEq)]
pub struct Site {
    pub address: Address,
    pub function: Option<Rc<str>>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

impl Breakpoint {
    /// Makes a breakpoint or a watchpoint, which starts disabled.
    pub(super) fn new(what: String, trigger: Trigger, placement: Placement) -> Self {
        Self { what, hits: 0, is_enabled: false, is_deleted: false, trigger, placement }
    }

    pub(super) fn placement(&self) -> &Placement {
        &self.placement
    }

    /// Adds the sites that a breakpoint does not have yet, and says whether there were any.
    pub(super) fn add_sites(&mut self, found: Vec<CodeSite>) -> bool {
        let Placement::Code(sites) = &mut self.placement else { return false };
        let before = sites.len();
        for site in found {
            if !sites[..before].iter().any(|known| (known.holder, known.scope.pc) == (site.holder, site.scope.pc)) {
                sites.push(site);
            }
        }
        sites.len() > before
    }

    /// Says whether a breakpoint waits for a library that has its place.
    pub fn is_pending(&self) -> bool {
        !self.is_deleted && matches!(&self.placement, Placement::Code(sites) if sites.is_empty())
    }

    /// Returns whether a watchpoint sees reads and whether it sees writes. A breakpoint gives `None`.
    pub fn accesses(&self) -> Option<(bool, bool)> {
        match &self.placement {
            Placement::Code(_) => None,
            Placement::Memory { watch, .. } => Some((watch.reads, watch.writes)),
        }
    }

    pub fn addresses(&self) -> Vec<Address> {
        match &self.placement {
            Placement::Code(sites) => {
                let addresses: BTreeSet<_> = sites.iter().map(|site| Address(site.scope.pc)).collect();
                addresses.into_iter().collect()
            }
            Placement::Memory { watch, .. } => vec![watch.start],
        }
    }

    /// Lists a breakpoint's places in the source. A watchpoint has none.
    pub(crate) fn sites(&self, programs: &Programs) -> Vec<Site> {
        let Placement::Code(sites) = &self.placement else { return Vec::new() };
        let site = |&CodeSite { holder, scope, .. }: &CodeSite| {
            let symbols = programs.get(holder.map_or(ProgramId::FIRST, |holder| holder.program)).symbols();
            let kscript_symbols::Frame { function, file, line, column, .. } =
                symbols.frames_at(scope.pc).into_iter().nth(scope.inlined).unwrap_or_default();
            Site { address: Address(scope.pc), function, file: file.map(|file| file.name.clone()), line, column }
        };
        // Two programs that load one library each have its sites.
        let mut sites: Vec<_> = sites.iter().map(site).collect();
        sites.sort_by_key(|site| site.address);
        sites.dedup();
        sites
    }

    /// Says whether a core's hit at `pc` counts. For a breakpoint, `compiled` is its condition as compiled there.
    #[inline]
    pub(super) fn accepts(
        &self,
        values: &mut Values,
        core: CoreId,
        pc: Address,
        compiled: Option<&Expression>,
    ) -> Result<bool> {
        if !self.is_enabled || !condition::includes(&self.trigger.cores, core) {
            return Ok(false);
        }
        let holds = match (&self.placement, compiled) {
            (Placement::Code(_), None) => Ok(true),
            (Placement::Code(_), Some(compiled)) => {
                values.inspect(core, &Activation::innermost(pc.0), |inspector| compiled.test(inspector))
            }
            (Placement::Memory { watch, owner, lineage }, _) => {
                // Cores that the user has named are watched in whichever process they are.
                let target = values.target_ref();
                if self.trigger.cores.is_empty() && !lineage.has_memory_of(target, core, watch.start) {
                    return Ok(false);
                }
                let owner = owner.zip(lineage.core_at(target.time())).map(|(owner, core)| owner.on(core));
                condition::watch_applies(values, owner, self.trigger.condition.as_deref(), core)
            }
        };
        holds.map_err(|error| error.within(format!("the condition of `{}`, on core {core}", self.what)))
    }
}
