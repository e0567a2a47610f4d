//! Runs what must come before the first launch of a function: the C library's start-up code, or else the constructors.
//!
//! It runs on core 0, unseen by the user's breakpoints. It knows nothing of the launch that follows.

use kscript_machine::{Address, CoreId, Event, Launch, Register, Request, Run, Time};

use crate::control::breakpoints::Breakpoints;
use crate::control::hooks::HookCall;
use crate::control::inputs::Inputs;
use crate::control::stops::Stops;
use crate::error::{Error, Result, refuse};
use crate::history::Timeline;
use crate::program::Program;
use crate::target::Target;

const FIRST_CORE: CoreId = CoreId(0);
pub(super) const THREAD_POINTER: Register = Register::X(4);
pub(super) const CANNOT_LAUNCH: Error = Error::NeedsSimulator("a launch");

/// What a C library's start-up code has left on the first core, which every launch must keep.
#[derive(Clone, Copy)]
pub(super) struct MainThread {
    pub thread_pointer: u64,
    /// How many bytes at the top of the stack are still in use.
    pub stack_in_use: u64,
}

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Due,
    /// The start-up code is running. It runs up to `main` if there is a C library, and otherwise to its own end.
    Running {
        main: Option<Address>,
        deadline: Time,
    },
    Over,
}

#[derive(Default)]
pub(super) struct StartUp {
    phase: Phase,
    /// Whether a hook's call has been given to the front end, and has not been answered yet.
    awaits_hook: bool,
    main_thread: Option<MainThread>,
}

/// Returns the function that runs the constructors of a program without a C library, if it has any.
fn constructors(program: &Program) -> Option<Address> {
    let has_any = program.symbols().section(".init_array").is_some_and(|section| !section.is_empty());
    program.address_of(kscript_sdk::CONSTRUCT).filter(|_| has_any)
}

impl StartUp {
    pub fn is_due(&self) -> bool {
        matches!(self.phase, Phase::Due)
    }

    pub fn awaits_hook(&self) -> bool {
        self.awaits_hook
    }

    /// Notes that the hook that it was waiting for has been answered, or has failed.
    pub fn leave_hook(&mut self) {
        self.awaits_hook = false;
    }

    /// Notes that something has been launched, after which it is too late for start-up code.
    pub fn close(&mut self) {
        self.phase = Phase::Over;
    }

    pub fn main_thread(&self) -> Option<MainThread> {
        self.main_thread
    }

    /// Launches the start-up code, if the program has any. `whole_program` would start it at its entry point.
    pub fn begin(&mut self, timeline: &mut Timeline, whole_program: Option<Launch>, deadline: Time) -> Result<()> {
        let program = timeline.stacks().program();
        let main = program.address_of("main").filter(|_| program.image().has_c_library());
        let launch = match main {
            Some(_) => whole_program,
            None => constructors(program).map(|entry| Launch { cores: 0..1, entry, ..Launch::default() }),
        };
        self.phase = match launch {
            Some(launch) => {
                timeline.target().launching().ok_or(CANNOT_LAUNCH)?.launch(launch)?;
                Phase::Running { main, deadline }
            }
            None => Phase::Over,
        };
        Ok(())
    }

    /// Runs the start-up code to its end, or up to a hook's call. After an error, it is due again.
    pub fn run(
        &mut self,
        inputs: &mut Inputs,
        breakpoints: &mut Breakpoints,
        stops: &mut Stops,
    ) -> Result<Option<HookCall>> {
        let Phase::Running { main, deadline } = self.phase else { return Ok(None) };
        breakpoints.set_temporary(inputs.timeline().stacks(), main.as_slice())?;
        let outcome = run_quietly(inputs, stops, main, deadline);
        breakpoints.set_temporary(inputs.timeline().stacks(), &[])?;
        match outcome {
            Ok(Some(_)) => self.awaits_hook = true,
            Ok(None) => {
                self.phase = Phase::Over;
                self.main_thread = main.map(|_| main_thread(inputs.timeline().target())).transpose()?;
            }
            Err(_) => self.phase = Phase::Due,
        }
        outcome
    }
}

fn main_thread(target: &mut dyn Target) -> Result<MainThread> {
    let stack_top = target.launching().ok_or(CANNOT_LAUNCH)?.stack_top(FIRST_CORE);
    Ok(MainThread {
        thread_pointer: target.register(FIRST_CORE, THREAD_POINTER)?,
        stack_in_use: stack_top.0.saturating_sub(target.register(FIRST_CORE, Register::SP)?),
    })
}

/// Runs up to `main`, or to the end if there is none. Any stop but a hook's call is an error.
fn run_quietly(
    inputs: &mut Inputs,
    stops: &mut Stops,
    main: Option<Address>,
    deadline: Time,
) -> Result<Option<HookCall>> {
    loop {
        let timeline = inputs.timeline();
        let interrupt = timeline.interrupt();
        timeline.stacks().state().invalidate();
        let Some(event) = timeline.target().run(Run::until(deadline), interrupt)? else {
            return refuse!("the program's start-up code was interrupted");
        };
        match event {
            Event::Done if main.is_none() => return Ok(None),
            Event::Breakpoint(_) if main == Some(Address(timeline.target().pc(FIRST_CORE)?)) => return Ok(None),
            Event::Breakpoint(_) | Event::Watch(_) | Event::Swbrk(..) | Event::Noticed | Event::Process(..) => {}
            Event::Output => timeline.drain_output()?,
            Event::Warning(text) => timeline.warn(&text)?,
            Event::Request(core, Request::File(request)) => inputs.answer_file(core, &request)?,
            Event::Request(core, Request::Hook(index, access)) => {
                return HookCall::begin(timeline.stacks(), core, index, access).map(Some);
            }
            event => {
                return refuse!("the program's start-up code failed: {}", stops.for_event(timeline, event)?.message);
            }
        }
    }
}
