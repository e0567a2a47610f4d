//! The plan of the steps that write a journal.

use super::handlers::HandlerCall;
use crate::probe::Heading;

/// One step of keeping the journal.
#[derive(Clone)]
pub enum Journal {
    /// Stops at the start of the block if the journal has reached its limit.
    StopIfFull,
    /// Adds a heading, and room for the notes that follow it.
    Begin(Heading),
    /// Fills the word that is this many from the journal's end.
    Write { note: Note, from_end: usize },
    /// Fills such a word with the address of a scalar access. If that is to the stack, it sets a bit in the upper half
    /// of the heading.
    WriteAccess { base: u8, offset: i32, from_end: usize, heading: Heading, bit: u32 },
    /// Shows the reader the instruction that the call names.
    Preview(HandlerCall),
}

/// A word of the journal.
#[derive(Clone, Copy)]
pub enum Note {
    /// An integer register, zero-extended.
    Address(u8),
    /// `vl`, above 16 bits for `vtype`.
    Configuration,
    VectorLength,
}
