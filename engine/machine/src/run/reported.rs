//! Where each core was last reported, so that a run which resumes at a breakpoint does not pause there again.

use crate::base::CoreId;
use crate::hart::Core;

/// One visit of a core to an instruction. The count tells it from the visits in a loop's other iterations.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Visit {
    retired: u64,
    pc: u64,
}

impl Visit {
    #[inline]
    fn of(core: &Core) -> Self {
        Self { retired: core.retired, pc: core.pc }
    }
}

/// The last reported visit of each core, by the core's index.
#[derive(Clone, Default)]
pub(super) struct Reported {
    visits: Vec<Option<Visit>>,
    /// The last signal that was reported as due, with its core and where that was.
    signal: Option<(CoreId, Visit, u8)>,
}

impl Reported {
    /// Says whether a core has been reported where it is now.
    #[inline]
    pub fn has(&self, core: &Core) -> bool {
        self.visits.get(core.id.index()) == Some(&Some(Visit::of(core)))
    }

    /// Records that a core has been reported as about to take a signal, and says whether that is new.
    pub fn mark_signal(&mut self, core: &Core, signal: u8) -> bool {
        let due = (core.id, Visit::of(core), signal);
        self.signal.replace(due) != Some(due)
    }

    pub fn mark(&mut self, core: &Core) {
        let index = core.id.index();
        if index >= self.visits.len() {
            self.visits.resize(index + 1, None);
        }
        self.visits[index] = Some(Visit::of(core));
    }
}
