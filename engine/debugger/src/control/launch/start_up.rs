//! Runs what must come before the first launch of a function: the C library's start-up code, or else the constructors.
//!
//! It runs on core 0, unseen by the user's breakpoints. It knows nothing of the launch that follows.

use kscript_isa::abi::A0;
use kscript_machine::{Address, CoreId, Event, Launch, Register, Request, Run, Time};

use super::main_thread::{MainThread, THREAD_POINTER};
use super::threads::SharedThreads;
use crate::control::breakpoints::Breakpoints;
use crate::control::hooks::HookCall;
use crate::control::inputs::Inputs;
use crate::control::stops::Stops;
use crate::error::{Error, Result, refuse};
use crate::history::Timeline;
use crate::program::Program;
use crate::target::Target;

const FIRST_CORE: CoreId = CoreId(0);
pub(super) const CANNOT_LAUNCH: Error = Error::NeedsSimulator("a launch");

/// Where the code that is running is to stop.
#[derive(Clone, Copy)]
enum Goal {
    /// This is the entry point of a dynamic program whose `main` has no symbol. Its libraries are loaded by then.
    Entry(Address),
    /// This is the C library's function that is given `main` as its first argument.
    MainsCaller(Address),
    Main(Address),
    /// The constructors of a program without a C library run to their end.
    End,
    /// A call that makes the threads of a shared C library runs to its return.
    ThreadCall(MainThread),
}

impl Goal {
    fn address(self) -> Option<Address> {
        match self {
            Self::Entry(address) | Self::MainsCaller(address) | Self::Main(address) => Some(address),
            Self::End | Self::ThreadCall(_) => None,
        }
    }
}

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Due,
    Running {
        goal: Goal,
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
    /// The number of cores that the device has.
    cores: u32,
    shared_threads: SharedThreads,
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

    pub fn shared_threads(&self) -> &SharedThreads {
        &self.shared_threads
    }

    /// Launches the start-up code for a device of this many cores, if the program has any. `whole_program` would start
    /// it at its entry point.
    pub fn begin(
        &mut self,
        timeline: &mut Timeline,
        whole_program: Option<Launch>,
        cores: u32,
        deadline: Time,
    ) -> Result<()> {
        let program = timeline.stacks().programs().first();
        let goal = match program.address_of("main").filter(|_| program.image().has_c_library()) {
            Some(main) => Goal::Main(main),
            None => program.image().entry.filter(|_| program.is_dynamic()).map_or(Goal::End, Goal::Entry),
        };
        let launch = match goal {
            Goal::End => constructors(program).map(|entry| Launch { cores: 0..1, entry, ..Launch::default() }),
            _ => whole_program,
        };
        *self = Self { phase: Phase::Over, cores, ..Self::default() };
        if let Some(launch) = launch {
            self.phase = Phase::Due;
            timeline.target().launching().ok_or(CANNOT_LAUNCH)?.launch(launch)?;
            self.phase = Phase::Running { goal, deadline };
        }
        Ok(())
    }

    /// Runs the start-up code to its end, or up to a hook's call. After an error, it is due again.
    pub fn run(
        &mut self,
        inputs: &mut Inputs,
        breakpoints: &mut Breakpoints,
        stops: &mut Stops,
    ) -> Result<Option<HookCall>> {
        while let Phase::Running { goal, deadline } = self.phase {
            breakpoints.set_temporary(inputs.timeline().stacks(), goal.address().as_slice())?;
            let outcome = run_quietly(inputs, breakpoints, stops, goal.address(), deadline);
            breakpoints.set_temporary(inputs.timeline().stacks(), &[])?;
            if let Ok(Some(call)) = outcome {
                self.awaits_hook = true;
                return Ok(Some(call));
            }
            self.phase = Phase::Due;
            outcome?;
            self.phase =
                self.next_goal(inputs.timeline(), goal)?.map_or(Phase::Over, |goal| Phase::Running { goal, deadline });
        }
        Ok(None)
    }

    /// Takes what there is to learn at a goal that has been reached, and returns the next if there is one.
    fn next_goal(&mut self, timeline: &mut Timeline, reached: Goal) -> Result<Option<Goal>> {
        let program = timeline.stacks().program_of(FIRST_CORE);
        let target = timeline.target();
        let main = match reached {
            Goal::Entry(_) => match program.address_of("__libc_start_main") {
                Some(caller) => return Ok(Some(Goal::MainsCaller(caller))),
                None => return refuse!("the program has no `main`, up to which its start-up code could be run"),
            },
            Goal::MainsCaller(_) => {
                return Ok(Some(Goal::Main(Address(target.register(FIRST_CORE, Register::X(A0))?))));
            }
            Goal::End => return Ok(None),
            Goal::Main(_) => *self.main_thread.insert(main_thread(target)?),
            Goal::ThreadCall(main) => {
                self.shared_threads.note_return(target, main)?;
                main
            }
        };
        if !program.is_dynamic() {
            return Ok(None);
        }
        let Some(call) = self.shared_threads.next_call(program.symbols(), main, self.cores)? else { return Ok(None) };
        target.launching().ok_or(CANNOT_LAUNCH)?.launch(call)?;
        self.shared_threads.note_call(target)?;
        Ok(Some(Goal::ThreadCall(main)))
    }
}

fn main_thread(target: &mut dyn Target) -> Result<MainThread> {
    let stack_top = target.launching().ok_or(CANNOT_LAUNCH)?.stack_top(FIRST_CORE);
    Ok(MainThread {
        thread_pointer: target.register(FIRST_CORE, THREAD_POINTER)?,
        stack_in_use: stack_top.0.saturating_sub(target.register(FIRST_CORE, Register::SP)?),
    })
}

/// Runs up to an address, or to the end if there is none. Any stop but a hook's call is an error.
fn run_quietly(
    inputs: &mut Inputs,
    breakpoints: &mut Breakpoints,
    stops: &mut Stops,
    goal: Option<Address>,
    deadline: Time,
) -> Result<Option<HookCall>> {
    loop {
        let timeline = inputs.timeline();
        let interrupt = timeline.interrupt();
        timeline.stacks().state().invalidate();
        let Some(event) = timeline.target().run(Run::until(deadline), interrupt)? else {
            return refuse!("the program's start-up code was interrupted");
        };
        breakpoints.note_event(timeline, &event)?;
        match event {
            Event::Done if goal.is_none() => return Ok(None),
            Event::Breakpoint(FIRST_CORE) if goal == Some(Address(timeline.target().pc(FIRST_CORE)?)) => {
                return Ok(None);
            }
            Event::Breakpoint(_) | Event::Watch(_) | Event::Swbrk(..) | Event::Noticed | Event::Process(..) => {}
            Event::Output => timeline.drain_output()?,
            Event::Warning(text) => timeline.warn(&text)?,
            Event::Request(core, Request::File(request)) => inputs.answer_file(core, &request)?,
            Event::Request(core, Request::Client(request)) => inputs.answer_client(core, request)?,
            Event::Request(core, Request::Hook(index, access)) => {
                return HookCall::begin(timeline.stacks(), core, index, access).map(Some);
            }
            event => {
                return refuse!("the program's start-up code failed: {}", stops.for_event(timeline, event)?.message);
            }
        }
    }
}
