//! The interface of an observer, and the two places in which a machine holds one.

use std::any::Any;

use super::turn::{Paused, Turn};
use crate::base::{CoreId, Time};
use crate::os::host::{Event, Happening};
use crate::system::{Input, System};

/// Something that watches a run, such as the checker or the profiler.
pub trait Observer: Any {
    /// Gives the time from which each slice of the schedule must be a turn of its own. Until then, a core that the
    /// schedule would only choose again runs on.
    fn needs_slices_from(&self) -> Time {
        Time(0)
    }

    /// Sees the system just before a turn, when the transfers that were due have landed.
    fn before_turn(&mut self, _system: &System) {}

    /// Runs one core's turn, by calling [`Turn::run`] or [`Turn::run_unobserved`]. The loop over the instructions is
    /// thereby compiled for the observer's own type, and makes no virtual call.
    fn turn(&mut self, turn: Turn) -> Paused;

    /// Learns of an input, or of the end of a turn. It may give an event to pause the run with.
    fn notice(&mut self, system: &System, news: News) -> Option<Event>;
}

/// What an observer is told between turns.
pub enum News<'a> {
    /// This input has just been applied.
    Input(&'a Input),
    /// A turn has ended. Its last instruction was at `pc` and ran at `time`, or is still there if it did not retire.
    /// The happenings are what the machine did for that instruction, in order.
    Turn { core: CoreId, pc: u64, time: Time, happenings: &'a [Happening] },
}

/// Whether the machine is running for the first time, or is repeating itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Era {
    Frontier,
    Past,
}

/// The observer of each era. The frontier's sees every instruction once, however often the past is replayed.
#[derive(Default)]
pub(crate) struct Observers {
    by_era: [Option<Box<dyn Observer>>; 2],
}

impl Observers {
    pub fn set(&mut self, era: Era, observer: Box<dyn Observer>) {
        self.by_era[era as usize] = Some(observer);
    }

    #[inline]
    pub fn has(&self, era: Era) -> bool {
        self.by_era[era as usize].is_some()
    }

    #[inline]
    pub fn need_slices_from(&self, era: Era) -> Time {
        self.by_era[era as usize].as_ref().map_or(Time::NEVER, |observer| observer.needs_slices_from())
    }

    #[inline]
    pub fn of(&mut self, era: Era) -> Option<&mut dyn Observer> {
        self.by_era[era as usize].as_deref_mut()
    }

    /// Lends an era's observer back to its maker, who knows its type.
    pub fn get<T: Observer>(&self, era: Era) -> Option<&T> {
        (self.by_era[era as usize].as_deref()? as &dyn Any).downcast_ref()
    }

    pub fn get_mut<T: Observer>(&mut self, era: Era) -> Option<&mut T> {
        (self.of(era)? as &mut dyn Any).downcast_mut()
    }

    /// Removes an era's observer, and gives it back to its maker.
    pub fn take<T: Observer>(&mut self, era: Era) -> Option<Box<T>> {
        (self.by_era[era as usize].take()? as Box<dyn Any>).downcast().ok()
    }
}
