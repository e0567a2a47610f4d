//! Reads what a program's symbols and DWARF say: lines, functions, types, variables, unwinding and expressions.
//!
//! This crate knows no simulator. It reaches a stopped frame through [`Context`], and its addresses are plain numbers.
//! A program is an executable and its shared libraries, and every address is the one that it has at run time.
//!
//! The modules are layers, and each imports only from those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `base` | Errors, [`Context`] and the spelling of names |
//! | `elf` | Sections, symbols and dynamic relocations |
//! | `dwarf` | Units, lines, functions, names, locations and unwinding |
//! | `objects` | The executable and its shared libraries, and the searches and locations that span them |
//! | `types` | The program's types, and the layout of its records |
//! | [`abi`] | The calling convention |
//! | `program` | All of those parts for one program |
//! | `values` | Reading, writing and showing values in a stopped frame |
//! | `expression` | Compiling and evaluating C and C++ expressions |
//! | `facade` | [`Symbols`], [`Inspector`] and [`Expression`], through which other crates use the rest |

pub mod abi;
mod base;
mod dwarf;
mod elf;
mod expression;
mod facade;
mod objects;
mod program;
#[cfg(test)]
mod testing;
mod types;
mod values;

pub use abi::signature::Signature;
pub use base::context::{Context, register};
pub use base::error::{Absence, Error, Result};
pub use base::spelling::{is_called, scopes};
pub use dwarf::code::frames::Frame;
pub use dwarf::code::variables::Variable;
pub use dwarf::entry::ObjectId;
pub use dwarf::index::scope::Scope;
pub use dwarf::lines::source_files::SourceFile;
pub use dwarf::lines::table::Line;
pub use dwarf::location::place::Place;
pub use dwarf::signal_frame::is_signal_trampoline;
pub use dwarf::units::CompiledUnit;
pub use dwarf::unwind::Caller;
pub use elf::symbol::{Binding, Symbol};
pub use expression::semantics::registers::{Group, RegisterNames};
pub use facade::expression::Expression;
pub use facade::inspector::Inspector;
pub use facade::symbols::Symbols;
pub use objects::list::MAX_OBJECTS;
pub use objects::object::Object;
pub use types::model::{Kind, Sharing, Type};
pub use values::data::Data;
pub use values::stack_objects::{StackBase, StackObject};
pub use values::text::{Base, quoted};
pub use values::value::Value;
