//! The checks.

mod command;
#[path = "../common/mod.rs"]
mod common;
mod kernels;
mod marks;
mod noise;
mod oracle;
mod programs;
