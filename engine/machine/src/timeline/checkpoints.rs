//! Snapshots to replay from. Which of them exist changes how long a seek takes, and never its result.

use std::time::{Duration, Instant};

use super::Position;
use crate::hart::Core;
use crate::memory::{PAGE_SIZE, Space};
use crate::state::State;
use crate::{Machine, Time};

/// With the spacing below, the oldest lie under a fifteenth of the run apart.
const MAX_KEPT: usize = 128;
/// The spacing grows with age, from what it is at some share of the run back: all of it for this many checkpoints, and
/// a 64th for the most. So where few fit in the memory, they lie evenly.
const EVEN_UP_TO: f64 = 32.0;
/// The clock is looked at about this often, after a number of instructions in this range.
const LOOK_EVERY: Duration = Duration::from_millis(1);
const BETWEEN_LOOKS: [u64; 2] = [1 << 15, 1 << 20];
/// A checkpoint waits this long, and longer for each KiB of the cores' state, which is ten to twenty times what those cost.
const WAIT: Duration = Duration::from_millis(6);
const WAIT_FOR_KIB: Duration = Duration::from_micros(10);
/// It also waits a multiple of the time that the last one's pages have taken to copy, and will take to give back. The
/// larger multiple holds for as long as a replay of that length goes unnoticed.
const WAIT_FOR_COPIES: [u32; 2] = [20, 48];
const UNNOTICED: Duration = Duration::from_millis(32);
const GIVING_BACK_A_PAGE: Duration = Duration::from_nanos(700);
/// A new page has cost no copy yet, but may after the next checkpoint, so it counts as one of about 2.5 µs. The limit
/// keeps checkpoints coming in a program that writes each page only once.
const WAIT_FOR_NEW_PAGE: Duration = Duration::from_micros(40);
const MOST_NEW_PAGES: u64 = 1500;
/// A seek leaves checkpoints this far before its target, and at each eighth power further, for the next seek backwards.
const NEAREST: u64 = 256;
const MAX_NEARBY: usize = 12;

/// The whole device at one moment. It shares its pages with the machine until either changes them.
#[derive(Clone)]
pub struct Snapshot {
    state: State,
    space: Space,
    output: [usize; 3],
    entries: usize,
}

/// Two snapshots are equal if the guest could not tell them apart.
impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state && self.space == other.space
    }
}

impl Snapshot {
    fn position(&self) -> Position {
        Position { time: self.state.time, entries: self.entries }
    }
}

fn state_bytes(state: &State) -> u64 {
    (state.cores.len() * (size_of::<Core>() + state.cores[0].v.registers().len())) as u64
}

/// Snapshots in order, each with the bytes that it does not share with the next or, for the last, with the machine.
#[derive(Default)]
struct Chain {
    links: Vec<(Snapshot, u64)>,
    /// How many pages the machine had copied when the last was weighed.
    copied: u64,
}

impl Chain {
    fn count_to(&self, position: Position) -> usize {
        self.links.partition_point(|(snapshot, _)| snapshot.position() <= position)
    }

    fn latest(&self, position: Position) -> Option<&Snapshot> {
        self.links[..self.count_to(position)].last().map(|(snapshot, _)| snapshot)
    }

    /// Weighs the one before `next`.
    fn weigh_before(&mut self, next: usize, live: &Space) {
        let Some(index) = next.checked_sub(1) else { return };
        let (snapshot, after) = (&self.links[index].0, self.links.get(next).map(|(after, _)| &after.space));
        self.copied = if after.is_none() { live.copied() } else { self.copied };
        self.links[index].1 = state_bytes(&snapshot.state) + snapshot.space.bytes_not_in(after.unwrap_or(live));
    }

    fn push(&mut self, snapshot: Snapshot, live: &Space) {
        self.links.push((snapshot, 0));
        self.weigh_before(self.links.len() - 1, live);
        self.weigh_before(self.links.len(), live);
    }

