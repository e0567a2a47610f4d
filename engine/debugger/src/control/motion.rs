//! The ways in which the user can ask the program to move, and what comes back. These are only the types.

use kscript_machine::Time;

use super::breakpoints::BreakpointId;
use super::hooks::HookCall;
use super::stepping::Stride;
use super::stop::Stop;
use crate::stack::Frame;

#[derive(Clone, Copy, Debug)]
pub enum Motion {
    Resume,
    /// This steps the focused core. With `alone`, the other cores are held meanwhile.
    Step {
        stride: Stride,
        alone: bool,
    },
    /// This runs one instruction of the focused core, and none of any other. If that core was due to run next anyway,
    /// the order of turns is unchanged.
    OneInstruction,
    /// This goes to a time, past every breakpoint. If that is beyond the frontier, the run goes on to it.
    Seek(Time),
    /// This steps the focused core backwards. With no stride, it goes back to the last hit or to the start of the
    /// launch.
    Reverse(Option<Stride>),
}

pub enum Progress {
    Stopped(Box<Stop>),
    /// The breakpoint's callback is due. Answer with [`Debugger::advance`](crate::Debugger::advance).
    Callback(BreakpointId, Frame),
    /// A hook must be played. Answer with [`Debugger::answer_hook`](crate::Debugger::answer_hook), and then advance.
    Hook(HookCall),
}
