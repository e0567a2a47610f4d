//! What the checker keeps for each core, besides its calls. It must not know the other cores.

use super::library::LibraryCalls;
use crate::shadow::RegisterTaints;
use crate::taint::SquareRootGuard;

/// The parts of the checker's state that belong to one core. Each part guards its own fields.
#[derive(Clone)]
pub(super) struct Thread {
    pub taints: RegisterTaints,
    pub library_calls: LibraryCalls,
    pub square_root: SquareRootGuard,
}

impl Thread {
    /// Returns the state of a core that has not run, and whose vector registers have `vector_bytes` between them.
    pub fn new(vector_bytes: usize) -> Self {
        let taints = RegisterTaints::new(vector_bytes);
        Self { taints, library_calls: LibraryCalls::default(), square_root: SquareRootGuard::default() }
    }
}
