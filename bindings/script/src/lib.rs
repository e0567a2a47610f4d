//! The script API, declared once in [`api`], and its adapters for Lua and Rhai.
//!
//! The declaration knows neither language: it takes and gives a [`value::Value`]. An adapter only
//! converts values and reports errors, so a new function needs no change in either.

#[macro_use]
mod declare;
mod api;
mod console;
mod convert;
mod copies;
mod error;
mod failure;
mod host;
mod interrupt;
mod lua;
mod object;
mod printed;
mod printers;
pub mod profiles;
mod reference;
mod rhai;
mod roster;
mod script;
mod session;
mod stubs;
pub mod testing;
mod unread;
mod value;

pub use api::{attach_options, load_options, option_names, timing_over};
pub use console::{Completion, Console, LUA_KEYWORDS, Library, Opening, is_word};
pub use failure::Failure;
pub use kscript_api::write_whole;
pub use lua::{Measure, provide_hunts};
pub use printed::{GuestOutput, Stream, divert, keep, lost_output, print};
pub use reference::{function_names, reference};
pub use script::{Ending, Script, is_script};
pub use session::Session;
pub use stubs::stubs;

/// For a thread that runs scripts. Expressions and types recurse to limits that it holds even in a debug build, and Rhai
/// is stopped before its end.
pub const STACK_SIZE: usize = 64 << 20;
