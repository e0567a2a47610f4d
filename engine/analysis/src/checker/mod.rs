//! The checker: the observer that follows the guest for all the checks.
//!
//! It turns each instruction, each service of the machine and each input into events, and keeps the shadow state up to
//! date. `Monitor` is its only way to the checks, so it must not know any particular check, or how a report is worded.

mod atomics;
mod inputs;
mod late_start;
mod library;
mod monitor;
mod scalar;
mod scalar_memory;
mod screened;
mod services;
mod thread;
mod vector;
mod vector_memory;

use kscript_isa::Opcode;
use kscript_machine::observe::{Instructions, News, Observer, Paused, Scratch, Then, Turn, View, scalar_registers};
use kscript_machine::{CoreId, Event, Machine, System, Time, Translate};

use inputs::Inputs;
pub use inputs::Note;
use monitor::Monitor;
use scalar::ScalarInstructions;
pub use services::ClientAnswer;
use services::Services;
use thread::Thread;
use vector::VectorInstructions;

use crate::checks::{Spin, Unwritten};
use crate::context::{Block, Context, PerCore, Phase};
use crate::program::Program;
use crate::report::{Kind, Kinds, Report, Shortfall};

/// The observer that runs the checks.
pub struct Checker {
    monitor: Monitor,
    threads: PerCore<Thread>,
    inputs: Inputs,
    services: Services,
    scalar: ScalarInstructions,
    vector: VectorInstructions,
    scratch: Scratch,
    /// Whether every vector instruction is followed bit by bit, and no translated code runs. The quick paths are tested
    /// against that.
    is_thorough: bool,
    /// Whether any instruction has been checked.
    has_begun: bool,
}

impl Checker {
    /// Makes a checker that reports the `wanted` kinds, for a machine that has not run yet.
    pub fn new(machine: &Machine, program: Program, wanted: Kinds) -> Self {
        let system = machine.system();
        // The description may be from before the loader was known, or from the future of a run that is replayed.
        let program = program.describer.clone().map_or(program, |describer| describer.describe(system, CoreId(0)));
        let space = services::initial_space(system, CoreId(0), program);
        let (space_phase, is_thorough) = (space.phase, system.config().translate == Translate::Never);
        Self {
            monitor: Monitor::new(Context::with_space(space), wanted),
            threads: PerCore::new(Thread::new(system.vector_registers(CoreId(0)).len())),
            inputs: Inputs::default(),
            services: Services::default(),
            scalar: ScalarInstructions::new(wanted.has(Kind::Numeric)),
            vector: VectorInstructions::new(wanted.has(Kind::Numeric), is_thorough),
            scratch: Scratch::new(system),
            is_thorough,
            has_begun: space_phase == Phase::Checked,
        }
    }

    /// Takes what the debugger knows about a buffer or a launch.
    pub fn take_note(&mut self, note: &Note) {
        self.inputs.take_note(note, &mut self.monitor);
    }

    /// Sets whether each new report pauses the run with [`Event::Noticed`].
    pub fn pause_at_reports(&mut self, pauses: bool) {
        self.monitor.reporter_mut().pause_at_reports(pauses);
    }

    /// Returns the reports so far, in the order in which they were first seen.
    pub fn reports(&self) -> &[Report] {
        self.monitor.reporter().reports()
    }

    /// Returns what would be reported about the values in the outputs if the launch ended now.
    pub fn pending_reports(&self) -> Vec<Report> {
        self.monitor.reporter().pending()
    }

    pub fn has_pending_reports(&self) -> bool {
        self.monitor.reporter().has_pending()
    }

    /// Turns the pending reports into real ones, since the launch is over.
    pub fn settle_outputs(&mut self) {
        self.monitor.settle_outputs();
    }

    /// Returns the parts of the outputs that nothing has written.
    pub fn unwritten(&self) -> Vec<Unwritten> {
        if self.has_begun { self.monitor.checks().unwritten(self.monitor.context()) } else { Vec::new() }
    }

    /// Says whether any instruction has been checked. None has while the checks wait for a function's call.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Returns the limits that the checks have reached.
    pub fn shortfalls(&self) -> impl Iterator<Item = Shortfall> + use<> {
        self.monitor.shortfalls()
    }

