//! The facade: [`Debugger`] owns one of each part, and each of its methods hands a call to the part that does the work.
//!
//! This file builds the parts and lends them out. The methods are in [`running`] and [`inspecting`], and hold no logic.
//!
//! Parts that work together are lent as a *view*, and each view holds the one before it:
//!
//! | View | Adds | Can |
//! |---|---|---|
//! | `Stacks` | the target, the programs, the focus | unwind |
//! | `Values` | compiled expressions, buffers | evaluate |
//! | `Timeline` | launches, changes, output, the interrupt | go back in time |
//! | `Inputs` | the host's files, the checks | change the run |
//! | `Controller` | breakpoints, the launcher, the motion | run |
//!
//! A function takes the smallest view that it needs, so its signature says what it may touch.

mod backend;
mod inspecting;
mod options;
mod running;

use std::path::{Path, PathBuf};

use kscript_machine::CoreId;
use kscript_sdk::is_source;
use kscript_symbols::ObjectId;

use crate::control::{Breakpoints, Budget, Groups, Launcher, MotionState, Stop, Stops};
use crate::error::Result;
use crate::findings::{CheckOptions, Checks, Exceptions};
use crate::history::{Changes, Launches};
use crate::host::{Host, HostOptions, Setting};
use crate::profile::Profiling;
use crate::program::{Program, Programs, Reading, obtain_elf, read_file};
use crate::stack::StackState;
use crate::target::{AttachOptions, Interrupt, Streams};
use crate::values::{Buffers, Expressions, Printers};
use backend::Backend;
pub use options::Options;

/// One program on one target, with the programs that it starts.
pub struct Debugger {
    backend: Backend,
    programs: Programs,
    stack_state: StackState,
    expressions: Expressions,
    buffers: Buffers,
    printers: Printers,
    launches: Launches,
    changes: Changes,
    streams: Streams,
    interrupt: Interrupt,
    host: Host,
    /// This is `None` if no checks were asked for.
    checks: Option<Checks>,
    exceptions: Exceptions,
    profiling: Profiling,
    breakpoints: Breakpoints,
    launcher: Launcher,
    stops: Stops,
    motion: MotionState,
}

// The views are lent by macros. A method would borrow the whole debugger, and so no other part could be used beside it.
macro_rules! stacks {
    ($debugger:ident) => {
        $crate::stack::Stacks::new($debugger.backend.target_mut(), &$debugger.programs, &mut $debugger.stack_state)
    };
}

macro_rules! values {
    ($debugger:ident) => {
        $crate::values::Values::new(
            stacks!($debugger),
            &mut $debugger.expressions,
            &mut $debugger.buffers,
            !$debugger.launches.is_empty(),
        )
    };
}

macro_rules! timeline {
    ($debugger:ident) => {
        $crate::history::Timeline::new(
            values!($debugger),
            &mut $debugger.launches,
            &mut $debugger.changes,
            &mut $debugger.streams,
            &$debugger.interrupt,
        )
    };
}

macro_rules! inputs {
    ($debugger:ident) => {
        $crate::control::Inputs::new(
            timeline!($debugger),
            &mut $debugger.host,
            $debugger.checks.as_mut(),
            &$debugger.exceptions,
        )
    };
}

macro_rules! controller {
    ($debugger:ident) => {
        $crate::control::Controller::new(
            inputs!($debugger),
            &mut $debugger.breakpoints,
            &mut $debugger.launcher,
            &mut $debugger.stops,
            &mut $debugger.motion,
        )
    };
}

/// Lends the timeline for a replay, which must not begin until any change in the past has been dealt with.
macro_rules! past {
    ($debugger:ident) => {{
        inputs!($debugger).notice_change()?;
        timeline!($debugger)
    }};
}

use {controller, inputs, past, stacks, timeline, values};

impl Debugger {
    /// Loads a program into a fresh simulator. `files` is one ELF, or sources to build.
    pub fn load(files: &[PathBuf], options: Options) -> Result<Self> {
        Self::simulate(files, options, false)
    }

    /// Loads a program that is only to be run forwards. Unless checks are on, which need the past, no history is kept,
    /// no debug information is read until a stop needs it, and nothing warns of that information.
    pub fn load_forward_only(files: &[PathBuf], options: Options) -> Result<Self> {
        let is_forward_only = options.checks.is_empty();
        Self::simulate(files, options, is_forward_only)
    }