    fn drop_after(&mut self, position: Position, live: &Space) {
        self.links.truncate(self.count_to(position));
        self.weigh_before(self.links.len(), live);
    }

    fn thin(&mut self, count: usize, bytes: u64, live: &Space, choose: impl Fn(&Self) -> usize) {
        let weight = |chain: &Self| {
            let since = live.copied().saturating_sub(chain.copied) * PAGE_SIZE as u64;
            chain.links.iter().map(|(_, bytes)| bytes).sum::<u64>() + since
        };
        while !self.links.is_empty() && (self.links.len() > count || weight(self) > bytes) {
            let index = choose(self);
            self.links.remove(index);
            self.weigh_before(index, live);
        }
    }

    /// The one that leaves the smallest gap for its age. The newest goes last, for it serves the steps back.
    fn least_missed(&self, now: Time) -> usize {
        let time = |index: usize| self.links.get(index).map_or(now, |(snapshot, _)| snapshot.state.time).0;
        let youngest = now.0 as f64 * (EVEN_UP_TO / self.links.len() as f64).powi(3) + 1.0;
        let loss = |index: usize| {
            let gap = time(index + 1) - index.checked_sub(1).map_or(0, time);
            gap as f64 / ((now.0 - time(index)) as f64 + youngest)
        };
        (0..self.links.len() - 1).min_by(|&a, &b| loss(a).total_cmp(&loss(b))).unwrap_or(0)
    }
}

/// The clock and the machine's counts when a checkpoint was taken.
#[derive(Clone, Copy)]
struct Taken {
    when: Instant,
    copied: u64,
    copying: Duration,
    resident: u64,
}

impl Taken {
    fn now(live: &Space) -> Self {
        Self { when: Instant::now(), copied: live.copied(), copying: live.copying(), resident: live.resident() }
    }

    fn next_due(self, live: &Space, state: &State) -> Instant {
        let copied = live.copied().saturating_sub(self.copied) as u32;
        let copies = live.copying().saturating_sub(self.copying) + GIVING_BACK_A_PAGE * copied;
        let new_pages = live.resident().saturating_sub(self.resident).min(MOST_NEW_PAGES) as u32;
        let [least, most] = WAIT_FOR_COPIES.map(|multiple| copies * multiple);
        let for_memory = UNNOTICED.clamp(least, most).max(WAIT_FOR_NEW_PAGE * new_pages);
        self.when + WAIT + for_memory + WAIT_FOR_KIB * (state_bytes(state) >> 10) as u32
    }
}

#[derive(Default)]
pub(crate) struct Checkpoints {
    /// The machine as it was made. It is always kept.
    pub first: Option<Snapshot>,
    /// Taken at the frontier. They have three quarters of the memory.
    regular: Chain,
    /// Taken by the latest seeks.
    nearby: Chain,
    /// The last regular one. `None` if one is due.
    taken: Option<Taken>,
    last_look: Option<(Instant, Time)>,
    pub next_look: Time,
}

impl Checkpoints {
    /// One is due before the next instruction.
    pub fn hasten(&mut self) {
        (self.taken, self.next_look) = (None, Time(0));
    }

    pub fn drop_after(&mut self, position: Position, live: &Space) {
        self.regular.drop_after(position, live);
        self.nearby = Chain::default();
        self.hasten();
    }

    fn latest(&self, position: Position) -> Option<&Snapshot> {
        let all = [self.first.as_ref(), self.regular.latest(position), self.nearby.latest(position)];
        all.into_iter().flatten().max_by_key(|snapshot| snapshot.position())
    }
}

impl Machine {
    pub fn snapshot(&mut self) -> Snapshot {
        let (space, output) = (self.memory.snapshot(), self.output.mark());
        Snapshot { state: self.state.clone(), space, output, entries: self.history.cursor }
    }

