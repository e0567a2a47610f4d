//! Runs a remote target, and puts its stops in the simulator's terms.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kscript_machine::isa::{self, Flow};
use kscript_machine::{
    Address, CoreId, Event, Fault, Follow, Machine, Output, Register, Run, Status, Time, Watch, WatchId,
};
use kscript_remote::{Halt, Point, Resumption};

use super::Remote;
use super::points::length;
use crate::Result;
use crate::target::{State, Target};

/// GDB's numbers for signals.
const INTERRUPT: u8 = 2;
const TRAP: u8 = 5;
/// Those that report a fault or an `abort`. Any other is the program's own business.
const FAULTS: [(u8, &str); 5] = [(4, "SIGILL"), (6, "SIGABRT"), (8, "SIGFPE"), (10, "SIGBUS"), (11, "SIGSEGV")];
const WFI: u32 = 0x1050_0073;
/// The ISA guarantees progress only to a reserved sequence of at most so many instructions.
const LONGEST_RESERVATION: usize = 16;

/// A core that sleeps never ends a step, so one that nobody waits for is given up after this.
const SPARE_STEP: Duration = Duration::from_millis(200);

/// What came of letting the target go.
#[derive(PartialEq)]
pub(super) enum Outcome {
    /// Any events have been queued.
    Known,
    /// A core trapped here for no reason of ours.
    Stray(CoreId, u64),
    Interrupted,
}

#[derive(Clone, Copy)]
pub(super) struct Stopped {
    core: CoreId,
    signal: u8,
    /// The watchpoint that the stub names.
    pub watch: Option<(Point, u64)>,
}

pub(super) type WantsHalt<'a> = &'a dyn Fn() -> bool;

fn fault(signal: u8) -> Option<Fault> {
    FAULTS.iter().find(|(number, _)| *number == signal).map(|(_, name)| Fault::Reported(name))
}

impl Remote {
    pub(super) fn pc(&mut self, core: CoreId) -> Result<u64> {
        self.register(core, Register::Pc)
    }

    fn is_reported(&mut self, core: CoreId) -> Result<bool> {
        self.cores[core.index()].reported.map_or(Ok(false), |reported| Ok(self.pc(core)? == reported))
    }

    /// The event for a core that has come to an instruction.
    fn report(&mut self, core: CoreId) -> Result<Event> {
        let pc = self.pc(core)?;
        (self.cores[core.index()].reported, self.current) = (Some(pc), core);
        Ok(if self.points.breakpoints.contains(&pc) { Event::Breakpoint(core) } else { Event::Stepped(core) })
    }

    fn skip(&mut self, core: CoreId, pc: u64, bits: u32) -> Result<()> {
        self.cores[core.index()].reported = None;
        self.set_register(core, Register::Pc, pc.wrapping_add(length(bits)))
    }

    /// A core that is halted on a `swbrk()` would only trap again, so it is moved past it, as if that had retired.
    pub(super) fn pass_swbrk(&mut self, core: CoreId) -> Result<Option<Event>> {
        let pc = self.pc(core)?;
        let Some(bits) = self.instruction(pc).ok().filter(|&bits| self.is_swbrk(pc, bits)) else { return Ok(None) };
        self.skip(core, pc, bits).map(|()| Some(Event::Swbrk(core, Address(pc))))
    }

    /// For a stub that reports an `ebreak` once it has run, as kscript's own does.
    fn past_swbrk(&mut self, core: CoreId) -> Option<Event> {
        let pc = self.pc(core).ok()?;
        let ends_here = |&start: &u64| {
            self.instruction(start)
                .is_ok_and(|bits| start.wrapping_add(length(bits)) == pc && self.is_swbrk(start, bits))
        };
        [2, 4]
            .map(|size| pc.wrapping_sub(size))
            .into_iter()
            .find(ends_here)
            .map(|start| Event::Swbrk(core, Address(start)))
    }

