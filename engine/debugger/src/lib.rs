//! The debugger: joins a target to a program's symbols, with launches, breakpoints, stepping and tensors.
//!
//! It knows no script language, terminal or protocol. It never calls back into its user: a run
//! returns [`Progress::Callback`], and goes on once that has been answered.

mod breakpoints;
mod buffers;
mod checks;
mod code_flow;
mod context;
mod convention;
mod debugger;
mod disassembly;
mod epilogue;
mod error;
mod explain;
mod frames;
mod guard;
mod handles;
mod history;
mod hooks;
mod host;
mod inspect;
mod launch;
mod layout;
mod libraries;
mod library_threads;
mod load;
mod motion;
mod output;
mod parking;
mod places;
mod pointers;
pub mod profile;
mod prologue;
mod raw;
mod registers;
mod remote;
mod show;
mod sources;
mod start_up;
mod stepping;
mod stop;
mod target;
mod unwind;

pub use breakpoints::{Breakpoint, BreakpointId, Site, Trigger, Watched};
pub use buffers::{Buffer, BufferOptions, Contents};
pub use checks::{Caller, Finding, Key, Spot};
pub use context::number_of;
pub use debugger::{Core, Debugger};
pub use disassembly::Instruction;
pub use error::{Error, Result};
pub use frames::Frame;
pub use handles::Handle;
pub use history::{Divergence, Step, StepKind};
pub use hooks::{HookCall, HookId};
pub use host::Stdin;
pub use inspect::At;
pub use kscript_analysis::{Kind, Kinds};
pub use kscript_machine::{
    Access, Address, Agnostic, Answer, BoardRegion, Config, CoreId, Dump, Effect, Fault, HookAccess, Machine, Register,
    Status, Time, Transfer, Translate, VlChoice,
};
pub use kscript_symbols::{Base, Data};
pub use kscript_tensor::{
    Comparison, DType, Number, ReadOptions, Tensor, Tolerance, compare, compare_each, encode_tensor, flat_index,
    index_of, random, read_tensor,
};
pub use kscript_text::suggestion;
pub use launch::Launched;
pub use layout::Shown;
pub use load::Options;
pub use motion::{Motion, Progress};
pub use places::Where;
pub use pointers::Pointee;
pub use remote::AttachOptions;
pub use show::{Allowance, Style};
pub use stepping::Stride;
pub use stop::{Reason, Stop, Touch, printable};
