//! Starts a function or the whole program, and starts it again. A launch ends up stopped before its first instruction.
//!
//! This module does not run a launch, and does not know whether a motion is under way.

mod arguments;
mod groups;
mod main_thread;
mod start_up;
mod threads;

use std::ffi::OsString;

use kscript_isa::abi::A0;
use kscript_machine::{Address, Answer, CoreId, Launch, Register};
use kscript_symbols::{Data, Signature};

use super::breakpoints::Breakpoints;
use super::hooks::HookCall;
use super::inputs::Inputs;
use super::stop::Stop;
use super::stops::{self, Budget, Stops};
use crate::error::{Error, Result, refuse};
use crate::history::{Call, Launched};
use crate::profile::Profiling;
use crate::program::Program;
use crate::program::code::parking_places;
use arguments::Prepared;
pub use groups::Core;
pub(crate) use groups::Groups;
use start_up::{CANNOT_LAUNCH, StartUp};

pub(crate) struct Launcher {
    groups: Groups,
    budget: Budget,
    /// The program's command line, with its name first.
    arguments: Vec<OsString>,
    /// The program's variables, each as `NAME=value`.
    environment: Vec<OsString>,
    start_up: StartUp,
}

impl Launcher {
    pub fn new(groups: Groups, budget: Budget, arguments: Vec<OsString>, environment: Vec<OsString>) -> Self {
        Self { groups, budget, arguments, environment, start_up: StartUp::default() }
    }

    pub fn groups(&self) -> &Groups {
        &self.groups
    }

    /// Says whether the start-up code waits for the answer of a hook.
    pub(super) fn awaits_hook(&self) -> bool {
        self.start_up.awaits_hook()
    }

    pub(super) fn leave_hook(&mut self) {
        self.start_up.leave_hook();
    }

    /// Returns the launch that starts the program at its entry point, if it has one.
    fn whole_program(&self, program: &Program) -> Option<Launch> {
        let bytes = |list: &[OsString]| Vec::from_iter(list.iter().map(|text| text.as_encoded_bytes().to_vec()));
        program.image().program_launch(self.groups.all_cores().end, &bytes(&self.arguments), &bytes(&self.environment))
    }

    /// Runs any start-up code that is due. If that gives a hook's call, answer it and call this again.
    pub(super) fn start_up(
        &mut self,
        inputs: &mut Inputs,
        breakpoints: &mut Breakpoints,
        stops: &mut Stops,
    ) -> Result<Option<HookCall>> {
        let timeline = inputs.timeline();
        if self.start_up.is_due() && timeline.launches().is_empty() {
            // Any thread that the start-up code makes must leave the device's cores to the launches.
            let kept_cores = self.groups.all_cores().end;
            let launch =
                self.whole_program(timeline.stacks().programs().first()).map(|launch| Launch { kept_cores, ..launch });
            self.start_up.begin(timeline, launch, kept_cores, self.budget.deadline(timeline.time()))?;
        }
        self.start_up.run(inputs, breakpoints, stops)
    }

    fn start_up_without_hooks(
        &mut self,
        inputs: &mut Inputs,
        breakpoints: &mut Breakpoints,
        stops: &mut Stops,
    ) -> Result<()> {
        while let Some(call) = self.start_up(inputs, breakpoints, stops)? {
            self.leave_hook();
            inputs.answer_hook(&call, Answer::default())?;
        }
        Ok(())
    }

