//! The groups of flags that several commands share. The doc comment of a flag is its text in `--help`.

mod device;
mod program;
mod reports;
mod workers;

pub use device::{Device, GrantedVl, Lists};
pub use program::{Program, has_optimisation_level, read_stdin};
pub use reports::Reports;
pub use workers::Workers;
