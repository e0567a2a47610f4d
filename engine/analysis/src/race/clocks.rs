//! Vector clocks, and how barriers, flags, fences and threads pass them on.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use kscript_machine::observe::View;
use kscript_machine::{Access, CoreId, Time};
use rustc_hash::FxHashMap;

use super::Races;
use crate::calls::SP;

/// Signals beyond this many that nobody has taken share one clock.
const MAX_SIGNALS: usize = 1024;
/// How many instructions may lie between a fence and the store that it releases, at -O0.
const RELEASE_REACH: u64 = 32;

/// For each core, the latest of its epochs that is known to be over. A core's own entry is its present epoch.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Clock(Vec<u32>);

impl Clock {
    #[inline]
    pub fn of(&self, core: CoreId) -> u32 {
        self.0.get(core.index()).copied().unwrap_or(0)
    }

    pub fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours = (*ours).max(*theirs));
    }

    pub fn covers(&self, other: &Self) -> bool {
        other.0.iter().enumerate().all(|(core, &epoch)| epoch <= self.0.get(core).copied().unwrap_or(0))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// One core's part in the order.
#[derive(Default)]
pub(super) struct Agent {
    pub clock: Clock,
    /// What its next acquire fence will learn.
    pub seen: Clock,
    /// Its clock at its last release fence, which each later store passes on.
    pub released: Option<Rc<Clock>>,
    /// Changes with its epoch, and is never the same for two cores.
    pub stamp: u64,
    /// When its release fence was, until the store that goes with it.
    pub fenced: Option<Time>,
    /// What it has read since that fence.
    pub reread: u64,
    /// When its last released store was, and its instruction, which a loop may repeat.
    pub flagged: (Time, u64),
}

#[derive(Default)]
struct Flag {
    /// The nth wait takes the nth signal. Each clock comes with the number of signals that it stands for.
    signals: VecDeque<(Clock, u64)>,
    waiting: VecDeque<CoreId>,
}

#[derive(Default)]
pub(super) struct Meetings {
    barrier: (Clock, Vec<CoreId>),
    flags: FxHashMap<u8, Flag>,
}

impl Races {
    #[inline(always)]
    pub(super) fn agent(&mut self) -> &mut Agent {
        &mut self.agents[self.core.index()]
    }

    /// Gives the core's clock, and starts its next epoch.
    pub(super) fn release(&mut self) -> Clock {
        let clock = self.agent().clock.clone();
        self.tick(self.core);
        clock
    }

    pub(super) fn tick(&mut self, core: CoreId) {
        self.agents.resize_with(self.agents.len().max(core.index() + 1), Agent::default);
        self.stamps += 1;
        let Agent { clock: Clock(epochs), stamp, .. } = &mut self.agents[core.index()];
        epochs.resize(epochs.len().max(core.index() + 1), 0);
        (epochs[core.index()], *stamp) = ((epochs[core.index()] + 1).min(u32::MAX - 1), self.stamps);
    }

    pub(super) fn start(&mut self, cores: Range<u32>) {
        (self.agents, self.meetings) = (Vec::new(), Meetings::default());
        self.is_shared = self.is_wanted && cores.len() > 1;
        cores.for_each(|core| self.tick(CoreId(core)));
    }

    pub fn barrier(&mut self, cores: usize) {
        let clock = self.release();
        let (all, arrived) = &mut self.meetings.barrier;
        all.join(&clock);
        arrived.push(self.core);
        if arrived.len() >= cores {
            let (all, arrived) = std::mem::take(&mut self.meetings.barrier);
            arrived.iter().for_each(|core| self.agents[core.index()].clock.join(&all));
        }
    }

    pub fn signal(&mut self, flag: u8) {
        let clock = self.release();
        let Flag { signals, waiting } = self.meetings.flags.entry(flag).or_default();
        let is_full = signals.len() >= MAX_SIGNALS;
        match (waiting.pop_front(), signals.back_mut()) {
            (Some(core), _) => self.agents[core.index()].clock.join(&clock),
            (_, Some((last, count))) if is_full => {
                last.join(&clock);
                *count += 1;
            }
            _ => signals.push_back((clock, 1)),
        }
    }

    pub fn wait(&mut self, flag: u8) {
        let Flag { signals, waiting } = self.meetings.flags.entry(flag).or_default();
        let Some((clock, count)) = signals.front_mut() else { return waiting.push_back(self.core) };
        self.agents[self.core.index()].clock.join(clock);
        *count -= 1;
        signals.pop_front_if(|(_, count)| *count == 0);
    }

    pub fn spawn(&mut self, child: CoreId) {
        let clock = self.release();
        self.tick(child);
        self.agents[child.index()].clock.join(&clock);
        self.is_shared = self.is_wanted;
        self.select(self.core);
    }

    /// Its clocks are of no more use, and a program may start many threads.
    pub fn end(&mut self) {
        *self.agent() = Agent::default();
    }

    pub fn fence(&mut self, word: u32, now: Time) {
        const READS: u32 = 2;
        const WRITES: u32 = 1;
        let (before, after) = (word >> 24, word >> 20);
        // `fence.i` orders no data.
        if !self.is_shared || word >> 12 & 7 != 0 {
            return;
        }
        let agent = self.agent();
        if before & READS != 0 {
            agent.clock.join(&agent.seen);
        }
        // The fence that follows a sequentially consistent store goes with that one.
        let releases = before & after & WRITES != 0;
        (agent.fenced, agent.reread) = ((releases && agent.flagged.0.after(1) != now).then_some(now), 0);
        if releases {
            self.agent().released = Some(self.release().into());
        }
    }

    /// Whether this is the store that a release fence was for, as against a temporary's or an increment's.
    #[inline]
    pub fn is_released(&mut self, view: &View, access: Access) -> bool {
        if !self.is_shared {
            return false;
        }
        let (agent, address) = (self.agent(), view.address());
        let Some(fenced) = agent.fenced else {
            return access == Access::Write && agent.flagged.1 == view.op.pc && view.op.pc != 0;
        };
        let is_temporary =
            address.wrapping_sub(view.xlen().unsigned(view.x(SP))) < 4096 && view.time != fenced.after(1);
        if view.time > fenced.after(RELEASE_REACH) || access == Access::Write && agent.reread == address {
            agent.fenced = None;
        } else if access == Access::Read && !is_temporary {
            agent.reread = address;
        } else if !is_temporary {
            (agent.fenced, agent.flagged) = (None, (view.time, view.op.pc));
            return true;
        }
        false
    }
}
