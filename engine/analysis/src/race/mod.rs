//! Races, judged by what orders two accesses and not by when they ran.
//!
//! A transfer starts after all that its core has done, and ends when that core has waited for it. Since a relaxed
//! atomic is a plain load or store, every store passes on its core's last release fence, and every load notes that
//! for its core's next acquire fence.

mod clocks;
mod histories;

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use kscript_machine::{Access, CoreId};

use crate::shadow::{PAGE, Page, Shadow, mark, pieces};
use crate::{Checker, Kind, Problem, Side, Style};
use clocks::{Agent, Clock, Meetings, joined};
use histories::{Entry, Histories, IN_FLIGHT, Record, published};

const RECENT: usize = 512;
const KNOWN_STEPS: usize = 4096;

type Stamped = (u64, Rc<Record>);

pub(crate) struct Races {
    is_wanted: bool,
    /// Whether the launch has had more than one core.
    pub is_shared: bool,
    /// Whether the present core's accesses can race at all.
    pub is_busy: bool,
    pub has_forgotten: bool,
    core: CoreId,
    agents: Vec<Agent>,
    meetings: Meetings,
    histories: Histories,
    /// For each core, the records of its transfers in flight, the newest last.
    in_flight: Vec<Vec<Rc<Record>>>,
    /// The record that an instruction last used, with its core's stamp then.
    recent: Box<[Option<Stamped>; RECENT]>,
    /// The history that a record makes of another, where that was no race.
    steps: Box<[(u64, u32, u32); KNOWN_STEPS]>,
    /// Set during an atomic write: what it passes on, and whether that ends its core's epoch.
    atomic: Option<(Option<Rc<Clock>>, bool)>,
    stamps: u64,
    serials: u64,
    /// Spares an allocation for each new history.
    building: Vec<Entry>,
}

enum Verdict {
    Fine,
    /// A race, unless the source says that the plain access is an atomic one.
    Doubtful,
    Race,
}

/// Of two accesses that nothing orders, of which one is a write.
fn verdict(first: &Side, second: &Side) -> Verdict {
    let (a, b) = (first.style, second.style);
    match (a, b) {
        (Style::Transfer { .. }, _) | (_, Style::Transfer { .. }) => Verdict::Race,
        (Style::Hidden, _) | (_, Style::Hidden) | (Style::Atomic, Style::Atomic) => Verdict::Fine,
        // An atomic of a byte takes in its neighbours.
        (Style::Atomic, _) if second.is_narrow && !first.is_narrow => Verdict::Fine,
        (_, Style::Atomic) if first.is_narrow && !second.is_narrow => Verdict::Fine,
        (Style::Word | Style::Flag | Style::Atomic, Style::Word | Style::Flag | Style::Atomic)
            if (a, b) != (Style::Word, Style::Word) =>
        {
            Verdict::Doubtful
        }
        _ => Verdict::Race,
    }
}

impl Races {
    pub fn new(is_wanted: bool) -> Self {
        Self {
            is_wanted,
            is_shared: false,
            is_busy: false,
            has_forgotten: false,
            core: CoreId(0),
            agents: Vec::new(),
            meetings: Meetings::default(),
            histories: Histories::new(),
            in_flight: Vec::new(),
            recent: Box::new([const { None }; RECENT]),
            steps: Box::new([(0, 0, 0); KNOWN_STEPS]),
            atomic: None,
            stamps: 0,
            serials: 0,
            building: Vec::new(),
        }
    }

    pub fn select(&mut self, core: CoreId) {
        self.core = core;
        self.agents.resize_with(self.agents.len().max(core.index() + 1), Agent::default);
        self.in_flight.resize(self.in_flight.len().max(core.index() + 1), Vec::new());
        self.is_busy = self.is_shared || !self.in_flight[core.index()].is_empty();
    }

    /// All that came before a launch is ordered before it.
    pub fn launch(&mut self, shadow: &mut Shadow, cores: Range<u32>) {
        shadow.all_pages().for_each(|page| page.histories = None);
        (self.histories, self.in_flight) = (Histories::new(), Vec::new());
        self.steps.fill((0, 0, 0));
        self.start(cores);
    }

    /// A core's accesses to memory that no other can reach matter only while it has a transfer in flight.
    #[inline(always)]
    pub fn wants(&self, page: &Page) -> bool {
        self.is_busy && (!page.is_local || !self.in_flight[self.core.index()].is_empty())
    }

