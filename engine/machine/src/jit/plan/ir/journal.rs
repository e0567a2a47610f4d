//! The plan of the steps that write a journal.

use super::handlers::HandlerCall;

/// One step of keeping the journal.
#[derive(Clone)]
pub enum Journal {
    /// Stops at the start of the block if the journal has reached its limit.
    StopIfFull,
    /// Adds a stretch's number, and room for its notes.
    Begin { number: usize, words: usize },
    /// Fills the word that is this many from the journal's end.
    Write { note: Note, from_end: usize },
    /// Shows the reader the instruction that the call names.
    Preview(HandlerCall),
}

/// A word of the journal.
#[derive(Clone, Copy)]
pub enum Note {
    /// An integer register plus an offset, zero-extended.
    Address { base: u8, offset: i32 },
    /// `vl`, above 16 bits for `vtype`.
    Configuration,
    VectorLength,
}
