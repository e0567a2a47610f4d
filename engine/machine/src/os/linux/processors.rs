//! The processors that a program sees, which are as many as the device was given cores, and which of them each thread
//! is on. A thread's affinity decides only what it is told. It has no effect on the schedule.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::result::{Errno, SysResult, fail};
use crate::base::CoreId;
use crate::os::context::Context;
use crate::os::host::errno::{EINVAL, ESRCH};

/// The number of processors, and the affinity of each thread.
#[derive(Clone, PartialEq)]
pub(super) struct Processors {
    count: usize,
    /// The processors of each thread that is limited to some. No list is empty.
    affinities: BTreeMap<CoreId, Arc<[usize]>>,
}

impl Processors {
    pub fn new(count: usize) -> Self {
        Self { count, affinities: BTreeMap::new() }
    }

    /// Forgets the affinities of all threads but those on these cores.
    pub fn keep(&mut self, cores: &Range<u32>) {
        self.affinities.retain(|core, _| cores.contains(&core.0));
    }

    pub fn forget(&mut self, core: CoreId) {
        self.affinities.remove(&core);
    }

    /// Gives a new thread its parent's affinity.
    pub fn inherit(&mut self, parent: CoreId, child: CoreId) {
        if let Some(allowed) = self.affinities.get(&parent).cloned() {
            self.affinities.insert(child, allowed);
        }
    }

    fn allowed(&self, thread: CoreId) -> Arc<[usize]> {
        self.affinities.get(&thread).cloned().unwrap_or_else(|| (0..self.count).collect())
    }

    /// Gives the processor that a thread is on. Threads are dealt round their allowed processors in order.
    pub fn processor_of(&self, thread: CoreId) -> usize {
        let allowed = self.allowed(thread);
        allowed[thread.index() % allowed.len()]
    }

    /// Spells a thread's affinity as a mask and as a list.
    pub fn spell_affinity(&self, thread: CoreId) -> (String, String) {
        let allowed = self.allowed(thread);
        (spell_mask(&allowed, self.count), spell_list(&allowed))
    }

    /// Serves `getcpu`, either of whose addresses may be null. There is one NUMA node.
    pub fn current(&self, cx: &mut Context, processor_address: u64, node_address: u64) -> SysResult<u64> {
        let processor = self.processor_of(cx.caller());
        for (address, value) in [(processor_address, processor as u32), (node_address, 0)] {
            if address != 0 {
                cx.memory_mut().store(address, value)?;
            }
        }
        Ok(0)
    }

    /// Serves `sched_getaffinity`. The mask is written in whole words, and the result is its size.
    pub fn affinity(&self, cx: &mut Context, id: u64, size: u64, address: u64) -> SysResult<u64> {
        let thread = named_thread(cx, id)?;
        let word = cx.xlen().bytes();
        let mut mask = vec![0u8; self.count.div_ceil(8).next_multiple_of(word)];
        if size < mask.len() as u64 || !size.is_multiple_of(word as u64) {
            return fail(EINVAL);
        }
        for processor in self.allowed(thread).iter() {
            mask[processor / 8] |= 1 << (processor % 8);
        }
        cx.write_bytes(address, &mask)?;
        Ok(mask.len() as u64)
    }

    /// Serves `sched_setaffinity`. The mask must have at least one processor that exists.
    pub fn set_affinity(&mut self, cx: &mut Context, id: u64, size: u64, address: u64) -> SysResult<u64> {
        let thread = named_thread(cx, id)?;
        let mask = cx.read_bytes(address, size.min(self.count.div_ceil(8) as u64))?;
        let is_set = |processor: &usize| mask.get(processor / 8).is_some_and(|byte| byte >> (processor % 8) & 1 != 0);
        let allowed: Arc<[_]> = (0..self.count).filter(is_set).collect();
        if allowed.is_empty() {
            return fail(EINVAL);
        }
        self.affinities.insert(thread, allowed);
        Ok(0)
    }
}

/// Spells some processors, which are in order, as Linux's files do: `0-3,6`.
pub(super) fn spell_list(processors: &[usize]) -> String {
    let runs = processors.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        only => only[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Spells some processors, which are in order, as a mask of `count` bits, in words of 32 with the highest first.
pub(super) fn spell_mask(processors: &[usize], count: usize) -> String {
    let words = (0..count.div_ceil(32)).rev().map(|word| {
        let bits = (0..32).filter(|bit| processors.binary_search(&(32 * word + bit)).is_ok()).map(|bit| 1u32 << bit);
        format!("{:0width$x}", bits.sum::<u32>(), width = (count - 32 * word).min(32).div_ceil(4))
    });
    words.collect::<Vec<_>>().join(",")
}

/// Finds the thread that a call names by its id, or by 0 for the caller.
fn named_thread(cx: &Context, id: u64) -> Result<CoreId, Errno> {
    cx.named_thread(id).ok_or(Errno(ESRCH))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    #[test]
    fn an_affinity_keeps_only_processors_that_exist_and_is_inherited() {
        let mut bench = Bench::new();
        let mut cx = bench.context();
        let mut processors = Processors::new(4);
        cx.write_bytes(DATA, &[0b1111_0000, 0b1111_1010]).unwrap();
        assert_eq!(processors.set_affinity(&mut cx, 0, 1, DATA), fail(EINVAL));
        processors.set_affinity(&mut cx, 0, 1, DATA + 1).unwrap();
        processors.inherit(CoreId(0), CoreId(1));
        assert_eq!(processors.affinity(&mut cx, 1001, 128, DATA), Ok(8));
        assert_eq!(cx.read_words(DATA), Ok([0b1010]));
        assert_eq!(processors.spell_affinity(CoreId(1)), ("a".into(), "1,3".into()));
        assert_eq!(processors.affinity(&mut cx, 1002, 128, DATA), fail(ESRCH));
    }
}
