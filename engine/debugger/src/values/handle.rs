//! A value of the program that is read only when asked. A handle itself never touches the target.

use kscript_machine::{Address, CoreId};
use kscript_symbols::{Kind, Symbols, Value};
use kscript_tensor::DType;

use crate::stack::Frame;

/// A value's type and place, with the core and the frame that it was found in.
#[derive(Clone)]
pub struct Handle {
    pub name: String,
    value: Value,
    core: CoreId,
    frame: Option<Frame>,
}

impl Handle {
    pub(crate) fn new(name: &str, value: Value, core: CoreId, frame: Option<Frame>) -> Self {
        Self { name: name.to_owned(), value, core, frame }
    }

    /// Makes the handle of a value that was reached from this one, such as a member.
    pub(super) fn part(&self, name: &str, value: Value) -> Self {
        Self::new(name, value, self.core, self.frame.clone())
    }

    pub(crate) fn value(&self) -> &Value {
        &self.value
    }

    pub(crate) fn is_pointer(&self) -> bool {
        matches!(self.value.ty.kind, Kind::Pointer { .. })
    }

    /// Says whether both handles are the same bytes in memory, seen as the same type.
    pub fn is_same(&self, other: &Self) -> bool {
        self.address().is_some() && self.address() == other.address() && self.value.ty.plain == other.value.ty.plain
    }

    pub fn core(&self) -> CoreId {
        self.core
    }

    pub fn frame(&self) -> Option<&Frame> {
        self.frame.as_ref()
    }

    pub fn type_name(&self) -> &str {
        &self.value.ty.name
    }

    pub fn address(&self) -> Option<Address> {
        self.value.place.address().map(Address)
    }

    /// Returns the word that tells a script what it can do with the value.
    pub(crate) fn kind(&self, symbols: &Symbols) -> &'static str {
        if symbols.is_string(&self.value.ty) {
            return "string";
        }
        match &symbols.contents_type(&self.value).kind {
            Kind::Boolean => "boolean",
            Kind::Number(_) | Kind::FloatRegister => "number",
            Kind::Enum { .. } => "enum",
            Kind::Pointer { .. } => "pointer",
            Kind::Array { count, .. } if count.is_lanes() => "vector",
            Kind::Mask(count) if count.is_lanes() => "mask",
            Kind::Array { .. } | Kind::Mask(_) => "array",
            Kind::Record { .. } | Kind::Incomplete => "record",
            Kind::Function => "function",
            Kind::Void | Kind::Opaque(_) => "bytes",
        }
    }

    /// Returns the dtype of the numbers that the value is, holds or points at.
    pub(crate) fn dtype(&self, symbols: &Symbols) -> Option<DType> {
        let mut ty = symbols.contents_type(&self.value);
        if let Kind::Pointer { target, .. } = &ty.kind {
            ty = target.clone();
        }
        while let Kind::Array { element, .. } = &ty.kind {
            ty = element.clone();
        }
        ty.dtype()
    }
}
