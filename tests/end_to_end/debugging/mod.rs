//! Tests of stopping a program and reading its state, and that doing so never changes the run.

mod invariants;
mod source;
mod vectors;
