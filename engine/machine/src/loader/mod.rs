//! The loader: it reads an ELF, lays the program out in memory, and prepares each core for a launch.
//!
//! It knows nothing of running: no scheduler, no system call and no history.

mod auxiliary;
mod elf;
mod image;
mod launch;
mod layout;
mod linux;
mod program;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use auxiliary::{CLOCK_TICKS_PER_SECOND, SystemFacts};
pub use elf::ImageError;
pub(crate) use elf::{Headers, Needs};
pub(crate) use image::{HtifSymbols, ProgramKind};
pub use image::{Image, SwbrkForm};
pub(crate) use launch::LaunchError;
pub use launch::{Launch, THREAD_RECORD};
pub(crate) use layout::{GAP, Layout, return_address, room_for_buffer};
pub use linux::executable::LoaderError;
pub(crate) use linux::executable::{Executable, PlacedElf};
pub(crate) use linux::initial_stack::FirstStack;
pub(crate) use linux::new_process::{NewProcess, StartError};
pub use linux::object::{MappedObject, ObjectRole};
pub(crate) use program::Program;
