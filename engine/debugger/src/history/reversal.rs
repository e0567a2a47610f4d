//! Runs backwards: finds the hits of the past, newest first, and puts the machine at each.

use std::collections::VecDeque;

use kscript_machine::{Address, CoreId, Event, Position, Register, Time};

use super::step_back::Goal;
use super::stretches::Stretches;
use crate::{BreakpointId, Debugger, Reason, Result, Stop, Stride};

/// Past this many hits in one stretch, the older ones are found again later.
const MAX_HITS: usize = 1 << 16;

pub(crate) struct Reversal {
    stretches: Stretches,
    /// Oldest first.
    hits: VecDeque<(Position, Event)>,
    /// Where a step ends. Otherwise it is the start of the launch.
    goal: Option<Goal>,
    /// The hit that the machine is at, and those that follow it at the same position.
    present: VecDeque<Event>,
    position: Position,
    /// That of the breakpoints that `hits` was found with.
    edition: u64,
}

/// A breakpoint's hit comes before its instruction, and the others after theirs.
fn instruction_of((position, event): &(Position, Event)) -> Time {
    Time(position.time.0.saturating_sub(!matches!(event, Event::Breakpoint(_)) as u64))
}

impl Reversal {
    pub fn new(debugger: &mut Debugger, stride: Option<Stride>) -> Result<Self> {
        let position = debugger.timeline()?.position();
        let start = debugger.launched().and_then(|launch| launch.start).unwrap_or(position).min(position);
        let goal = stride.map(|stride| debugger.goal_behind(stride, start)).transpose()?.flatten();
        let floor =
            goal.map_or(Ok(start), |goal| debugger.timeline().map(|machine| machine.before_inputs(goal.time)))?;
        let owed =
            debugger.machine("going back")?.owed().filter(|event| matches!(event, Event::Watch(_) | Event::Swbrk(..)));
        let present = debugger.frames.after.iter().chain(owed).cloned().collect();
        Ok(Self {
            stretches: Stretches::new(floor.max(start), position),
            hits: VecDeque::new(),
            goal,
            present,
            position,
            edition: debugger.breakpoints.edition,
        })
    }

    /// The next hit to weigh. `None` if there is no other, or if it was interrupted.
    pub fn next(&mut self, debugger: &mut Debugger) -> Result<Option<Event>> {
        if std::mem::replace(&mut self.edition, debugger.breakpoints.edition) != debugger.breakpoints.edition {
            self.hits.clear();
            self.stretches = Stretches::new(self.stretches.floor, self.position);
        }
        let (position, event) = loop {
            if debugger.is_interrupted() {
                return Ok(None);
            }
            if let Some(hit) = self.hits.pop_back() {
                break hit;
            }
            match self.stretches.next(debugger, u64::MAX)? {
                Some(end) => self.search(debugger, end)?,
                None => return Ok(None),
            }
        };
        debugger.go_to(position)?;
        let machine = debugger.timeline()?;
        // A stop catches up, and so lies past the position of its hit.
        if machine.caught_up(std::mem::replace(&mut self.position, position)) != machine.caught_up(position) {
            self.present.clear();
        }
        match event {
            Event::Breakpoint(core) => machine.mark_reported(core),
            _ => machine.owe(self.present.iter().filter(|event| !matches!(event, Event::Breakpoint(_))).cloned()),
        }
        self.present.push_front(event.clone());
        Ok(Some(event))
    }

    fn search(&mut self, debugger: &mut Debugger, end: Position) -> Result<()> {
        let mut has_overflowed = false;
        while let Some(event) = debugger.timeline()?.replay(end, None) {
            let position = debugger.timeline()?.position();
            let is_breakpoint = matches!(event, Event::Breakpoint(_));
            if position.time == self.position.time && (is_breakpoint || self.present.front() == Some(&event)) {
                break;
            }
            if debugger.may_take(&event)? {
                self.hits.push_back((position, event));
                has_overflowed |= self.hits.len() > MAX_HITS && self.hits.pop_front().is_some();
            }
        }
        if let Some(oldest) = self.hits.front().map(instruction_of).filter(|_| has_overflowed) {
            let count = self.hits.partition_point(|hit| instruction_of(hit) == oldest);
            if count < self.hits.len() {
                self.hits.drain(..count);
            }
            self.stretches.end = debugger.timeline()?.before_inputs(instruction_of(&self.hits[0]));
        }
        Ok(())
    }

    pub fn stop(&self, debugger: &mut Debugger) -> Result<Stop> {
        if debugger.is_interrupted() {
            debugger.go_to(self.hits.back().map_or(self.stretches.end, |_| self.position))?;
            return debugger.stop_at_interrupt();
        }
        debugger.go_to(self.stretches.floor)?;
        let Some(Goal { core, unentered, .. }) = self.goal else { return debugger.stop_at_start() };
        debugger.timeline()?.mark_reported(core);
        debugger.frames.asked_for = Some((core, unentered));
        debugger.stop(Reason::Step, core, "stepped back")
    }
}

impl Debugger {
    /// Whether an event would count as a hit. One whose condition fails to run does, so that the error comes in its turn.
    fn may_take(&mut self, event: &Event) -> Result<bool> {
        self.frames.forget();
        let passes = |debugger: &mut Self, id, core: CoreId, pc, condition: Option<&_>| {
            debugger.passes_tests(id, core, pc, condition).unwrap_or(true)
        };
        Ok(match *event {
            Event::Breakpoint(core) => {
                let pc = Address(self.target.register(core, Register::Pc)?);
                let candidates = self.breakpoints.at.get(&pc).cloned().unwrap_or_default();
                candidates.iter().any(|candidate| passes(self, candidate.id, core, pc, candidate.condition.as_deref()))
            }
            Event::Watch(hit) => {
                self.frames.anchor = (!hit.by_transfer).then_some((hit.core, hit.pc));
                passes(self, BreakpointId(hit.id.0), hit.core, hit.pc, None)
            }
            Event::Swbrk(..) => true,
            _ => false,
        })
    }
}
