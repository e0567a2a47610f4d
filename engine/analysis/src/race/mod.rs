//! Races, judged by what orders two accesses and not by when they ran.
//!
//! A transfer starts after all that its core has done, and ends when that core has waited for it. Since a relaxed
//! atomic is a plain load or store, every store passes on its core's last release fence, and every load notes that
//! for its core's next acquire fence.

mod agent;
mod clock;
mod hand_over;
mod histories;
mod in_order;
mod order;
mod side;

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use kscript_machine::{Access, CoreId, Time};

use crate::shadow::{PAGE, Page, Shadow, mark, pieces};
use agent::Agent;
pub(crate) use agent::Fence;
use clock::{Clock, joined};
pub use hand_over::HandOver;
use hand_over::Reading;
use histories::{Entry, Histories, IN_FLIGHT, Record, published};
use in_order::ReleasingStores;
use order::Order;
pub use side::{Side, Style};
use side::{Verdict, verdict};

const RECENT: usize = 512;
const KNOWN_STEPS: usize = 4096;

/// The `aq` and `rl` bits of an atomic.
#[derive(Clone, Copy)]
pub(crate) struct Ordering {
    pub acquires: bool,
    pub releases: bool,
}

/// What holds while an atomic instruction or a releasing store is checked.
struct Operation {
    /// What its write passes on.
    publishes: Option<Rc<Clock>>,
    ordering: Ordering,
    reads: bool,
}

/// An access within one page.
#[derive(Clone, Copy)]
pub(crate) struct Touch {
    pub side: Side,
    pub address: u64,
    pub time: Time,
    /// Whether it is made under a lock that orders nothing.
    pub is_muffled: bool,
}

/// An earlier access that nothing orders before the present one.
pub(crate) struct Rival {
    pub address: u64,
    pub record: Rc<Record>,
    /// Whether they race whatever the debug information says.
    pub is_certain: bool,
}

impl Rival {
    /// Whether it is over. A transfer is not until it has been waited for.
    pub fn has_landed(&self) -> bool {
        self.record.epoch.get() != IN_FLIGHT
    }
}

pub(crate) struct Races {
    is_wanted: bool,
    /// Whether the launch has had more than one core.
    pub is_shared: bool,
    /// Whether the present core's accesses can race at all.
    is_busy: bool,
    pub has_forgotten: bool,
    core: CoreId,
    pub order: Order,
    /// Set on a device where every load acquires and every store releases.
    in_order: Option<ReleasingStores>,
    histories: Histories,
    /// For each core, the records of its transfers in flight, the newest last.
    in_flight: Vec<Vec<Rc<Record>>>,
    /// The record that an instruction last used.
    recent: Box<[Option<Rc<Record>>; RECENT]>,
    /// The history that a record makes of another, where that was no race.
    steps: Box<[(u64, u32, u32); KNOWN_STEPS]>,
    operation: Option<Operation>,
    serials: u64,
    /// Spares an allocation for each new history.
    building: Vec<Entry>,
}

impl Races {
    pub fn new(is_wanted: bool, is_in_order: bool) -> Self {
        Self {
            is_wanted,
            is_shared: false,
            is_busy: false,
            has_forgotten: false,
            core: CoreId(0),
            order: Order::default(),
            in_order: is_in_order.then(ReleasingStores::default),
            histories: Histories::new(),
            in_flight: Vec::new(),
            recent: Box::new([const { None }; RECENT]),
            steps: Box::new([(0, 0, 0); KNOWN_STEPS]),
            operation: None,
            serials: 0,
            building: Vec::new(),
        }
    }

    #[inline(always)]
    fn agent(&mut self) -> &mut Agent {
        &mut self.order[self.core]
    }

    pub fn select(&mut self, core: CoreId) {
        self.core = core;
        self.order.make_room(core);
        self.in_flight.resize(self.in_flight.len().max(core.index() + 1), Vec::new());
        self.is_busy = self.is_shared || !self.in_flight[core.index()].is_empty();
    }

    /// All that came before a launch is ordered before it.
    pub fn launch(&mut self, shadow: &mut Shadow, cores: Range<u32>) {
        shadow.all_pages().for_each(|page| page.histories = None);
        self.histories = Histories::new();
        self.in_flight = Vec::new();
        self.recent.fill(None);
        self.steps.fill((0, 0, 0));
        self.in_order.iter_mut().for_each(|stores| *stores = ReleasingStores::default());
        self.is_shared = self.is_wanted && cores.len() > 1;
        self.order = Order::new(cores);
    }

