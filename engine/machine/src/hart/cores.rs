//! All the cores of a machine, and which of them belong to the current launch. It does not decide which one runs.

use std::ops::{Index, IndexMut, Range};

use super::{Core, Status};
use crate::base::{Config, CoreId, Xlen};

/// The cores, in the order of their ids. Those that the device was made with come first, and threads add more.
#[derive(Clone, PartialEq)]
pub(crate) struct Cores {
    cores: Vec<Core>,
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
                cores.push(Core::new(CoreId(cores.len() as u32), group as u32, xlen, config));
            }
        }
        Self { cores, launched: 0..0, last_to_run: CoreId(0) }
    }

    #[inline]
    pub fn all(&self) -> &[Core] {
        &self.cores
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
        self.launched = ids;
    }

    pub fn any_waiting(&self) -> bool {
        self.cores.iter().any(|core| core.status.is_waiting())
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
        match self.cores.get_mut(thread.id.index()) {
            Some(idle) => *idle = thread,
            None => self.cores.push(thread),
        }
        self.launched.end += 1;
    }

    /// Wakes every core that has this status.
    pub fn wake_all(&mut self, status: Status) {
        for core in self.cores.iter_mut().filter(|core| core.status == status) {
            core.wake();
        }
    }

    /// Ends every core of the launch.
    pub fn end_launched(&mut self) {
        for id in self.launched() {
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
        self.cores[self.last_to_run.index()].reservation = None;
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
        &mut self.cores[id.index()]
    }
}

#[cfg(test)]
impl Cores {
    /// Makes `count` launched RV64 cores that are ready to run.
    pub fn ready(count: u32) -> Self {
        let mut cores = Self::new(Xlen::Rv64, &Config { groups: vec![count.into()], ..Config::default() });
        cores.set_launched(0..count);
        cores.cores.iter_mut().for_each(|core| core.status = Status::Ready);
        cores
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_numbered_through_their_groups() {
        let cores = Cores::new(Xlen::Rv32, &Config { groups: vec![1, 2], ..Config::default() });
        let numbers: Vec<_> = cores.all().iter().map(|core| (core.id.0, core.group())).collect();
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
