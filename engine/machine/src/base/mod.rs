//! The small types that every layer of the machine shares. This module imports nothing from the rest of the crate.

mod clock;
mod config;
mod fault;
mod inheritance;
mod linux;
mod random;
pub(crate) mod signal;
mod types;

pub(crate) use clock::Clock;
pub(crate) use config::Features;
pub use config::{Agnostic, BoardRegion, Config, ConfigError, Translate, VectorUse, VlChoice};
pub use fault::{Access, Fault};
pub use inheritance::{Inheritance, InheritedFile};
pub(crate) use kscript_isa::Xlen;
pub(crate) use linux::{FIRST_PID, Owner};
pub use linux::{LinuxConfig, ProcessId, thread_id};
pub(crate) use random::Random;
pub use signal::signal_name;
pub(crate) use types::Incidental;
pub use types::{Address, CoreId, Time};
