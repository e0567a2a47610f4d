//! The interface between the checker and the checks: the [`Check`] trait, and the events that a check observes.
//!
//! This module must not know any particular check, or how the events are derived from the guest's instructions.

mod access;
mod check;
mod event;

pub(crate) use access::{MemoryAccess, PlainAccess, Shape};
pub(crate) use check::Check;
pub(crate) use event::{AtomicOrdering, Call, Event, Return, Roots, TaintedUse};
