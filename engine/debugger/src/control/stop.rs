//! Why a run stopped, and where. These are only the types: [`super::stops`] makes them.

use kscript_machine::{Address, CoreId, Fault, ProcessChange, Time};
use kscript_symbols::Data;

use super::breakpoints::BreakpointId;
use crate::findings::Finding;
use crate::stack::{Frame, Touch};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Start,
    Breakpoint,
    Watchpoint,
    Step,
    Swbrk,
    Assert,
    Fault,
    Finding,
    Deadlock,
    Budget,
    Interrupt,
    Done,
}

impl Reason {
    /// These stops mean that something went wrong, unless the script has allowed them.
    pub(crate) const MISHAPS: [Self; 4] = [Self::Assert, Self::Fault, Self::Deadlock, Self::Budget];

    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Breakpoint => "breakpoint",
            Self::Watchpoint => "watchpoint",
            Self::Step => "step",
            Self::Swbrk => "swbrk",
            Self::Assert => "assert",
            Self::Fault => "fault",
            Self::Finding => "finding",
            Self::Deadlock => "deadlock",
            Self::Budget => "budget",
            Self::Interrupt => "interrupt",
            Self::Done => "done",
        }
    }
}

#[derive(Clone)]
pub struct Stop {
    pub reason: Reason,
    /// The message is one line, and is safe to print.
    pub message: String,
    /// This is the message without its place and its core.
    pub detail: String,
    pub time: Time,
    pub core: CoreId,
    /// The id that `getpid` gives on that core, in a Linux program.
    pub pid: Option<u32>,
    /// This is the core's own pc, even where `place` is an outer frame. A core that has ended has none.
    pub pc: Option<Address>,
    pub place: Option<Frame>,
    pub breakpoint: Option<BreakpointId>,
    pub touch: Option<Touch>,
    pub fault: Option<Fault>,
    /// The change to the program's processes that the run was asked to stop at.
    pub change: Option<ProcessChange>,
    /// The finding that the run stopped for or, after a fault or a deadlock, what the checks make of that.
    pub finding: Option<Box<Finding>>,
    pub exit_code: Option<i32>,
    /// The number of the signal by which Linux would kill the program here, after a fault or a failed assertion.
    pub signal: Option<u8>,
    /// What the launched function returned, or the function that a step has finished.
    pub result: Option<Data>,
}
