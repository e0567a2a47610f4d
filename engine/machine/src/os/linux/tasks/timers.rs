//! The timers of all the processes, and when each is next to be looked at. This module reads no clock itself.
//!
//! A periodic timer that has gone off rests until its signal is taken, as in Linux. So one whose signal is blocked or
//! ignored costs nothing, and does not keep a run alive in which every thread waits.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Clock, CoreId, Time};

/// A timer on processor time is looked at no more often than once in this many instructions.
const LEAST_RECHECK: u64 = 1000;

/// What a clock counts, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClockKind {
    /// The clock follows the machine's, and showed this when the machine was made.
    Wall {
        origin: u64,
    },
    /// The clock counts the instructions of the process with this id.
    Process(u32),
    Thread(CoreId),
}

/// Tells a timer from its process's others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimerId {
    /// One of the three timers of `setitimer`.
    Interval(u8),
    /// The timer that enforces `RLIMIT_CPU`.
    CpuLimit,
    Posix(u32),
}

/// A process's id, with one of its timers.
pub type TimerKey = (u32, TimerId);

#[derive(Clone, Debug, PartialEq)]
pub struct Timer {
    pub clock: ClockKind,
    /// The signal that the timer sends, if it sends one.
    pub signal: Option<u8>,
    /// The thread that gets the signal, unless the whole process does.
    pub thread: Option<CoreId>,
    /// The value that comes with the signal.
    pub value: u64,
    /// The clock's reading at the next expiry or, while the timer rests, at the last. It is `None` if it is not set.
    expiry: Option<u64>,
    interval: u64,
    /// How many expiries were missed before the last signal was taken.
    overruns: u32,
    /// The timer's place in one of the two schedules. It has none while it rests.
    slot: Option<u64>,
}

impl Timer {
    pub fn new(clock: ClockKind, signal: Option<u8>) -> Self {
        Self { clock, signal, thread: None, value: 0, expiry: None, interval: 0, overruns: 0, slot: None }
    }

    pub fn interval(&self) -> u64 {
        self.interval
    }

    pub fn overruns(&self) -> u32 {
        self.overruns
    }

