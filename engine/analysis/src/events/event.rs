//! The events that every check observes, apart from accesses to memory. They must not know any check.

use std::ops::Range;

use kscript_machine::observe::{Happening, Message, Operands, View};
use kscript_machine::{Access, CoreId, Launch, ProcessId, System, Time};

use crate::calls::Frame;
use crate::program::Role;
use crate::report::{Breach, Use};
use crate::shadow::{Origin, Plane, ScalarTaints};

/// Something that the guest, the machine or a script has done. It concerns the context's present core.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// A script has changed the machine from outside. More specific events may follow.
    Input(&'a System),
    /// A launch begins. `live_cores` are its own, and the threads that have outlived an earlier launch.
    Launch {
        system: &'a System,
        launch: &'a Launch,
        live_cores: &'a Range<u32>,
    },
    /// The context has a new present core, or the same one again.
    CoreSelected,
    /// A core is about to run its first instruction, for a launch or as a new thread.
    CoreStarted(CoreId),
    /// The core has run its last instruction.
    CoreEnded,
    /// Another core has ended without a turn of its own, since its process has.
    CoreKilled(CoreId),
    /// The core has made a process, or started a program, whose first core comes after all that this one has done.
    ProcessStarted(CoreId),
    /// Nothing uses this address space any more.
    SpaceFreed(ProcessId),
    /// The program has mapped or unmapped an object, or is another one altogether.
    ProgramChanged,
    /// Other cores can now reach the memory of the present one.
    BecameConcurrent,
    /// All that a core has done comes before whatever follows a later [`Event::Received`] of the same message.
    Sent(CoreId, Message),
    Received(CoreId, Message),
    /// An instruction is about to run. Many are left out unless a check watches instructions.
    Instruction(&'a View<'a>),
    /// A function that has a role is being entered. Nothing that the allocator itself calls is shown.
    Call(&'a Call<'a>),
    /// A function is returning. The context's frame and depth are already the caller's.
    Return(&'a Return<'a>),
    /// A fence is about to run.
    Fence(&'a View<'a>),
    /// An atomic instruction is about to make its accesses to these bytes.
    AtomicBegins {
        bytes: &'a Range<u64>,
        access: Access,
        ordering: AtomicOrdering,
    },
    /// An atomic instruction has made all its accesses.
    AtomicEnds,
    /// The machine has done something for the core. The accesses that this involves follow.
    Happening(&'a System, &'a Happening),
    /// These bytes now belong to a new object, or to none. What was known about their past no longer counts.
    MemoryReused(&'a Range<u64>),
    /// These bytes are being written, and an output among them held no proper value before.
    OutputFilled(&'a Range<u64>),
    /// A tainted value decides something, or leaves the program.
    TaintedUse(&'a TaintedUse<'a>),
    /// A vector load or store is about to make its accesses.
    VectorAccess(&'a View<'a>, &'a Operands),
    /// A function is about to return, and has broken the calling convention.
    Breach(Breach),
    /// A call or a system call that was free to change `vl` and `vtype` is over, and an instruction that depends on
    /// them may come before the next `vsetvl`.
    ConfigurationLost {
        called_at: Time,
    },
    /// The program has asked for a check of `size` bytes, and may not use the one at `address`.
    Inaccessible {
        address: u64,
        size: u64,
    },
    /// A pool of the program's is asked to free what is none of its live blocks.
    BadPoolFree(u64),
    /// The program is ending, or has asked for a search for leaks.
    LeakSearch(&'a Roots<'a>),
}

/// What a search for leaks needs to know besides the context.
pub struct Roots<'a> {
    /// Reads a word of the present address space.
    pub read_word: &'a dyn Fn(u64) -> Option<u64>,
    pub word_bytes: u64,
    /// The values in the registers of the live threads.
    pub registers: &'a [u64],
}

/// The entry of a function that has a role, by a call or a tail call. The context's frame is already the callee's.
pub struct Call<'a> {
    /// The jump, with the arguments in the registers.
    pub view: &'a View<'a>,
    pub role: Role,
    /// The frame as it was before the function took on its role.
    pub caller: Frame,
    pub taints: &'a ScalarTaints,
}

/// The return of any function.
pub struct Return<'a> {
    /// The jump, with the result in the registers.
    pub view: &'a View<'a>,
    pub is_from_user_code: bool,
    pub taints: &'a ScalarTaints,
}

/// Whether an atomic instruction acquires and whether it releases.
#[derive(Clone, Copy)]
pub struct AtomicOrdering {
    pub acquires: bool,
    pub releases: bool,
}

/// One use of a tainted value.
pub struct TaintedUse<'a> {
    pub plane: Plane,
    pub usage: Use,
    pub origin: Origin,
    /// The bytes of outputs that the value is stored in. There are none unless the usage is [`Use::Output`].
    pub output_bytes: &'a [Range<u64>],
}
