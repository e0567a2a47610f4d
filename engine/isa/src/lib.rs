//! The RISC-V instruction set, as a table of facts.
//!
//! Each [`Row`] of the [`table`] describes one instruction: its [`Opcode`], its [`Encoding`], its operands
//! ([`Form`]), how data flows through it ([`Flow`]) and its other [`Effects`]. [`decode`] finds the row for an
//! instruction word, after expanding a compressed instruction to the 32-bit one that it abbreviates.
//!
//! This crate holds no state and runs nothing. The interpreter, the JIT, the checks and the debugger all decide what to
//! do from these facts, and never from an instruction's name.

pub mod abi;
mod compressed;
mod decode;
mod edit;
mod effects;
mod encoding;
mod extensions;
pub mod field;
mod form;
mod format;
mod linkage;
pub mod opcode;
mod row;
mod table;
mod xlen;

pub use decode::{Decoded, decode, decode_from, disassemble, length};
pub use edit::Edit;
pub use effects::{Accesses, Effects, Flow, Ordering};
pub use encoding::Encoding;
pub use extensions::{Cpu, CpuError, Extension, Extensions, Identity, Isa, IsaError};
pub use form::{Form, Immediate, LaneKind, LaneKinds, Operand, Width};
pub use format::{Floats, Format};
pub use linkage::{Link, Linkage};
pub use opcode::Opcode;
pub use row::Row;
pub use table::{Table, table};
pub use xlen::Xlen;
