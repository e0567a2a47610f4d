//! The script API, declared once for every language.
//!
//! A function of the API takes and gives a [`value::Value`], which belongs to no language. An adapter, such as the one
//! for Lua, only converts values and reports errors, so a new function needs no change in any adapter. This crate must
//! not know an interpreter or a terminal.
//!
//! Each module uses only those that come before it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | [`error`] | Says how a call or a script ends early. |
//! | [`io`] | Routes what scripts print, and reads and writes their files. |
//! | [`pending`] | Tracks the failed results that a script has not read. |
//! | [`session`] | Runs a debugger, and calls the script's callbacks on the way. |
//! | [`value`] | Holds a script's values, and converts them to Rust's types and to JSON. |
//! | [`testing`] | Holds a script's test cases, and decides whether one has passed. |
//! | [`context`] | Tells a function what its script runs under, such as the console or the test runner. |
//! | [`declare`] | Has the forms in which functions are declared, and the help that is made from them. |
//! | `functions` | Declares every function, method, option and result. |
//! | `reference` | Writes the book's API reference. |

pub mod context;
pub mod declare;
pub mod error;
mod functions;
pub mod io;
pub mod pending;
mod reference;
pub mod session;
pub mod testing;
pub mod value;

pub use context::Context;
pub use error::Ending;
pub use functions::{
    API, Hunts, attach_options, finding_json, function_names, kinds_named, load_options, option_names, override_timing,
    profile_json, provide_hunts,
};
pub use reference::reference;
pub use session::Session;

/// A thread that runs scripts needs a stack of this many bytes. It holds the deepest expression and type that kscript
/// accepts, even in a debug build. An adapter whose interpreter recurses must stop the script before it is used up.
pub const STACK_SIZE: usize = 64 << 20;
