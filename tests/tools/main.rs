//! Other people's tools: editors, GDB and LLDB as clients, and GDB stubs as targets.

mod attach;
#[path = "../common/mod.rs"]
mod common;
mod editor;
mod gdbserver;
