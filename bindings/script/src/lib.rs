//! Runs a script file in the language that its name says.
//!
//! This crate joins the API's two languages, so that its users need to know neither. It must not know why the script is
//! run: that is in the [`Context`](kscript_api::Context).

mod script;
mod source;

pub use script::Script;
pub use source::{Language, Source, is_script};

// The servers and the tests import these from here until they are repointed.
pub use kscript_api::io::{Stream, capture as keep, redirect as divert, write_whole};
pub use kscript_api::{
    Ending, STACK_SIZE, Session, attach_options, function_names, load_options, option_names, reference, testing,
};
pub use kscript_console::{Completion, Console, Library, Opening};
pub use kscript_lua::stubs;
