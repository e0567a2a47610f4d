//! The results of a test suite that another tool runs, with one process of `kscript exec` for each program.
//!
//! Each process keeps a [`ProgramRun`] up to date in a [`ResultsFile`] of its own. `kscript report` then reads all the
//! files as a [`Suite`]. This module must not know how a program is run, or the command line's flags.

mod folder;
mod run;
mod summary;

pub use folder::ResultsFile;
pub use run::{ProgramRun, finding_text};
pub use summary::Suite;
