//! Tells the profiler which program each core runs, since two executables may have different code at one address.
//!
//! A program is only a number here. This module must not know files or symbols.

use std::rc::Rc;

use kscript_machine::{CoreId, System};
use rustc_hash::FxHashSet;

/// Gives the number of the program that a core runs.
pub type Identify = Rc<dyn Fn(&System, CoreId) -> u32>;

/// The programs of a run. The one that was loaded is number 0.
#[derive(Clone)]
pub struct Programs {
    /// The addresses at which each program's functions start. Those of the `current` one are lent out.
    entries: Vec<FxHashSet<u64>>,
    identify: Identify,
    of_cores: Vec<u32>,
    current: u32,
}

impl Programs {
    /// `entries` has the addresses of each program's functions.
    pub fn new(entries: Vec<FxHashSet<u64>>, identify: Identify) -> Self {
        Self { entries, identify, of_cores: Vec::new(), current: 0 }
    }

    /// Takes the entries of the first program, which [`Self::turn_to`] swaps for another's.
    pub(super) fn lend_entries(&mut self) -> FxHashSet<u64> {
        self.entries.first_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Notes that a core has just been started, and returns its program.
    pub(super) fn start(&mut self, system: &System, core: CoreId) -> u32 {
        let program = (self.identify)(system, core);
        self.entries.resize_with(self.entries.len().max(program as usize + 1), FxHashSet::default);
        self.of_cores.resize(self.of_cores.len().max(core.index() + 1), 0);
        self.of_cores[core.index()] = program;
        program
    }

    /// Makes the entries that are `lent` those of a core's program.
    #[inline]
    pub(super) fn turn_to(&mut self, core: CoreId, lent: &mut FxHashSet<u64>) {
        let program = self.of_cores.get(core.index()).copied().unwrap_or(0);
        if program != self.current {
            std::mem::swap(lent, &mut self.entries[self.current as usize]);
            std::mem::swap(lent, &mut self.entries[program as usize]);
            self.current = program;
        }
    }

    /// Returns the program of each core, by the core's number.
    pub(super) fn into_list(self) -> Vec<u32> {
        self.of_cores
    }
}
