//! The processes of a Linux program, and the line of `fork`s by which one has come to be. It knows no symbol.

use kscript_machine::{Address, CoreId, Ending, ProcessId, Time, signal_name};

use super::Target;

/// One program that a process runs or has run. An `execve` ends one of these and starts another with the same `pid`.
#[derive(Clone, Debug)]
pub struct Process {
    pub id: ProcessId,
    /// The id that `getpid` gives.
    pub pid: u32,
    /// The `pid` of the process that forked it. The first process has none.
    pub parent: Option<u32>,
    /// The path of its executable, as the program knows it.
    pub path: String,
    pub state: ProcessState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessState {
    Running,
    Ended(Ending),
    /// It has started another program by `execve`.
    Replaced,
}

impl std::fmt::Display for ProcessState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Running => f.write_str("is running"),
            Self::Ended(Ending::Exited(code)) => write!(f, "exited with code {code}"),
            Self::Ended(Ending::Killed(signal)) => write!(f, "was killed by {}", signal_name(signal)),
            Self::Replaced => f.write_str("has started another program"),
        }
    }
}

/// How a process other than the first has begun.
#[derive(Clone, Copy)]
pub(crate) struct Birth {
    /// The time just after the system call that made it.
    pub time: Time,
    pub first_core: CoreId,
    /// The core that it is a copy of. It is `None` after `execve`, which leaves nothing of the old program.
    pub forked_from: Option<CoreId>,
}

/// A core, from a time on.
#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub core: CoreId,
    pub since: Time,
}

/// A core and the cores that it is a copy of, newest first. Before a `fork`, the past of the child is its parent's.
#[derive(Clone)]
pub(crate) struct Lineage(Vec<Stage>);

impl Lineage {
    /// Follows the memory that a core sees. All the threads of a process have inherited that.
    pub fn of_memory(target: &dyn Target, core: CoreId) -> Self {
        Self::following(target, core, |_, _| true)
    }

    /// Follows a core's registers and calls, which only the first thread of a process has inherited.
    pub fn of_thread(target: &dyn Target, core: CoreId) -> Self {
        Self::following(target, core, |birth, core| birth.first_core == core)
    }

    fn following(target: &dyn Target, core: CoreId, inherits: impl Fn(Birth, CoreId) -> bool) -> Self {
        let (mut stages, mut next) = (Vec::new(), Some(core));
        while let Some(core) = next {
            let birth = target.birth_of(core);
            stages.push(Stage { core, since: birth.map_or(Time(0), |birth| birth.time) });
            next = birth.filter(|&birth| inherits(birth, core)).and_then(|birth| birth.forked_from);
        }
        Self(stages)
    }

    /// Returns the core that runs the instruction at a time. There is none before the `execve` that began the line.
    pub fn core_at(&self, time: Time) -> Option<CoreId> {
        self.0.iter().find(|stage| stage.since <= time).map(|stage| stage.core)
    }

    /// Returns the time at which the line began.
    pub fn start(&self) -> Time {
        self.0.last().map_or(Time(0), |stage| stage.since)
    }

    /// Returns the first time after this one at which another core takes over.
    pub fn next_change(&self, time: Time) -> Option<Time> {
        self.0.iter().map(|stage| stage.since).take_while(|&since| since > time).last()
    }

    /// Says whether the access that a core has just made to an address was to this line's memory.
    pub fn has_memory_of(&self, target: &dyn Target, core: CoreId, address: Address) -> bool {
        let Some(machine) = target.introspection() else { return true };
        let own = self.core_at(Time(target.time().0.saturating_sub(1)));
        own.is_some_and(|own| own == core || machine.shares_memory(own, core, address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grandchilds_past_is_its_ancestors_back_to_an_execve() {
        let stage = |(core, since)| Stage { core: CoreId(core), since: Time(since) };
        let lineage = Lineage([(5, 300), (3, 200), (1, 100)].map(stage).into());
        let cores = [99, 100, 199, 200, 300].map(|time| lineage.core_at(Time(time)).map(|core| core.0));
        assert_eq!(cores, [None, Some(1), Some(1), Some(3), Some(5)]);
        assert_eq!(
            [100, 250, 300].map(|time| lineage.next_change(Time(time))),
            [Some(Time(200)), Some(Time(300)), None]
        );
    }
}
