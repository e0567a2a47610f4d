//! The crate's facade. Each method hands its work to the system, the runner or the timeline, and holds no logic.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use crate::base::{Address, Agnostic, Config, ConfigError, CoreId, Fault, ProcessId, Time, Xlen};
use crate::blocks::Guard;
use crate::devices::Transfer;
use crate::hart::vector::VectorShape;
use crate::hart::{Register, Status};
use crate::loader::{Image, MappedObject};
use crate::memory::{Region, Watch, WatchId};
use crate::observe::{Era, Observer};
use crate::os::host::{Event, Output, ProcessRecord};
use crate::run::Runner;
use crate::system::{Input, InputError, System};
use crate::timeline::{self, Future, Home, Position, Run, Snapshot, Store, Timeline};

/// A simulated device with a program in it, and the history of its run.
pub struct Machine {
    runner: Runner,
    timeline: Timeline,
}

/// Declares methods that call the [`System`]'s methods of the same names.
macro_rules! from_system {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[doc = concat!("See [`System::", stringify!($name), "`].")]
        #[inline]
        pub fn $name(&self, $($argument: $type),*) -> $result {
            self.system().$name($($argument),*)
        }
    )*};
}

/// These methods read the present moment.
impl Machine {
    /// Gives the simulated system as it is now.
    #[inline]
    pub fn system(&self) -> &System {
        self.runner.system()
    }

    from_system! {
        fn xlen() -> Xlen;
        fn time() -> Time;
        fn agnostic() -> Agnostic;
        fn core_count() -> u32;
        fn launched() -> impl Iterator<Item = CoreId> + use<>;
        fn team_size() -> usize;
        fn team() -> impl Iterator<Item = CoreId> + use<>;
        fn is_over() -> bool;
        fn may_park(core: CoreId) -> bool;
        fn has_something_due() -> bool;
        fn hook_count() -> usize;
        fn stack_top(core: CoreId) -> Address;
        fn return_address() -> Address;
        fn current_core() -> CoreId;
        fn status(core: CoreId) -> Status;
        fn process_of(core: CoreId) -> ProcessId;
        fn space_of(core: CoreId) -> ProcessId;
        fn pid_of(core: CoreId) -> u32;
        fn is_first_process(core: CoreId) -> bool;
        fn thread_id_of(core: CoreId) -> u32;
        fn processes() -> impl Iterator<Item = &ProcessRecord>;
        fn process(id: ProcessId) -> Option<&ProcessRecord>;
        fn signals_taken(core: CoreId) -> u64;
        fn due_signal(core: CoreId) -> Option<u8>;
        fn signal_trampoline() -> Address;
        fn exit_code() -> Option<i32>;
        fn register(core: CoreId, register: Register) -> Option<u64>;
        fn vector_registers(core: CoreId) -> &[u8];
        fn vector_shape(core: CoreId, register: u8) -> Option<VectorShape>;
        fn vector_length(core: CoreId) -> Option<(u64, u64)>;
        fn read(core: CoreId, address: Address, bytes: &mut [u8]) -> Result<(), Fault>;
        fn check_mapped(address: Address, size: u64) -> Result<(), Fault>;
        fn objects(core: CoreId) -> &Arc<[MappedObject]>;
        fn check_mapped_for(core: CoreId, address: Address, size: u64) -> Result<(), Fault>;
        fn regions_of(core: CoreId) -> &[Region];
        fn regions() -> &[Region];
        fn room_for_buffer(size: u64, align: u64) -> Option<Address>;
        fn output() -> &Output;
        fn transfers(core: CoreId) -> impl Iterator<Item = &Transfer>;
    }

    /// Gives the core that runs next. That is the scheduler's current core, except at a point in the past where the log
    /// says that another core was run alone.
    pub fn running_core(&self) -> CoreId {
        self.timeline.running_core(self.system())
    }

    /// Gives how many instructions have retired in translated code, replays included.
    pub fn translated_instructions(&self) -> u64 {
        self.runner.translated_instructions()
    }
}

/// These methods make a machine, change it and run it.
impl Machine {
    /// Makes a machine with the program in its memory. Its cores are idle until a launch is applied.
    pub fn new(image: &Image, config: Config) -> Result<Self, ConfigError> {
        let mut runner = Runner::new(System::new(image, config)?);
        Ok(Self { timeline: Timeline::new(&mut runner), runner })
    }

    /// Applies an input and logs it, unless it is refused. If the machine is in the past, the input discards the
    /// recorded future. The exception is an input equal to the one that the log has next, which is simply replayed.
    pub fn apply(&mut self, input: Input) -> Result<(), InputError> {
        self.timeline.apply(&mut self.runner, input)
    }

    /// Runs until there is an event. In the past, it repeats the run as far as the launch's end, but running a core
    /// alone there drops the future.
    pub fn run(&mut self, run: Run) -> Event {
        self.timeline.run(&mut self.runner, run)
    }

    /// Has these words run in place of the instructions at their addresses. The log does not record that, so the
    /// substitutes must be taken out again before any replay.
    pub(crate) fn set_substitutes(&mut self, substitutes: &[(u64, u32)]) {
        self.runner.set_substitutes(substitutes);
    }

    /// Lends the output to a front end that passes it on as it comes.
    pub fn output_mut(&mut self) -> &mut Output {
        self.runner.system_mut().outbox_mut().output_mut()
    }
}

/// These methods decide where a run pauses. None of them changes what the guest does.
impl Machine {
    /// Sets or removes the breakpoint at an address.
    pub fn set_breakpoint(&mut self, address: Address, present: bool) {
        if present { self.runner.set_breakpoint(address, None) } else { self.runner.remove_breakpoint(address) }
    }

