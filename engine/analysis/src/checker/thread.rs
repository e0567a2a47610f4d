//! What the checker keeps for each core, besides its calls. It must not know the other cores.

use kscript_machine::CoreId;

use super::library::{Convention, LibraryCalls};
use crate::shadow::RegisterTaints;
use crate::taint::SquareRootGuard;

/// The parts of the checker's state that belong to one core. Each part guards its own fields.
#[derive(Clone)]
pub(super) struct Thread {
    pub taints: RegisterTaints,
    pub library_calls: LibraryCalls,
    pub square_root: SquareRootGuard,
    pub convention: Convention,
    /// The calls that signals have interrupted, each with the address of the signal's frame.
    pub interrupted: Vec<(u64, LibraryCalls)>,
    /// The core that has lent this one its address space by `vfork`, and waits to have it back.
    pub lender: Option<CoreId>,
    /// The integer registers at the end of the core's last turn. They are kept only for the search for leaks.
    pub last_registers: Vec<u64>,
    /// Whether the core has run unseen, so that nothing here or in its calls is up to date.
    pub has_run_unseen: bool,
}

impl Thread {
    /// Returns the state of a core that has not run, and whose vector registers have `vector_bytes` between them.
    pub fn new(vector_bytes: usize) -> Self {
        let taints = RegisterTaints::new(vector_bytes);
        Self {
            taints,
            library_calls: LibraryCalls::default(),
            square_root: SquareRootGuard::default(),
            convention: Convention::default(),
            interrupted: Vec::new(),
            lender: None,
            last_registers: Vec::new(),
            has_run_unseen: false,
        }
    }
}
