//! Vector clocks, and how barriers, flags, fences and threads pass them on.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use kscript_machine::observe::View;
use kscript_machine::{Access, CoreId};
use rustc_hash::FxHashMap;

use super::Races;
use super::histories::{Record, published};
use crate::Side;
use crate::calls::{SP, TEMPORARIES};
use crate::shadow::{PAGE, Shadow};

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

    pub fn meet(&mut self, other: &Self) {
        self.0.truncate(other.0.len());
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours = (*ours).min(*theirs));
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
    /// When its release fence was, by its own count of instructions, until the store that goes with it.
    pub fenced: Option<u64>,
    /// The address off its stack that it has read last since that fence, and since its last store there.
    pub reread: u64,
    /// The records that its instructions have used in this epoch.
    pub records: FxHashMap<Side, Rc<Record>>,
    /// When its last released store was, and its instruction, which a loop may repeat.
    pub flagged: (u64, u64),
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
        let Agent { clock: Clock(epochs), stamp, records, .. } = &mut self.agents[core.index()];
        records.clear();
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

    pub fn fence(&mut self, word: u32, now: u64) {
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
        (agent.fenced, agent.reread) = ((releases && agent.flagged.0 + 1 != now).then_some(now), 0);
        if releases {
            self.agent().released = Some(self.release().into());
        }
    }

    /// Of a scalar access: whether it is the store that a release fence was for, which [`Self::end_atomic`] must then
    /// follow, and whether it updates what the core has just read.
    #[inline]
    pub fn weigh(&mut self, view: &View, access: Access) -> (bool, bool) {
        if !self.is_shared {
            return (false, false);
        }
        let (agent, address) = (self.agent(), view.address());
        let is_temporary = address.wrapping_sub(view.xlen().unsigned(view.x(SP))) < TEMPORARIES;
        if access == Access::Read {
            agent.reread = if is_temporary { agent.reread } else { address };
            return (false, false);
        }
        let fenced = agent.fenced.filter(|fenced| view.retired() <= fenced + RELEASE_REACH);
        let is_update = agent.reread == address;
        // A flag on the stack cannot be told from a spill, so the fence is still there for the next store.
        let is_released = match is_temporary {
            true => fenced.is_some_and(|fenced| view.retired() == fenced + 1),
            false => !is_update && (fenced.is_some() || agent.flagged.1 == view.op.pc && view.op.pc != 0),
        };
        if !is_temporary {
            (agent.fenced, agent.reread) = (None, 0);
            agent.flagged = if is_released { (view.retired(), view.op.pc) } else { agent.flagged };
        }
        if is_released && fenced.is_some() {
            // The store itself is among what it releases, so that its reader may free the flag.
            self.atomic = Some((Some(Rc::new(self.agent().clock.clone())), true));
        }
        (is_released, is_update)
    }

    /// Does what an atomic's `aq` and `rl` bits say. Follow it with its access, and then with [`Self::end_atomic`].
    pub fn atomic(&mut self, shadow: &mut Shadow, bytes: Range<u64>, ordering: u32, writes: bool, now: u64) {
        let Some(page) = shadow.page(bytes.start).filter(|_| self.is_shared) else { return };
        let numbers = page
            .histories
            .iter()
            .flat_map(|numbers| numbers.iter().skip(bytes.start as usize % PAGE).take(bytes.clone().count()));
        let found = numbers.filter_map(|&number| published(self.histories.get(number)).cloned()).reduce(joined);
        let agent = &mut self.agents[self.core.index()];
        let is_fenced = agent.fenced.is_some_and(|fenced| now <= fenced + RELEASE_REACH);
        let (acquires, releases) = (ordering & 2 != 0, writes && (ordering & 1 != 0 || is_fenced));
        agent.fenced = agent.fenced.filter(|_| !writes);
        found.iter().for_each(|found| if acquires { &mut agent.clock } else { &mut agent.seen }.join(found));
        // A read-modify-write keeps what the earlier writes passed on.
        let own = if releases { Some(Rc::new(agent.clock.clone())) } else { agent.released.clone() };
        self.atomic = writes.then(|| (found.into_iter().chain(own).reduce(joined), releases));
    }

    pub fn end_atomic(&mut self) {
        if let Some((_, true)) = self.atomic.take() {
            self.tick(self.core);
        }
    }
}

pub(super) fn joined(first: Rc<Clock>, mut second: Rc<Clock>) -> Rc<Clock> {
    if Rc::ptr_eq(&first, &second) || first.covers(&second) {
        return first;
    }
    Rc::make_mut(&mut second).join(&first);
    second
}
