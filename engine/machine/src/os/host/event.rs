//! The reasons for which a run pauses.

use super::ProcessChange;
use super::request::Request;
use crate::base::{Address, CoreId, Fault};
use crate::memory::WatchHit;

/// The reason that a run has returned to its caller.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The core is about to run an instruction that has a breakpoint.
    Breakpoint(CoreId),
    /// The followed core is about to run its next instruction.
    Stepped(CoreId),
    /// The followed core has ended, or waits while the others are held.
    CannotRun(CoreId),
    /// An instruction or a transfer has touched watched memory.
    Watch(WatchHit),
    /// The core has retired the `ebreak` of a `swbrk()` at this address.
    Swbrk(CoreId, Address),
    /// An assertion of the core has failed.
    Assert(CoreId, Assertion),
    /// An instruction or a transfer of the core could not complete.
    Fault(CoreId, Fault),
    /// The core has changed the processes or taken a signal. A replay reports this too.
    Process(CoreId, ProcessChange),
    /// The guest printed something.
    Output,
    /// The guest did something that the user should know of, and can go on.
    Warning(String),
    /// The core's next instruction needs an answer, which must be given as an input.
    Request(CoreId, Request),
    /// The observer has something to tell.
    Noticed,
    /// A run in the past has come to the next launch.
    Launched,
    /// Some cores wait, and none can run.
    Deadlock,
    /// The run has come to the time that it was to stop at.
    TimeReached,
    /// The launch is over.
    Done,
}

/// An assertion that has failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assertion {
    /// The condition, as the source spells it.
    pub text: String,
}