    fn simulate(files: &[PathBuf], mut options: Options, is_forward_only: bool) -> Result<Self> {
        let groups = Groups::new(options.device.groups.iter().map(|&size| size as u32), &options.group_names)?;
        let (elf, compiler_warnings) = obtain_elf(files, &options.flags)?;
        let reading = Reading {
            source_map: options.source_map.clone(),
            host: options.host.clone(),
            mounts: Some(options.mounts.clone()),
            is_lazy: is_forward_only,
        };
        let program = Program::parse(&files[0], elf, reading)?;
        let host = Host::new(Setting {
            program: Some(&*files[0]).filter(|file| !is_source(file)),
            mounts: &options.mounts,
            environment: &options.environment,
            stdin: std::mem::take(&mut options.stdin),
            options: options.host.clone(),
        })?;
        let mut device = options.device.clone();
        device.linux.inheritance = host.inheritance();
        device.linux.answers_valgrind |= !options.checks.is_empty();
        let mut backend = Backend::simulate(&program, device)?;
        if is_forward_only {
            backend.machine_mut("a run with no history")?.forget_history();
        }
        // Sources that have just been built cannot have changed.
        if is_forward_only || is_source(&files[0]) {
            program.note_compared(ObjectId::EXECUTABLE);
        }
        let warnings = compiler_warnings + if is_forward_only { "" } else { program.warnings() };
        Self::assemble(backend, program, host, &files[0], groups, warnings, options)
    }

    /// Attaches to the GDB stub at an address, whose target runs the program in `elf`. Also returns where it has
    /// stopped.
    pub fn attach(address: &str, elf: &Path, mut options: AttachOptions) -> Result<(Self, Stop)> {
        options.sysroot = HostOptions { sysroot: options.sysroot, ..HostOptions::default() }.chosen_sysroot();
        let reading = Reading { source_map: options.source_map.clone(), ..Reading::default() };
        let mut program = Program::parse(elf, read_file(elf)?, reading)?;
        let mut warnings = program.warnings().to_owned();
        let (backend, event) = Backend::attach(address, &mut program, elf, &options, &mut warnings)?;
        let groups = Groups::new([backend.target().core_count()], &[])?;
        let host = Host::new(Setting::default())?;
        let mut debugger = Self::assemble(backend, program, host, elf, groups, warnings, Options::default())?;
        let stop = controller!(debugger).take_over(event)?;
        Ok((debugger, stop))
    }

    /// Returns the program that a core runs.
    fn program_of(&self, core: CoreId) -> &Program {
        self.programs.of(self.backend.target(), core)
    }

    /// Builds the remaining parts around a target and its program, which came from `path`.
    fn assemble(
        mut backend: Backend,
        program: Program,
        mut host: Host,
        path: &Path,
        groups: Groups,
        warnings: String,
        options: Options,
    ) -> Result<Self> {
        let mut streams = Streams::new(warnings);
        program.warnings_of_changes(ObjectId::EXECUTABLE).iter().try_for_each(|warning| streams.warn(warning))?;
        if options.copy_on_write {
            host.copy_on_write();
        }
        let wanted = CheckOptions {
            kinds: options.checks,
            stop_on_finding: options.stop_on_finding,
            in_order: options.in_order,
            check_from: options.check_from,
        };
        let programs = Programs::new(program, backend.target());
        let checks =
            if wanted.kinds.is_empty() { None } else { Some(Checks::start(backend.target_mut(), &programs, wanted)?) };
        let budget = Budget(options.budget);
        let command_line = [vec![options.program_name.unwrap_or_else(|| path.into())], options.arguments].concat();
        Ok(Self {
            backend,
            programs,
            stack_state: StackState::default(),
            expressions: Expressions::default(),
            buffers: Buffers::default(),
            printers: Printers::default(),
            launches: Launches::default(),
            changes: Changes::default(),
            streams,
            interrupt: Interrupt::default(),
            host,
            checks,
            exceptions: Exceptions::default(),
            profiling: Profiling::new(options.timing),
            breakpoints: Breakpoints::default(),
            launcher: Launcher::new(groups, budget, command_line, options.environment),
            stops: Stops::new(budget),
            motion: MotionState::default(),
        })
    }
}
