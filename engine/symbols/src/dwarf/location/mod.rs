//! Finds where a variable's bytes are, by DWARF's location descriptions. This module knows nothing of their types.
//!
//! A variable's location can depend on the pc. A [`compiled::Location`] is the one for a given pc, and is worked out
//! once. Evaluating it in a stopped frame gives a [`place::Place`].

pub(crate) mod compiled;
pub(crate) mod compiler;
pub(crate) mod place;
pub(crate) mod stack_machine;
pub(crate) mod thread_locals;
