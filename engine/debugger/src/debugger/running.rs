//! The half of [`Debugger`]'s methods that set up, run and rewind the program. Each only calls the part that does the
//! work.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kscript_machine::{Address, Answer, Dump, Input, Machine, OutsideSignal, ProcessChange, Time};
use kscript_symbols::Data;

use super::{Debugger, controller, inputs, past, stacks, timeline, values};
use crate::control::{
    Breakpoint, BreakpointId, BufferOptions, Contents, HookCall, HookId, Motion, Progress, Reason, Site, Stop, Trigger,
    Watched, hooks, is_mishap,
};
use crate::error::{Error, Result};
use crate::findings::{Caller, Checks, Finding};
use crate::history::Launched;
use crate::profile::{Coverage, Profile, Timing};
use crate::program::Where;
use crate::target::{Interrupt, Streams};
use crate::values::{Buffer, Handle};

/// The target.
impl Debugger {
    pub fn is_remote(&self) -> bool {
        self.backend.is_remote()
    }

    /// Fails on a remote target, with an error which says that `purpose` needs the simulator.
    pub fn require_simulator(&self, purpose: &'static str) -> Result<()> {
        self.backend.machine(purpose).map(drop)
    }

    /// Gives the simulator's machine, for a test that compares whole states. A remote target gives an error about
    /// `purpose`.
    pub fn machine(&self, purpose: &'static str) -> Result<&Machine> {
        self.backend.machine(purpose)
    }

    pub fn machine_mut(&mut self, purpose: &'static str) -> Result<&mut Machine> {
        self.backend.machine_mut(purpose)
    }

    /// Says whether the connection to a remote target has ended.
    pub fn is_lost(&self) -> bool {
        self.backend.is_lost()
    }

    /// Removes the breakpoints from a remote target, and lets it run on.
    pub fn detach(&mut self) -> Result<()> {
        controller!(self).check_not_in_callback()?;
        self.stack_state.invalidate();
        self.backend.detach()
    }

    /// From now on, a run stops with [`Reason::Interrupt`] while this flag is set. Whoever sets it also clears it.
    pub fn stop_on(&mut self, interrupt: Arc<AtomicBool>) {
        self.interrupt = Interrupt::new(interrupt);
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.is_raised()
    }
}

/// The program's output, and warnings.
impl Debugger {
    /// Returns the warnings since the last call, ready to print. There are none while output is passed on or echoed.
    pub fn take_warnings(&mut self) -> String {
        self.streams.take_warnings()
    }

    /// From now on, the program's output goes to these writers as it is printed, and is not kept.
    pub fn pass_output(&mut self, stdout: Box<dyn Write>, stderr: Box<dyn Write>) {
        self.streams.redirect(stdout, stderr);
    }

    /// From now on, the program's output goes to these writers as it is printed, and is kept as well.
    pub fn echo_output(&mut self, stdout: Box<dyn Write>, stderr: Box<dyn Write>) {
        self.streams.echo(self.backend.target_mut().output(), stdout, stderr);
    }

    pub fn stdout(&mut self) -> Result<&[u8]> {
        Ok(Streams::stdout(self.backend.target_mut().output()))
    }

    pub fn stderr(&mut self) -> Result<&[u8]> {
        Ok(Streams::stderr(self.backend.target_mut().output()))
    }

    pub fn dumps(&self) -> Result<&[Dump]> {
        Ok(self.backend.target().introspection().ok_or(Error::NeedsSimulator("a dump"))?.dumps())
    }
}

/// The host's files.
impl Debugger {
    /// From now on, the program's changes to its mounts are its own, and the host's folders are only read.
    pub fn copy_on_write(&mut self) {
        self.host.copy_on_write();
    }

    /// Reads a whole file in the mounts, as the program has left it at the frontier.
    pub fn read_file(&mut self, path: &str) -> Result<Vec<u8>> {
        self.host.read_file(path)
    }
}

/// Buffers, hooks and launches.
impl Debugger {
    pub fn add_buffer(&mut self, name: &str, contents: Contents, options: BufferOptions) -> Result<Buffer> {
        inputs!(self).add_buffer(name, contents, options)
    }

    pub fn add_peripheral(&mut self, start: Address, size: u64) -> Result<HookId> {
        let hook = hooks::peripheral(self.backend.target().xlen(), start, size)?;
        inputs!(self).add_hook(hook)
    }

