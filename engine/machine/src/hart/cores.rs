//! All the cores of a machine, and which of them belong to the current launch. It does not decide which one runs.

use std::ops::{Index, IndexMut, Range};
use std::rc::Rc;

use super::{Core, Status};
use crate::base::{Config, CoreId, Incidental, ProcessId, Xlen};

/// Even a core that has ended has a place in a few lists, which each snapshot copies.
const BYTES_PER_ID: usize = 48;

/// The cores, in the order of their ids. Those that the device was made with come first, and threads add more.
#[derive(Clone, PartialEq)]
pub(crate) struct Cores {
    /// Snapshots share the cores that have not changed, so the thousands that may have ended cost little.
    cores: Vec<Rc<Core>>,
    /// The cores that have been launched and may not have ended yet, in order.
    unfinished: Incidental<Vec<CoreId>>,
    /// A core that has run nothing, from which a new program's is made.
    blank: Incidental<Rc<Core>>,
    /// Whether any core belongs to another process than the first.
    has_processes: bool,
    /// The ids of the current launch's cores, with the threads that it has started.
    launched: Range<u32>,
    /// The last core to retire an instruction, which is the only one that may hold a load reservation.
    last_to_run: CoreId,
}

impl Cores {
    /// Makes the device's cores, all of them idle.
    pub fn new(xlen: Xlen, config: &Config) -> Self {
        let mut cores = Vec::new();
        for (group, &count) in config.groups.iter().enumerate() {
            for _ in 0..count {
                cores.push(Rc::new(Core::new(CoreId(cores.len() as u32), group as u32, xlen, config)));
            }
        }
        let blank = Incidental(Rc::new(Core::new(CoreId(0), 0, xlen, config)));
        Self {
            cores,
            unfinished: Incidental::default(),
            blank,
            has_processes: false,
            launched: 0..0,
            last_to_run: CoreId(0),
        }
    }

    /// Lists the cores that have started and have not ended, in order.
    #[inline]
    pub fn live(&self) -> impl Iterator<Item = &Core> {
        self.unfinished.0.iter().map(|&id| &self[id]).filter(|core| core.status.is_live())
    }

    /// Lists the cores that are ready to run, from this index on and then round from the first.
    #[inline]
    pub fn ready_from(&self, index: usize) -> impl Iterator<Item = &Core> {
        let (before, after) = self.unfinished.0.split_at(self.unfinished.0.partition_point(|id| id.index() < index));
        after.iter().chain(before).map(|&id| &self[id]).filter(|core| core.status == Status::Ready)
    }

    /// Lists the live threads of the process with this id, oldest first.
    pub fn threads_of(&self, pid: u32) -> Vec<CoreId> {
        self.live().filter(|core| core.owner.pid == pid).map(|core| core.id).collect()
    }

    /// Finds the live thread with this id.
    pub fn find_thread(&self, id: u32) -> Option<CoreId> {
        self.live().find(|core| core.thread_id() == id).map(|core| core.id)
    }

    #[inline]
    pub fn has_processes(&self) -> bool {
        self.has_processes
    }

    /// Gives roughly how many bytes of the host's memory a snapshot of the cores comes to take.
    pub fn snapshot_bytes(&self) -> u64 {
        let for_one_core = size_of::<Core>() + self.blank.0.v.registers().len();
        (self.unfinished.0.len() * for_one_core + self.count() * BYTES_PER_ID) as u64
    }

    /// Makes a core for a new program, with all its registers zero, in the same group as another.
    pub fn blank(&self, id: CoreId, like: CoreId) -> Core {
        Core { status: Status::Ready, group: self[like].group, ..self.blank.0.clone_as(id) }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.cores.len()
    }

    #[inline]
    pub fn launched_ids(&self) -> Range<u32> {
        self.launched.clone()
    }

    /// Lists the cores of the current launch, with the threads that it has started.
    pub fn launched(&self) -> impl Iterator<Item = CoreId> + use<> {
        self.launched_ids().map(CoreId)
    }

    pub fn set_launched(&mut self, ids: Range<u32>) {
        self.unfinished.0 = (0..self.count() as u32).map(CoreId).filter(|id| ids.contains(&id.0)).collect();
        self.launched = ids;
        self.has_processes = self.cores.iter().any(|core| core.owner.process != ProcessId(0));
    }

    pub fn any_waiting(&self) -> bool {
        self.live().any(|core| core.status.is_waiting())
    }