    pub fn spawn(&mut self, child: CoreId) {
        self.order.spawn(self.core, child);
        self.is_shared = self.is_wanted;
        self.select(self.core);
    }

    /// A core's accesses to memory that no other can reach matter only while it has a transfer in flight.
    #[inline(always)]
    pub fn wants(&self, page: &Page) -> bool {
        self.is_busy && (!page.is_local || !self.in_flight[self.core.index()].is_empty())
    }

    pub fn fence(&mut self, fence: Fence) {
        if self.is_shared {
            self.agent().fence(fence);
        }
    }

    /// Notes a scalar access that is not to one of the core's temporaries. `true` for a store to what it has just read.
    #[inline]
    pub fn is_update(&mut self, access: Access, address: u64) -> bool {
        let is_read = access == Access::Read;
        let last_read = std::mem::replace(&mut self.agent().last_read, if is_read { address } else { 0 });
        !is_read && last_read == address
    }

    /// Call this before an aligned scalar store, and [`Self::end_operation`] after it.
    #[inline]
    pub fn begin_store(&mut self, side: &Side) {
        let Some(stores) = self.in_order.as_mut().filter(|_| self.is_shared) else { return };
        if side.style == Style::Atomic || stores.releases(side.pc) {
            let past = Rc::new(self.agent().past());
            self.agent().keep_releasing(past.clone());
            let ordering = Ordering { acquires: false, releases: true };
            self.operation = Some(Operation { publishes: Some(past), ordering, reads: false });
        }
    }

    /// Call this before an atomic instruction's access, and [`Self::end_operation`] after it.
    pub fn begin_atomic(&mut self, shadow: &mut Shadow, bytes: Range<u64>, access: Access, ordering: Ordering) {
        let Some(page) = shadow.page(bytes.start).filter(|_| self.is_shared) else { return };
        let is_in_order = self.in_order.is_some();
        let acquires = ordering.acquires || is_in_order;
        let releases = access == Access::Write && (ordering.releases || is_in_order);
        let numbers = page.histories.iter().flat_map(|numbers| &numbers[bytes.start as usize % PAGE..]);
        let histories = numbers.take(bytes.clone().count()).map(|&number| self.histories.get(number));
        let found = histories.filter_map(|history| published(history).cloned()).reduce(joined);
        let agent = self.agent();
        match &found {
            Some(passed) if acquires => agent.acquire(passed),
            Some(passed) => agent.see(passed),
            None => {}
        }
        // A read-modify-write keeps what the earlier writes passed on.
        let own = if releases { Some(Rc::new(agent.past())) } else { agent.released().cloned() };
        let publishes = if access == Access::Write { found.into_iter().chain(own).reduce(joined) } else { None };
        self.operation = Some(Operation { publishes, ordering: Ordering { acquires, releases }, reads: true });
    }

    #[inline]
    pub fn end_operation(&mut self) {
        if self.operation.take().is_some_and(|operation| operation.ordering.releases) {
            self.agent().tick();
        }
    }

    pub fn begin_transfer(&mut self, reading: Side, writing: Side) {
        if self.is_wanted {
            let records = [reading, writing].map(|side| self.new_record(side, IN_FLIGHT, None));
            self.in_flight[self.core.index()].extend(records);
            self.is_busy = true;
        }
    }

    pub fn awaited(&mut self, tag: u8) {
        let epoch = self.agent().epoch();
        let landed =
            self.in_flight[self.core.index()].extract_if(.., |record| record.side.style == Style::Transfer { tag });
        landed.for_each(|record| record.epoch.set(epoch));
        self.select(self.core);
    }

