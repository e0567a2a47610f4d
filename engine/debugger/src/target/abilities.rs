//! The optional abilities of a target. The simulator has them all, and a remote target has none.
//!
//! This file only declares them. It knows nothing of how a target provides them.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use kscript_analysis::profile::{Profiler, Programs, Timing};
use kscript_analysis::slice::{Slicer, Tape};
use kscript_analysis::{Cell, Checker, Kinds, Note, Program, Source};
use kscript_machine::{
    Address, Answer, Config, CoreId, Dump, Event, Fault, FileRequest, Future, Guard, Home, Hook, Input, Launch,
    MappedObject, Position, ProcessId, Region, Store, Time, Transfer, VectorShape,
};

use super::{Birth, Happened, Process, Wanted};
use crate::error::Result;

/// The ability to say what no register shows: how memory is laid out, which processes there are, and what the vector
/// unit and DMA are doing. Of memory, a core that does not exist at present sees what the first core sees.
pub(crate) trait Introspection {
    /// Returns the regions that a core sees, sorted by address.
    fn regions(&self, core: CoreId) -> &[Region];
    fn check_mapped(&self, core: CoreId, address: Address, size: u64) -> std::result::Result<(), Fault>;
    /// Names a core's address space.
    fn space_of(&self, core: CoreId) -> ProcessId;
    /// Says whether a core has an address in a mapping that other processes may share.
    fn is_shared_mapping(&self, core: CoreId, address: Address) -> bool;
    /// Says whether a write to an address by one core is seen there by another, local memory apart.
    fn shares_memory(&self, a: CoreId, b: CoreId, address: Address) -> bool;
    /// Lists a Linux program's processes so far with their cores, oldest first. Any other program has none.
    fn processes(&self) -> Vec<(Process, Vec<CoreId>)>;
    fn process_of(&self, core: CoreId) -> Option<Process>;
    /// Says how a core's process has begun, unless it is the one that was launched.
    fn birth_of(&self, core: CoreId) -> Option<Birth>;
    /// Returns the ELF objects of a core's process, the executable first, if the core exists at present.
    fn objects_of(&self, core: CoreId) -> Option<&Arc<[MappedObject]>>;
    /// Returns the code that signal handlers return to, if the program is one for Linux.
    fn signal_trampoline(&self) -> Option<Range<u64>>;
    /// Returns how many cores the device was made with. Any further core is a thread that the program started.
    fn device_cores(&self) -> u32;
    /// Returns how a vector register was last written, if it ever was.
    fn vector_shape(&self, core: CoreId, register: u8) -> Option<VectorShape>;
    /// Returns `vl` and VLMAX, if `vtype` is set.
    fn vector_length(&self, core: CoreId) -> Option<(u64, u64)>;
    /// Returns the transfers that have been started and have not landed, oldest first.
    fn transfers_in_flight(&self) -> Vec<Transfer>;
    fn dumps(&self) -> &[Dump];
}

/// The ability to test a breakpoint's condition without pausing, which is several times faster than a pause.
pub(crate) trait Guarding {
    fn set_guarded_breakpoint(&mut self, address: Address, guard: Guard);
}

/// The ability to call a function on the cores, and to make buffers for it.
pub(crate) trait Launching {
    fn launch(&mut self, launch: Launch) -> Result<()>;
    /// Returns the cores of the present launch, without the threads that they have started.
    fn team(&self) -> Vec<CoreId>;
    fn stack_top(&self, core: CoreId) -> Address;
    /// Returns the address that a launched function returns to.
    fn return_address(&self) -> Address;
    /// Finds an address for a new buffer, away from everything else.
    fn room_for_buffer(&self, size: u64, align: u64) -> Option<Address>;
    fn map_buffer(&mut self, name: &str, start: Address, size: u64) -> Result<()>;
}

/// The ability to pause an instruction until the debugger answers for a peripheral, a CSR or a file.
pub(crate) trait Hooking {
    /// Adds a hook, and returns the index by which its requests will name it.
    fn add_hook(&mut self, hook: Hook) -> Result<usize>;
    /// Answers the request of the instruction at `pc`.
    fn answer(&mut self, core: CoreId, pc: Address, answer: Answer) -> Result<()>;
    /// Lists the requests that would write the shared mappings of files to the host, each with its file's path.
    fn unsaved_mappings(&self) -> Vec<(Arc<[u8]>, FileRequest)>;
}