    /// Gives the time to the next expiry when the timer's clock shows `now`, or 0 if there will be none.
    pub fn remaining(&self, now: u64) -> u64 {
        match self.expiry {
            None => 0,
            Some(expiry) if expiry > now => expiry - now,
            Some(_) if self.interval == 0 => self.slot.is_some().into(),
            Some(expiry) => self.interval - (now - expiry) % self.interval,
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Timers {
    by_key: BTreeMap<TimerKey, Timer>,
    /// The timers on wall clocks, by the reading of the machine's clock at which each goes off.
    by_deadline: BTreeSet<(u64, TimerKey)>,
    /// The timers on processor time, by the soonest [`Time`] at which each could go off.
    by_work: BTreeSet<(u64, TimerKey)>,
}

impl Timers {
    pub fn get(&self, key: TimerKey) -> Option<&Timer> {
        self.by_key.get(&key)
    }

    /// Lists a process's timers.
    pub fn of(&self, pid: u32) -> impl DoubleEndedIterator<Item = (TimerKey, &Timer)> {
        let all = self.by_key.range((pid, TimerId::Interval(0))..=(pid, TimerId::Posix(u32::MAX)));
        all.map(|(&key, timer)| (key, timer))
    }

    /// Adds a timer that is not set, in place of any with the same key.
    pub fn insert(&mut self, key: TimerKey, timer: Timer) {
        self.remove(key);
        self.by_key.insert(key, timer);
    }

    pub fn remove(&mut self, key: TimerKey) {
        self.unschedule(key);
        self.by_key.remove(&key);
    }

    /// Removes the timers of a process that `is_gone` picks.
    pub fn remove_all(&mut self, pid: u32, is_gone: impl Fn(TimerId) -> bool) {
        let keys: Vec<_> = self.of(pid).map(|(key, _)| key).filter(|&(_, id)| is_gone(id)).collect();
        keys.into_iter().for_each(|key| self.remove(key));
    }

    /// Sets a timer, or with no `expiry` clears it. Its clock shows `now`.
    pub fn set(&mut self, key: TimerKey, expiry: Option<u64>, interval: u64, now: u64, clock: Clock) {
        self.unschedule(key);
        let Some(timer) = self.by_key.get_mut(&key) else { return };
        timer.expiry = expiry;
        timer.interval = if expiry.is_some() { interval } else { 0 };
        timer.overruns = 0;
        self.schedule(key, now, clock, 0);
    }

    /// Gives the reading of the machine's clock at which the next timer on a wall clock goes off.
    #[inline]
    pub fn next_deadline(&self) -> Option<(u64, TimerKey)> {
        self.by_deadline.first().copied()
    }

    /// Gives the time at which a timer on processor time is next to be looked at.
    #[inline]
    pub fn next_review(&self) -> Option<(Time, TimerKey)> {
        self.by_work.first().map(|&(time, key)| (Time(time), key))
    }

    /// Looks at a timer whose turn in its schedule has come, and says whether it goes off. Its clock shows `now`.
    pub fn review(&mut self, key: TimerKey, now: u64, clock: Clock) -> bool {
        self.unschedule(key);
        let has_expired = self.by_key[&key].expiry.is_some_and(|expiry| expiry <= now);
        if !has_expired {
            self.schedule(key, now, clock, LEAST_RECHECK);
        }
        has_expired
    }

    /// Starts a resting timer's next period, and gives how many expiries it has missed. Its clock shows `now`.
    pub fn resume(&mut self, key: TimerKey, now: u64, clock: Clock) -> u32 {
        let Some(timer) = self.by_key.get_mut(&key) else { return 0 };
        let Some(expiry) = timer.expiry.filter(|_| timer.slot.is_none() && timer.interval > 0) else { return 0 };
        let missed = now.saturating_sub(expiry) / timer.interval;
        // A timer whose next expiry lies beyond the end of its clock is over.
        timer.expiry = missed.saturating_add(1).checked_mul(timer.interval).and_then(|time| time.checked_add(expiry));
        timer.overruns = missed.min(i32::MAX as u64) as u32;
        let overruns = timer.overruns;
        self.schedule(key, now, clock, 0);
        overruns
    }

    fn schedule(&mut self, key: TimerKey, now: u64, clock: Clock, least_work: u64) {
        let Some(timer) = self.by_key.get_mut(&key).filter(|timer| timer.signal.is_some()) else { return };
        let Some(expiry) = timer.expiry else { return };
        let (schedule, slot) = match timer.clock {
            ClockKind::Wall { origin } => (&mut self.by_deadline, expiry.saturating_sub(origin)),
            ClockKind::Process(_) | ClockKind::Thread(_) => {
                (&mut self.by_work, clock.time().after(expiry.saturating_sub(now).max(least_work)).0)
            }
        };
        schedule.insert((slot, key));
        timer.slot = Some(slot);
    }

    fn unschedule(&mut self, key: TimerKey) {
        if let Some(slot) = self.by_key.get_mut(&key).and_then(|timer| timer.slot.take()) {
            self.by_deadline.remove(&(slot, key));
            self.by_work.remove(&(slot, key));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: TimerKey = (1000, TimerId::Posix(0));

    #[test]
    fn a_periodic_timer_rests_until_its_signal_is_taken_and_counts_what_it_missed() {
        let (mut timers, clock) = (Timers::default(), Clock::default());
        timers.insert(KEY, Timer::new(ClockKind::Wall { origin: 1000 }, Some(14)));
        timers.set(KEY, Some(1100), 10, 1000, clock);
        assert_eq!(timers.next_deadline(), Some((100, KEY)));
        assert!(timers.review(KEY, 1100, clock));
        assert_eq!((timers.next_deadline(), timers.get(KEY).unwrap().remaining(1134)), (None, 6));
        assert_eq!(timers.resume(KEY, 1134, clock), 3);
        assert_eq!(timers.next_deadline(), Some((140, KEY)));
    }

    #[test]
    fn a_timer_on_processor_time_waits_on_while_other_processes_run() {
        let (mut timers, mut clock) = (Timers::default(), Clock::default());
        timers.insert(KEY, Timer::new(ClockKind::Process(1000), Some(27)));
        timers.set(KEY, Some(9000), 0, 0, clock);
        clock.advance(9000);
        assert!(!timers.review(KEY, 4000, clock));
        assert_eq!((timers.next_review(), timers.next_deadline()), (Some((Time(14_000), KEY)), None));
    }
}
