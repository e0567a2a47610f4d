//! The run's past: the log of inputs, and going to any position in it.
//!
//! The frontier is the furthest that the run has got. Before it, the machine only repeats itself: it takes its inputs
//! from the log, asks nothing, reports no output, and shows its observer nothing. A new input there drops the future.

mod checkpoints;
mod stores;

use std::collections::VecDeque;

pub use checkpoints::Snapshot;
pub use stores::{Landing, Store};

use crate::guard::Breakpoints;
use crate::memory::Watches;
use crate::{CoreId, Event, Follow, Input, Machine, Time};
use checkpoints::Checkpoints;

/// A replay of more instructions than this is faster without the breakpoints, though their code is decoded again.
const WORTH_LIFTING: u64 = 1 << 14;

/// A place in the run. Several may have one time, with inputs between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub time: Time,
    /// How many of the log's entries come before it.
    pub(crate) entries: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entry {
    Input(Input),
    /// One core ran outside the schedule up to this time.
    Alone(CoreId, Time),
    /// A core's next instruction was tried and failed. A vector access keeps the elements before the fault.
    Attempt(CoreId),
}

#[derive(Default)]
pub(crate) struct History {
    log: Vec<(Time, Entry)>,
    /// How many of the entries have been applied.
    cursor: usize,
    /// `None` while the machine is there.
    frontier: Option<Time>,
    dropped: Option<Future>,
    pub checkpoints: Checkpoints,
}

/// What a change in the past has undone.
pub struct Future {
    pub from: Position,
    pub to: Time,
    pub inputs: Vec<Input>,
}

/// What it takes to come back from an excursion as if there had been none.
pub struct Home {
    snapshot: Snapshot,
    events: VecDeque<Event>,
    reported: Vec<Option<(u64, u64)>>,
    stops: Stops,
}

struct Stops(Breakpoints, Watches);

impl History {
    #[inline]
    pub fn is_past(&self) -> bool {
        self.frontier.is_some()
    }

    /// The time up to which the past can be run without a look at the log.
    pub fn horizon(&self, now: Time) -> Time {
        let Some(frontier) = self.frontier else { return Time::NEVER };
        let next = self.log.get(self.cursor).map_or(frontier, |(time, _)| *time);
        self.alone(now).map_or(next, |(_, end)| end)
    }

    fn alone(&self, now: Time) -> Option<(CoreId, Time)> {
        match self.log[..self.cursor].last()?.1 {
            Entry::Alone(core, end) if now < end => Some((core, end)),
            _ => None,
        }
    }

    /// In the past, the core that runs next if the schedule did not choose it.
    pub fn unscheduled(&self, now: Time) -> Option<CoreId> {
        self.frontier?;
        let mut due = self.log[self.cursor..].iter().take_while(|(time, _)| *time == now);
        self.alone(now).map(|(core, _)| core).or_else(|| {
            due.find_map(|(_, entry)| match *entry {
                Entry::Alone(core, _) | Entry::Attempt(core) => Some(core),
                Entry::Input(_) => None,
            })
        })
    }

    #[inline]
    pub fn due(&self, now: Time) -> Option<&Entry> {
        self.log.get(self.cursor).filter(|(time, _)| *time == now).map(|(_, entry)| entry)
    }

    /// At the frontier.
    pub fn record(&mut self, time: Time, entry: Entry) {
        match (self.log.last_mut(), entry) {
            (Some((_, Entry::Alone(core, end))), Entry::Alone(same, later)) if (*core, *end) == (same, time) => {
                *end = later;
            }
            (_, entry) => self.log.push((time, entry)),
        }
        self.cursor = self.log.len();
    }
}

impl Machine {
    #[inline]
    pub fn position(&self) -> Position {
        Position { time: self.state.time, entries: self.history.cursor }
    }

    pub fn frontier(&self) -> Position {
        Position { time: self.history.frontier.unwrap_or(self.state.time), entries: self.history.log.len() }
    }

    pub fn is_in_past(&self) -> bool {
        self.history.is_past()
    }

    /// The first position at a time.
    pub fn before_inputs(&self, time: Time) -> Position {
        Position { time, entries: self.history.log.partition_point(|(at, _)| *at < time) }
    }

    /// The last position at a time.
    pub fn after_inputs(&self, time: Time) -> Position {
        Position { time, entries: self.history.log.partition_point(|(at, _)| *at <= time) }
    }

    /// The inputs before a position, newest first, each with the position just after it.
    pub fn inputs_before(&self, position: Position) -> impl Iterator<Item = (Position, &Input)> {
        self.history.log[..position.entries].iter().enumerate().rev().filter_map(|(index, (time, entry))| match entry {
            Entry::Input(input) => Some((Position { time: *time, entries: index + 1 }, input)),
            _ => None,
        })
    }

