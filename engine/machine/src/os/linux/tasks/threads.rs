//! What Linux keeps for each thread, besides its registers. These are records, and the calls change them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::siginfo::Pending;
use crate::base::CoreId;

/// A stack that a thread has set aside for handlers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AlternateStack {
    pub start: u64,
    pub size: u64,
    /// Whether the stack is given up for as long as a handler runs, which is `SS_AUTODISARM`.
    pub disarms: bool,
}

impl AlternateStack {
    /// Says whether a thread with this stack pointer counts as running on the stack.
    pub fn is_in_use(self, sp: u64) -> bool {
        !self.disarms && sp > self.start && sp - self.start <= self.size
    }
}

/// What a thread passes on to the threads and the processes that it starts.
#[derive(Clone, PartialEq)]
pub struct Traits {
    /// The signals that the thread blocks.
    pub mask: u64,
    /// The name that `prctl` or `execve` has given the thread.
    pub name: Option<Arc<[u8]>>,
    pub nice: i8,
    /// The scheduling policy. Like `nice`, it is only read back, since the seed alone decides the schedule.
    pub policy: u32,
    pub timer_slack: u64,
    /// What `PR_RISCV_V_SET_CONTROL` has asked for the next program.
    pub vector_control: u8,
    pub gains_no_privileges: bool,
}

#[derive(Clone, PartialEq)]
pub struct Thread {
    pub traits: Traits,
    /// The thread's own mask, while a call such as `ppoll` has put another in its place.
    pub saved_mask: Option<u64>,
    pub pending: Pending,
    pub alternate_stack: Option<AlternateStack>,
    /// The address of the word that the thread's end zeroes, for whoever joins it, or 0.
    pub cleared_at_exit: u64,
    /// The address of the list of the robust mutexes that the thread holds, or 0.
    pub robust_list: u64,
    /// The instructions that the thread ran in the programs that `execve` has replaced.
    pub earlier_work: u64,
    /// The core's count of instructions just after its last handler returned.
    pub returned_at: Option<u64>,
    /// How many handlers have run in a row, with no instruction of the program between them.
    pub handlers_in_a_row: u64,
}

/// A thread's name has at most this many bytes.
pub const MAX_NAME: usize = 15;
/// Linux gives a thread this timer slack, in nanoseconds.
pub const DEFAULT_TIMER_SLACK: u64 = 50_000;

/// Gives the name that a thread has from the path of its program.
pub fn name_for(path: &[u8]) -> &[u8] {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
    &name[..name.len().min(MAX_NAME)]
}

/// A thread that has made no call yet.
static FRESH: Thread = Thread {
    traits: Traits {
        mask: 0,
        name: None,
        nice: 0,
        policy: 0,
        timer_slack: DEFAULT_TIMER_SLACK,
        vector_control: 0,
        gains_no_privileges: false,
    },
    saved_mask: None,
    pending: Pending::EMPTY,
    alternate_stack: None,
    cleared_at_exit: 0,
    robust_list: 0,
    earlier_work: 0,
    returned_at: None,
    handlers_in_a_row: 0,
};

/// The threads, by their cores. A core that a launch has started is a thread too, and gets a record when it needs one.
#[derive(Clone, Default, PartialEq)]
pub struct Threads {
    by_core: BTreeMap<CoreId, Thread>,
}

impl Threads {
    pub fn get(&self, core: CoreId) -> &Thread {
        self.by_core.get(&core).unwrap_or(&FRESH)
    }

    pub fn get_mut(&mut self, core: CoreId) -> &mut Thread {
        self.by_core.entry(core).or_insert_with(|| FRESH.clone())
    }

    /// Adds a thread that has another's traits.
    pub fn inherit(&mut self, parent: CoreId, child: CoreId) -> &mut Thread {
        let traits = self.get(parent).traits.clone();
        let thread = self.get_mut(child);
        *thread = Thread { traits, ..FRESH.clone() };
        thread
    }

    pub fn remove(&mut self, core: CoreId) {
        self.by_core.remove(&core);
    }

    /// Forgets all threads but those on these cores. The first core is the same thread in every launch, so it keeps
    /// what a C library's start-up code has set.
    pub fn keep(&mut self, cores: &Range<u32>) {
        self.by_core.retain(|core, _| cores.contains(&core.0) || core.0 == 0);
        if let Some(first) = self.by_core.get_mut(&CoreId(0)) {
            let Thread { traits, alternate_stack, robust_list, .. } = first.clone();
            *first = Thread { traits, alternate_stack, robust_list, ..FRESH.clone() };
        }
    }
}
