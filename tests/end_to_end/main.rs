//! Tests of kscript as its users meet it: through the command line, the script API and the `Debugger`.
//!
//! Each module is one subject, and its name is a filter: `cargo test --test end_to_end history::`.

#[path = "../common/mod.rs"]
mod common;

mod book;
mod checks;
mod command_line;
mod compiling;
mod console;
mod debugging;
mod history;
mod profile;
mod scripting;
mod structure;
mod verdicts;
