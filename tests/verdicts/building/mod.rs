//! What is built, linked and launched is what the user wrote.

mod flags;
mod spins;
mod traps;