    /// Sets a breakpoint at which the run pauses only if the guard says so.
    pub fn set_guarded_breakpoint(&mut self, address: Address, guard: Guard) {
        self.runner.set_breakpoint(address, Some(guard));
    }

    /// Sets or removes a watch. The id must not be 0, which is the machine's own.
    pub fn set_watch(&mut self, id: WatchId, watch: Option<Watch>) {
        self.runner.system_mut().set_watch(id, watch);
    }

    /// Records that a core has been reported where it is now, so that a breakpoint there does not pause the next run.
    pub fn mark_reported(&mut self, core: CoreId) {
        self.runner.mark_reported(core);
    }

    /// Marks a core's present address as reported, so that a step can leave it. If a breakpoint there has yet to be
    /// reported, it marks nothing and returns `false`.
    pub fn pass(&mut self, core: CoreId) -> bool {
        self.runner.pass(core)
    }

    /// Queues events for the next run to report. Call it after a seek to the position at which they first happened.
    pub fn owe(&mut self, events: impl IntoIterator<Item = Event>) {
        self.runner.report_all(events);
    }

    /// Lists the events that have happened at this position and have not been reported.
    pub fn owed(&self) -> impl Iterator<Item = &Event> {
        self.system().outbox().events().iter()
    }
}

/// These methods attach observers.
impl Machine {
    /// Sets the frontier's observer. It should have seen the run up to there, through [`Self::show_past`].
    pub fn set_observer(&mut self, observer: Box<dyn Observer>) {
        self.runner.observers_mut().set(Era::Frontier, observer);
    }

    /// Gives the frontier's observer, if there is one of this type. A change in the past removes it.
    pub fn observer<T: Observer>(&self) -> Option<&T> {
        self.runner.observers().get(Era::Frontier)
    }

    pub fn observer_mut<T: Observer>(&mut self) -> Option<&mut T> {
        self.runner.observers_mut().get_mut(Era::Frontier)
    }

    /// Replays up to a position for another observer, and gives that observer back.
    pub fn show_past<T: Observer>(&mut self, observer: Box<T>, to: Position) -> Option<Box<T>> {
        self.timeline.show_past(&mut self.runner, observer, to)
    }
}

/// These methods read the history, and move through it.
impl Machine {
    #[inline]
    pub fn position(&self) -> Position {
        self.timeline.position(self.system())
    }

    /// Gives the furthest position that the run has reached.
    pub fn frontier(&self) -> Position {
        self.timeline.frontier(self.system())
    }

    pub fn is_in_past(&self) -> bool {
        self.timeline.is_in_past()
    }

    /// Gives the first position at a time.
    pub fn before_inputs(&self, time: Time) -> Position {
        self.timeline.before_inputs(time)
    }

    /// Gives the last position at a time.
    pub fn after_inputs(&self, time: Time) -> Position {
        self.timeline.after_inputs(time)
    }

    /// Lists the inputs before a position, newest first, each with the position just after it.
    pub fn inputs_before(&self, position: Position) -> impl Iterator<Item = (Position, &Input)> {
        self.timeline.inputs_before(position)
    }

    /// Gives the position after the inputs that the log has next at `position`'s time, such as a script's writes. It
    /// stops before an entry that launches or runs a core.
    pub fn caught_up(&self, position: Position) -> Position {
        self.timeline.after_changes(position)
    }

    /// Repeats the changes that were made at the present time, as far as [`Self::caught_up`] says.
    pub fn catch_up(&mut self) {
        self.timeline.catch_up(&mut self.runner);
    }

    /// Gives the start of a stretch of the past that ends at `to`, has at most `length` instructions, and is quick to
    /// reach.
    pub fn stretch_before(&self, to: Time, length: u64) -> Position {
        self.timeline.stretch_before(to, length)
    }

    /// Goes to a position up to the frontier, and reports nothing. A breakpoint there is still to be reported.
    pub fn seek(&mut self, to: Position) {
        self.timeline.seek(&mut self.runner, to);
    }

    /// Runs on towards a position of the past, through any launches. Call it until it gives no event. It reports each
    /// instruction of the core that is `stepped`.
    pub fn replay(&mut self, to: Position, stepped: Option<CoreId>) -> Option<Event> {
        self.timeline.replay(&mut self.runner, to, stepped)
    }

    /// Replays up to a position on an excursion, and calls `visit` for each store to the ranges until it breaks off.
    /// In local memory, a range covers every core's copy.
    pub fn each_store(&mut self, ranges: &[Range<u64>], to: Position, visit: impl FnMut(Store) -> ControlFlow<()>) {
        timeline::each_store(&mut self.timeline, &mut self.runner, ranges, to, visit);
    }

    /// Begins an excursion into the past. It has no breakpoints and watches but its own, and must apply no input.
    pub fn leave(&mut self) -> Home {
        self.timeline.leave(&mut self.runner)
    }

    /// Ends an excursion, as if there had been none.
    pub fn come_back(&mut self, home: Home) {
        self.timeline.come_back(&mut self.runner, home);
    }

    /// Saves the whole device, so that it can be compared with another moment.
    pub fn snapshot(&mut self) -> Snapshot {
        self.timeline.snapshot(&mut self.runner)
    }

    /// Stops keeping checkpoints and the answers from the host's files, for a run that will never go back. It then
    /// takes no memory for its past, and a seek stays where it is.
    pub fn forget_history(&mut self) {
        self.timeline.forget(&mut self.runner);
    }

    /// Makes the present the frontier. The observer goes too, since it has seen what is now undone.
    pub fn drop_future(&mut self) {
        self.timeline.drop_future(&mut self.runner);
    }

    /// Gives the future that has been dropped since this was last called.
    #[inline]
    pub fn take_dropped(&mut self) -> Option<Future> {
        self.timeline.take_dropped()
    }
}
