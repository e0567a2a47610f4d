//! The progress of the current launch: which cores are its own, how it exits, and when it is over.
//!
//! A function may start threads that do not end with it. A pool's workers wait for more work for ever, which is no
//! deadlock. So once the function has returned on every core, the threads run on until they all wait or a grace period
//! is up. The launch is then *closed*, and the threads go on in the next launch.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{Address, Clock, CoreId, Time};
use crate::hart::Cores;
use crate::loader::{Launch, ProgramKind};

/// How long threads may run on after their function has returned, in nanoseconds of the device's clock.
const GRACE_PERIOD: u64 = 10_000_000;

/// What a launch runs.
#[derive(Clone, Copy, Default, PartialEq)]
enum Purpose {
    /// The launch runs a function, after a C library has started up. Threads that it starts are not of its team.
    #[default]
    Function,
    /// The launch runs code that needs no earlier start-up, such as a whole program. Its threads are of its team.
    Standalone,
    /// The launch runs only a program's start-up code, so that functions can be launched afterwards.
    StartUp,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Running,
    /// The function has returned, and its threads have until the clock shows this deadline.
    Closing(u64),
    Closed,
}

/// What the machine knows of the launch that is running, or that ran last.
#[derive(Clone, Default, PartialEq)]
pub(super) struct CurrentLaunch {
    purpose: Purpose,
    /// The cores that the launch was given. Its other cores are threads.
    given: Range<u32>,
    stage: Stage,
    /// The addresses at which a core may rest in an empty loop. The cores of a whole bare-metal program may do so
    /// anywhere, and for those this is `None`.
    parking_places: Option<Arc<[u64]>>,
    exit_code: Option<i32>,
}

impl CurrentLaunch {
    pub fn new(launch: &Launch, kind: ProgramKind) -> Self {
        let purpose = match launch.library {
            _ if launch.kept_cores > 0 => Purpose::StartUp,
            Some(_) => Purpose::Function,
            None => Purpose::Standalone,
        };
        let is_firmware = kind == ProgramKind::Bare && launch.command_line.is_some();
        let parking_places = (!is_firmware).then(|| launch.parking_places[..].into());
        Self { purpose, given: launch.cores.clone(), stage: Stage::Running, parking_places, exit_code: None }
    }

    /// Gives the number of cores that meet at a barrier.
    pub fn team_size(&self, cores: &Cores) -> usize {
        if self.purpose == Purpose::Standalone { cores.launched_ids().len() } else { self.given.len() }
    }

    /// Says whether a core may rest in an empty loop at this address.
    pub fn may_park_at(&self, pc: u64) -> bool {
        self.parking_places.as_ref().is_none_or(|places| places.contains(&pc))
    }

    /// Says whether a core may rest in an empty loop anywhere.
    pub fn may_park(&self) -> bool {
        self.parking_places.as_ref().is_none_or(|places| !places.is_empty())
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    /// Records the code that one core has exited with. The launch's code is the first one that is not zero.
    pub fn note_exit(&mut self, code: u8) {
        if self.exit_code.is_none_or(|earlier| earlier == 0) {
            self.exit_code = Some(code.into());
        }
    }

    /// Records the code with which a core has ended them all. In a Linux program it replaces any other. Where `main`
    /// runs on each core, it does not hide that one has already failed.
    pub fn note_program_exit(&mut self, code: u8, kind: ProgramKind) {
        if kind == ProgramKind::Linux {
            self.exit_code = None;
        }
        self.note_exit(code);
    }

    /// Gives the cores of this launch's threads that go on in the `next` one. A launch that was given up before it
    /// closed takes its threads with it, and so does one whose threads' cores the next launch needs.
    pub fn lasting_threads(&self, cores: &Cores, next: &Launch) -> Range<u32> {
        let may_last = next.library.is_some() && (self.is_closed() || self.purpose == Purpose::StartUp);
        let threads = self.given.end..cores.launched_ids().end;
        let mut live = threads.filter(|&id| cores[CoreId(id)].status.is_live());
        match live.next() {
            Some(first) if may_last && first >= next.cores.end => first..live.next_back().unwrap_or(first) + 1,
            _ => 0..0,
        }
    }

    /// Starts the grace period if the launch has threads, and its function has just returned on the last core.
    #[inline]
    pub fn notice_return(&mut self, cores: &Cores, return_address: Address, clock: Clock) {
        let has_threads = cores.launched_ids().end > self.given.end;
        let has_returned = |id| cores[CoreId(id)].pc == return_address.0;
        if has_threads && self.stage == Stage::Running && self.given.clone().all(has_returned) {
            self.stage = Stage::Closing(clock.nanoseconds() + GRACE_PERIOD);
        }
    }

    /// Gives the time at which the grace period is up.
    #[inline]
    pub fn closing_time(&self, clock: Clock) -> Time {
        match self.stage {
            Stage::Closing(deadline) => clock.time_at(deadline),
            Stage::Running | Stage::Closed => Time::NEVER,
        }
    }

    pub fn close(&mut self) {
        self.stage = Stage::Closed;
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.stage == Stage::Closed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn function(cores: Range<u32>) -> Launch {
        Launch { cores, library: Some((0, 0)), ..Launch::default() }
    }

    #[test]
    fn threads_outlive_a_function_that_has_returned() {
        let mut cores = Cores::ready(3);
        let mut launch = CurrentLaunch::new(&function(0..1), ProgramKind::Linux);
        let (return_address, clock) = (Address(0xdead), Clock::default());
        assert_eq!(launch.team_size(&cores), 1);
        launch.notice_return(&cores, return_address, clock);
        assert_eq!(launch.closing_time(clock), Time::NEVER);
        assert_eq!(launch.lasting_threads(&cores, &function(0..1)), 0..0);

        cores[CoreId(0)].pc = return_address.0;
        launch.notice_return(&cores, return_address, clock);
        assert_eq!(launch.closing_time(clock), Time(10_000_000));
        launch.close();
        assert_eq!(launch.lasting_threads(&cores, &function(0..1)), 1..3);
        assert_eq!(launch.lasting_threads(&cores, &function(0..2)), 0..0);
    }

    #[test]
    fn only_a_linux_program_can_exit_with_success_after_a_core_has_failed() {
        for (kind, code) in [(ProgramKind::Bare, 3), (ProgramKind::Linux, 0)] {
            let mut launch = CurrentLaunch::default();
            for core_code in [0, 3, 4] {
                launch.note_exit(core_code);
            }
            launch.note_program_exit(0, kind);
            assert_eq!(launch.exit_code(), Some(code));
        }
    }
}
