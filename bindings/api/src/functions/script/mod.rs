//! The functions that are about the script itself: its surroundings, its tests, its commands and the hunts that it
//! calls.

pub(super) mod console;
pub(super) mod environment;
pub(super) mod hunts;
pub(super) mod testing;
