//! What the checks find, and how repeats become one report.
//!
//! A report holds cores, times and addresses, from which the debugger makes a finding. This module must not know how
//! a problem is detected, or how it is worded.

mod kind;
mod overruns;
mod pending;
mod problem;
mod record;
mod reporter;

pub use kind::{Kind, Kinds};
pub use problem::{Breach, HandOver, Lost, Problem, Side, Style, Use};
pub use record::Report;
pub use reporter::Shortfall;
pub(crate) use reporter::{Draft, Reporter};