    fn new_record(&mut self, side: Side, epoch: u32, publishes: Option<Rc<Clock>>) -> Rc<Record> {
        self.serials += 1;
        self.histories
            .note_record(publishes.as_ref().filter(|_| self.atomic.is_some()).map_or(0, |clock| clock.bytes()));
        Rc::new(Record { side, epoch: Cell::new(epoch), publishes, serial: self.serials })
    }

    pub fn begin_transfer(&mut self, reading: Side, writing: Side) {
        if self.is_wanted {
            let records = [reading, writing].map(|side| self.new_record(side, IN_FLIGHT, None));
            self.in_flight[self.core.index()].extend(records);
            self.is_busy = true;
        }
    }

    pub fn awaited(&mut self, tag: u8) {
        let epoch = self.agents[self.core.index()].clock.of(self.core);
        let landed =
            self.in_flight[self.core.index()].extract_if(.., |record| record.side.style == Style::Transfer { tag });
        landed.for_each(|record| record.epoch.set(epoch));
        self.select(self.core);
    }

    /// A store that the system makes for a core, after all that the core has done.
    pub fn publish(&mut self, shadow: &mut Shadow, bytes: Range<u64>) {
        let (core, style) = (self.core, Style::Hidden);
        let side = Side { core, pc: 0, access: Access::Write, style, is_narrow: false, is_update: false, time: None };
        // With musl, every thread's end clears one word.
        let numbers = shadow.page(bytes.start).and_then(|page| page.histories.as_ref());
        let earlier =
            published(self.histories.get(numbers.map_or(0, |numbers| numbers[bytes.start as usize % PAGE]))).cloned();
        let clock = earlier.into_iter().fold(Rc::new(self.release()), joined);
        let record = self.new_record(side, clock.of(core), Some(clock));
        let number = self.histories.number(&[Entry(record)]);
        for (address, within) in pieces(bytes) {
            let Some(page) = shadow.page(address) else { return };
            page.marks[within.clone()].iter_mut().for_each(|marks| *marks &= !mark::SUSPECT);
            page.histories.get_or_insert_with(|| Box::new([0; PAGE]))[within].fill(number);
        }
    }

    #[inline(always)]
    fn record(&mut self, side: Side) -> Rc<Record> {
        if matches!(side.style, Style::Transfer { .. }) {
            let records = &self.in_flight[self.core.index()];
            return records[records.len() - 2 + usize::from(side.access == Access::Write)].clone();
        }
        let (agent, slot) = (&self.agents[self.core.index()], (side.pc >> 1) as usize % RECENT);
        let publishes = match &self.atomic {
            Some((passed, _)) => passed.as_ref(),
            None => agent.released.as_ref().filter(|_| side.access == Access::Write),
        };
        let is_same = |record: &Record| {
            record.side == side && record.publishes.as_ref().map(Rc::as_ptr) == publishes.map(Rc::as_ptr)
        };
        if let Some((_, record)) =
            self.recent[slot].as_ref().filter(|(stamp, record)| *stamp == agent.stamp && is_same(record))
        {
            return record.clone();
        }
        let (stamp, epoch, known) = (
            agent.stamp,
            agent.clock.of(self.core),
            agent.records.get(&side).filter(|record| is_same(record)).cloned(),
        );
        let publishes = publishes.cloned();
        let record = known.unwrap_or_else(|| self.new_record(side, epoch, publishes));
        self.agent().records.insert(side, record.clone());
        self.recent[slot] = Some((stamp, record.clone()));
        record
    }

    /// The history after an access, with the accesses that it races with. Where only transfers matter, it is not kept.
    #[inline(never)]
    fn step(
        &mut self,
        number: u32,
        record: &Rc<Record>,
        is_kept: bool,
        is_muffled: bool,
        rivals: &mut Vec<Rc<Record>>,
    ) -> (u32, bool) {
        let (side, agent, history) = (record.side, &mut self.agents[self.core.index()], self.histories.get(number));
        let (writes, mut has_raced) = (side.access == Access::Write, false);
        if !writes
            && !is_muffled
            && let Some(clock) = published(history)
        {
            if side.style == Style::Hidden { &mut agent.clock } else { &mut agent.seen }.join(clock);
        }
        let mut new = std::mem::take(&mut self.building);
        for entry @ Entry(old) in history {
            let is_same_transfer = side.time.is_some()
                && (old.side.core, old.side.time, old.side.style) == (side.core, side.time, side.style);
            let is_ordered = old.epoch.get() <= agent.clock.of(old.side.core) || is_same_transfer;
            let old_writes = old.side.access == Access::Write;
            let stays = match verdict(&old.side, &side) {
                _ if is_ordered => old_writes && !writes,
                _ if !writes && !old_writes => true,
                // A library's write is kept only for what it passes on.
                Verdict::Fine if writes && old.side.style == Style::Hidden => false,
                Verdict::Fine => true,
                Verdict::Doubtful => {
                    rivals.push(old.clone());
                    true
                }
                Verdict::Race => {
                    rivals.push(old.clone());
                    has_raced = true;
                    !writes || old.epoch.get() == IN_FLIGHT
                }
            };
            new.extend(stays.then(|| entry.clone()));
        }
        new.insert(if writes { 0 } else { new.len() }, Entry(record.clone()));
        let skipped = usize::from(new[0].0.side.access == Access::Write);
        new[skipped..].sort_unstable_by_key(|Entry(record)| record.serial);
        let number = if is_kept { self.histories.number(&new) } else { number };
        new.clear();
        self.building = new;
        (number, has_raced)
    }

