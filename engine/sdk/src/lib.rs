//! The kernel's side of kscript: `kscript.h`, its runtime, and the driver that builds sources with clang and lld.
//!
//! This crate knows nothing of the simulator or the debugger.

mod atomics;
mod cache;
mod dependencies;
mod driver;
mod error;
mod flags;
mod layout;
mod request;
mod runtime;

pub use atomics::read::{AtomicAccesses, atomic_accesses};
pub use cache::compile_cached;
pub use driver::{compile, run_clang};
pub use error::Error;
pub use flags::expand_flags;
pub use layout::gaps::gaps;
pub use request::{Build, Built, is_source};
pub use runtime::{CONSTRUCT, HEADER, HEADER_TEXT, RUNTIME_SECTION};
