//! The log of all that a run took from outside, and how far through it the machine is.
//!
//! The log holds only times and entries. It cannot apply them, and is told the machine's time when it needs that.

use crate::base::{CoreId, Time};
use crate::observe::Era;
use crate::system::Input;

/// A place in the run. Several places may have one time, with inputs between them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub time: Time,
    /// How many of the log's entries come before this place.
    pub(super) entries: usize,
}

/// What a change in the past has undone.
pub struct Future {
    /// The position of the change.
    pub from: Position,
    /// The time that the run had reached.
    pub to: Time,
    /// The inputs that were made between the two.
    pub inputs: Vec<Input>,
}

/// One thing that a replay could not work out from the state.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Entry {
    Input(Input),
    /// One core ran outside the schedule, up to this time.
    Alone(CoreId, Time),
    /// A core's next instruction was tried and failed. That can change the state, since a vector access keeps the
    /// elements before its fault.
    Attempt(CoreId),
}

/// The entries up to the frontier, each with the time at which it was made.
#[derive(Default)]
pub(super) struct Log {
    entries: Vec<(Time, Entry)>,
    /// How many of the entries have been applied.
    cursor: usize,
    /// The time of the frontier. It is `None` while the machine is there.
    frontier: Option<Time>,
    /// What has been undone since [`Self::take_dropped`] was last called.
    dropped: Option<Future>,
}

impl Log {
    #[inline]
    pub fn era(&self) -> Era {
        if self.frontier.is_some() { Era::Past } else { Era::Frontier }
    }

    #[inline]
    pub fn position(&self, now: Time) -> Position {
        Position { time: now, entries: self.cursor }
    }

    /// Gives the furthest position that the run has reached.
    pub fn frontier(&self, now: Time) -> Position {
        Position { time: self.frontier.unwrap_or(now), entries: self.entries.len() }
    }

    /// Gives the first position at a time.
    pub fn before_inputs(&self, time: Time) -> Position {
        Position { time, entries: self.entries.partition_point(|(made, _)| *made < time) }
    }

    /// Gives the last position at a time.
    pub fn after_inputs(&self, time: Time) -> Position {
        Position { time, entries: self.entries.partition_point(|(made, _)| *made <= time) }
    }

    /// Lists the inputs before a position, newest first, each with the position just after it.
    pub fn inputs_before(&self, position: Position) -> impl Iterator<Item = (Position, &Input)> {
        self.entries[..position.entries].iter().enumerate().rev().filter_map(|(index, (time, entry))| match entry {
            Entry::Input(input) => Some((Position { time: *time, entries: index + 1 }, input)),
            Entry::Alone(..) | Entry::Attempt(_) => None,
        })
    }

    /// Gives the position after the changes that follow another at its own time, short of any that runs or launches.
    pub fn after_changes(&self, Position { time, entries }: Position) -> Position {
        let is_change = |(made, entry): &&(Time, Entry)| {
            *made == time && matches!(entry, Entry::Input(input) if !matches!(input, Input::Launch(_)))
        };
        Position { time, entries: entries + self.entries.iter().skip(entries).take_while(is_change).count() }
    }

    /// Gives the next entry, if it was made at this time.
    #[inline]
    pub fn due(&self, now: Time) -> Option<&Entry> {
        self.entries.get(self.cursor).filter(|(made, _)| *made == now).map(|(_, entry)| entry)
    }

    /// Steps over the next entry, and gives it to be applied.
    pub fn advance(&mut self) -> &Entry {
        let (_, entry) = &self.entries[self.cursor];
        self.cursor += 1;
        entry
    }

    /// Gives the time up to which the machine can run without reading the log again.
    #[inline]
    pub fn horizon(&self, now: Time) -> Time {
        let Some(frontier) = self.frontier else { return Time::NEVER };
        match self.running_alone(now) {
            Some((_, end)) => end,
            None => self.entries.get(self.cursor).map_or(frontier, |(made, _)| *made),
        }
    }

    /// Gives the core that is in the middle of running alone, and the time at which it stops.
    fn running_alone(&self, now: Time) -> Option<(CoreId, Time)> {
        match self.entries[..self.cursor].last()? {
            &(_, Entry::Alone(core, end)) if now < end => Some((core, end)),
            _ => None,
        }
    }

