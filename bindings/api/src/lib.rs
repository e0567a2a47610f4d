//! The parts of the script API that know neither script language.

mod files;

pub use files::write_whole;
