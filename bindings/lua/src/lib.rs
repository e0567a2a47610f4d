//! The Lua side of the script API.

pub mod native;
