//! Tests that verdicts can be trusted: no wrong pass, no hidden finding, no false alarm and nothing lost.

mod building;
mod cases;
mod findings;
mod sweeps;
mod values;
