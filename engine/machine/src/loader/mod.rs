//! The loader: it reads an ELF, lays the program out in memory, and prepares each core for a launch.
//!
//! It knows nothing of running: no scheduler, no system call and no history.

mod elf;
mod image;
mod initial_stack;
mod launch;
mod layout;
mod object;
mod program;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use image::{HtifSymbols, ProgramKind};
pub use image::{Image, ImageError, SwbrkForm};
pub(crate) use initial_stack::{CLOCK_TICKS_PER_SECOND, USER_ID};
pub(crate) use launch::LaunchError;
pub use launch::{Launch, THREAD_RECORD};
pub(crate) use layout::{Layout, return_address, room_for_buffer};
pub use object::{MappedObject, ObjectRole};
pub(crate) use program::Program;
