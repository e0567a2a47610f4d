//! The values that have methods.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use kscript_debugger::{BreakpointId, Buffer, Dump, Effect, Frame, Handle, HookCall, Step, Style, Tensor, printable};

use crate::Session;
use crate::convert::{FromValue, IntoValue, Typed};
use crate::error::{Error, Result};
use crate::value::Value;

/// Something that belongs to one debugger.
pub(crate) struct Owned<T> {
    pub session: Session,
    pub item: T,
}

pub(crate) struct TensorCell {
    pub tensor: RefCell<Tensor>,
    /// Where it came from, if a kernel dumped it.
    pub dump: Option<Dump>,
}

pub(crate) struct Hooked {
    pub call: HookCall,
    /// What the hook has asked for. `None` once it has returned.
    pub effects: RefCell<Option<Vec<Effect>>>,
}

pub(crate) type HookRef = Rc<Owned<Hooked>>;
pub(crate) type TensorRef = Rc<TensorCell>;
pub(crate) type BufferRef = Rc<Owned<Buffer>>;
pub(crate) type BreakpointRef = Rc<Owned<BreakpointId>>;
pub(crate) type FrameRef = Rc<Owned<Frame>>;
pub(crate) type ValueRef = Rc<Owned<Handle>>;
pub(crate) type StepRef = Rc<Owned<Step>>;

macro_rules! classes {
    ($($class:ident($type:ty) = $name:literal as $variable:literal,)*) => {
        #[derive(Clone)]
        pub(crate) enum Object {
            $($class($type),)*
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Class {
            $($class,)*
        }

        impl Class {
            pub const ALL: &[Self] = &[$(Self::$class,)*];

            pub fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }

            /// What the manual calls a variable that holds one.
            pub fn variable(self) -> &'static str {
                [$($variable,)*][self as usize]
            }
        }

        impl Object {
            pub fn class(&self) -> Class {
                match self {
                    $(Self::$class(_) => Class::$class,)*
                }
            }
        }

        $(
            impl Typed for $type {
                fn type_name() -> String {
                    $name.to_owned()
                }
            }

            impl FromValue for $type {
                #[inline]
                fn from_value(value: Value) -> Result<Self> {
                    match value {
                        Value::Object(Object::$class(object)) => Ok(object),
                        other => Err(Error::expected(concat!("a ", $name), &other)),
                    }
                }
            }

            impl IntoValue for $type {
                fn into_value(self) -> Value {
                    Value::Object(Object::$class(self))
                }
            }
        )*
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
    Hook(HookRef) = "hook" as "hook",
}

impl Object {
    /// Roughly the bytes that it keeps alive outside the script's own heap.
    pub fn weight(&self) -> usize {
        match self {
            Self::Debugger(_) => 4 << 20,
            Self::Tensor(cell) => cell.tensor.borrow().bytes().len(),
            Self::Buffer(buffer) => buffer.item.span as usize,
            _ => 0,
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&match self {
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
                let place =
                    place.as_ref().map_or_else(String::new, |place| format!(" at {} on core {core}", place.location()));
                format!("{} {name}{place}", kind.name())
            }
            Self::Hook(hook) => format!("hook at {} on core {}", hook.item.call.pc, hook.item.call.core),
            Self::Value(value) => {
                let shown = value.session.show(&value.item, Style::default()).map(|shown| shown.layout(usize::MAX));
                let text = shown.unwrap_or_else(|error| format!("<{error}>"));
                format!("({}) {} = {text}", value.item.type_name(), value.item.name)
            }
        }))
    }
}
