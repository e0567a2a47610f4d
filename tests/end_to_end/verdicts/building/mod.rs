//! What is built, linked and launched is what the user wrote.

mod arguments;
mod cache;
mod flags;
mod gaps;
mod objects;
mod runtime;
mod spins;
mod traps;
