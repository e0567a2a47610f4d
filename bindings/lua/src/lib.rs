//! The script API in Lua.
//!
//! This crate only converts values and reports errors. It builds its bindings from the API's declaration, so it must
//! not know any one function of the API. The Lua that it runs to set up an interpreter is in the folder `chunks`.

mod bindings;
mod errors;
mod hunts;
mod interpreter;
mod layout;
mod prompt;
mod registry;
mod stubs;
mod values;

pub use hunts::LuaHunts;
pub use interpreter::Interpreter;
pub use layout::Measure;
pub use prompt::{Global, KEYWORDS, Prompt};
pub use stubs::stubs;