    pub fn add_csr(&mut self, number: u64) -> Result<HookId> {
        inputs!(self).add_hook(hooks::csr(number)?)
    }

    pub fn add_instruction(&mut self, mask: u64, bits: u64) -> Result<HookId> {
        inputs!(self).add_hook(hooks::instruction(mask, bits)?)
    }

    /// Reads the integer register that a hooked instruction names in the field at `low_bit`.
    pub fn hook_operand(&mut self, call: &HookCall, low_bit: u32) -> Result<Option<i64>> {
        call.operand(self.backend.target_mut(), low_bit)
    }

    /// Answers a hook's call. Follow this with [`Self::advance`], or with [`Self::start_up`] if the call came from
    /// there.
    pub fn answer_hook(&mut self, call: &HookCall, answer: Answer) -> Result<()> {
        controller!(self).answer_hook(call, answer)
    }

    /// Runs what comes before the first launch: the C library's start-up code, or else the constructors. If that gives
    /// a hook's call, answer it and call this again.
    pub fn start_up(&mut self) -> Result<Option<HookCall>> {
        controller!(self).start_up()
    }

    /// Readies a function on every core, or on one group, stopped before its first instruction. A front end that has
    /// added hooks must call [`Self::start_up`] first.
    pub fn launch(&mut self, function: &str, arguments: &[Data], group: Option<&str>) -> Result<Stop> {
        controller!(self).launch(function, arguments, group)
    }

    /// Returns the launch that the present time is in.
    pub fn launched(&self) -> Option<&Launched> {
        self.launches.current(self.backend.target())
    }

    /// Goes back to the start of the launch, to run it anew. Breakpoints stay, and count their hits from 0 again.
    pub fn restart(&mut self) -> Result<Stop> {
        controller!(self).restart(&mut self.profiling)
    }
}

/// Breakpoints and watchpoints.
impl Debugger {
    pub fn add_breakpoint(&mut self, place: Where, trigger: Trigger) -> Result<BreakpointId> {
        let timeline = &mut past!(self);
        self.breakpoints.add_breakpoint(timeline, place, trigger)
    }

    /// Adds a breakpoint for a client that knows what it wants. The address need not be code.
    pub fn add_bare_breakpoint(&mut self, address: Address) -> Result<BreakpointId> {
        self.breakpoints.add_bare_breakpoint(&mut stacks!(self), address)
    }

    pub fn add_watchpoint(
        &mut self,
        watched: Watched,
        reads: bool,
        writes: bool,
        trigger: Trigger,
    ) -> Result<BreakpointId> {
        self.breakpoints.add_watchpoint(&mut values!(self), watched, reads, writes, trigger)
    }

    pub fn breakpoint(&self, id: BreakpointId) -> &Breakpoint {
        self.breakpoints.get(id)
    }

    /// Lists the breakpoints and watchpoints that have not been deleted.
    pub fn breakpoints(&self) -> Vec<BreakpointId> {
        self.breakpoints.ids()
    }

    pub fn sites(&mut self, id: BreakpointId) -> Vec<Site> {
        self.breakpoints.get(id).sites(&self.programs)
    }

    /// Says why a breakpoint has no place yet, if it is pending.
    pub fn why_pending(&self, id: BreakpointId) -> Option<String> {
        self.breakpoints.why_pending(self.programs.first(), id)
    }

    pub fn enable(&mut self, id: BreakpointId, enabled: bool) -> Result<()> {
        self.breakpoints.enable(&mut stacks!(self), id, enabled)
    }

    pub fn delete(&mut self, id: BreakpointId) -> Result<()> {
        self.breakpoints.delete(&mut stacks!(self), id)
    }
}

/// Motions and time.
impl Debugger {
    /// Begins a motion. With no launch, it first launches the program at its entry point.
    pub fn start(&mut self, motion: Motion) -> Result<Progress> {
        controller!(self).start(motion)
    }

    /// Goes on after a callback, which may have asked to `stop`, or after a hook.
    pub fn advance(&mut self, stop: bool) -> Result<Progress> {
        controller!(self).advance(stop)
    }

    /// Ends the motion where it is, after a callback or a hook has failed.
    pub fn abandon(&mut self) -> Result<()> {
        controller!(self).abandon()
    }

