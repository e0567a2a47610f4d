//! What an ELF's symbols and DWARF say: lines, functions, types, variables, unwinding and expressions.
//!
//! It knows no simulator. A stopped frame is reached through [`Context`], and addresses are plain numbers.

pub mod abi;
mod data;
mod dtype;
mod elf;
mod encode;
mod error;
mod expression;
mod lines;
mod location;
mod lookup;
mod place;
mod read_type;
mod sites;
mod symbols;
mod types;
mod unit;
mod unwind;
mod value;

pub use data::Data;
pub use dtype::{DType, Number};
pub use elf::Symbol;
pub use error::{Error, Result, suggestion};
pub use expression::{Expression, Scope};
pub use lines::{Line, SourceFile};
pub use lookup::{Frame, Signature};
pub use place::{Context, Place, register};
pub use symbols::Symbols;
pub use types::{Kind, Type};
pub use unwind::Caller;
pub use value::{Inspector, Value};

type Reader = gimli::EndianRcSlice<gimli::LittleEndian>;
