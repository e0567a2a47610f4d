//! The debugger: joins a target to a program's symbols, with launches, breakpoints, steps, history and findings.
//!
//! It knows no script language, terminal or protocol. It never calls back into its user: a run returns
//! [`Progress::Callback`], and goes on once that has been answered.
//!
//! [`Debugger`] is a facade over these parts, each of which uses only those above it in the list:
//!
//! | Part | Job |
//! |---|---|
//! | `target` | The thing that runs, which is the simulator or a remote target, and its optional abilities |
//! | `host` | The host's files, as the program sees them |
//! | `program` | The executables and their libraries: symbols, sources, and what the code says about itself |
//! | `stack` | Unwinding, frames and the focus |
//! | `values` | Expressions, registers, memory and buffers |
//! | `history` | Moving through the past, origins and slices |
//! | `findings` | Turning the checker's reports into findings |
//! | `profile` | Profiles and coverage |
//! | `control` | Launches, breakpoints, steps, hooks and stops |

mod control;
mod debugger;
mod error;
mod findings;
mod history;
mod host;
pub mod profile;
mod program;
mod stack;
mod target;
mod text;
mod values;

pub use control::{
    Breakpoint, BreakpointId, BufferOptions, Contents, Core, HookCall, HookId, Motion, Progress, Reason, Site, Stop,
    Stride, Trigger, Watched,
};
pub use debugger::{Debugger, Options};
pub use error::{Error, Result};
pub use findings::{Caller, Finding, Key, Spot};
pub use history::{Divergence, Launched, Step, StepKind, Subject, slice};
pub use host::{HostOptions, Stdin};
pub use program::code::{Instruction, VectorCode};
pub use program::{SharedLibrary, Where};
pub use stack::{Frame, Touch};
pub use target::{AttachOptions, Process, ProcessState, number_of};
pub use text::printable;
pub use values::{Allowance, At, Buffer, Handle, Pointee, Shown, Style};

pub use kscript_analysis::{Kind, Kinds};
pub use kscript_isa::{Edit, Xlen};
pub use kscript_machine::{
    Access, Address, Agnostic, Answer, BoardRegion, Config, ConfigError, CoreId, Dump, Effect, Ending, Fault,
    HookAccess, ImageError, LinuxConfig, MappedObject, ObjectRole, OutsideSignal, ProcessChange, ProcessId, Register,
    Status, Time, Transfer, Translate, VectorUse, VlChoice, signal_name,
};
pub use kscript_symbols::{Base, Data};
