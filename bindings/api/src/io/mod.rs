//! The host's files and streams, as scripts and commands use them. This module must not know the debugger.

mod files;
mod output;

pub use files::{read_script, write_whole};
pub use output::{
    GuestOutput, Stream, capture, is_intercepted, is_output_lost, lost_output, note_lost_output, print, redirect, write,
};
