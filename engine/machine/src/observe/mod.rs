//! What an observer sees: each instruction before it runs, and what the machine does besides.
//!
//! An observer is no part of the state, and can change nothing. It can only pause the run. This module does not know
//! what any observer looks for.

mod journaled;
mod observer;
mod scratch;
mod screened;
mod turn;
mod view;

pub use journaled::{Entry, Journal, Journaled};
pub(crate) use observer::{Era, Observers};
pub use observer::{News, Observer};
pub use scratch::{Scratch, Still};
pub use screened::Screened;
pub use turn::{Instructions, Paused, Turn};
pub use view::View;

pub use crate::interpreter::Op;
pub use crate::interpreter::vector::{Lanes, Operands, mask_runs};
pub use crate::memory::{PageMarks, Recall};
pub use crate::os::host::{Arguments, Happening, Medium, Message};
pub use crate::probe::{
    Bounds, Concerns, DeferredCall, ExtentTable, Heading, MarkEdit, Noted, NotedResult, QuietCalls, Rules, Stretch,
    Then, Unseen, VectorConcerns, Window, Windows, Writer, scalar_registers,
};
