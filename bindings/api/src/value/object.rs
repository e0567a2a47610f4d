//! The values that have methods, such as a debugger or a tensor. This module must not know what those methods are.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use kscript_debugger::slice::Slice;
use kscript_debugger::{BreakpointId, Buffer, Dump, Effect, Frame, Handle, HookCall, Step, Style, printable};
use kscript_tensor::Tensor;

use crate::session::{Owned, Session};

/// A debugger is taken to keep this many bytes alive.
const DEBUGGER_SIZE: usize = 4 << 20;

/// Holds a script's tensor, which the script may change.
pub struct TensorCell {
    pub(crate) tensor: RefCell<Tensor>,
    /// If a kernel dumped the tensor, this says where and when.
    pub(crate) dump: Option<Dump>,
}

/// Holds one call of a hook, while the script's function answers it.
pub struct ActiveHook {
    pub(crate) call: HookCall,
    /// These are the effects that the function has asked for so far. It is `None` once the function has returned.
    pub(crate) effects: RefCell<Option<Vec<Effect>>>,
}

pub type HookRef = Rc<Owned<ActiveHook>>;
pub type TensorRef = Rc<TensorCell>;
pub type BufferRef = Rc<Owned<Buffer>>;
pub type BreakpointRef = Rc<Owned<BreakpointId>>;
pub type FrameRef = Rc<Owned<Frame>>;
pub type ValueRef = Rc<Owned<Handle>>;
pub type StepRef = Rc<Owned<Step>>;
pub type SliceRef = Rc<Owned<Slice>>;

/// Declares [`Object`] and [`Class`] from one list.
macro_rules! classes {
    ($($class:ident($type:ty) = $name:literal as $variable:literal,)*) => {
        /// Refers to something that has methods. A clone refers to the same thing.
        #[derive(Clone)]
        pub enum Object {
            $($class($type),)*
        }

        /// Names one kind of [`Object`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Class {
            $($class,)*
        }

        impl Class {
            /// This lists the classes in the order of their discriminants, which is that of the reference.
            pub const ALL: &[Self] = &[$(Self::$class,)*];

            /// Gives the name that messages and the reference use for the class.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$class => $name,)*
                }
            }

            /// Gives the name that the manual uses for a variable of the class, such as `dbg`.
            pub fn variable(self) -> &'static str {
                match self {
                    $(Self::$class => $variable,)*
                }
            }
        }

        impl Object {
            #[inline]
            pub fn class(&self) -> Class {
                match self {
                    $(Self::$class(_) => Class::$class,)*
                }
            }
        }
    };
}

classes! {
    Debugger(Session) = "debugger" as "dbg",
    Tensor(TensorRef) = "tensor" as "tensor",
    Buffer(BufferRef) = "buffer" as "buffer",
    Breakpoint(BreakpointRef) = "breakpoint" as "breakpoint",
    Frame(FrameRef) = "frame" as "frame",
    Value(ValueRef) = "value" as "value",
    Step(StepRef) = "step" as "step",
    Slice(SliceRef) = "slice" as "slice",
    Hook(HookRef) = "hook" as "hook",
}

impl Object {
    /// Estimates the bytes that the object keeps alive outside the interpreter's heap, for a garbage collector.
    pub fn external_size(&self) -> usize {
        match self {
            Self::Debugger(_) => DEBUGGER_SIZE,
            Self::Tensor(cell) => cell.tensor.borrow().bytes().len(),
            Self::Buffer(buffer) => buffer.item.span as usize,
            Self::Slice(slice) => slice.item.bytes(),
            Self::Breakpoint(_) | Self::Frame(_) | Self::Value(_) | Self::Step(_) | Self::Hook(_) => 0,
        }
    }

    /// Describes the object in one line, which may hold a guest's control characters.
    fn describe(&self) -> String {
        match self {
            Self::Debugger(session) if session.debugger().is_remote() => "debugger on a remote target".to_owned(),
            Self::Debugger(session) => format!("debugger at time {}", session.debugger().time().0),
            Self::Tensor(cell) => cell.tensor.borrow().to_string(),
            Self::Buffer(buffer) => {
                let Buffer { name, dtype, shape, address, .. } = &buffer.item;
                format!("buffer {name}: {dtype}{shape:?} at {address}")
            }
            Self::Breakpoint(owned) => {
                format!("breakpoint {} at {}", owned.item.0, owned.session.debugger().breakpoint(owned.item).what)
            }
            Self::Frame(frame) => frame.item.to_string(),
            Self::Step(step) => {
                let Step { kind, name, core, place, .. } = &step.item;
                match place {
                    Some(place) => format!("{} {name} at {} on core {core}", kind.name(), place.location()),
                    None => format!("{} {name}", kind.name()),
                }
            }
            Self::Slice(slice) => format!("slice of {} values", slice.item.size()),
            Self::Hook(hook) => format!("hook at {} on core {}", hook.item.call.pc, hook.item.call.core),
            Self::Value(value) => {
                let text = match value.session.show(&value.item, Style::default()) {
                    Ok(shown) => shown.layout(usize::MAX),
                    Err(error) => format!("<{error}>"),
                };
                format!("({}) {} = {text}", value.item.type_name(), value.item.name)
            }
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.describe()))
    }
}