    /// A step within a reserved sequence would lose the reservation, so one from its start goes to its ways out.
    fn ways_out(&mut self, start: u64, bits: u32) -> Option<Vec<u64>> {
        isa::decode(self.xlen, bits).filter(|first| first.row.name.starts_with("lr."))?;
        let (mut pc, mut ways) = (start, Vec::new());
        for _ in 0..LONGEST_RESERVATION {
            let decoded = isa::decode(self.xlen, self.instruction(pc).ok()?)?;
            ways.extend((decoded.row.flow == Flow::Branch).then(|| pc.wrapping_add_signed(decoded.immediate.into())));
            pc = pc.wrapping_add(decoded.length.into());
            if decoded.row.name.starts_with("sc.") {
                ways.retain(|way| !(start..pc).contains(way));
                return Some([ways, vec![pc]].concat());
            }
        }
        None
    }

    /// `None` if the program has ended.
    pub(super) fn let_go(&mut self, mut how: Resumption, wants_halt: WantsHalt) -> Result<Option<Stopped>> {
        self.vectors = None;
        loop {
            let halt = self.stub.resume(how, wants_halt);
            if !self.stub.printed.is_empty() {
                self.output.print(false, &std::mem::take(&mut self.stub.printed))?;
                self.events.push_back(Event::Output);
            }
            match halt? {
                Halt::Exited(code) => self.exit_code = Some(code),
                Halt::Stopped { signal, thread, .. }
                    if ![0, INTERRUPT, TRAP].contains(&signal) && fault(signal).is_none() =>
                {
                    let thread = thread.unwrap_or(how.thread);
                    how = Resumption { thread, signal: Some(signal), steps: how.steps && thread == how.thread, ..how };
                    continue;
                }
                Halt::Stopped { signal, thread, watch } => {
                    self.current = self.core_of(thread)?;
                    return Ok(Some(Stopped { core: self.current, signal, watch }));
                }
            }
            return Ok(None);
        }
    }

    /// `from` is the core that steps, whose trap needs no event, and its pc.
    fn go(&mut self, how: Resumption, from: Option<(CoreId, u64)>, wants_halt: WantsHalt) -> Result<Outcome> {
        let Some(stop @ Stopped { core, signal, .. }) = self.let_go(how, wants_halt)? else {
            return Ok(Outcome::Known);
        };
        self.cores[core.index()].has_raced &= signal != TRAP;
        let others = if how.with_others { self.untold_hits(core, wants_halt)? } else { Vec::new() };
        let from = from.filter(|&(stepped, _)| stepped == core).map(|(_, pc)| pc);
        let outcome = self.explain(stop, how.steps, from, wants_halt)?;
        self.events.extend(others);
        Ok(outcome)
    }

    /// `from` is where the core has stepped from, if it has.
    fn explain(&mut self, stop: Stopped, steps: bool, from: Option<u64>, wants_halt: WantsHalt) -> Result<Outcome> {
        let Stopped { core, signal, watch } = stop;
        // QEMU may name a watchpoint with the wrong stop, so a step that has ended and a breakpoint come first, and then
        // the instruction itself.
        if signal == TRAP && self.has_armed_watches() {
            let pc = self.pc(core)?;
            let is_other = from.map_or(self.points.breakpoints.contains(&pc), |from| steps && from != pc);
            let mut hits = self.next_hits(core)?;
            if hits.is_empty() && (from.is_some() || !self.points.used.contains(&pc)) {
                hits = self.named_hits(core, pc, watch);
            }
            if !is_other && !hits.is_empty() {
                return self.finish_access(core, hits, wants_halt);
            }
        }
        let event = match signal {
            _ if let Some(fault) = fault(signal) => Event::Fault(core, fault),
            TRAP if from.is_some() && from == Some(self.pc(core)?) && self.is_at_trap(core)? => {
                Event::Fault(core, Fault::Trap)
            }
            TRAP if from.is_some() => return Ok(Outcome::Known),
            TRAP => match self.pc(core)? {
                pc if self.points.breakpoints.contains(&pc) => self.report(core)?,
                _ if let Some(swbrk) = self.pass_swbrk(core)?.or_else(|| self.past_swbrk(core)) => swbrk,
                _ if self.is_at_trap(core)? => Event::Fault(core, Fault::Trap),
                // When two of QEMU's cores trap at once, the second trap may come after the next resume.
                pc if self.cores.len() > 1 && (self.points.used.contains(&pc) || self.has_armed_watches()) => {
                    return Ok(Outcome::Stray(core, pc));
                }
                _ => return Ok(Outcome::Interrupted),
            },
            _ => return Ok(Outcome::Interrupted),
        };
        self.events.push_back(event);
        Ok(Outcome::Known)
    }

