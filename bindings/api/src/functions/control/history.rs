//! Declares the functions that tell the time and move through the past.

use kscript_debugger::{Motion, Stride, Time};

use crate::declare::functions;
use crate::functions::records::stop::{StopRecord, run_to_stop};
use crate::session::Session;
use crate::value::convert::Tracked;

functions! { DEBUGGER, (dbg: Session);
    /// Counts the instructions that all the cores together have run.
    fn time() -> u64 {
        dbg.debugger().require_simulator("the time")?;
        Ok(dbg.debugger().time().0)
    }

    /// Gives the latest time that the run has reached. At any earlier time, the device is in its
    /// [past](../debugging/history.md).
    fn frontier() -> u64 {
        dbg.debugger().require_simulator("the time")?;
        Ok(dbg.debugger().frontier().0)
    }

    /// Moves the whole device to a time, ignoring breakpoints. The focus goes to the core that runs next. The stop's
    /// reason is `step`, or `start` at the start of a launch. Beyond the frontier the program runs on, so it may stop
    /// sooner for another reason.
    fn seek(time: u64) -> Tracked<StopRecord> {
        run_to_stop(&dbg, Motion::Seek(Time(time)))
    }

    /// Goes back to the last hit of a breakpoint, a watchpoint or `swbrk()`, or else to the start of the launch.
    fn reverse_resume() -> Tracked<StopRecord> {
        run_to_stop(&dbg, Motion::Reverse(None))
    }

    /// Goes back to the start of the focused core's line. If the core is already there, it goes to the start of the
    /// line that ran before. It enters calls at their end.
    fn reverse_step() -> Tracked<StopRecord> {
        run_to_stop(&dbg, Motion::Reverse(Some(Stride::Into)))
    }

    /// Goes back one line, as `reverse_step` does, but without stopping inside calls.
    fn reverse_next() -> Tracked<StopRecord> {
        run_to_stop(&dbg, Motion::Reverse(Some(Stride::Over)))
    }

    /// Goes back to the call of the selected frame's function.
    fn reverse_finish() -> Tracked<StopRecord> {
        run_to_stop(&dbg, Motion::Reverse(Some(Stride::Out)))
    }

    /// Goes back to just before the last instruction that the focused core ran.
    fn reverse_step_instruction() -> Tracked<StopRecord> {
        run_to_stop(&dbg, Motion::Reverse(Some(Stride::Instruction)))
    }
}
