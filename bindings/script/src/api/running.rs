//! Launching, resuming and stepping.

use kscript_debugger::{Access, Address, Data, Frame, Launched, Motion, Stop, Stride, Touch};

use super::findings::FindingRecord;
use crate::Session;
use crate::convert::FromValue;
use crate::error::Result;
use crate::object::ValueRef;
use crate::unread::Noticed;
use crate::value::Value;

options! {
    /// Which cores run a launch.
    struct LaunchOptions = "launch options" {
        /// The type of one group. By default, every core runs it.
        r#type: String,
    }
}

options! {
    /// What the other cores do during a step.
    struct StepOptions = "step options" {
        /// Hold them. By default they keep to the schedule, and may stop the step with a breakpoint of their own.
        alone: bool,
    }
}

record! {
    /// Why and where a run stopped. The place is the innermost frame outside `kscript.h` and its runtime.
    struct StopRecord = "stop" {
        /// `start`, `breakpoint`, `watchpoint`, `step`, `swbrk`, `assert`, `fault`, `finding`, `deadlock`, `budget`, `interrupt` or `done`.
        reason: String,
        /// One line that says what happened.
        message: String,
        /// The same without the place and the core.
        detail: String,
        /// As `dbg:time()`.
        time: u64,
        /// The core, which now has the focus.
        core: u64,
        /// The function. Like the file, the line and the pc, it is missing once the core has ended, unless a finding gives it.
        func: Option<String>,
        /// The source file, as the compiler was given it.
        file: Option<String>,
        /// After a watchpoint or `swbrk()`, the line of the instruction that has just run.
        line: Option<u64>,
        /// The core's next instruction.
        pc: Option<Address>,
        /// The `id` of the breakpoint or watchpoint that stopped the run.
        breakpoint: Option<u64>,
        /// What a watchpoint saw.
        access: Option<AccessRecord>,
        /// What it stopped for or, after a fault or a deadlock, what the checks make of that.
        finding: Option<FindingRecord>,
        /// At the end of a program, its exit code.
        exit_code: Option<i64>,
        /// At the end of a launch, what the function returned on the first core. After `finish`, what the frame returned,
        /// unless that is a struct too large for registers.
        result: Option<Data>,
    }
}

record! {
    /// The first part of an instruction's or a transfer's access that lay in the watched memory.
    struct AccessRecord = "access" {
        /// `read` or `write`.
        kind: String,
        /// Where it starts.
        address: Address,
        /// Its bytes.
        size: u64,
        /// Whether a transfer made it.
        dma: bool,
        /// The file of the instruction, or of the call that started the transfer.
        file: Option<String>,
        /// The line in that file.
        line: Option<u64>,
    }
}

record! {
    /// What is being run.
    struct LaunchRecord = "launch" {
        /// The function. It is missing for a program that was started at its entry point.
        func: Option<String>,
        /// The first of its cores.
        first: u64,
        /// How many it started on.
        count: u64,
        /// When it started.
        time: u64,
    }
}

/// A frame's function, file and line.
pub(super) fn place(frame: Option<&Frame>) -> (Option<String>, Option<String>, Option<u64>) {
    let text = |part: fn(&Frame) -> Option<&str>| frame.and_then(part).map(str::to_owned);
    (text(Frame::function), text(Frame::file), frame.and_then(Frame::line).map(u64::from))
}

impl From<Touch> for AccessRecord {
    fn from(Touch { access, address, size, by_transfer, file, line }: Touch) -> Self {
        let kind = if access == Access::Write { "write" } else { "read" }.to_owned();
        Self { kind, address, size, dma: by_transfer, file, line: line.map(u64::from) }
    }
}

impl From<Stop> for StopRecord {
    fn from(stop: Stop) -> Self {
        let (func, file, line) = match stop.finding.as_ref().filter(|_| stop.place.is_none()) {
            Some(finding) => {
                Some(finding.place.frame()).map(|at| (at.function, at.file, at.line.map(u64::from))).unwrap_or_default()
            }
            None => place(stop.place.as_ref()),
        };
        let access = stop.touch.map(AccessRecord::from);
        Self {
            reason: stop.reason.name().to_owned(),
            message: stop.message,
            detail: stop.detail,
            time: stop.time.0,
            core: stop.core.0.into(),
            func,
            file,
            line,
            pc: stop.pc,
            breakpoint: stop.breakpoint.map(|id| id.0.into()),
            access,
            finding: stop.finding.as_deref().map(Into::into),
            exit_code: stop.exit_code.map(i64::from),
            result: stop.result,
        }
    }
}