    /// Returns the heap block that holds an address now.
    pub fn block_at(&self, address: u64) -> Option<Block> {
        self.monitor.context().block_containing(address)
    }

    /// Returns the googletest case that was running at a time, if one was.
    pub fn test_at(&self, time: Time) -> Option<&str> {
        self.monitor.checks().test_at(time)
    }

    /// Answers one of Valgrind's client requests whose result depends on the checks. The core whose turn has just ended
    /// must have made it.
    pub fn answer(&self, request: [u64; 6]) -> ClientAnswer {
        services::answer(request, &self.monitor)
    }

    /// Returns what a core was doing at the last deadlock, if it was spinning.
    pub fn spin_of(&self, core: CoreId) -> Option<Spin> {
        self.monitor.checks().spin_of(core)
    }

    /// Takes the fast path for a vector instruction, if it has one.
    #[inline(always)]
    fn before_clean_vector(&mut self, view: &View) -> Option<Then> {
        let thread = self.threads.selected_mut();
        let then = self.vector.before_if_clean(view, &mut thread.taints.vectors, &mut self.monitor)?;
        thread.convention.note_vector_instruction(view, &mut self.monitor);
        Some(then)
    }

    /// Takes the general path for any instruction.
    #[inline(never)]
    fn before_any(&mut self, view: &View) -> Then {
        if self.monitor.begin_instruction(view) == Then::Pause {
            return Then::Pause;
        }
        if matches!(view.op.row.opcode, Opcode::System(_)) {
            self.services.before_call(view, &self.threads, &mut self.monitor);
        }
        let thread = self.threads.selected_mut();
        if view.op.row.is_vector() {
            thread.convention.note_vector_instruction(view, &mut self.monitor);
            self.vector.before(view, &mut thread.taints, &mut self.monitor, &mut self.scratch)
        } else {
            self.scalar.before(view, thread, &mut self.monitor, &mut self.scratch)
        }
    }
}

impl Instructions for Checker {
    #[inline(never)]
    fn before(&mut self, view: &View) -> Then {
        if self.skips_plain(view.time, scalar_registers(view.op)) {
            if !view.op.row.is_vector() {
                if scalar_memory::is_plain_access(view, &mut self.monitor) {
                    return Then::Run;
                }
            } else if !self.is_thorough
                && let Some(then) = self.before_clean_vector(view)
            {
                return then;
            }
        }
        self.before_any(view)
    }

    fn before_result(&mut self, view: &View) {
        self.vector.before_result(view);
    }

    #[inline(always)]
    fn after(&mut self, view: &View) {
        let taints = &mut self.threads.selected_mut().taints;
        if view.op.row.is_vector() {
            self.vector.after(view, taints, self.monitor.context());
        } else {
            self.scalar.after(view, taints, &mut self.monitor);
        }
    }

    #[inline(always)]
    fn skips_plain(&self, time: Time, registers: u64) -> bool {
        self.monitor.is_idle(time) & (self.threads.selected().taints.scalars.tainted_registers() & registers == 0)
    }
}

impl Observer for Checker {
    fn needs_slices_from(&self) -> Time {
        if self.has_begun { self.monitor.checks().watch_from() } else { Time::NEVER }
    }

    fn turn(&mut self, mut turn: Turn) -> Paused {
        self.monitor.select(turn.core());
        self.threads.select(turn.core());
        if self.monitor.context().space().phase != Phase::Checked
            && !late_start::begin_turn(&mut turn, &mut self.threads, &mut self.monitor)
        {
            return turn.run_unobserved();
        }
        self.has_begun = true;
        self.monitor.begin_turn(turn.time());
        if self.is_thorough { turn.run(self) } else { turn.run_screened(self) }
    }

    fn notice(&mut self, system: &System, news: News) -> Option<Event> {
        match news {
            News::Input(input) => self.inputs.take_input(system, input, &mut self.threads, &mut self.monitor),
            News::Turn { core, pc, time, happenings } => {
                self.monitor.select(core);
                self.monitor.context_mut().move_to(time, pc);
                let result = self.inputs.launch_result();
                self.services.follow_turn(system, happenings, result, &mut self.threads, &mut self.monitor);
                if self.monitor.finds_deadlock(system) {
                    return Some(Event::Deadlock);
                }
            }
        }
        self.monitor.reporter_mut().take_pause().then_some(Event::Noticed)
    }
}
