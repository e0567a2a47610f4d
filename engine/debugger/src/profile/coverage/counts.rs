//! How often each instruction has run, summed over all the chains of calls that reach it. It knows no lines.

use kscript_analysis::profile::Site;
use rustc_hash::FxHashMap;

use crate::program::ProgramId;

#[derive(Clone, Copy, Default)]
pub(super) struct Runs {
    pub all: u64,
    /// How often the instruction was a branch that was taken.
    pub taken: u64,
    /// How often a call entered a function at the instruction.
    pub entered: u64,
}

#[derive(Clone, Default)]
pub(crate) struct RunCounts(FxHashMap<(ProgramId, u64), Runs>);

impl RunCounts {
    pub(super) fn at(&self, program: ProgramId, pc: u64) -> Runs {
        self.0.get(&(program, pc)).copied().unwrap_or_default()
    }

    pub fn add(&mut self, sites: &[Site]) {
        self.combine(sites, u64::wrapping_add);
    }

    /// Takes off the first part of a run whose whole has been added.
    pub fn subtract(&mut self, sites: &[Site]) {
        self.combine(sites, u64::wrapping_sub);
    }

    fn combine(&mut self, sites: &[Site], operation: fn(u64, u64) -> u64) {
        for site in sites {
            let runs = self.0.entry((ProgramId(site.program), site.pc)).or_default();
            runs.all = operation(runs.all, site.counts.instructions);
            runs.taken = operation(runs.taken, site.taken);
            runs.entered = operation(runs.entered, site.entered);
        }
    }
}