/// The debugger's latest stop, as the script gets it.
fn latest(dbg: &Session, stop: Stop) -> Noticed<StopRecord> {
    Noticed(stop.into(), dbg.judge().notice())
}

pub(super) fn go(dbg: &Session, motion: Motion) -> Result<Noticed<StopRecord>> {
    Ok(latest(dbg, dbg.go(motion)?))
}

fn step(dbg: &Session, stride: Stride, options: Option<StepOptions>) -> Result<Noticed<StopRecord>> {
    go(dbg, Motion::Step { stride, alone: options.unwrap_or_default().alone.unwrap_or(false) })
}

functions! { DEBUGGER, (host, dbg: Session);
    /// Readies a function on every core, stopped before its first instruction. `args` is a list of buffers, numbers, and
    /// tables for structs. A table, list or string that is given for a pointer is first copied to global memory.
    /// It abandons an earlier launch that is under way, with its transfers, but refuses to replace one that has not run.
    fn launch(func: String, args: Option<Value>, options: Option<LaunchOptions>) -> Noticed<StopRecord> {
        // A function without arguments needs no empty list before its options.
        let (args, options) = match args {
            Some(Value::Table(entries)) if options.is_none() && entries.iter().all(|(key, _)| &**key == "type") => {
                (None, Some(LaunchOptions::from_value(Value::Table(entries))?))
            }
            args => (args, options),
        };
        let args = args.map_or(Ok(Vec::new()), Vec::from_value).map_err(|error| error.within(|| format!("the arguments of `{func}`")))?;
        let args = super::buffers::for_program(&dbg, args)?;
        dbg.start_up()?;
        let stop = dbg.change(|debugger| debugger.launch(&func, &args, options.unwrap_or_default().r#type.as_deref()))?;
        dbg.judge().note_launch(&dbg)?;
        Ok(latest(&dbg, dbg.note(stop)))
    }

    /// The latest launch up to the present time, if there has been one.
    fn launched() -> Option<LaunchRecord> {
        let record = |launch: &Launched| LaunchRecord { func: launch.function.clone(), first: launch.first_core.0.into(), count: launch.core_count.into(), time: launch.time().0 };
        Ok(dbg.debugger().launched().map(record))
    }

    /// Runs to the next stop. With no launch, it starts the program at its entry point.
    fn resume() -> Noticed<StopRecord> {
        go(&dbg, Motion::Resume)
    }

    /// Runs until the focused core starts another line, entering calls of functions that have source.
    fn step(options: Option<StepOptions>) -> Noticed<StopRecord> {
        step(&dbg, Stride::Into, options)
    }

    /// As `step`, but over calls.
    fn next(options: Option<StepOptions>) -> Noticed<StopRecord> {
        step(&dbg, Stride::Over, options)
    }

    /// Runs until the frame's function has returned.
    fn finish(options: Option<StepOptions>) -> Noticed<StopRecord> {
        step(&dbg, Stride::Out, options)
    }

    /// The latest stop, if there has been one. For a remote target, the first is where it was found.
    fn last_stop() -> Option<Noticed<StopRecord>> {
        Ok(dbg.last_stop().map(|(_, stop)| latest(&dbg, stop)))
    }

    /// The stop's `result` as a value, with its type. It is missing unless this stop is such a return.
    fn returned() -> Option<ValueRef> {
        Ok(dbg.debugger().returned().map(|handle| dbg.own(handle)))
    }

    /// Runs until the focused core has run one instruction.
    fn step_instruction(options: Option<StepOptions>) -> Noticed<StopRecord> {
        step(&dbg, Stride::Instruction, options)
    }

    /// From now on, only the program and `read_file` see its changes to the mounts, and a restart undoes them. The
    /// host's folders are only read.
    fn copy_on_write() -> () {
        dbg.debugger().copy_on_write();
        Ok(())
    }

    /// Goes back to just before the launch's first instruction, memory and output included, to run it anew. Breakpoints
    /// stay, and count their hits from 0 again.
    fn restart() -> Noticed<StopRecord> {
        Ok(latest(&dbg, dbg.restart()?))
    }
}
