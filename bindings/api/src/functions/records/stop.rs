//! A stop as a script gets it.

use kscript_debugger::{Access, Address, Data, Motion, Stop, Touch, signal_name};

use super::finding::FindingRecord;
use super::place::Place;
use crate::declare::record;
use crate::error::Result;
use crate::session::Session;
use crate::value::convert::Tracked;

record! {
    /// Says why and where a run stopped. Its place is the innermost frame outside `kscript.h` and its runtime.
    struct StopRecord = "stop" {
        /// Says why the run stopped: `start`, `breakpoint`, `watchpoint`, `step`, `swbrk`, `assert`, `fault`,
        /// `finding`, `deadlock`, `budget`, `interrupt` or `done`.
        reason: String,
        /// Says in one line what happened, where, and on which core.
        message: String,
        /// Says what happened, without the place and the core.
        detail: String,
        /// Gives the time of the stop, as `dbg:time()` does.
        time: u64,
        /// Gives the number of the core that stopped, which now has the focus.
        core: u64,
        /// Gives the id of that core's process, in a Linux program.
        pid: Option<u64>,
        /// Names the function that the core is in. Once the core has ended, `func`, `file` and `line` are missing,
        /// unless the stop has a finding that gives them.
        func: Option<String>,
        /// Names the source file, as the compiler was given it.
        file: Option<String>,
        /// Gives the line that runs next. After a watchpoint or `swbrk()`, it is the line of the instruction that has
        /// just run.
        line: Option<u64>,
        /// Gives the address of the core's next instruction. It is missing once the core has ended.
        pc: Option<Address>,
        /// Gives the `id` of the breakpoint or watchpoint that stopped the run.
        breakpoint: Option<u64>,
        /// Describes the access that a watchpoint saw.
        access: Option<AccessRecord>,
        /// Gives the finding that the run stopped for. After a fault or a deadlock, it is the checks' account of that.
        finding: Option<FindingRecord>,
        /// Gives the exit code, at the end of a program.
        exit_code: Option<i64>,
        /// Names the signal by which Linux would kill the program at a fault or a failed assertion, such as `SIGSEGV`.
        signal: Option<String>,
        /// Gives what a function returned. At the end of a launch, that is the first core's result. After `finish`, it
        /// is the frame's result, unless that is a struct too large for registers.
        result: Option<Data>,
    }
}

record! {
    /// Describes an access that a watchpoint saw. It covers the first part of the access that lay in the watched
    /// memory.
    struct AccessRecord = "access" {
        /// Says whether the access was a `read` or a `write`.
        kind: String,
        /// Gives the address of the first byte.
        address: Address,
        /// Counts the bytes.
        size: u64,
        /// Says whether a transfer made the access. Otherwise an instruction did.
        dma: bool,
        /// Names the source file of the instruction, or of the call that started the transfer.
        file: Option<String>,
        /// Gives the line of that instruction or call.
        line: Option<u64>,
    }
}

impl From<Touch> for AccessRecord {
    fn from(Touch { access, address, size, by_transfer, file, line }: Touch) -> Self {
        let kind = if access == Access::Write { "write" } else { "read" };
        Self { kind: kind.to_owned(), address, size, dma: by_transfer, file, line: line.map(u64::from) }
    }
}

impl From<Stop> for StopRecord {
    fn from(stop: Stop) -> Self {
        let Place { func, file, line } = match (&stop.place, &stop.finding) {
            (None, Some(finding)) => Place::of_caller(&finding.place.frame()),
            (frame, _) => Place::of_frame(frame.as_ref()),
        };
        Self {
            reason: stop.reason.name().to_owned(),
            message: stop.message,
            detail: stop.detail,
            time: stop.time.0,
            core: stop.core.0.into(),
            pid: stop.pid.map(u64::from),
            func,
            file,
            line,
            pc: stop.pc,
            breakpoint: stop.breakpoint.map(|id| id.0.into()),
            access: stop.touch.map(AccessRecord::from),
            finding: stop.finding.as_deref().map(FindingRecord::from),
            exit_code: stop.exit_code.map(i64::from),
            signal: stop.signal.map(|signal| signal_name(signal).into_owned()),
            result: stop.result,
        }
    }
}

/// Readies a debugger's latest stop for the script. In a test case, the script may have to read it in order to pass.
pub(in crate::functions) fn latest_stop(dbg: &Session, stop: Stop) -> Tracked<StopRecord> {
    Tracked(stop.into(), dbg.pending_failure())
}

/// Makes a motion, and readies its stop for the script.
pub(in crate::functions) fn run_to_stop(dbg: &Session, motion: Motion) -> Result<Tracked<StopRecord>> {
    Ok(latest_stop(dbg, dbg.run(motion)?))
}
