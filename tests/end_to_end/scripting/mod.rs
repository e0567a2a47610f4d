//! Tests of the script API in Lua and Rhai, and of the scripts that kscript ships.

mod api;
mod public;
mod shipped;
mod tensor_files;