    /// One instruction, past any breakpoint where the core is. The others are held while that is lifted.
    pub(super) fn step(&mut self, core: CoreId, with_others: bool, wants_halt: WantsHalt) -> Result<Outcome> {
        let pc = self.pc(core)?;
        let bits = self.instruction(pc).unwrap_or(0);
        if self.is_swbrk(pc, bits) || bits == WFI {
            self.events.extend((bits != WFI).then_some(Event::Swbrk(core, Address(pc))));
            return self.skip(core, pc, bits).map(|()| Outcome::Known);
        }
        let ways = self.ways_out(pc, bits);
        self.place_breakpoints(Some(pc), ways.as_deref().unwrap_or_default())?;
        let with_others = with_others && ways.is_none() && !self.points.breakpoints.contains(&pc);
        let how = Resumption { thread: self.thread(core)?, steps: ways.is_none(), signal: None, with_others };
        self.cores[core.index()].has_raced = with_others;
        let outcome = self.go(how, Some((core, pc)), wants_halt)?;
        // With several cores, a stop may be an echo of another's, so only a jump is trusted to have run if it stays.
        let may_stay =
            isa::decode(self.xlen, bits).is_none_or(|decoded| matches!(decoded.row.flow, Flow::Jump | Flow::Branch));
        if outcome == Outcome::Known && self.current == core && (self.cores.len() == 1 || may_stay) {
            self.cores[core.index()].reported = None;
        }
        Ok(outcome)
    }

    /// A core that would only report its breakpoint again.
    fn stuck(&mut self, follow: Option<Follow>) -> Result<Option<CoreId>> {
        for core in (0..self.core_count()).map(CoreId) {
            let may_run =
                self.status(core) == Status::Ready && follow.is_none_or(|follow| !follow.alone || follow.core == core);
            if may_run && self.cores[core.index()].reported.is_some_and(|pc| self.points.breakpoints.contains(&pc)) {
                if self.is_reported(core)? {
                    return Ok(Some(core));
                }
                self.cores[core.index()].reported = None;
            }
        }
        Ok(None)
    }

    /// When another core's stop has cut a step short, QEMU has this one step at the next resume too, past any breakpoint.
    fn end_race(&mut self, core: CoreId, wants_halt: WantsHalt) -> Result<Outcome> {
        let (pc, start) = (self.pc(core)?, Instant::now());
        if self.points.breakpoints.contains(&pc) && !self.is_reported(core)? {
            return self.report(core).map(|event| (self.events.push_back(event), Outcome::Known).1);
        }
        self.cores[core.index()].has_raced = false;
        self.step(core, false, &|| wants_halt() || start.elapsed() > SPARE_STEP).map(|_| Outcome::Known)
    }