    /// Runs a motion to its end, for a front end that cannot run callbacks. Every callback stops the run, and every
    /// hook reads as 0.
    pub fn go(&mut self, motion: Motion) -> Result<Stop> {
        controller!(self).go(motion)
    }

    /// From now on, a run forwards also stops at each change to the program's processes that `filter` accepts. Such a
    /// stop has the reason [`Reason::Step`], and the change in [`Stop::change`].
    pub fn stop_at_changes(&mut self, filter: Option<fn(&ProcessChange) -> bool>) {
        self.stops.set_change_filter(filter);
    }

    /// Sends a signal to a Linux program, or drops one that is due. Like a write, this drops any future.
    pub fn send_signal(&mut self, signal: OutsideSignal) -> Result<()> {
        self.stack_state.invalidate_unwinding();
        Ok(self.backend.machine_mut("a signal")?.apply(Input::Signal(signal))?)
    }

    /// Returns what a function returned at the present stop.
    pub fn returned(&self) -> Option<Handle> {
        self.stops.returned(self.stack_state.generation())
    }

    pub fn time(&self) -> Time {
        self.backend.target().time()
    }

    pub fn is_in_past(&self) -> bool {
        self.backend.target().is_in_past()
    }

    /// Returns the latest time that the run has reached.
    pub fn frontier(&self) -> Time {
        self.backend.target().frontier_time()
    }

    /// Warns at once if a write in the past has dropped the future. Otherwise the next motion does.
    pub fn notice_change(&mut self) -> Result<()> {
        inputs!(self).notice_change()
    }
}

/// The checks.
impl Debugger {
    pub fn is_checking(&self) -> bool {
        self.checks.is_some()
    }

    /// Says whether [`Self::findings`] may give any. This costs no replay.
    pub fn has_findings(&self) -> bool {
        self.checks.as_ref().is_some_and(|it| it.may_have_findings(self.backend.target(), !self.launches.is_empty()))
    }

    /// Returns one finding for each bug, in the order in which they were seen, with those that are allowed.
    pub fn findings(&mut self) -> Result<Vec<Finding>> {
        self.notice_change()?;
        inputs!(self).with_checks(Checks::findings)
    }

    pub fn stops_on_finding(&self) -> bool {
        self.checks.as_ref().is_some_and(Checks::stops_on_finding)
    }

    pub fn set_stop_on_finding(&mut self, stops: bool) {
        if let Some(checks) = &mut self.checks {
            checks.set_stop_on_finding(self.backend.target_mut(), stops);
        }
    }

    /// Allows a kind of finding, stop or ending at a place, which is a function, a file, a `file:line` or `*`.
    pub fn allow(&mut self, kind: &str, place: &str, reason: String) -> Result<()> {
        self.exceptions.allow(&self.programs, &Reason::MISHAPS.map(Reason::name), kind, place, reason)
    }

    /// Returns the reason for which this kind of finding, stop or ending is allowed in one of these frames, if it is.
    pub fn allowance(&self, kind: &str, stack: &[Caller]) -> Option<String> {
        self.exceptions.reason(kind, None, stack.iter())
    }

    /// Says whether the stop that has just been made means that something went wrong, and was not allowed.
    pub fn is_mishap(&mut self, stop: &Stop) -> Result<bool> {
        is_mishap(&mut stacks!(self), &self.exceptions, stop)
    }
}

/// Profiles and coverage.
impl Debugger {
    pub fn timing(&self) -> &Timing {
        self.profiling.timing()
    }

    pub fn set_timing(&mut self, timing: Timing) {
        self.profiling.set_timing(timing);
    }

    /// Profiles the run up to now or, if it is `whole`, up to the frontier.
    pub fn profile(&mut self, whole: bool) -> Result<Profile> {
        let timeline = &mut past!(self);
        self.profiling.profile(timeline, whole)
    }

    /// From now on, what a restart drops still counts for the coverage.
    pub fn keep_coverage(&mut self) {
        self.profiling.keep_coverage();
    }

    /// Returns the coverage up to the frontier.
    pub fn coverage(&mut self) -> Result<Coverage> {
        let timeline = &mut past!(self);
        self.profiling.coverage(timeline)
    }
}
