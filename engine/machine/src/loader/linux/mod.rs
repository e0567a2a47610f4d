//! What only a Linux program has: a dynamic loader, objects that the machine chooses a place for, and a first stack.

pub(super) mod executable;
pub(super) mod initial_stack;
pub(super) mod new_process;
pub(super) mod object;
