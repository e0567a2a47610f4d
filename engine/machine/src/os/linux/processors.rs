//! The processors that a program sees, which are as many as the device was given cores, and which of them a thread is on.
//! A thread's affinity decides only what it is told. It has no effect on the schedule.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::threads::thread_id;
use crate::os::Served;
use crate::os::errno::{EINVAL, ESRCH};
use crate::{CoreId, Machine};

/// The files from which C libraries learn how many processors there are.
const LISTS: [&[u8]; 3] =
    [b"/sys/devices/system/cpu/online", b"/sys/devices/system/cpu/possible", b"/sys/devices/system/cpu/present"];

/// The processors of each thread that is limited to some. No list is empty.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Affinities(BTreeMap<CoreId, Arc<[usize]>>);

impl Affinities {
    pub fn keep(&mut self, cores: &std::ops::Range<u32>) {
        self.0.retain(|core, _| cores.contains(&core.0));
    }

    pub fn inherit(&mut self, parent: CoreId, child: CoreId) {
        if let Some(allowed) = self.0.get(&parent).cloned() {
            self.0.insert(child, allowed);
        }
    }
}

impl Machine {
    fn processor_count(&self) -> usize {
        self.stacks.len()
    }

    fn allowed_processors(&self, thread: CoreId) -> Arc<[usize]> {
        let limited = self.state.process.affinities.0.get(&thread).cloned();
        limited.unwrap_or_else(|| (0..self.processor_count()).collect())
    }

    /// The thread that a call names by its id, or by 0 for the caller.
    fn named_thread(&self, caller: CoreId, id: u64) -> Option<CoreId> {
        if id == 0 { Some(caller) } else { self.launched().find(|&core| thread_id(core) == id as i64) }
    }

    /// The text of the file at this path, if it lists the processors.
    pub(super) fn processor_list(&self, path: &[u8]) -> Option<Vec<u8>> {
        LISTS.contains(&path).then(|| match self.processor_count() {
            1 => "0\n".into(),
            count => format!("0-{}\n", count - 1).into(),
        })
    }

    /// There may be more threads than processors, so they take turns.
    pub(super) fn get_processor(&mut self, caller: CoreId, processor: u64, node: u64) -> Served<i64> {
        let allowed = self.allowed_processors(caller);
        for (address, value) in [(processor, allowed[caller.index() % allowed.len()] as u32), (node, 0)] {
            if address != 0 {
                self.memory.store(address, value)?;
            }
        }
        Ok(0)
    }

    pub(super) fn get_affinity(&mut self, caller: CoreId, id: u64, size: u64, address: u64) -> Served<i64> {
        let Some(thread) = self.named_thread(caller, id) else { return Ok(-ESRCH) };
        let mut mask = vec![0u8; self.processor_count().next_multiple_of(64) / 8];
        if size < mask.len() as u64 {
            return Ok(-EINVAL);
        }
        for processor in self.allowed_processors(thread).iter() {
            mask[processor / 8] |= 1 << (processor % 8);
        }
        self.memory.write(address, &mask)?;
        Ok(mask.len() as i64)
    }

    pub(super) fn set_affinity(&mut self, caller: CoreId, id: u64, size: u64, address: u64) -> Served<i64> {
        let Some(thread) = self.named_thread(caller, id) else { return Ok(-ESRCH) };
        let count = self.processor_count();
        let mask = self.read_bytes(address, size.min(count.div_ceil(8) as u64))?;
        let is_set = |processor: &usize| mask.get(processor / 8).is_some_and(|byte| byte >> (processor % 8) & 1 != 0);
        let allowed: Arc<[_]> = (0..count).filter(is_set).collect();
        if allowed.is_empty() {
            return Ok(-EINVAL);
        }
        self.state.process.affinities.0.insert(thread, allowed);
        Ok(0)
    }
}
