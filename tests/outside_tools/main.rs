//! Tests of kscript beside other people's tools: editors, GDB and LLDB as its clients, GDB stubs as its targets, and
//! QEMU and GDB as oracles.
//!
//! A test that needs a tool to be installed is marked ignored. The others speak the tool's protocol themselves.

#[path = "../common/mod.rs"]
mod common;

mod attach;
mod checksums;
mod editor;
mod gdb_walk;
mod gdbserver;
mod linux;
mod programs;
