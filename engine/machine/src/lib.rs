//! The simulated accelerator: cores, memory, DMA, the scheduler, the loader and guest services.
//!
//! It knows no DWARF and no script. A run is a function of the [`Image`], the [`Config`] and the
//! logged [`Input`]s; breakpoints and watchpoints only decide where [`Machine::run`] pauses.

mod blocks;
mod config;
mod core;
mod csr;
mod dma;
mod ending;
mod fault;
mod float;
mod guard;
mod history;
mod image;
mod input;
pub mod isa;
mod lane;
mod machine;
mod memory;
pub mod observe;
mod placement;
mod register;
mod run;
mod scheduler;
mod services;
mod simd;
mod state;
mod translate;
mod types;

pub use crate::core::Status;
pub use config::{Agnostic, BoardRegion, Config, ConfigError, Translate, VlChoice};
pub use dma::Transfer;
pub use fault::{Access, Fault};
pub use guard::{Arrival, Guard};
pub use history::{Future, Home, Landing, Position, Snapshot, Store};
pub use image::{Image, ImageError};
pub use input::{Input, InputError, Launch, Note, THREAD_RECORD};
pub use isa::vector::{LaneKind, VectorShape};
pub use machine::Machine;
pub use memory::{Region, RegionKind, Watch, WatchHit, WatchId};
pub use register::Register;
pub use run::{Event, Follow, Run};
pub use services::{
    Answer, Assertion, Dump, Effect, FileRequest, FileType, Hook, HookAccess, Output, Renaming, Request, SwbrkForm,
    errno, open, thread_id,
};
pub use types::{Address, CoreId, Time, Xlen};
