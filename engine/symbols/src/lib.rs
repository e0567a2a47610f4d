//! Reads what an ELF's symbols and DWARF say: lines, functions, types, variables, unwinding and expressions.
//!
//! This crate knows no simulator. It reaches a stopped frame through [`Context`], and its addresses are plain numbers.
//!
//! The modules are layers, and each imports only from those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `elf` | Sections and the symbol table |
//! | `dwarf` | Units, lines, functions, names, locations and unwinding |
//! | `types` | The program's types, and the layout of its records |
//! | [`abi`] | The calling convention |
//! | `object_file` | All of those parts for one ELF |
//! | `values` | Reading, writing and showing values in a stopped frame |
//! | `expression` | Compiling and evaluating C and C++ expressions |
//! | `facade` | [`Symbols`], [`Inspector`] and [`Expression`], through which other crates use the rest |

pub mod abi;
mod context;
mod dwarf;
mod elf;
mod error;
mod expression;
mod facade;
mod object_file;
mod spelling;
#[cfg(test)]
mod testing;
mod types;
mod values;

pub use abi::signature::Signature;
pub use context::{Context, register};
pub use dwarf::code::frames::Frame;
pub use dwarf::code::variables::Variable;
pub use dwarf::index::scope::Scope;
pub use dwarf::lines::source_files::SourceFile;
pub use dwarf::lines::table::Line;
pub use dwarf::location::place::Place;
pub use dwarf::units::CompiledUnit;
pub use dwarf::unwind::Caller;
pub use elf::symbol::{Binding, Symbol};
pub use error::{Absence, Error, Result};
pub use expression::semantics::registers::{Group, RegisterNames};
pub use facade::expression::Expression;
pub use facade::inspector::Inspector;
pub use facade::symbols::Symbols;
pub use spelling::{is_called, scopes};
pub use types::model::{Kind, Sharing, Type};
pub use values::data::Data;
pub use values::text::{Base, quoted};
pub use values::value::Value;
