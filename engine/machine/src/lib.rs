//! The simulated accelerator: cores, memory, DMA, the scheduler, the loader and guest services.
//!
//! It knows no DWARF and no script. A run is a function of the [`Image`], the [`Config`] and the
//! logged [`Input`]s; breakpoints and watchpoints only decide where [`Machine::run`] pauses.

mod arithmetic;
mod blocks;
mod config;
mod devices;
mod ending;
mod fault;
mod guard;
mod hart;
mod image;
mod input;
pub mod interpreter;
mod jit;
mod machine;
mod memory;
pub mod observe;
mod os;
mod placement;
mod run;
mod scheduler;
mod state;
mod timeline;
mod types;

pub use crate::hart::Status;
pub use config::{Agnostic, BoardRegion, Config, ConfigError, Translate, VlChoice};
pub use devices::dma::Transfer;
pub use fault::{Access, Fault};
pub use guard::{Arrival, Guard};
pub use hart::register::Register;
pub use image::{Image, ImageError};
pub use input::{Input, InputError, Launch, Note, THREAD_RECORD};
pub use interpreter as isa;
pub use interpreter::vector::{LaneKind, VectorShape};
pub use machine::{Machine, System};
pub use memory::{Region, RegionKind, Watch, WatchHit, WatchId};
pub use os::{
    Answer, Assertion, Dump, Effect, FileRequest, FileType, Hook, HookAccess, Output, Renaming, Request, SwbrkForm,
    errno, open, thread_id,
};
pub use run::{Event, Follow, Run};
pub use timeline::{Future, Home, Landing, Position, Snapshot, Store};
pub use types::{Address, CoreId, Time, Xlen};
