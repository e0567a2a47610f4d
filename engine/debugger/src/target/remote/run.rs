//! Runs a remote target, and turns its stub's stops into the events that the simulator would give.
//!
//! Much of this works around QEMU, whose cores run in parallel while its stub reports one stop at a time. It knows
//! nothing of the program's symbols.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use kscript_machine::{Address, CoreId, Event, Fault, Follow, Output, Register, SwbrkForm};
use kscript_remote::{Halt, Point, Resumption};
use rustc_hash::{FxHashMap, FxHashSet};

use super::breakpoints::{Breakpoints, length};
use super::code::Code;
use super::cores::Cores;
use super::watchpoints::Watchpoints;
use crate::error::Result;
use crate::target::State;

/// These are GDB's numbers for signals.
const NO_SIGNAL: u8 = 0;
const SIGINT: u8 = 2;
const SIGTRAP: u8 = 5;
/// These signals report a fault or an `abort`. Any other is the program's own business, and is passed on to it.
const FAULTS: [(u8, &str); 5] = [(4, "SIGILL"), (6, "SIGABRT"), (8, "SIGFPE"), (10, "SIGBUS"), (11, "SIGSEGV")];

/// A core that sleeps never ends a step, so a step that nobody waits for is given up after this long.
const SPARE_STEP_TIMEOUT: Duration = Duration::from_millis(200);

/// What came of letting the target run.
#[derive(PartialEq)]
enum Outcome {
    /// The stop is understood, and any events for it have been queued.
    Known,
    /// A core trapped at this pc for no reason of ours.
    StrayTrap(CoreId, u64),
    Interrupted,
}

/// A stop as the stub reports it.
#[derive(Clone, Copy)]
struct StopReply {
    core: CoreId,
    signal: u8,
    /// The kind and the address of the watchpoint that the stub names.
    watch: Option<(Point, u64)>,
}

fn fault_of(signal: u8) -> Option<Fault> {
    FAULTS.iter().find(|(number, _)| *number == signal).map(|(_, name)| Fault::Reported(name))
}

/// What is remembered from one run to the next.
pub(super) struct RunState {
    swbrk_form: SwbrkForm,
    /// The pc of each core that has been reported there, and so may leave it without another report.
    reported: FxHashMap<CoreId, u64>,
    /// The cores whose last step was cut short by another core's stop.
    unfinished_steps: FxHashSet<CoreId>,
    events: VecDeque<Event>,
    output: Output,
}

impl RunState {
    pub fn new(swbrk_form: SwbrkForm) -> Self {
        Self {
            swbrk_form,
            reported: FxHashMap::default(),
            unfinished_steps: FxHashSet::default(),
            events: VecDeque::new(),
            output: Output::default(),
        }
    }

    pub fn output(&mut self) -> &mut Output {
        &mut self.output
    }
}

/// One run of the target, up to its next event.
pub(super) struct Runner<'a> {
    state: &'a mut RunState,
    cores: &'a mut Cores,
    breakpoints: &'a mut Breakpoints,
    watchpoints: &'a mut Watchpoints,
}

/// A function that is polled while the target runs, and says whether to interrupt it.
type WantsHalt<'a> = &'a dyn Fn() -> bool;

impl<'a> Runner<'a> {
    pub fn new(
        state: &'a mut RunState,
        cores: &'a mut Cores,
        breakpoints: &'a mut Breakpoints,
        watchpoints: &'a mut Watchpoints,
    ) -> Self {
        Self { state, cores, breakpoints, watchpoints }
    }

