//! The checks.

#[path = "../common/mod.rs"]
mod common;
mod kernels;
