//! The console: it takes one input at a time, which is either a command or Lua.
//!
//! A terminal, an editor and the GDB server all feed it, so it must not know where an input comes from. It must not
//! know any one command either: they are Lua, in the [`Library`] that it is given.

mod complete;
mod console;
mod parser;

pub use complete::Completion;
pub use console::{Console, Library, Opening};
