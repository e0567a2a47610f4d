//! Runs a script file in the language that its name says.
//!
//! This crate joins the API's two languages, so that its users need to know neither. It must not know why the script is
//! run: that is in the [`Context`](kscript_api::Context).

mod script;
mod source;

pub use script::Script;
pub use source::{Language, Source, is_script};