    /// Launches a function on every core, or on one group. A hook that the start-up code meets here reads as 0.
    pub(super) fn launch_function(
        &mut self,
        inputs: &mut Inputs,
        breakpoints: &mut Breakpoints,
        stops: &mut Stops,
        function: &str,
        arguments: &[Data],
        group: Option<&str>,
    ) -> Result<Stop> {
        inputs.timeline().target().launching().ok_or(CANNOT_LAUNCH)?;
        // The function may be in a library, which the start-up code loads.
        if inputs.timeline().stacks().programs().first().is_dynamic() {
            self.start_up_without_hooks(inputs, breakpoints, stops)?;
        }
        // A function is launched in the first process, so its names and its arguments are that one's.
        let stacks = inputs.timeline().stacks();
        if stacks.target_ref().introspection().is_some_and(|it| stacks.focus().0 >= it.device_cores()) {
            stacks.state().set_focus(CoreId(0));
        }
        let program = stacks.program();
        let symbols = program.symbols();
        let entry = Address(symbols.entry_of(function)?);
        let cores = group.map_or(Ok(self.groups.all_cores()), |name| self.groups.cores_of(name))?;
        let launch = Launch { cores, entry, ..Launch::default() };
        let signature = symbols.signature(entry.0)?;
        let mut prepared = match &signature {
            Some(signature) => Prepared::typed(inputs, launch, signature, arguments)?,
            None => Prepared::untyped(inputs.timeline().stacks(), launch, function, arguments)?,
        };
        if let Some(waiting) = inputs.timeline().launched().filter(|launched| !launched.has_run()) {
            return refuse!("the launch of `{}` has not run yet: resume it before the next", waiting.name());
        }
        self.start_up_without_hooks(inputs, breakpoints, stops)?;

        let main_thread = self.start_up.main_thread();
        prepared.launch.library = main_thread.map(|main| (main.thread_pointer, main.stack_in_use));
        prepared.launch.parking_places = parking_places(inputs.timeline().target(), symbols, entry);
        let vectors = std::mem::take(&mut prepared.vectors);
        self.begin(inputs, Some(function), prepared, signature.clone())?;
        let stop = stops::at_start(inputs.timeline())?;

        let stacks = inputs.timeline().stacks();
        let team = stacks.target().launching().ok_or(CANNOT_LAUNCH)?.team();
        if let Some(main) = main_thread {
            stacks.state().invalidate_unwinding();
            if program.is_dynamic() {
                self.start_up.shared_threads().adopt(stacks.target(), symbols, main, &team)?;
            } else {
                threads::adopt(stacks.target(), symbols, main.thread_pointer, &team)?;
            }
        }
        for core in team {
            for (first, bytes) in &vectors {
                stacks.target().set_vectors(core, *first, bytes.clone())?;
            }
        }
        if let Some(signature) = &signature {
            inputs.with_checks(|checks, timeline, _| checks.note_signature(timeline.values(), signature, arguments))?;
        }
        Ok(stop)
    }

    /// Launches the whole program at its entry point.
    pub(super) fn launch_program(&mut self, inputs: &mut Inputs) -> Result<()> {
        let program = inputs.timeline().stacks().programs().first();
        let launch = self.whole_program(program).filter(|_| !program.is_kernel()).ok_or(Error::NoEntry)?;
        self.begin(inputs, None, Prepared::without_arguments(launch), None)
    }

    fn begin(
        &mut self,
        inputs: &mut Inputs,
        function: Option<&str>,
        Prepared { launch, returns_by_reference, .. }: Prepared,
        signature: Option<Signature>,
    ) -> Result<()> {
        self.start_up.close();
        inputs.drop_future()?;
        let cores = launch.cores.clone();
        let timeline = inputs.timeline();
        timeline.target().launching().ok_or(CANNOT_LAUNCH)?.launch(launch)?;
        let result_buffer = match returns_by_reference {
            true => Some(timeline.target().register(CoreId(cores.start), Register::X(A0))?),
            false => None,
        };
        let call = signature.map(|signature| Call { signature, result_buffer });
        let began = timeline.log()?.position();
        timeline.record_launch(Launched::new(function, cores, call, began, self.budget.deadline(began.time)));
        inputs.with_checks(|checks, _, _| {
            checks.begin_launch();
            Ok(())
        })?;
        inputs.timeline().stacks().state().invalidate();
        Ok(())
    }

    /// Goes back to the start of the present launch, to run it anew. With no launch, it launches the program.
    pub(super) fn restart(
        &mut self,
        inputs: &mut Inputs,
        breakpoints: &mut Breakpoints,
        profiling: &mut Profiling,
    ) -> Result<Stop> {
        inputs.timeline().target().replaying().ok_or(Error::NeedsSimulator("a restart"))?;
        inputs.notice_change()?;
        let timeline = inputs.timeline();
        let Some(launched) = timeline.launched() else {
            self.launch_program(inputs)?;
            return stops::at_start(inputs.timeline());
        };
        if let Some(start) = launched.start() {
            profiling.note_restart(timeline, start)?;
            if let Some(launched) = timeline.launched_mut() {
                launched.forget_start();
            }
            inputs.rewind_to(start)?;
        }
        self.budget.renew(inputs.timeline());
        breakpoints.reset_counts();
        stops::at_start(inputs.timeline())
    }
}
