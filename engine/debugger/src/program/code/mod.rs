//! Reads the program's machine code, for what the debug information does not say.
//!
//! It looks at instructions only, never at the values in a core's registers.

mod control;
pub(crate) mod convention;
mod disassembly;
mod graph;
mod parking;
mod taint;
mod transfer;
mod vector_code;

pub(crate) use control::control_dependences;
pub use disassembly::Instruction;
pub(crate) use disassembly::{disassemble_in_file, disassemble_one, disassemble_range, word_in_file};
pub(crate) use graph::FlowGraph;
pub(crate) use parking::parking_places;
pub(crate) use taint::{Dependents, decides_loop_exit};
pub(crate) use transfer::ControlTransfer;
pub use vector_code::VectorCode;
pub(crate) use vector_code::vector_code;