    /// Gives the core that runs next in the past, if the log and not the schedule decides that.
    #[inline]
    pub fn unscheduled_core(&self, now: Time) -> Option<CoreId> {
        if self.era() == Era::Frontier {
            return None;
        }
        if let Some((core, _)) = self.running_alone(now) {
            return Some(core);
        }
        let mut due = self.entries[self.cursor..].iter().take_while(|(made, _)| *made == now);
        due.find_map(|(_, entry)| match *entry {
            Entry::Alone(core, _) | Entry::Attempt(core) => Some(core),
            Entry::Input(_) => None,
        })
    }

    /// Adds an entry at the frontier. A core that goes on running alone only extends its last entry.
    pub fn record(&mut self, time: Time, entry: Entry) {
        match (self.entries.last_mut(), entry) {
            (Some((_, Entry::Alone(last_core, end))), Entry::Alone(core, new_end))
                if *last_core == core && *end == time =>
            {
                *end = new_end;
            }
            (_, entry) => self.entries.push((time, entry)),
        }
        self.cursor = self.entries.len();
    }

    /// Follows the machine as it jumps from the time `now` to another position.
    pub fn jump(&mut self, now: Time, to: Position) {
        self.frontier.get_or_insert(now);
        self.cursor = to.entries;
        self.notice_frontier(to.time);
    }

    /// Ends the past if the machine has come back to the frontier.
    pub fn notice_frontier(&mut self, now: Time) {
        if self.position(now) >= self.frontier(now) {
            self.frontier = None;
        }
    }

    /// Makes the present the frontier, and drops the entries after it.
    pub fn drop_future(&mut self, now: Time) {
        let Some(frontier) = self.frontier.take() else { return };
        let from = self.position(now);
        let future = self.dropped.get_or_insert(Future { from, to: frontier, inputs: Vec::new() });
        for (_, entry) in self.entries.drain(self.cursor..) {
            if let Entry::Input(input) = entry {
                future.inputs.push(input);
            }
        }
        if let Some((_, Entry::Alone(_, end))) = self.entries.last_mut() {
            *end = now.min(*end);
        }
    }

    #[inline]
    pub fn take_dropped(&mut self) -> Option<Future> {
        self.dropped.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::devices::Hook;

    const INPUT: Input = Input::Hook(Hook::Csr(1));

    /// Makes a log in which core 1 ran alone from time 10 to 20, an input came at 30, and the run went on to 40. The
    /// machine has then gone back to time 15.
    fn in_the_past() -> Log {
        let mut log = Log::default();
        log.record(Time(10), Entry::Alone(CoreId(1), Time(12)));
        log.record(Time(12), Entry::Alone(CoreId(1), Time(20)));
        log.record(Time(30), Entry::Input(INPUT));
        log.jump(Time(40), log.before_inputs(Time(15)));
        log
    }

    #[test]
    fn the_log_says_how_far_and_on_which_core_the_past_can_be_run() {
        let mut log = in_the_past();
        assert_eq!(log.frontier(Time(15)), Position { time: Time(40), entries: 2 });
        assert_eq!((log.unscheduled_core(Time(15)), log.horizon(Time(15))), (Some(CoreId(1)), Time(20)));
        assert_eq!((log.unscheduled_core(Time(20)), log.horizon(Time(20))), (None, Time(30)));
        assert_eq!(log.advance(), &Entry::Input(INPUT));
        assert_eq!(log.horizon(Time(30)), Time(40));
        log.notice_frontier(Time(40));
        assert_eq!(log.horizon(Time(40)), Time::NEVER);
    }

    #[test]
    fn dropping_the_future_cuts_a_run_alone_short_and_hands_back_the_inputs() {
        let mut log = in_the_past();
        log.drop_future(Time(15));
        assert_eq!(log.entries, [(Time(10), Entry::Alone(CoreId(1), Time(15)))]);
        let future = log.take_dropped().unwrap();
        assert_eq!((future.from.time, future.to, future.inputs), (Time(15), Time(40), vec![INPUT]));
    }
}