    pub fn code(&mut self) -> Code<'_> {
        Code::new(self.cores, self.breakpoints, self.state.swbrk_form)
    }

    /// Runs until there is an event. Returns `None` if the target was interrupted, or stopped for no known reason.
    pub fn next_event(&mut self, follow: Option<Follow>, wants_halt: WantsHalt) -> Result<Option<Event>> {
        let mut last = Outcome::Known;
        loop {
            if let Some(event) = self.state.events.pop_front() {
                return Ok(Some(event));
            }
            if self.cores.exit_code().is_some() {
                return Ok(Some(Event::Done));
            }
            if let Some(Follow { core, step, .. }) = follow {
                if !self.cores.is_alive(core) {
                    return Ok(Some(Event::CannotRun(core)));
                }
                if step && !self.is_reported(core)? {
                    return self.report(core).map(Some);
                }
            }
            if wants_halt() || last == Outcome::Interrupted {
                return Ok(None);
            }
            // A stray trap may be the echo of an earlier stop. One that comes again is the target's own.
            last = match self.advance(follow, wants_halt)? {
                stray @ Outcome::StrayTrap(..) if stray == last => Outcome::Interrupted,
                outcome => outcome,
            };
        }
    }

    /// Lets a core leave its place without a report, unless a breakpoint there has yet to be reported.
    pub fn prepare_step(&mut self, core: CoreId) -> bool {
        let Ok(pc) = self.cores.pc(core) else { return true };
        if self.breakpoints.has(pc) && self.state.reported.get(&core) != Some(&pc) {
            self.state.reported.remove(&core);
            return false;
        }
        self.state.reported.insert(core, pc);
        true
    }

    /// Moves a core that is halted on a `swbrk()` past it, as if that had retired. It would only trap again otherwise.
    pub fn pass_swbrk(&mut self, core: CoreId) -> Result<Option<Event>> {
        let pc = self.cores.pc(core)?;
        match self.code().bits_at(pc) {
            Some(bits) if self.code().is_swbrk(pc, bits) => {
                self.skip(core, pc, bits)?;
                Ok(Some(Event::Swbrk(core, Address(pc))))
            }
            _ => Ok(None),
        }
    }

    fn is_reported(&mut self, core: CoreId) -> Result<bool> {
        match self.state.reported.get(&core) {
            Some(&reported) => Ok(self.cores.pc(core)? == reported),
            None => Ok(false),
        }
    }

    /// Makes the event for a core that has come to an instruction.
    fn report(&mut self, core: CoreId) -> Result<Event> {
        let pc = self.cores.pc(core)?;
        self.state.reported.insert(core, pc);
        self.cores.set_current(core);
        Ok(if self.breakpoints.has(pc) { Event::Breakpoint(core) } else { Event::Stepped(core) })
    }

    /// Moves a core past the instruction `bits` at `pc`, without running it.
    fn skip(&mut self, core: CoreId, pc: u64, bits: u32) -> Result<()> {
        self.state.reported.remove(&core);
        self.cores.set_register(core, Register::Pc, pc.wrapping_add(length(bits)))
    }

    /// Lets the target run once, in whichever way is due.
    fn advance(&mut self, follow: Option<Follow>, wants_halt: WantsHalt) -> Result<Outcome> {
        self.watchpoints.arm(self.cores)?;
        let runs_freely = |core| match follow {
            Some(follow) if follow.core == core => !follow.step,
            Some(follow) => !follow.alone,
            None => true,
        };
        let has_unfinished_step = |core| self.state.unfinished_steps.contains(&core) && self.cores.is_alive(core);
        if let Some(core) = self.cores.ids().find(|&core| has_unfinished_step(core) && runs_freely(core)) {
            return self.finish_step(core, wants_halt);
        }
        if let Some(core) = self.core_at_reported_breakpoint(follow)? {
            return self.step(core, false, wants_halt);
        }
        if let Some(Follow { core, step: true, alone }) = follow {
            return self.step(core, !alone, wants_halt);
        }
        let lone_core = follow.filter(|follow| follow.alone).map(|follow| follow.core);
        self.state.reported.retain(|core, _| lone_core.is_some_and(|lone| lone != *core));
        self.breakpoints.insert_all(self.cores, None, &[])?;
        let thread = self.cores.last_thread(lone_core.unwrap_or(self.cores.current()));
        let how = Resumption { thread, steps: false, signal: None, with_others: lone_core.is_none() };
        self.resume_and_explain(how, None, wants_halt)
    }

    /// Finds a core that would only report its breakpoint again, and so must first be stepped past it.
    fn core_at_reported_breakpoint(&mut self, follow: Option<Follow>) -> Result<Option<CoreId>> {
        for core in self.cores.ids() {
            let may_run = self.cores.is_alive(core) && follow.is_none_or(|follow| !follow.alone || follow.core == core);
            if may_run && self.state.reported.get(&core).is_some_and(|&pc| self.breakpoints.has(pc)) {
                if self.is_reported(core)? {
                    return Ok(Some(core));
                }
                self.state.reported.remove(&core);
            }
        }
        Ok(None)
    }

    /// Ends a step that another core's stop cut short. QEMU would make it at the next resume, past any breakpoint.
    fn finish_step(&mut self, core: CoreId, wants_halt: WantsHalt) -> Result<Outcome> {
        if self.breakpoints.has(self.cores.pc(core)?) && !self.is_reported(core)? {
            let event = self.report(core)?;
            self.state.events.push_back(event);
        } else {
            let start = Instant::now();
            self.state.unfinished_steps.remove(&core);
            self.step(core, false, &|| wants_halt() || start.elapsed() > SPARE_STEP_TIMEOUT)?;
        }
        Ok(Outcome::Known)
    }

    /// Runs one instruction, past any breakpoint where the core is. The other cores are held while that is removed.
    fn step(&mut self, core: CoreId, with_others: bool, wants_halt: WantsHalt) -> Result<Outcome> {
        let pc = self.cores.pc(core)?;
        let bits = self.code().bits_at(pc).unwrap_or(0);
        let is_swbrk = self.code().is_swbrk(pc, bits);
        if is_swbrk {
            self.state.events.push_back(Event::Swbrk(core, Address(pc)));
        }
        if is_swbrk || self.code().is_wfi(bits) {
            self.skip(core, pc, bits)?;
            return Ok(Outcome::Known);
        }
        let exits = self.code().exits_of_reserved_sequence(pc, bits);
        self.breakpoints.insert_all(self.cores, Some(pc), exits.as_deref().unwrap_or_default())?;
        let with_others = with_others && exits.is_none() && !self.breakpoints.has(pc);
        let how = Resumption { thread: self.cores.thread(core)?, steps: exits.is_none(), signal: None, with_others };
        if with_others {
            self.state.unfinished_steps.insert(core);
        } else {
            self.state.unfinished_steps.remove(&core);
        }
        let outcome = self.resume_and_explain(how, Some((core, pc)), wants_halt)?;
        // With several cores, a stop may be the echo of another's. So only a jump is trusted to have run if the pc
        // stays.
        let is_trusted = self.cores.count() == 1 || self.code().may_jump_to_itself(bits);
        if outcome == Outcome::Known && self.cores.current() == core && is_trusted {
            self.state.reported.remove(&core);
        }
        Ok(outcome)
    }

    /// Runs the target until it stops for us, and passes the program's own signals on. Returns `None` at the program's
    /// end.
    fn resume(&mut self, mut how: Resumption, wants_halt: WantsHalt) -> Result<Option<StopReply>> {
        loop {
            let halt = self.cores.resume(how, wants_halt);
            let printed = self.cores.take_printed();
            if !printed.is_empty() {
                self.state.output.print(false, &printed)?;
                self.state.events.push_back(Event::Output);
            }
            let Halt::Stopped { signal, thread, watch } = halt? else { return Ok(None) };
            if matches!(signal, NO_SIGNAL | SIGINT | SIGTRAP) || fault_of(signal).is_some() {
                return Ok(Some(StopReply { core: self.cores.note_stop_of(thread)?, signal, watch }));
            }
            let thread = thread.unwrap_or(how.thread);
            how = Resumption { thread, signal: Some(signal), steps: how.steps && thread == how.thread, ..how };
        }
    }

    /// Runs the target and queues the events for its stop. `stepping` is the core that steps, whose trap needs no
    /// event, with the pc that it steps from.
    fn resume_and_explain(
        &mut self,
        how: Resumption,
        stepping: Option<(CoreId, u64)>,
        wants_halt: WantsHalt,
    ) -> Result<Outcome> {
        let Some(reply) = self.resume(how, wants_halt)? else { return Ok(Outcome::Known) };
        if reply.signal == SIGTRAP {
            self.state.unfinished_steps.remove(&reply.core);
        }
        let unreported = if how.with_others { self.unreported_hits(reply.core, wants_halt)? } else { Vec::new() };
        let stepped_from = stepping.filter(|&(core, _)| core == reply.core).map(|(_, pc)| pc);
        let outcome = match fault_of(reply.signal) {
            Some(fault) => self.queue(Event::Fault(reply.core, fault)),
            None if reply.signal == SIGTRAP => self.explain_trap(reply, how.steps, stepped_from, wants_halt)?,
            None => Outcome::Interrupted,
        };
        self.state.events.extend(unreported);
        Ok(outcome)
    }

    fn queue(&mut self, event: Event) -> Outcome {
        self.state.events.push_back(event);
        Outcome::Known
    }

    /// Works out why a core has trapped. `stepped_from` is the pc that this core was told to step from, if it was.
    fn explain_trap(
        &mut self,
        StopReply { core, watch, .. }: StopReply,
        is_single_step: bool,
        stepped_from: Option<u64>,
        wants_halt: WantsHalt,
    ) -> Result<Outcome> {
        let pc = self.cores.pc(core)?;
        // QEMU may name a watchpoint with the wrong stop. So a step that has ended and a breakpoint are believed first,
        // then what the instruction itself accesses, and only then the stub.
        if self.watchpoints.are_armed() {
            let has_other_cause = stepped_from.map_or(self.breakpoints.has(pc), |from| is_single_step && from != pc);
            let mut hits = self.scalar_hits(core, pc)?;
            if hits.is_empty() && (stepped_from.is_some() || !self.breakpoints.was_ever_inserted(pc)) {
                hits = self.watchpoints.hits_named_by_stub(core, pc, watch);
            }
            if !has_other_cause && !hits.is_empty() {
                return self.finish_access(core, pc, hits, wants_halt);
            }
        }
        if let Some(from) = stepped_from {
            let is_stuck = from == pc && self.code().is_trap(pc);
            return Ok(if is_stuck { self.queue(Event::Fault(core, Fault::Trap)) } else { Outcome::Known });
        }
        let event = if self.breakpoints.has(pc) {
            self.report(core)?
        } else if let Some(swbrk) = self.pass_swbrk(core)? {
            swbrk
        } else if let Some(address) = self.code().swbrk_before(pc) {
            Event::Swbrk(core, Address(address))
        } else if self.code().is_trap(pc) {
            Event::Fault(core, Fault::Trap)
        } else if self.cores.count() > 1 && (self.breakpoints.was_ever_inserted(pc) || self.watchpoints.are_armed()) {
            // When two of QEMU's cores trap at once, the second trap may come after the next resume.
            return Ok(Outcome::StrayTrap(core, pc));
        } else {
            return Ok(Outcome::Interrupted);
        };
        Ok(self.queue(event))
    }

    /// Returns the hits that the core's instruction at `pc` will make, if it reads or writes one scalar.
    fn scalar_hits(&mut self, core: CoreId, pc: u64) -> Result<Vec<Event>> {
        let access = self.code().scalar_access(core, pc)?;
        Ok(access.map_or_else(Vec::new, |(access, bytes)| self.watchpoints.hits(core, pc, access, bytes)))
    }

    /// Makes an access with no watchpoint armed, and then queues its hits. RISC-V reports a watchpoint before the
    /// access.
    fn finish_access(&mut self, core: CoreId, pc: u64, hits: Vec<Event>, wants_halt: WantsHalt) -> Result<Outcome> {
        self.watchpoints.disarm(self.cores)?;
        let outcome = self.step(core, false, wants_halt)?;
        // If the echo of an earlier trap has come first, the access has not been made, and will trap again.
        if !self.cores.is_qemu_board() || self.cores.exit_code().is_some() || self.cores.pc(core)? != pc {
            self.state.events.extend(hits);
        }
        Ok(outcome)
    }

    /// Returns the hits of the cores that came to a watchpoint at the same moment as the `reported` one stopped.
    ///
    /// QEMU's boards report only one of the cores that trap at once. Another that is at a watchpoint keeps a pointer to
    /// it and goes past it unseen, and may get an exception if it is removed. A step while it is armed clears that.
    fn unreported_hits(&mut self, reported: CoreId, wants_halt: WantsHalt) -> Result<Vec<Event>> {
        let mut all = Vec::new();
        if !self.cores.is_qemu_board() || !self.watchpoints.are_armed() {
            return Ok(all);
        }
        for core in self.cores.ids() {
            if core == reported || !self.cores.is_alive(core) {
                continue;
            }
            let pc = self.cores.pc(core)?;
            let hits = self.scalar_hits(core, pc)?;
            let is_vector = self.code().is_vector_access(pc);
            if (hits.is_empty() && !is_vector) || self.breakpoints.has(pc) {
                continue;
            }
            let how = Resumption { thread: self.cores.thread(core)?, steps: true, signal: None, with_others: false };
            let Some(reply) = self.resume(how, wants_halt)? else { break };
            // A core that stays had not trapped yet, and will trap again. One that has moved has a trap still to come.
            if self.cores.pc(core)? != pc {
                all.extend(if is_vector { self.watchpoints.hits_named_by_stub(core, pc, reply.watch) } else { hits });
                self.state.unfinished_steps.insert(core);
            }
        }
        self.cores.set_current(reported);
        Ok(all)
    }
}