    pub(super) fn restore(&mut self, snapshot: &Snapshot) {
        self.history.frontier.get_or_insert(self.state.time);
        let keeps_code = self.memory.restore(snapshot.space.clone()) && self.state.hooks == snapshot.state.hooks;
        self.state.clone_from(&snapshot.state);
        self.fit_to_cores();
        if !keeps_code {
            self.reset_decoded_code();
        }
        self.output.go_to(snapshot.output);
        self.history.cursor = snapshot.entries;
        self.notice_frontier();
    }

    /// At the frontier, between turns.
    #[cold]
    pub(crate) fn consider_checkpoint(&mut self) {
        let (checkpoints, live) = (&mut self.history.checkpoints, self.memory.space());
        let (clock, now) = (Instant::now(), self.state.time);
        let is_due = self.config.checkpoint_interval.is_some()
            || checkpoints.taken.is_none_or(|taken| clock > taken.next_due(live, &self.state));
        let pace = checkpoints.last_look.replace((clock, now)).map_or(0.0, |(when, then)| {
            now.0.saturating_sub(then.0) as f64 * LOOK_EVERY.div_duration_f64(clock - when)
        });
        checkpoints.next_look = now
            .after(self.config.checkpoint_interval.unwrap_or((pace as u64).clamp(BETWEEN_LOOKS[0], BETWEEN_LOOKS[1])));
        self.tend_regular(is_due);
    }

    fn tend_regular(&mut self, adds_one: bool) {
        let is_new =
            self.history.checkpoints.regular.latest(self.position()).map(Snapshot::position) != Some(self.position());
        let snapshot = (adds_one && is_new && self.config.history_memory > 0).then(|| self.snapshot());
        let (Checkpoints { regular, nearby, taken, .. }, live) = (&mut self.history.checkpoints, self.memory.space());
        if let Some(snapshot) = snapshot {
            regular.push(snapshot, live);
            *taken = Some(Taken::now(live));
        }
        regular.thin(MAX_KEPT, self.config.history_memory / 4 * 3, live, |chain| chain.least_missed(self.state.time));
        nearby.thin(MAX_NEARBY, self.config.history_memory / 4, live, |_| 0);
    }

    /// Goes to the latest checkpoint up to a position, unless the machine is nearer already.
    pub(super) fn rewind(&mut self, to: Position) {
        if !self.is_in_past() {
            self.tend_regular(true);
        }
        let mut checkpoints = std::mem::take(&mut self.history.checkpoints);
        if let Some(snapshot) = checkpoints.latest(to).filter(|kept| !(kept.position()..=to).contains(&self.position()))
        {
            self.restore(snapshot);
        }
        checkpoints.nearby.drop_after(self.position(), self.memory.space());
        self.history.checkpoints = checkpoints;
        self.events.clear();
    }

    /// The times on the way to this one that are worth a checkpoint.
    pub(super) fn stages(&self, to: Time) -> Vec<Time> {
        let (nearest, half) = (NEAREST + state_bytes(&self.state) / 16, (to.0 - self.time().0) / 2);
        let distances = std::iter::successors(Some(nearest), |distance| distance.checked_mul(8));
        let mut stages: Vec<_> = distances.take_while(|&distance| distance < half).map(|by| Time(to.0 - by)).collect();
        stages.reverse();
        stages
    }

    pub(super) fn keep_nearby(&mut self) {
        let snapshot = self.snapshot();
        let (nearby, live) = (&mut self.history.checkpoints.nearby, self.memory.space());
        nearby.push(snapshot, live);
        nearby.thin(MAX_NEARBY, self.config.history_memory / 4, live, |_| 0);
    }

    /// The start of a stretch of the past that ends at `to` and is quick to reach. It has at most `length` instructions.
    pub fn stretch_before(&self, to: Time, length: u64) -> Position {
        let reach = self.history.checkpoints.latest(self.before_inputs(Time(to.0.saturating_sub(1))));
        // A checkpoint may lie among the inputs at its time, and a stretch starts before them.
        let start = reach.map_or(0, |snapshot| snapshot.state.time.0 + 1).min(to.0.saturating_sub(1));
        self.before_inputs(Time(start.max(to.0.saturating_sub(length))))
    }
}
