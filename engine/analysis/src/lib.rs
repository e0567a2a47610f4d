//! Observers of the machine, which report addresses and moments: the checks, the profiler and the tracer of origins.
//!
//! It knows no DWARF and writes no messages. It is told which code is the user's, and the rest it sees for itself.

mod access;
mod arguments;
mod buffers;
mod call_stack;
mod calls;
mod checker;
mod flow;
mod heap;
mod layout;
mod numeric;
mod outputs;
mod overruns;
mod paths;
mod printed;
pub mod profile;
mod program;
mod race;
mod registers;
mod report;
mod reporting;
mod routine_names;
mod routines;
mod scalar;
mod scalar_memory;
mod services;
mod shade;
mod shadow;
mod spin;
mod sticky;
mod strings;
mod vector;
mod vector_memory;

pub use buffers::{Buffer, Note, Purpose, Unwritten};
pub use checker::{Checker, Shortfall};
pub use flow::{Cell, Home, Operand, Source, Tracer};
pub use heap::Block;
pub use program::{Program, Role};
pub use race::{HandOver, Side, Style};
pub use report::{Kind, Kinds, Moment, Problem, Report, Use};
pub use shade::{Cause, Origin};
