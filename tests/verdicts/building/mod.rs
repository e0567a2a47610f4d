//! What is built, linked and launched is what the user wrote.

mod arguments;
mod cache;
mod flags;
mod objects;
mod spins;
mod traps;
