//! All that decides a run's future, apart from memory. It is one value, so that a snapshot is a clone.

use super::launch::CurrentLaunch;
use super::scheduler::Scheduler;
use crate::base::{Clock, Incidental, Time};
use crate::devices::{Barrier, Dma, Flags, Hooks};
use crate::hart::Cores;
use crate::os::Os;
use crate::os::host::Answers;

/// The parts of the state. Each keeps its own fields private, and none refers to another.
#[derive(Clone, PartialEq)]
pub(super) struct State {
    pub clock: Clock,
    pub cores: Cores,
    pub scheduler: Scheduler,
    pub launch: CurrentLaunch,
    pub dma: Dma,
    pub barrier: Barrier,
    pub flags: Flags,
    pub hooks: Hooks,
    pub os: Os,
    pub answers: Incidental<Answers>,
}

/// Something that happens at a set time, without any core's doing.
#[derive(Clone, Copy)]
pub(crate) enum Timer {
    /// The grace period of a returned function's threads is up.
    Closing,
    /// A transfer lands.
    Landing,
    /// A sleeping thread wakes, or a process's timer goes off.
    Alarm,
    /// A command in `tohost` is served.
    Htif,
}

impl State {
    /// Lists when each timer next goes off. Those that are due together go off in this order.
    #[inline]
    pub fn timers(&self) -> [(Timer, Time); 4] {
        [
            (Timer::Closing, self.launch.closing_time(self.clock)),
            (Timer::Landing, self.dma.next_landing()),
            (Timer::Alarm, self.os.linux().next_alarm(self.clock)),
            (Timer::Htif, self.os.next_htif_command()),
        ]
    }
}
