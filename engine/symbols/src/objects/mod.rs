//! The objects of one program, which are its executable and its shared libraries, and the questions that span them.
//!
//! The layers below know one ELF each. This one follows calls, names and locations from one to another, as the dynamic
//! linker has joined them. It knows nothing of types.

pub(crate) mod binding;
pub(crate) mod calls;
mod entry_values;
pub(crate) mod evaluator;
pub(crate) mod list;
pub(crate) mod object;
pub(crate) mod object_file;
pub(crate) mod search;
pub(crate) mod thread_storage;
pub(crate) mod unwinding;