    /// Without room, every core is taken to have met, which can hide a race but not invent one.
    #[cold]
    fn collect(&mut self, shadow: &mut Shadow) {
        self.steps.fill((0, 0, 0));
        // What every core already comes after can race with nothing more.
        let mut clocks = self.agents.iter().filter(|agent| agent.stamp != 0).map(|agent| &agent.clock);
        let mut known = clocks.next().cloned().unwrap_or_default();
        clocks.for_each(|clock| known.meet(clock));
        let matters = |record: &Record| {
            record.epoch.get() > known.of(record.side.core)
                || record.publishes.as_ref().is_some_and(|clock| !known.covers(clock))
        };
        if self.histories.collect(shadow, matters) {
            return;
        }
        self.histories.collect(shadow, |record| record.epoch.get() == IN_FLIGHT);
        let mut all = Clock::default();
        self.agents.iter().for_each(|agent| all.join(&agent.clock));
        for core in (0..self.agents.len() as u32).map(CoreId) {
            if self.agents[core.index()].stamp != 0 {
                self.agents[core.index()].clock.join(&all);
                self.tick(core);
            }
        }
        self.has_forgotten = true;
    }
}

impl Checker {
    /// Adds an access within one page to its bytes' histories. `true` if it raced.
    #[inline]
    pub(crate) fn check_order(&mut self, side: Side, address: u64, within: Range<usize>) -> bool {
        let (races, is_muffled) = (&mut self.races, self.thread.calls.top().is_muffled);
        if races.histories.needs_collection() {
            races.collect(&mut self.shadow);
        }
        let Some(page) = self.shadow.page(address) else { return false };
        // A library's reads race with no core, and nor do the writes under a lock that orders nothing.
        let is_idle = side.style == Style::Hidden && (is_muffled || side.access == Access::Read);
        let is_kept = matches!(side.style, Style::Transfer { .. }) || races.is_shared && !page.is_local && !is_idle;
        if !is_kept && page.histories.is_none() {
            return false;
        }
        let record = races.record(side);
        let key = record.serial << 2 | u64::from(is_muffled) << 1 | u64::from(is_kept);
        let (mut rivals, mut found, mut has_raced, mut at) = (Vec::new(), Vec::new(), false, address);
        for run in page.histories.get_or_insert_with(|| Box::new([0; PAGE]))[within].chunk_by_mut(|a, b| a == b) {
            let slot = (key as usize).wrapping_mul(31).wrapping_add(run[0] as usize) % KNOWN_STEPS;
            let new = match races.steps[slot] {
                (known, old, new) if (known, old) == (key, run[0]) => new,
                _ => {
                    let (new, is_race) = races.step(run[0], &record, is_kept, is_muffled, &mut rivals);
                    has_raced |= is_race;
                    if !is_race {
                        races.steps[slot] = (key, run[0], new);
                    }
                    found.extend(rivals.drain(..).map(|rival| (at, rival)));
                    new
                }
            };
            run.fill(new);
            at += run.len() as u64;
        }
        for (address, rival) in found {
            let (other, has_landed) = (rival.side, rival.epoch.get() != IN_FLIGHT);
            let by_transfer = [side, other].iter().any(|side| matches!(side.style, Style::Transfer { .. }));
            let kind = if by_transfer { Kind::DmaRace } else { Kind::Race };
            self.report(
                kind,
                other.pc,
                Problem::Race { address, this: side, other, has_landed },
                self.heap.around(address),
            );
        }
        has_raced
    }
}
