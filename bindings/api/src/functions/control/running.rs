//! Declares the functions that launch, resume and step.

use kscript_debugger::{Launched, Motion, Stride};

use crate::declare::{functions, options, record};
use crate::error::Result;
use crate::functions::records::stop::{StopRecord, latest_stop, run_to_stop};
use crate::functions::setup::buffers::program_data;
use crate::session::Session;
use crate::value::convert::Tracked;
use crate::value::object::ValueRef;
use crate::value::{FromValue, Value};

options! {
    /// Says which cores run a launch.
    struct LaunchOptions = "launch options" {
        /// Names the one group of cores that runs the launch. By default, every core does.
        r#type: String,
    }
}

options! {
    /// Says what the other cores do during a step.
    struct StepOptions = "step options" {
        /// Holds the other cores still. By default they go on taking their usual turns, and may end the step at a
        /// breakpoint of their own.
        alone: bool,
    }
}

record! {
    /// Describes a launch.
    struct LaunchRecord = "launch" {
        /// Names the function that was launched. It is missing for a program that was started at its entry point.
        func: Option<String>,
        /// Gives the number of the launch's first core.
        first: u64,
        /// Counts the cores that the launch started on.
        count: u64,
        /// Gives the time at which the launch started.
        time: u64,
    }
}

impl From<&Launched> for LaunchRecord {
    fn from(launch: &Launched) -> Self {
        Self {
            func: launch.function.clone(),
            first: launch.first_core.0.into(),
            count: launch.core_count.into(),
            time: launch.time().0,
        }
    }
}

fn step(dbg: &Session, stride: Stride, options: Option<StepOptions>) -> Result<Tracked<StopRecord>> {
    let alone = options.and_then(|options| options.alone).unwrap_or(false);
    run_to_stop(dbg, Motion::Step { stride, alone })
}

functions! { DEBUGGER, (dbg: Session);
    /// Readies a function on every core, stopped before its first instruction. `args` is a list of buffers, numbers,
    /// and tables for structs. A table, list or string that is given for a pointer is first copied to global memory. An
    /// earlier launch that is under way is abandoned, with its transfers. It is an error if that launch has not run at
    /// all.
    fn launch(func: String, args: Option<Value>, options: Option<LaunchOptions>) -> Tracked<StopRecord> {
        // A function without arguments needs no empty list before its options.
        let (args, options) = match args {
            Some(Value::Table(fields)) if options.is_none() && fields.iter().all(|(key, _)| &**key == "type") => {
                (None, Some(LaunchOptions::from_value(Value::Table(fields))?))
            }
            args => (args, options),
        };
        let args = args.map_or(Ok(Vec::new()), Vec::from_value);
        let args = args.map_err(|error| error.within(|| format!("the arguments of `{func}`")))?;
        let group = options.and_then(|options| options.r#type);
        let stop = dbg.launch(&func, &program_data(&dbg, args)?, group.as_deref())?;
        Ok(latest_stop(&dbg, stop))
    }

    /// Describes the latest launch up to the present time, if there has been one.
    fn launched() -> Option<LaunchRecord> {
        Ok(dbg.debugger().launched().map(LaunchRecord::from))
    }

    /// Runs to the next stop. If nothing has been launched, it starts the program at its entry point.
    fn resume() -> Tracked<StopRecord> {
        run_to_stop(&dbg, Motion::Resume)
    }

    /// Runs until the focused core starts another line. It enters calls of functions that have source.
    fn step(options: Option<StepOptions>) -> Tracked<StopRecord> {
        step(&dbg, Stride::Into, options)
    }

    /// Runs until the focused core starts another line, without stopping inside calls.
    fn next(options: Option<StepOptions>) -> Tracked<StopRecord> {
        step(&dbg, Stride::Over, options)
    }

    /// Runs until the selected frame's function has returned.
    fn finish(options: Option<StepOptions>) -> Tracked<StopRecord> {
        step(&dbg, Stride::Out, options)
    }

    /// Gives the latest stop, if there has been one. For a remote target, the first stop is where it was found.
    fn last_stop() -> Option<Tracked<StopRecord>> {
        Ok(dbg.last_stop().map(|(_, stop)| latest_stop(&dbg, stop)))
    }

    /// Gives the latest stop's `result` as a value, which has a type. It is missing unless that stop is a function's
    /// return.
    fn returned() -> Option<ValueRef> {
        Ok(dbg.debugger().returned().map(|handle| dbg.own(handle)))
    }

    /// Runs until the focused core has run one instruction.
    fn step_instruction(options: Option<StepOptions>) -> Tracked<StopRecord> {
        step(&dbg, Stride::Instruction, options)
    }

    /// Keeps the program's changes to its mounts out of the host's folders, from now on. Only the program and
    /// `read_file` see those changes, and a restart undoes them.
    fn copy_on_write() -> () {
        dbg.debugger().copy_on_write();
        Ok(())
    }

    /// Goes back to just before the launch's first instruction, to run it anew. Memory and output go back too.
    /// Breakpoints stay, and count their hits from 0 again.
    fn restart() -> Tracked<StopRecord> {
        Ok(latest_stop(&dbg, dbg.restart()?))
    }
}
