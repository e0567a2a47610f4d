//! Runs backwards: finds the hits of the past, newest first, and puts the target at each of them.
//!
//! The run loop then treats each hit as it would going forwards. A step backwards is a run backwards whose floor is the
//! end of that step. This module does not build the `Stop` that reports where the motion ended.

mod step_back;
mod trail;

use std::collections::VecDeque;

use kscript_machine::{CoreId, Event, Position, Time};

use super::breakpoints::{Breakpoints, Hit};
use super::stepping::Stride;
use crate::error::Result;
use crate::history::{Stretches, Timeline};
use crate::values::Values;
use step_back::{Goal, find_goal};

/// At most this many hits of one stretch are kept. The older ones are found again later.
const MAX_HITS: usize = 1 << 16;

/// How a run backwards has ended, when no hit has stopped it.
pub(super) enum Ending {
    Interrupted,
    AtLaunchStart,
    StepDone(CoreId),
}

pub(super) struct Reversal {
    stretches: Stretches,
    /// The hits of the last stretch that have not been visited yet, oldest first.
    hits: VecDeque<(Position, Event)>,
    /// The count of enablings that the breakpoints had when `hits` was found.
    enablings: u64,
    /// Where a step ends. With no goal, the run goes back to the start of the launch.
    goal: Option<Goal>,
    /// The position of the hit that was visited last, or else where the run backwards began.
    position: Position,
    /// The hit that the target is at, and those that follow it at the same position.
    events_here: VecDeque<Event>,
}

/// Returns the time of the instruction that a hit belongs to. A breakpoint's hit comes before its instruction, and any
/// other comes after.
fn instruction_time((position, event): &(Position, Event)) -> Time {
    if matches!(event, Event::Breakpoint(_)) { position.time } else { Time(position.time.0.saturating_sub(1)) }
}

/// Says whether an event of a replay would count as a hit.
fn would_count(values: &mut Values, breakpoints: &Breakpoints, event: &Event) -> Result<bool> {
    values.stacks().state().invalidate();
    let hit = match *event {
        Event::Breakpoint(core) => Hit::at_breakpoint(values.stacks(), breakpoints, core)?,
        Event::Watch(hit) => Some(Hit::of_watchpoint(values.stacks(), hit)),
        Event::Swbrk(..) => return Ok(true),
        _ => None,
    };
    Ok(hit.is_some_and(|hit| hit.would_count(values, breakpoints)))
}

impl Reversal {
    /// Begins a run backwards, or a step of the focused core. `stopped_after` is the hit that the present stop is for,
    /// if that came after its instruction, so that it is not found again.
    pub fn begin(
        timeline: &mut Timeline,
        breakpoints: &Breakpoints,
        stride: Option<Stride>,
        stopped_after: Option<Event>,
    ) -> Result<Self> {
        let position = timeline.log()?.position();
        let start = timeline.launched().and_then(|launched| launched.start()).unwrap_or(position).min(position);
        let goal = match stride {
            Some(stride) => find_goal(timeline, stride, start)?,
            None => None,
        };
        let replayer = timeline.replayer()?;
        let floor = goal.map_or(start, |goal| replayer.before_inputs(goal.time).max(start));
        let pending =
            replayer.pending_events().into_iter().filter(|it| matches!(it, Event::Watch(_) | Event::Swbrk(..)));
        Ok(Self {
            stretches: Stretches::new(floor, position),
            hits: VecDeque::new(),
            enablings: breakpoints.enablings(),
            goal,
            position,
            events_here: stopped_after.into_iter().chain(pending).collect(),
        })
    }

    /// Goes to the next older hit and returns it. Returns `None` if there is no other, or if it was interrupted.
    pub fn next_event(&mut self, timeline: &mut Timeline, breakpoints: &Breakpoints) -> Result<Option<Event>> {
        // A callback may have added a breakpoint, whose hits are not among those that were found.
        if self.enablings != breakpoints.enablings() {
            self.enablings = breakpoints.enablings();
            self.hits.clear();
            self.stretches.restart_from(self.position);
        }
        while !timeline.interrupt().is_raised() {
            if let Some((position, event)) = self.hits.pop_back() {
                self.visit(timeline, position, &event)?;
                return Ok(Some(event));
            }
            let Some(end) = self.stretches.next(timeline)? else { break };
            self.search(timeline, breakpoints, end)?;
        }
        Ok(None)
    }

    /// Puts the target at a hit, so that a run forwards from there goes on with what came after that hit.
    fn visit(&mut self, timeline: &mut Timeline, position: Position, event: &Event) -> Result<()> {
        timeline.go_to(position)?;
        let replayer = timeline.replayer()?;
        // A stop catches up with the inputs at its time, and so may lie past the position of its hit.
        if replayer.caught_up(self.position) != replayer.caught_up(position) {
            self.events_here.clear();
        }
        self.position = position;
        if let Event::Breakpoint(core) = *event {
            replayer.mark_reported(core);
        } else {
            // The target reports a breakpoint again by itself, but not an event of the instruction that has just run.
            let later = self.events_here.iter().filter(|event| !matches!(event, Event::Breakpoint(_)));
            replayer.queue_events(later.cloned().collect());
        }
        self.events_here.push_front(event.clone());
        Ok(())
    }

    /// Replays a stretch up to `end`, and keeps its hits.
    fn search(&mut self, timeline: &mut Timeline, breakpoints: &Breakpoints, end: Position) -> Result<()> {
        let mut has_dropped_hits = false;
        while let Some(event) = timeline.replayer()?.replay(end, None) {
            let position = timeline.log()?.position();
            let is_visited = matches!(event, Event::Breakpoint(_)) || self.events_here.front() == Some(&event);
            if position.time == self.position.time && is_visited {
                break;
            }
            if would_count(timeline.values(), breakpoints, &event)? {
                self.hits.push_back((position, event));
                if self.hits.len() > MAX_HITS {
                    self.hits.pop_front();
                    has_dropped_hits = true;
                }
            }
        }
        if has_dropped_hits {
            // The oldest instruction may have lost some of its hits, so all of them are left to the next stretch.
            let oldest = instruction_time(&self.hits[0]);
            let count = self.hits.partition_point(|hit| instruction_time(hit) == oldest);
            if count < self.hits.len() {
                self.hits.drain(..count);
            }
            self.stretches.set_end(timeline.log()?.before_inputs(instruction_time(&self.hits[0])));
        }
        Ok(())
    }

    /// Puts the target where the run backwards ends, once [`Self::next_event`] has given `None`.
    pub fn end(&self, timeline: &mut Timeline) -> Result<Ending> {
        if timeline.interrupt().is_raised() {
            // It must not end beyond a hit that has not been visited.
            timeline.go_to(if self.hits.is_empty() { self.stretches.end() } else { self.position })?;
            return Ok(Ending::Interrupted);
        }
        timeline.go_to(self.stretches.floor())?;
        let Some(Goal { core, skipped_frames, .. }) = self.goal else { return Ok(Ending::AtLaunchStart) };
        timeline.replayer()?.mark_reported(core);
        timeline.stacks().state().note_requested_stop(core, skipped_frames);
        Ok(Ending::StepDone(core))
    }
}
