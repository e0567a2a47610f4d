//! The functions that ask about the program: its frames, values and state, and how it came to them.

pub(super) mod findings;
pub(super) mod frames;
pub(super) mod origins;
pub(super) mod processes;
pub(super) mod profile;
pub(super) mod slices;
pub(super) mod state;
pub(super) mod values;