    fn advance(&mut self, follow: Option<Follow>, wants_halt: WantsHalt) -> Result<Outcome> {
        self.arm_watches(true)?;
        let is_moved =
            |core: &CoreId| follow.is_none_or(|follow| if follow.core == *core { !follow.step } else { !follow.alone });
        let mut raced = (0..self.core_count())
            .map(CoreId)
            .filter(|core| self.cores[core.index()].has_raced && self.status(*core) == Status::Ready);
        if let Some(core) = raced.find(is_moved) {
            return self.end_race(core, wants_halt);
        }
        match (self.stuck(follow)?, follow) {
            (Some(core), _) => self.step(core, false, wants_halt),
            (_, Some(Follow { core, step: true, alone })) => self.step(core, !alone, wants_halt),
            _ => {
                let held = follow.filter(|follow| follow.alone).map(|follow| follow.core);
                let running = self.cores.iter_mut().zip(0..).filter(|&(_, id)| held.is_none_or(|held| held.0 == id));
                running.for_each(|(core, _)| core.reported = None);
                self.place_breakpoints(None, &[])?;
                let thread = self.cores[held.unwrap_or(self.current).index()].thread;
                self.go(
                    Resumption { thread, steps: false, signal: None, with_others: held.is_none() },
                    None,
                    wants_halt,
                )
            }
        }
    }
}

impl Target for Remote {
    fn time(&self) -> Time {
        Time(0)
    }

    fn core_count(&self) -> u32 {
        self.cores.len() as u32
    }

    fn status(&self, core: CoreId) -> Status {
        if self.cores[core.index()].is_alive && self.exit_code.is_none() { Status::Ready } else { Status::Done }
    }

    fn running_core(&self) -> CoreId {
        self.current
    }

    fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    fn vlenb(&self) -> Option<u64> {
        self.size_of(Register::V(0)).map(|bytes| bytes as u64)
    }

    fn output(&mut self) -> &mut Output {
        &mut self.output
    }

    fn set_breakpoint(&mut self, address: Address, present: bool) -> Result<()> {
        if present {
            self.stub.check()?;
            self.points.breakpoints.insert(address.0);
        } else {
            self.points.breakpoints.remove(&address.0);
        }
        Ok(())
    }

    fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) -> Result<()> {
        self.change_watch(id, watch)
    }

    fn pass(&mut self, core: CoreId) -> bool {
        let Ok(pc) = self.pc(core) else { return true };
        let reported = &mut self.cores[core.index()].reported;
        let is_owed = *reported != Some(pc) && self.points.breakpoints.contains(&pc);
        *reported = (!is_owed).then_some(pc);
        !is_owed
    }

    fn run(&mut self, Run { follow, .. }: Run, interrupt: Option<&AtomicBool>) -> Result<Option<Event>> {
        self.deadline = self.deadline.or_else(|| Instant::now().checked_add(self.run_limit?));
        let (deadline, mut last) = (self.deadline, Outcome::Known);
        let is_late = || deadline.is_some_and(|deadline| Instant::now() > deadline);
        let wants_halt = || is_late() || interrupt.is_some_and(|interrupt| interrupt.load(Ordering::Relaxed));
        loop {
            match follow {
                _ if let Some(event) = self.events.pop_front() => return Ok(Some(event)),
                _ if self.exit_code.is_some() => return Ok(Some(Event::Done)),
                Some(Follow { core, .. }) if self.status(core) == Status::Done => {
                    return Ok(Some(Event::CannotRun(core)));
                }
                Some(Follow { core, step: true, .. }) if !self.is_reported(core)? => {
                    return self.report(core).map(Some);
                }
                _ if wants_halt() || last == Outcome::Interrupted => return Ok(is_late().then_some(Event::TimeReached)),
                _ => {}
            }
            // A stray trap may be the echo of an earlier stop. One that comes again is the target's own.
            last = match self.advance(follow, &wants_halt)? {
                stray @ Outcome::Stray(..) if stray == last => Outcome::Interrupted,
                outcome => outcome,
            };
        }
    }

    fn rest(&mut self) -> Result<()> {
        self.deadline = None;
        if self.exit_code.is_some() || self.is_lost() {
            return Ok(());
        }
        self.lift_all().and_then(|()| self.list_threads())
    }

    fn is_lost(&self) -> bool {
        self.stub.check().is_err()
    }

    fn detach(&mut self) -> Result<()> {
        self.release()
    }

    fn simulator(&self) -> Option<&Machine> {
        None
    }

    fn simulator_mut(&mut self) -> Option<&mut Machine> {
        None
    }
}