/// The ability to say where the run is in its history, and which inputs it has had.
///
/// A position is a time and a count of the log's entries. The frontier is the furthest position that the run has
/// reached.
pub(crate) trait Log {
    fn position(&self) -> Position;
    fn frontier(&self) -> Position;
    fn is_in_past(&self) -> bool;
    /// Says whether the launch has ended at the present position.
    fn is_over(&self) -> bool;
    /// Returns the first position at a time.
    fn before_inputs(&self, time: Time) -> Position;
    /// Returns the last position at a time.
    fn after_inputs(&self, time: Time) -> Position;
    /// Returns the position after the changes that the user made at this one, short of any launch.
    fn caught_up(&self, position: Position) -> Position;
    /// Returns a position about `length` instructions before `end`, which is cheap to seek to.
    fn stretch_before(&self, end: Time, length: u64) -> Position;
    /// Lists the inputs before a position, newest first, each with the position just after it.
    fn inputs_before(&self, position: Position) -> Box<dyn Iterator<Item = (Position, &Input)> + '_>;
}

/// The ability to go to any position up to the frontier, and to run the past again.
pub(crate) trait Replaying: Log {
    /// Goes to a position, and reports no event on the way.
    fn seek(&mut self, to: Position);
    /// Runs towards a position until the next event, and returns `None` once it is there. Each instruction of the
    /// `stepped` core is an event.
    fn replay(&mut self, to: Position, stepped: Option<CoreId>) -> Option<Event>;
    /// Replays up to a position, and passes each store into one of the ranges to `visit`.
    fn each_store(&mut self, ranges: &[Range<u64>], to: Position, visit: &mut dyn FnMut(Store) -> ControlFlow<()>);
    /// Goes on to the position that [`Log::caught_up`] gives.
    fn catch_up(&mut self);

    /// Keeps a breakpoint where the core is now from being reported.
    fn mark_reported(&mut self, core: CoreId);
    /// Returns the events that have happened at this position and have not been reported yet.
    fn pending_events(&self) -> Vec<Event>;
    /// Has these events reported next. A seek drops those that were pending, and this puts them back.
    fn queue_events(&mut self, events: Vec<Event>);

    /// Begins an excursion, during which the user's breakpoints and watchpoints are lifted.
    fn leave(&mut self) -> Home;
    /// Ends an excursion, as if there had been none.
    fn come_back(&mut self, home: Home);

    /// Makes the present position the frontier.
    fn drop_future(&mut self);
    /// Returns the part of the run that has been dropped since the last call. Any write in the past drops the future.
    fn take_dropped(&mut self) -> Option<Future>;
    /// Applies an input of a dropped future again.
    fn apply_again(&mut self, input: Input) -> Result<()>;
}

/// The ability to show every instruction to an observer: the checker, the profiler, the tracer of origins or a tape.
pub(crate) trait Observing {
    /// Installs a new checker for the frontier. It is first shown the run so far, with each note at its position.
    fn install_checker(&mut self, program: Program, kinds: Kinds, pauses: bool, notes: &[(Position, &Note)]);
    /// Returns the installed checker. There is none from the drop of a future until a new one is installed.
    fn checker(&self) -> Option<&Checker>;
    fn checker_mut(&mut self) -> Option<&mut Checker>;

    /// Makes a profiler for a run that is at its very start.
    fn new_profiler(&self, timing: Timing, programs: Programs, first_launch: Time) -> Box<Profiler>;
    /// Replays up to a position for a profiler, and gives the profiler back unless the replay lost it.
    fn replay_for_profiler(&mut self, profiler: Box<Profiler>, to: Position) -> Option<Box<Profiler>>;

    /// Replays up to a position, and returns the last instruction on the way that wrote a cell.
    fn last_write(&mut self, cell: &Cell, to: Position) -> Option<(Time, Source)>;
    /// Makes a slicer for values at the present position.
    fn new_slicer(&self) -> Slicer;
    /// Replays up to a position onto a tape, and gives the tape back unless the replay lost it.
    fn record(&mut self, tape: Box<Tape>, to: Position) -> Option<Box<Tape>>;
    /// Returns what another machine needs, besides the program and the inputs, to repeat the run.
    fn config(&self) -> &Config;
    /// Replays up to a position, and returns the last wanted thing on the way that the machine did for a core.
    fn last_happening(&mut self, wanted: Wanted, to: Position) -> Option<Happened>;
}
