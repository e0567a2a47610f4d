//! Decoded code, and the loop that runs a core through it.
//!
//! Instructions are decoded once, into blocks. A block is like a basic block, except that it goes on past a forward
//! branch: it is entered only at the top, and may be left at any branch that is taken. A breakpoint always starts a
//! block, so only a block's entry tests for one. `decoder` makes blocks, `cache` keeps them, and `tiering` hands the
//! hot ones to the JIT. Where processes run different programs, `shelf` keeps their code apart.
//!
//! None of this is the machine's state: how code is cut into blocks never changes what it does. This module knows
//! nothing of the scheduler or of other cores.

mod block;
mod cache;
mod decoder;
mod fetch;
mod guard;
mod modes;
mod originals;
mod pause;
mod probed;
mod run;
mod shelf;
mod tiering;

pub(crate) use guard::Breakpoints;
pub use guard::{Arrival, Guard};
pub(crate) use modes::{Unobserved, WithJournal, WithProbe, WithScreen};
pub(crate) use pause::Pause;
pub(crate) use run::Blocks;
