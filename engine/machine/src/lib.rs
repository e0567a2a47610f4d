//! The simulated accelerator: cores, memory, DMA, the scheduler, the loader and guest services.
//!
//! It knows no DWARF and no script. A run is a function of the [`Image`], the [`Config`] and the logged [`Input`]s.
//! Breakpoints and watchpoints only decide where [`Machine::run`] pauses.
//!
//! The modules are layers, and each imports only those in the rows above its own:
//!
//! | Modules | Job |
//! |---|---|
//! | `base`, `arithmetic` | Addresses, times, faults and the configuration; floats and SIMD |
//! | `hart`, `memory` | The cores' registers, and the address space |
//! | `interpreter` | What instructions do |
//! | `probe` | How a run shows its instructions |
//! | `jit`, `blocks` | The cache of decoded and translated code |
//! | `devices`, `loader` | DMA, the barrier, the flags and the hooks; reading an ELF and laying it out |
//! | `os` | What the machine serves: `kscript.h`, Linux with its processes and signals, semihosting, HTIF and hooks |
//! | `system` | All of the state at one moment, with the scheduler |
//! | `observe` | What the checks and the profiler are shown |
//! | `run` | One turn of one core, with breakpoints and observers |
//! | `timeline` | The run loop, the log of inputs, checkpoints and seeking |
//! | `machine` | The facade |

mod arithmetic;
mod base;
mod blocks;
mod devices;
mod hart;
mod interpreter;
mod jit;
mod loader;
mod machine;
mod memory;
pub mod observe;
mod os;
mod probe;
mod run;
mod system;
mod timeline;
mod trial;

pub use base::{
    Access, Address, Agnostic, BoardRegion, Config, ConfigError, CoreId, Fault, Inheritance, InheritedFile,
    LinuxConfig, ProcessId, Time, Translate, VectorUse, VlChoice,
};
pub use base::{signal_name, thread_id};
pub use blocks::{Arrival, Guard};
pub use devices::{Hook, Landing, Transfer};
pub use hart::vector::VectorShape;
pub use hart::{Register, Status};
pub use loader::{Image, ImageError, Launch, LoaderError, MappedObject, ObjectRole, SwbrkForm, THREAD_RECORD};
pub use machine::Machine;
pub use memory::{FileContents, Region, RegionKind, Watch, WatchHit, WatchId, WeakFileContents};
pub use os::client_requests::{CLIENT_REQUEST, ClientRequest, PoolRequest};
pub use os::host::{
    Answer, Assertion, Dump, Effect, Event, FileRequest, HookAccess, Output, Request, errno, file, open,
};
pub use os::host::{Ending, Fate, Origin, ProcessChange, ProcessRecord, SignalFrame};
pub use os::semihosting::ENTRY_MARKER as SEMIHOSTING_ENTRY;
pub use system::{Input, InputError, OutsideSignal, System};
pub use timeline::{Follow, Future, Home, Position, Run, Snapshot, Store};
pub use trial::{Nudge, NudgedRegister, Trial, TrialEnding, Trials};
