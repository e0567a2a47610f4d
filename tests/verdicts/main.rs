//! Verdicts that can be trusted: no wrong pass, no hidden finding, no false alarm and nothing lost.

#[path = "../common/mod.rs"]
mod common;
mod project;

mod building;

mod cases;

mod findings;

mod sweeps;

mod values;
