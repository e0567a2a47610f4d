//! The threads that are in the middle of a blocked call, indexed by what wakes them. It does not touch their cores.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::CoreId;
use crate::os::{Channel, Wait};

#[derive(Clone, PartialEq)]
struct Sleeper {
    wait: Wait,
    /// Whether the call has given way to a signal, which the thread takes before the call is served again.
    is_interrupted: bool,
}

/// A call stays here from when it blocks until it is served again, though its thread may have been woken.
#[derive(Clone, Default, PartialEq)]
pub struct Sleepers {
    by_core: BTreeMap<CoreId, Sleeper>,
    /// The deadlines of the threads that have not been woken, soonest first.
    alarms: BTreeSet<(u64, CoreId)>,
    /// The channels of the threads that have not been woken.
    channels: BTreeSet<(Channel, CoreId)>,
}

impl Sleepers {
    pub fn wait_of(&self, core: CoreId) -> Option<&Wait> {
        self.by_core.get(&core).map(|sleeper| &sleeper.wait)
    }

    /// Says whether a thread's call must be served again before the thread can take a signal.
    pub fn is_in_call(&self, core: CoreId) -> bool {
        self.by_core.get(&core).is_some_and(|sleeper| !sleeper.is_interrupted)
    }

    pub fn add(&mut self, core: CoreId, wait: Wait) {
        self.alarms.extend(wait.deadline.map(|deadline| (deadline, core)));
        self.channels.extend(wait.channels.iter().map(|&channel| (channel, core)));
        self.add_woken(core, wait);
    }

    /// Adds the call of a thread that is awake, and is about to have it served again.
    pub fn add_woken(&mut self, core: CoreId, wait: Wait) {
        self.by_core.insert(core, Sleeper { wait, is_interrupted: false });
    }

    /// Keeps a thread's call, which neither its deadline nor its channels wake any more.
    pub fn disarm(&mut self, core: CoreId) {
        let Some(Sleeper { wait, .. }) = self.by_core.get(&core) else { return };
        if let Some(deadline) = wait.deadline {
            self.alarms.remove(&(deadline, core));
        }
        for &channel in &wait.channels {
            self.channels.remove(&(channel, core));
        }
    }

    /// Lets a signal go before a thread's call.
    pub fn interrupt(&mut self, core: CoreId) {
        self.disarm(core);
        if let Some(sleeper) = self.by_core.get_mut(&core) {
            sleeper.is_interrupted = true;
        }
    }

    pub fn remove(&mut self, core: CoreId) -> Option<Wait> {
        self.disarm(core);
        self.by_core.remove(&core).map(|sleeper| sleeper.wait)
    }

    pub fn cores(&self) -> Vec<CoreId> {
        self.by_core.keys().copied().collect()
    }

    pub fn on_channel(&self, channel: Channel) -> Vec<CoreId> {
        self.channels.range((channel, CoreId(0))..=(channel, CoreId(u32::MAX))).map(|&(_, core)| core).collect()
    }

    /// Gives the soonest deadline, and whose it is.
    #[inline]
    pub fn next_alarm(&self) -> Option<(u64, CoreId)> {
        self.alarms.first().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupted_call_keeps_its_deadline_but_is_not_woken_by_it() {
        let mut sleepers = Sleepers::default();
        for (core, deadline) in [(0, 50), (1, 70)] {
            sleepers.add(CoreId(core), Wait::on([Channel::File(3)]).until(Some(deadline)));
        }
        sleepers.interrupt(CoreId(0));
        assert_eq!(sleepers.next_alarm(), Some((70, CoreId(1))));
        assert_eq!(sleepers.on_channel(Channel::File(3)), [CoreId(1)]);
        assert_eq!(sleepers.wait_of(CoreId(0)).unwrap().deadline, Some(50));
        assert_eq!([0, 1].map(|core| sleepers.is_in_call(CoreId(core))), [false, true]);
    }
}