    /// A store that the system makes for a core, after all that the core has done.
    pub fn publish(&mut self, shadow: &mut Shadow, bytes: Range<u64>) {
        let (core, style) = (self.core, Style::Hidden);
        let side = Side {
            core,
            pc: 0,
            place: 0,
            access: Access::Write,
            style,
            is_narrow: false,
            is_update: false,
            time: None,
        };
        // With musl, every thread's end clears one word.
        let numbers = shadow.page(bytes.start).and_then(|page| page.histories.as_ref());
        let earlier =
            published(self.histories.get(numbers.map_or(0, |numbers| numbers[bytes.start as usize % PAGE]))).cloned();
        let clock = earlier.into_iter().fold(Rc::new(self.agent().release()), joined);
        let record = self.new_record(side, clock.of(core, Access::Write), Some(clock));
        let number = self.histories.number(&[Entry(record)]);
        for (address, within) in pieces(bytes) {
            let Some(page) = shadow.page(address) else { return };
            page.marks[within.clone()].iter_mut().for_each(|marks| *marks &= !mark::SUSPECT);
            page.histories.get_or_insert_with(|| Box::new([0; PAGE]))[within].fill(number);
        }
    }

    /// Adds an access to the histories of these bytes of its page, and those that it conflicts with to `rivals`.
    #[inline]
    pub fn check(&mut self, shadow: &mut Shadow, touch: Touch, within: Range<usize>, rivals: &mut Vec<Rival>) {
        let side = touch.side;
        if self.histories.needs_collection() {
            self.collect(shadow);
        }
        let Some(page) = shadow.page(touch.address) else { return };
        // A library's reads race with no core, and nor do the writes under a lock that orders nothing.
        let is_idle = side.style == Style::Hidden && (touch.is_muffled || side.access == Access::Read);
        let is_kept = side.style.is_transfer() || self.is_shared && !page.is_local && !is_idle;
        if !is_kept && page.histories.is_none() {
            return;
        }
        let record = self.record(side);
        let key = record.serial << 2 | u64::from(touch.is_muffled) << 1 | u64::from(is_kept);
        let mut address = touch.address;
        for run in page.histories.get_or_insert_with(|| Box::new([0; PAGE]))[within].chunk_by_mut(|a, b| a == b) {
            let slot = (key as usize).wrapping_mul(31).wrapping_add(run[0] as usize) % KNOWN_STEPS;
            let new = match self.steps[slot] {
                (known, old, new) if (known, old) == (key, run[0]) => new,
                _ => {
                    let first = rivals.len();
                    let new = self.step(run[0], &record, Touch { address, ..touch }, is_kept, rivals);
                    if !rivals[first..].iter().any(|rival| rival.is_certain) {
                        self.steps[slot] = (key, run[0], new);
                    }
                    new
                }
            };
            run.fill(new);
            address += run.len() as u64;
        }
    }

    /// The hand-overs that may have been meant to order a rival before the present access, the latest first.
    pub fn hand_overs(&self, rival: &Rival, access: Access) -> Vec<HandOver> {
        let mut all = self.order[self.core].readings.hand_overs(&rival.record, access);
        all.retain(|hand_over| hand_over.store.pc != rival.record.side.pc);
        all
    }

    fn new_record(&mut self, side: Side, epoch: u32, publishes: Option<Rc<Clock>>) -> Rc<Record> {
        self.serials += 1;
        let new_clock = publishes.as_ref().filter(|_| self.operation.is_some());
        self.histories.note_record(new_clock.map_or(0, |clock| clock.bytes()));
        Rc::new(Record { side, epoch: Cell::new(epoch), publishes, serial: self.serials })
    }

    #[inline(always)]
    fn record(&mut self, side: Side) -> Rc<Record> {
        if side.style.is_transfer() {
            let records = &self.in_flight[self.core.index()];
            return records[records.len() - 2 + usize::from(side.access == Access::Write)].clone();
        }
        let (agent, slot) = (&self.order[self.core], (side.pc >> 1) as usize % RECENT);
        let epoch = agent.epoch();
        let publishes = match &self.operation {
            Some(operation) => operation.publishes.as_ref(),
            None => agent.released().filter(|_| side.access == Access::Write),
        };
        let is_same = |record: &&Rc<Record>| {
            record.side == side
                && record.epoch.get() == epoch
                && record.publishes.as_ref().map(Rc::as_ptr) == publishes.map(Rc::as_ptr)
        };
        if let Some(record) = self.recent[slot].as_ref().filter(is_same) {
            return record.clone();
        }
        let known = agent.records.get(&side).filter(is_same).cloned();
        let publishes = publishes.cloned();
        let record = known.unwrap_or_else(|| self.new_record(side, epoch, publishes));
        self.agent().records.insert(side, record.clone());
        self.recent[slot] = Some(record.clone());
        record
    }

