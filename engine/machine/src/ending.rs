//! When the launch of a function is over, if it has started threads that do not end with it.
//!
//! A pool's workers wait for more work for ever, which is no deadlock. So once the function has returned on every core,
//! the threads run on until they all wait or a short time is up. They go on in the next launch.

use crate::state::State;
use crate::{CoreId, Launch, Status, Time};

/// How long the threads may run on, in nanoseconds of the device's clock.
const GRACE: u64 = 10_000_000;

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Running,
    /// The function has returned, and its threads have until the clock shows this.
    Closing(u64),
    Over,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Ending {
    /// The end of the cores that the launch was given. Those after them are threads.
    given_end: u32,
    /// Whether the launch is a whole program, whose threads count among its cores.
    is_program: bool,
    /// Whether it only runs a program's start-up code, for functions to be launched afterwards.
    is_start_up: bool,
    stage: Stage,
}

impl Ending {
    pub fn new(launch: &Launch) -> Self {
        let is_start_up = launch.kept_cores > 0;
        Self {
            given_end: launch.cores.end,
            is_program: launch.library.is_none() && !is_start_up,
            is_start_up,
            stage: Stage::Running,
        }
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }
}

impl State {
    /// How many cores meet at a barrier.
    pub fn team_size(&self) -> usize {
        (if self.ending.is_program { self.launched.end } else { self.ending.given_end } - self.launched.start) as usize
    }

    /// The cores of the threads that go on in this launch. A launch that was given up takes its threads with it.
    pub fn lasting_threads(&self, launch: &Launch) -> std::ops::Range<u32> {
        let is_live = |id: &u32| !matches!(self.cores[*id as usize].status, Status::Idle | Status::Done);
        let mut live = (self.ending.given_end..self.launched.end).filter(is_live);
        let may_last = launch.library.is_some() && (self.ending.is_over() || self.ending.is_start_up);
        match live.next().filter(|&first| may_last && first >= launch.cores.end) {
            Some(first) => first..live.next_back().unwrap_or(first) + 1,
            None => 0..0,
        }
    }

    /// When the threads' time is up.
    #[inline]
    pub fn closing_time(&self) -> Time {
        match self.ending.stage {
            Stage::Closing(deadline) => Time(deadline.saturating_sub(self.process.slept)),
            _ => Time::NEVER,
        }
    }

    /// Starts that time if the function has just returned on its last core.
    #[inline]
    pub fn notice_return(&mut self, return_address: u64) {
        let has_returned = |id| self.cores[CoreId(id).index()].pc == return_address;
        if self.launched.end > self.ending.given_end
            && self.ending.stage == Stage::Running
            && (self.launched.start..self.ending.given_end).all(has_returned)
        {
            self.ending.stage = Stage::Closing(self.clock() + GRACE);
        }
    }

    pub fn close(&mut self) {
        self.ending.stage = Stage::Over;
    }
}
