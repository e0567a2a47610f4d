//! What an ELF's symbols and DWARF say: lines, functions, types, variables, unwinding and expressions.
//!
//! It knows no simulator. A stopped frame is reached through [`Context`], and addresses are plain numbers.

pub mod abi;
mod calls;
mod data;
mod elf;
mod encode;
mod error;
mod expression;
mod lines;
mod location;
mod lookup;
mod members;
mod parts;
mod place;
mod read_type;
mod scopes;
mod sites;
mod spelling;
mod stack_machine;
mod symbols;
mod text;
mod thread_local;
mod types;
mod unit;
mod unwind;
mod value;
mod variables;

pub use data::Data;
pub use elf::{Binding, Symbol};
pub use error::{Error, Result};
pub use expression::{Expression, Group, RegisterNames, Scope};
use kscript_tensor::{DType, Number};
use kscript_text::suggestion;
pub use lines::{Line, SourceFile};
pub use lookup::{Frame, Signature};
pub use place::{Context, OPTIMISED_OUT, Place, register};
pub use spelling::{is_called, scopes};
pub use symbols::{CompiledUnit, Symbols};
pub use text::{Base, quoted};
pub use types::{Kind, Sharing, Type};
pub use unwind::Caller;
pub use value::{Inspector, Value};
pub use variables::Variable;

type Reader = gimli::EndianRcSlice<gimli::LittleEndian>;
