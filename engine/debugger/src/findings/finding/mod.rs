//! A finding as plain data: its places, its keys and its text, and how repeats are folded into it.
//!
//! Nothing here reads a target or the symbols, so a finding outlives the run that it came from.

mod bugs;
mod key;
mod record;
mod spot;

pub(super) use bugs::Bugs;
pub use key::Key;
pub(super) use key::{below_common_caller, call_path};
pub use record::Finding;
pub use spot::{Caller, Spot};