    /// Gives the number of the history after an access. Where only transfers matter, the history is not kept.
    #[inline(never)]
    fn step(&mut self, number: u32, record: &Rc<Record>, touch: Touch, is_kept: bool, rivals: &mut Vec<Rival>) -> u32 {
        let Touch { side, address, time, is_muffled } = touch;
        let (agent, history) = (&mut self.order[self.core], self.histories.get(number));
        let writes = side.access == Access::Write;
        // A store's own order is judged first: a plain load must not acquire the very store that it races with.
        let mut new = std::mem::take(&mut self.building);
        let mut reads_unordered_store = false;
        for entry @ Entry(old) in history.iter() {
            let old_writes = old.side.access == Access::Write;
            let is_ordered = is_ordered(agent, history, old, &side);
            let mut add_rival = |is_certain| rivals.push(Rival { address, record: old.clone(), is_certain });
            let stays = match verdict(&old.side, &side) {
                _ if is_ordered => old_writes && !writes,
                _ if !writes && !old_writes => true,
                // A library's write is kept only for what it passes on.
                Verdict::Fine => !(writes && old.side.style == Style::Hidden),
                Verdict::Doubtful => {
                    add_rival(false);
                    true
                }
                Verdict::Race => {
                    add_rival(true);
                    !writes || old.epoch.get() == IN_FLIGHT
                }
            };
            new.extend(stays.then(|| entry.clone()));
            if !is_ordered && old.side.style.is_scalar() && side.style.is_scalar() {
                reads_unordered_store |= old_writes;
                if let Some(stores) = self.in_order.as_mut().filter(|_| old_writes != writes) {
                    stores.sets_flag(if writes { side.pc } else { old.side.pc });
                }
            }
        }
        let acquires = side.style == Style::Hidden || self.in_order.is_some();
        match published(history).filter(|_| !writes && !is_muffled) {
            Some(passed) if acquires => agent.acquire(passed),
            Some(passed) => agent.see(passed),
            None => {}
        }
        if reads_unordered_store && self.operation.as_ref().map_or(!writes, |operation| operation.reads) {
            let acquires = acquires || self.operation.as_ref().is_some_and(|operation| operation.ordering.acquires);
            let is_acquired = [acquires; 2];
            agent.readings.add(Reading { address, load: side, time, history: history.clone(), is_acquired });
        }
        new.insert(if writes { 0 } else { new.len() }, Entry(record.clone()));
        let skipped = usize::from(new[0].0.side.access == Access::Write);
        new[skipped..].sort_unstable_by_key(|Entry(record)| record.serial);
        let number = if is_kept { self.histories.number(&new) } else { number };
        new.clear();
        self.building = new;
        number
    }

    /// Without room, every core is taken to have met, which can hide a race but not invent one.
    #[cold]
    fn collect(&mut self, shadow: &mut Shadow) {
        self.steps.fill((0, 0, 0));
        // What every core already comes after can race with nothing more.
        let known = self.order.common_past();
        let matters = |record: &Record| {
            record.epoch.get() > known.of(record.side.core, record.side.access)
                || record.publishes.as_ref().is_some_and(|clock| !known.covers(clock))
        };
        if !self.histories.collect(shadow, matters) {
            self.histories.collect(shadow, |record| record.epoch.get() == IN_FLIGHT);
            self.order.join_all();
            self.has_forgotten = true;
        }
    }
}

/// Whether an entry of a history happens before the agent's present access.
#[inline]
fn is_ordered(agent: &Agent, history: &[Entry], old: &Record, side: &Side) -> bool {
    let is_same_transfer =
        side.time.is_some() && (old.side.core, old.side.time, old.side.style) == (side.core, side.time, side.style);
    // A fence's release does not take in the store that follows it. But a core that has read that store and acquired
    // what it passes on comes after it too, and so may free the flag.
    let has_read = |Entry(own): &Entry| {
        own.side.core == side.core && (own.side.access == Access::Read || own.side.style.is_atomic())
    };
    let is_acquired_store = || {
        old.side.is_scalar_write()
            && !side.style.is_atomic()
            && !side.is_update
            && old.publishes.as_ref().is_some_and(|passed| agent.has_acquired(passed, side.access))
            && history.iter().any(has_read)
    };
    agent.comes_after(old, side.access) || is_same_transfer || is_acquired_store()
}