    /// Gives the id of the launch's next thread, unless that core is in use. A launch first takes the idle cores after
    /// its own, and then grows into new ones.
    pub fn next_thread(&self) -> Option<CoreId> {
        let id = CoreId(self.launched.end);
        let is_free = self.cores.get(id.index()).is_none_or(|core| core.status == Status::Idle);
        is_free.then_some(id)
    }

    /// Adds a thread to the launch. Its id must be the one that [`Self::next_thread`] gave.
    pub fn add_thread(&mut self, thread: Core) {
        debug_assert_eq!(Some(thread.id), self.next_thread());
        self.unfinished.0.push(thread.id);
        self.has_processes |= thread.owner.process != ProcessId(0);
        match self.cores.get_mut(thread.id.index()) {
            Some(idle) => *idle = thread.into(),
            None => self.cores.push(thread.into()),
        }
        self.launched.end += 1;
    }

    pub fn end(&mut self, id: CoreId) {
        self[id].status = Status::Done;
        self[id].has_signal = false;
        if let Ok(index) = self.unfinished.0.binary_search(&id) {
            self.unfinished.0.remove(index);
        }
    }

    /// Wakes every core that has this status.
    pub fn wake_all(&mut self, status: Status) {
        for core in self.cores.iter_mut().filter(|core| core.status == status) {
            Rc::make_mut(core).wake();
        }
    }

    /// Ends every core of the launch.
    pub fn end_launched(&mut self) {
        for id in std::mem::take(&mut self.unfinished.0) {
            self[id].status = Status::Done;
        }
    }

    /// Records that a core has retired instructions. They may have written memory, so any other loses its reservation.
    #[inline]
    pub fn note_ran(&mut self, id: CoreId) {
        if self.last_to_run != id {
            self.drop_reservation();
            self.last_to_run = id;
        }
    }

    /// Fails the store-conditional that the last core to run may be heading for.
    pub fn drop_reservation(&mut self) {
        let id = self.last_to_run;
        if self[id].reservation.is_some() {
            self[id].reservation = None;
        }
    }

    /// Drops the load reservation if it lies on any of these bytes.
    pub fn drop_reservation_on(&mut self, bytes: Range<u64>) {
        const RESERVED_BYTES: u64 = 8;
        let reservation = self[self.last_to_run].reservation;
        if reservation.is_some_and(|start| start < bytes.end && bytes.start < start + RESERVED_BYTES) {
            self.drop_reservation();
        }
    }
}

impl Index<CoreId> for Cores {
    type Output = Core;

    #[inline]
    fn index(&self, id: CoreId) -> &Core {
        &self.cores[id.index()]
    }
}

impl IndexMut<CoreId> for Cores {
    #[inline]
    fn index_mut(&mut self, id: CoreId) -> &mut Core {
        Rc::make_mut(&mut self.cores[id.index()])
    }
}

#[cfg(test)]
impl Cores {
    /// Makes `count` launched RV64 cores that are ready to run.
    pub fn ready(count: u32) -> Self {
        let mut cores = Self::new(Xlen::Rv64, &Config { groups: vec![count.into()], ..Config::default() });
        cores.set_launched(0..count);
        cores.launched().for_each(|id| cores[id].status = Status::Ready);
        cores
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_numbered_through_their_groups() {
        let cores = Cores::new(Xlen::Rv32, &Config { groups: vec![1, 2], ..Config::default() });
        let numbers: Vec<_> = cores.cores.iter().map(|core| (core.id.0, core.group())).collect();
        assert_eq!(numbers, [(0, 0), (1, 1), (2, 1)]);
    }

    #[test]
    fn a_thread_takes_an_idle_core_before_a_new_one() {
        let mut cores = Cores::ready(2);
        cores.set_launched(0..1);
        assert_eq!(cores.next_thread(), None);
        cores[CoreId(1)].status = Status::Idle;
        for (id, count) in [(1, 2), (2, 3)] {
            cores.add_thread(cores[CoreId(0)].clone_as(CoreId(id)));
            assert_eq!((cores.launched_ids(), cores.count()), (0..id + 1, count));
        }
    }

    #[test]
    fn a_reservation_lasts_until_another_core_runs_or_its_bytes_are_written() {
        let mut cores = Cores::ready(2);
        cores[CoreId(0)].reservation = Some(0x100);
        cores.note_ran(CoreId(0));
        cores.drop_reservation_on(0x108..0x110);
        assert_eq!(cores[CoreId(0)].reservation, Some(0x100));
        cores.note_ran(CoreId(1));
        assert_eq!(cores[CoreId(0)].reservation, None);

        cores[CoreId(1)].reservation = Some(0x100);
        cores.drop_reservation_on(0x107..0x108);
        assert_eq!(cores[CoreId(1)].reservation, None);
    }
}