    #[inline]
    pub(crate) fn notice_frontier(&mut self) {
        if self.history.is_past() && self.position() >= self.frontier() {
            self.history.frontier = None;
        }
    }

    /// Applies the log's next entry, which is due.
    pub(crate) fn repeat_entry(&mut self) {
        let entry = self.history.log[self.history.cursor].1.clone();
        self.history.cursor += 1;
        match entry {
            Entry::Input(input) => {
                _ = self.perform(&input);
                self.events.extend(matches!(input, Input::Launch(_)).then_some(Event::Launched));
            }
            Entry::Attempt(core) => _ = self.turn(core, 1, true, false),
            Entry::Alone(..) => {}
        }
        self.settle();
        self.end_turn();
    }

    /// The position after what was changed at that one's time, short of anything that runs or launches.
    pub fn caught_up(&self, Position { time, entries }: Position) -> Position {
        let is_change = |(at, entry): &&(Time, Entry)| {
            *at == time && matches!(entry, Entry::Input(input) if !matches!(input, Input::Launch(_)))
        };
        Position { time, entries: entries + self.history.log.iter().skip(entries).take_while(is_change).count() }
    }

    pub fn catch_up(&mut self) {
        for _ in self.history.cursor..self.caught_up(self.position()).entries {
            self.repeat_entry();
        }
    }

    /// Runs on towards a position of the past, through any launches. Call it until it gives no event. It reports each
    /// instruction of the core that is `stepped`.
    pub fn replay(&mut self, to: Position, stepped: Option<CoreId>) -> Option<Event> {
        let follow = stepped.map(|core| Follow { core, step: true, alone: false });
        Some(self.run_to(to.min(self.frontier()), follow, true)).filter(|event| *event != Event::TimeReached)
    }

    /// Goes to a position up to the frontier, and reports nothing. A breakpoint there is still to be reported.
    pub fn seek(&mut self, to: Position) {
        let to = to.min(self.frontier());
        if to != self.position() {
            self.rewind(to);
            let stops = (to.time.0 - self.time().0 > WORTH_LIFTING).then(|| self.lift_stops());
            for stage in self.stages(to.time) {
                while self.replay(self.before_inputs(stage), None).is_some() {}
                self.keep_nearby();
            }
            while self.replay(to, None).is_some() {}
            stops.into_iter().for_each(|stops| self.put_stops(stops));
        }
        self.events.clear();
        self.reported.fill(None);
    }

    /// Has these reported next, after a seek to the position that they came at.
    pub fn owe(&mut self, events: impl IntoIterator<Item = Event>) {
        self.events.extend(events);
    }

    /// What has happened at this position and has not been reported.
    pub fn owed(&self) -> impl Iterator<Item = &Event> {
        self.events.iter()
    }

    fn lift_stops(&mut self) -> Stops {
        Stops(self.blocks.replace_breakpoints(Breakpoints::new()), self.memory.replace_watches(self.own_watches()))
    }

    fn put_stops(&mut self, Stops(breakpoints, watches): Stops) {
        self.blocks.replace_breakpoints(breakpoints);
        self.memory.replace_watches(watches);
    }

    /// Begins an excursion, which has no breakpoints and watches but its own, and must apply no input.
    pub fn leave(&mut self) -> Home {
        let (events, reported) = (std::mem::take(&mut self.events), self.reported.clone());
        Home { snapshot: self.snapshot(), events, reported, stops: self.lift_stops() }
    }

    pub fn come_back(&mut self, Home { snapshot, events, reported, stops }: Home) {
        self.restore(&snapshot);
        self.put_stops(stops);
        (self.events, self.reported) = (events, reported);
    }

    /// Makes this the frontier. The observer goes too, since it has seen what is now undone.
    pub fn drop_future(&mut self) {
        let (position, history) = (self.position(), &mut self.history);
        let Some(frontier) = history.frontier.take() else { return };
        let future = history.dropped.get_or_insert(Future { from: position, to: frontier, inputs: Vec::new() });
        future.inputs.extend(history.log.drain(history.cursor..).filter_map(|(_, entry)| match entry {
            Entry::Input(input) => Some(input),
            _ => None,
        }));
        if let Some((_, Entry::Alone(_, end))) = history.log.last_mut() {
            *end = position.time.min(*end);
        }
        history.checkpoints.drop_after(position, self.memory.space());
        self.output.drop_future();
        self.observers = Default::default();
    }

    /// What has been dropped since this was last called.
    #[inline]
    pub fn take_dropped(&mut self) -> Option<Future> {
        self.history.dropped.take()
    }
}
